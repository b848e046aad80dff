//! The disk cache of compiled kernels. Whatever goes wrong here only costs a compilation.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use crate::source::digest;

const ENDING: &str = "kernel";

/// What a cache holds, and whether it can take more.
#[derive(Clone, Debug)]
pub struct CacheState {
    /// `None` if the environment names no folder.
    pub folder: Option<PathBuf>,
    /// The number of kernels in it.
    pub kernels: usize,
    /// Their size together.
    pub bytes: u64,
    /// Why a write to the folder fails.
    pub write_error: Option<io::ErrorKind>,
}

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
        Some(self.folder.as_ref()?.join(format!("{key:032x}.{ENDING}")))
    }

    /// What was stored under `key`, if it is there and whole.
    pub fn load(&self, key: u128) -> Option<Vec<u8>> {
        let file = fs::read(self.path(key)?).ok()?;
        let (checksum, contents) = file.split_first_chunk::<16>()?;
        (u128::from_le_bytes(*checksum) == digest(&(key, contents))).then(|| contents.to_vec())
    }

    /// Stores `contents` through a rename, so that other processes see all of it or nothing.
    pub fn store(&self, key: u128, contents: &[u8]) {
        let (Some(folder), Some(path)) = (&self.folder, self.path(key)) else { return };
        let file = [&digest(&(key, contents)).to_le_bytes(), contents].concat();
        let _ = write_partial(folder, key, &file, |partial| fs::rename(partial, path));
    }

    /// Counts the kernels, and tries a write, which makes the folder.
    pub fn state(&self) -> CacheState {
        let entries = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let kernels = entries.filter(|entry| entry.path().extension().is_some_and(|ending| ending == ENDING));
        let sizes: Vec<u64> = kernels.flat_map(|entry| entry.metadata()).map(|file| file.len()).collect();
        let written =
            self.folder.as_ref().map(|folder| write_partial(folder, 0, b"probe", |file| fs::remove_file(file)));
        let write_error = written.and_then(Result::err).map(|error| error.kind());
        CacheState { folder: self.folder.clone(), kernels: sizes.len(), bytes: sizes.iter().sum(), write_error }
    }
}

/// Writes a file under a name that no other thread or process uses, which `finish` then takes away.
fn write_partial(
    folder: &Path,
    key: u128,
    contents: &[u8],
    finish: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let partial = folder.join(format!("{key:032x}.{}-{}.partial", std::process::id(), WRITES.fetch_add(1, Relaxed)));
    fs::create_dir_all(folder)?;
    fs::write(&partial, contents).and_then(|()| finish(&partial)).inspect_err(|_| drop(fs::remove_file(&partial)))
}
