//! Structs of buffers.

/// Declares a struct with its `new(device)`, which starts each field by that field's own `new(device)`, or else by the
/// value after its `=`, or the function of the device after its `=>`. The struct may be generic over a
/// [`Real`](crate::Real), and then over a number of dimensions.
#[macro_export]
macro_rules! scratch {
    ($(#[$meta:meta])* $vis:vis struct $name:ident $(<$real:ident $(, const $dims:ident: usize)?>)?
        { $($(#[$doc:meta])* $field_vis:vis $field:ident: $type:ty $(= $start:expr)? $(=> $make:expr)?,)* }) => {
        $(#[$meta])* $vis struct $name $(<$real $(, const $dims: usize)?>)? { $($(#[$doc])* $field_vis $field: $type,)* }

        impl $(<$real: $crate::Real $(, const $dims: usize)?>)? $name $(<$real $(, $dims)?>)? {
            /// Starts empty, on `device`. It allocates on first use.
            pub fn new(device: &$crate::Device) -> Self {
                Self { $($field: $crate::scratch!(@start device, $type $(, $start)? $(, $make(device))?),)* }
            }
        }
    };
    (@start $device:ident, $type:ty) => { <$type>::new($device) };
    (@start $device:ident, $type:ty, $start:expr) => { $start };
}
