//! What the classes take. The Python half has checked it, and named whatever was wrong.

pub mod array;
pub mod cells;
pub mod targets;
pub mod words;
