//! Writes a file so that it is either complete or untouched.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nearkin::formats;
use nearkin::formats::is_stdin;
use same_file::Handle;
use tempfile::NamedTempFile;

use crate::progress;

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

/// Where an output goes.
#[derive(Clone, Debug)]
pub struct Destination {
    pub path: PathBuf,
    /// Whether a file that is already there must stay.
    pub keeps_old: bool,
}

impl Destination {
    /// The ending of the name, in lower case.
    pub fn ending(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// Finds out before the work whether the file can be written, and that it is not `input`. Leaves nothing behind.
    pub fn check(&self, input: &Path) -> Result<()> {
        let check = || {
            let target = self.target()?;
            ensure!(
                !target.to_string_lossy().ends_with(std::path::is_separator),
                "it names a folder; choose another name"
            );
            if let Ok(old) = fs::metadata(&self.path) {
                ensure!(old.is_file(), "it is a folder or a device; choose another name");
                let is_input = match is_stdin(input) {
                    true => Handle::stdin().and_then(|input| Ok(input == Handle::from_path(&self.path)?)),
                    false => same_file::is_same_file(input, &self.path),
                };
                ensure!(!is_input.unwrap_or(false), "it is the input; choose another name");
                ensure!(!old.permissions().readonly(), "it is read-only; remove it, or choose another name");
                ensure!(!self.keeps_old, "it exists; choose another name, or pass --overwrite to replace it");
                fs::File::options().append(true).open(&target).context("it cannot be changed; choose another name")?;
            }
            with_temporary(&target, |_| Ok(()))?;
            try_name(&target).context("no file can have this name; choose another")
        };
        check().with_context(|| self.failure())
    }

    /// Lets `write` fill a temporary file in the same folder, and renames that.
    pub fn fill(&self, write: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
        let _aside = progress::aside(format!("writing {}", self.path.display()));
        let target = self.target().with_context(|| self.failure())?;
        let fill = |mut temporary: NamedTempFile| {
            if let Ok(old) = fs::metadata(&target) {
                // Some file systems have no permissions to keep.
                temporary.as_file().set_permissions(old.permissions()).ok();
            }
            write(temporary.as_file_mut())?;
            temporary.as_file().sync_all()?;
            let renamed =
                if self.keeps_old { temporary.persist_noclobber(&target) } else { temporary.persist(&target) };
            Ok(renamed.map(drop).map_err(|failure| failure.error)?)
        };
        with_temporary(&target, fill).map_err(advise).with_context(|| self.failure())
    }

    /// The file to write: for a symbolic link, the one that it points to, which need not exist.
    pub fn target(&self) -> Result<PathBuf> {
        /// As many as Linux follows.
        const MOST_LINKS: usize = 40;
        let mut path = self.path.clone();
        for _ in 0..MOST_LINKS {
            match fs::read_link(&path) {
                Ok(next) => path = folder_of(&path).join(next),
                Err(_) => return Ok(path),
            }
        }
        bail!("its symbolic links form a loop; remove one, or choose another name")
    }

    /// Whether both would write one file.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let resolve = |file: &Self| {
            let target = file.target().ok()?;
            Some(folder_of(&target).canonicalize().ok()?.join(target.file_name()?))
        };
        resolve(self).is_some_and(|own| Some(own) == resolve(other))
    }

    pub fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// Says what to do about a lack of room, in place of each layer's report of it.
fn advise(error: anyhow::Error) -> anyhow::Error {
    use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let kind = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref().map(formats::Error::cause) {
        Some(formats::Cause::Io(kind)) => Some(kind),
        _ => cause.downcast_ref().map(std::io::Error::kind),
    };
    let cause =
        error.chain().filter(|&cause| matches!(kind(cause), Some(StorageFull | QuotaExceeded | FileTooLarge))).last();
    cause.map(|cause| anyhow!("{cause}; make room or raise the limit, or write to another disk")).unwrap_or(error)
}

/// Finds out whether the file system takes the name of `target`, by making a file of that name in a folder beside it.
fn try_name(target: &Path) -> Result<()> {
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
fn with_temporary(target: &Path, work: impl FnOnce(NamedTempFile) -> Result<()>) -> Result<()> {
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
