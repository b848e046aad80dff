//! The disk cache of compiled kernels. Whatever goes wrong here only costs a compilation.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::program::digest;

/// A folder of files, each a checksum followed by its contents.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    /// `NEARKIN_CACHE_DIR`, or else `nearkin` in the user's cache folder.
    pub fn from_environment() -> Self {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user = || {
            let home = || Some(variable("HOME")?.join(".cache"));
            Some(variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA")).or_else(home)?.join("nearkin"))
        };
        Self { folder: variable("NEARKIN_CACHE_DIR").or_else(user) }
    }

    /// A cache in `folder`.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder: Some(folder) }
    }

    fn path(&self, key: u128) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{key:032x}.kernel")))
    }

    /// What was stored under `key`, if it is there and whole.
    pub fn load(&self, key: u128) -> Option<Vec<u8>> {
        let file = fs::read(self.path(key)?).ok()?;
        let (checksum, contents) = file.split_first_chunk::<16>()?;
        (u128::from_le_bytes(*checksum) == digest(&(key, contents))).then(|| contents.to_vec())
    }

    /// Stores `contents` through a rename, so that other processes see all of it or nothing.
    pub fn store(&self, key: u128, contents: &[u8]) {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let (Some(folder), Some(path)) = (&self.folder, self.path(key)) else { return };
        let partial = path.with_extension(format!("{}-{}.partial", std::process::id(), WRITES.fetch_add(1, Relaxed)));
        let file = [&digest(&(key, contents)).to_le_bytes(), contents].concat();
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&partial, file));
        if written.and_then(|()| fs::rename(&partial, &path)).is_err() {
            let _ = fs::remove_file(&partial);
        }
    }
}
