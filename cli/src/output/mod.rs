//! What a job leaves: files, pictures and its summary.

pub mod destination;
pub mod file;
pub mod pairs;
pub mod plot;
pub mod summary;
