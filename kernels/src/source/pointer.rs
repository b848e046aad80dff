//! Addresses on a device, with the type of what is there.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

macro_rules! pointer {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name<T>(u64, PhantomData<fn() -> T>);

        impl<T> $name<T> {
            /// How a kernel is told that an array is absent.
            pub const NULL: Self = Self::at(0);

            /// The pointer with this address.
            pub const fn at(address: u64) -> Self {
                Self(address, PhantomData)
            }

            /// Its address.
            pub const fn address(self) -> u64 {
                self.0
            }

            /// The same memory, taken as values of another type.
            pub const fn cast<U>(self) -> $name<U> {
                $name::at(self.0)
            }

            /// The pointer `count` values on.
            pub const fn offset(self, count: usize) -> Self {
                Self::at(self.0 + (count * size_of::<T>()) as u64)
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self::NULL
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }

        // SAFETY: it is a `u64` and nothing else.
        unsafe impl<T> Zeroable for $name<T> {}
        // SAFETY: as above.
        unsafe impl<T: 'static> Pod for $name<T> {}
    };
}

pointer! {
    /// A kernel's `T*`. It borrows nothing: a launch's caller vouches that the memory is still there.
    Ptr
}

pointer! {
    /// A kernel's `const T*`. It is otherwise a [`Ptr`].
    ConstPtr
}

impl<T> From<Ptr<T>> for ConstPtr<T> {
    fn from(pointer: Ptr<T>) -> Self {
        Self::at(pointer.0)
    }
}
