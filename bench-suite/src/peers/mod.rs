//! Other libraries, timed on the rows' inputs with the same clock.

pub mod cub;
#[cfg(feature = "peers")]
pub mod kiddo;
#[cfg(feature = "peers")]
pub mod lindel;
pub mod rayon_sort;
