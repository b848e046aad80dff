//! What the tests share.

#[path = "../../../../formats/tests/formats/common.rs"]
mod files;
pub mod folder;
pub mod loops;

pub use self::files::*;

/// The message that refuses each file, under its name.
pub fn messages<C: AsRef<[u8]>>(files: impl IntoIterator<Item = (&'static str, C)>) -> String {
    let message = |(name, content)| format!("{name}\n  {}\n", try_read(name, content, None).expect_err(name));
    files.into_iter().map(message).collect()
}
