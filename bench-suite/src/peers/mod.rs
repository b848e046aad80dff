//! Other libraries, timed on the rows' inputs with the same clock.

pub mod atomic_pairs;
pub mod cub;
#[cfg(feature = "peers")]
pub mod kiddo;
#[cfg(feature = "peers")]
pub mod lindel;
#[cfg(feature = "peers")]
pub mod particular;
pub mod rayon_sort;
pub mod scalar_forces;
