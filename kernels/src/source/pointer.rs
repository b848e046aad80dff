//! Addresses on a device, with the type of what is there.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// A kernel's `T*`.
pub type Ptr<T> = Pointer<T, true>;
/// A kernel's `const T*`.
pub type ConstPtr<T> = Pointer<T, false>;

/// A [`Ptr`] or a [`ConstPtr`]. It borrows nothing: a launch's caller vouches that the memory is still there.
#[repr(transparent)]
pub struct Pointer<T, const WRITES: bool>(u64, PhantomData<fn() -> T>);

impl<T, const WRITES: bool> Pointer<T, WRITES> {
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
    pub const fn cast<U>(self) -> Pointer<U, WRITES> {
        Pointer::at(self.0)
    }

    /// The pointer `count` values on.
    pub const fn offset(self, count: usize) -> Self {
        Self::at(self.0 + (count * size_of::<T>()) as u64)
    }
}

impl<T, const WRITES: bool> Clone for Pointer<T, WRITES> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const WRITES: bool> Copy for Pointer<T, WRITES> {}

impl<T, const WRITES: bool> Default for Pointer<T, WRITES> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T, const WRITES: bool> fmt::Debug for Pointer<T, WRITES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

// SAFETY: it is a `u64` and nothing else.
unsafe impl<T, const WRITES: bool> Zeroable for Pointer<T, WRITES> {}
// SAFETY: as above.
unsafe impl<T: 'static, const WRITES: bool> Pod for Pointer<T, WRITES> {}

impl<T> From<Ptr<T>> for ConstPtr<T> {
    fn from(pointer: Ptr<T>) -> Self {
        Self::at(pointer.0)
    }
}
