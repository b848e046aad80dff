//! The temporary files in which outputs are written, and which the end of the process must not leave behind.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow, ensure};
use tempfile::NamedTempFile;

/// The temporary files that exist now.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files and calls `exit`. Until that returns, no write starts or ends.
#[cfg(unix)]
pub fn abandon_all(exit: impl FnOnce()) {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    exit();
}

/// Removes the temporary files, unless a thread is changing their list.
pub fn abandon_without_waiting() {
    UNFINISHED.try_lock().iter().flat_map(|paths| paths.iter()).for_each(|path| drop(fs::remove_file(path)));
}

/// Finds out whether the file system takes the name of `target`, by making a file of that name in a folder beside it.
pub fn try_name(target: &Path) -> Result<()> {
    match fs::symlink_metadata(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        found => return Ok(found.map(drop)?),
    }
    // No signal ends the process while this is held.
    let _paths = unfinished();
    // Where files can be made and folders cannot, the name goes untried.
    let Ok(folder) = tempfile::Builder::new().prefix(".nearkin-").tempdir_in(folder_of(target)) else { return Ok(()) };
    let made = fs::File::create_new(folder.path().join(target.file_name().unwrap_or_default()));
    Ok(made.map(drop)?)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Hands `work` a new file beside `target`, which [`abandon_all`] knows of meanwhile.
pub fn with_temporary(target: &Path, work: impl FnOnce(NamedTempFile) -> Result<()>) -> Result<()> {
    let folder = folder_of(target);
    ensure!(folder.is_dir(), "there is no folder {}; create it first", folder.display());
    let mut paths = unfinished();
    // Opened here so that it gets the permissions of any new file, and not the private ones of a temporary file.
    let temporary = tempfile::Builder::new()
        .prefix(".nearkin-")
        .suffix(".tmp")
        .make_in(folder, |path| fs::File::create_new(path))
        .map_err(|failure| {
            anyhow!("no file can be made in {} ({}); choose another folder", folder.display(), failure.kind())
        })?;
    let path = temporary.path().to_owned();
    paths.push(path.clone());
    drop(paths);
    let result = work(temporary);
    unfinished().retain(|other| *other != path);
    result
}
