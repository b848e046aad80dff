//! The slow, obviously right versions.
