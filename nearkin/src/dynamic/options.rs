//! Sets of named options.

/// Declares a struct with `new`, which takes the fields in parentheses, and a setter for each field in braces.
///
/// A setter takes the value, so that a binding passes on its caller's choice without a branch. One for an `Option` also
/// takes the bare value.
macro_rules! options {
    (
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? ($($required:ident: $required_type:ty),*) {
            $($(#[$doc:meta])* $option:ident: $type:ty = $default:expr,)*
        }
    ) => {
        $(#[$meta])*
        #[must_use]
        pub struct $name $(<$life>)? {
            $(pub(crate) $required: $required_type,)*
            $(pub(crate) $option: $type,)*
        }

        impl $(<$life>)? $name $(<$life>)? {
            /// With every option at its default.
            #[allow(clippy::new_without_default)]
            pub fn new($($required: $required_type),*) -> Self {
                Self { $($required,)* $($option: $default,)* }
            }

            $(
                $(#[$doc])*
                #[doc = concat!("\n\nThe default is `", stringify!($default), "`.")]
                pub fn $option(self, $option: impl Into<$type>) -> Self {
                    Self { $option: $option.into(), ..self }
                }
            )*
        }
    };
}

pub(crate) use options;
