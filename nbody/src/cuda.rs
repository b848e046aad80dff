//! The files of `cuda/`, by their paths there, each with the headers that it includes.

pub(crate) const WARP_SIZE: usize = 32;

macro_rules! header {
    ($path:literal, $includes:expr) => {
        nearkin_kernels::Header::new(concat!("nearkin/nbody/", $path), $crate::cuda::text!($path), &$includes)
    };
}

macro_rules! program {
    ($path:literal, $includes:expr) => {
        nearkin_kernels::Program::new(concat!("nbody/", $path), $crate::cuda::text!($path), &$includes)
    };
}

macro_rules! text {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path))
    };
}

pub(crate) use {header, program, text};
