//! What the text formats share.

pub mod ending;
pub mod ipi;
mod lines;
pub mod names;
mod numbers;
mod particles;
pub mod words;

pub use self::lines::{LONGEST_LINE, Line, Lines, Location, not_text};
pub use self::numbers::{finite_number, is_float, number, whole_number};
pub use self::particles::{Particles, frame_starts_early, too_few_atoms, too_many_atoms};
