//! Processes that fill one cache at once see each other's files whole, or not at all.

use std::process::{Command, Stdio};

use nearkin_kernels::backend::DiskCache;
use tempfile::TempDir;

/// Names the folder in a process that this test started.
const FOLDER: &str = "NEARKIN_TEST_SHARED_CACHE";
const KEYS: u128 = 4;

fn fill(cache: &DiskCache) {
    for round in 0..100 {
        for key in 0..KEYS {
            cache.store(key, &vec![round; 1000 * usize::from(round + 1)]);
            let found = cache.load(key).expect("a file that was stored is never missing or torn");
            assert_eq!(found, vec![found[0]; 1000 * usize::from(found[0] + 1)]);
        }
    }
}

#[test]
fn two_processes_fill_the_cache_at_once() -> std::io::Result<()> {
    if let Some(folder) = std::env::var_os(FOLDER) {
        fill(&DiskCache::in_folder(folder.into()));
        return Ok(());
    }
    let parent = TempDir::new()?;
    let folder = parent.path().join("not/there/yet");
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("two_processes_fill_the_cache_at_once").env(FOLDER, &folder).stdout(Stdio::piped());
    for child in [command.spawn()?, command.spawn()?] {
        let output = child.wait_with_output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_eq!(std::fs::read_dir(folder)?.count(), KEYS as usize);
    Ok(())
}
