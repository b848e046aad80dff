//! Other libraries, timed on the rows' inputs with the same clock.

pub mod cub;
pub mod rayon_sort;
