//! Short forms of what every job declares.

/// A file of `cuda/` by its path there, with the headers that it includes.
macro_rules! header {
    ($path:literal, $includes:expr) => {{
        let text = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path));
        nearkin_kernels::Header::new(concat!("nearkin/nbody/", $path), text, &$includes)
    }};
}

/// The same for a file with kernels.
macro_rules! program {
    ($path:literal, $includes:expr) => {{
        let text = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path));
        nearkin_kernels::Program::new(concat!("nbody/", $path), text, &$includes)
    }};
}

/// A struct of scratch, with its `new(device)`, which starts each field by that field's own `new(device)`.
macro_rules! scratch {
    ($(#[$doc:meta])* $vis:vis struct $name:ident $(<$real:ident>)?
        { $($(#[$field_doc:meta])* $field_vis:vis $field:ident: $type:ty,)* }) => {
        $(#[$doc])* $vis struct $name $(<$real>)? { $($(#[$field_doc])* $field_vis $field: $type,)* }

        impl $(<$real: nearkin_kernels::Real>)? $name $(<$real>)? {
            pub fn new(device: &nearkin_kernels::Device) -> Self {
                Self { $($field: <$type>::new(device),)* }
            }
        }
    };
}
