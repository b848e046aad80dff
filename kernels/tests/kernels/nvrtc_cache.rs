//! The disk cache saves compilations, and whatever is wrong with it only costs one.

use std::fs;
use std::path::PathBuf;

use nearkin_kernels::backend::{Compilations, DiskCache};
use nearkin_kernels::{Header, Program, Result};
use nearkin_testkit::nvrtc;
use tempfile::TempDir;

const TEXT: &str = "#include \"value.cuh\"\ntemplate <class T> __global__ void set(T* out) { *out = VALUE; }";
static ONE: Program = Program::new("set.cu", TEXT, &[Header::new("value.cuh", "#define VALUE 1", &[])]);
static TWO: Program = Program::new("set.cu", TEXT, &[Header::new("value.cuh", "#define VALUE 2", &[])]);

fn empty_cache() -> (TempDir, DiskCache) {
    let folder = TempDir::new().unwrap();
    let cache = DiskCache::in_folder(folder.path().to_owned());
    (folder, cache)
}

fn files(folder: &TempDir) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_second_compilation_comes_from_the_cache() -> Result<()> {
    let (nvrtc, (folder, cache)) = (nvrtc(), empty_cache());
    let before = Compilations::so_far();
    let compiled = nvrtc.compile(&ONE, "set<int>", 90, &cache)?;
    let after = Compilations::so_far();
    assert!(after.started > before.started && after.finished > before.finished);
    assert!(compiled.image.starts_with(b"\x7fELF"));
    assert_eq!(nvrtc.compile(&ONE, "set<int>", 90, &cache)?, compiled);

    let key = u128::from_str_radix(files(&folder)[0].file_stem().unwrap().to_str().unwrap(), 16).unwrap();
    cache.store(key, b"symbol\0planted");
    assert_eq!(nvrtc.compile(&ONE, "set<int>", 90, &cache)?.image, b"planted");
    Ok(())
}

#[test]
fn a_damaged_file_is_replaced() -> Result<()> {
    let (nvrtc, (folder, cache)) = (nvrtc(), empty_cache());
    let compiled = nvrtc.compile(&ONE, "set<int>", 90, &cache)?;
    let path = &files(&folder)[0];
    let whole = fs::read(path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&[], &whole[..whole.len() - 1], &flipped] {
        fs::write(path, damaged).unwrap();
        assert_eq!(nvrtc.compile(&ONE, "set<int>", 90, &cache)?, compiled);
        assert_eq!(fs::read(path).unwrap(), whole);
    }
    Ok(())
}

#[test]
fn a_folder_that_cannot_be_written_is_no_error() -> Result<()> {
    let (nvrtc, (folder, cache)) = (nvrtc(), empty_cache());
    let compiled = nvrtc.compile(&ONE, "set<int>", 90, &cache)?;
    // Not even root can make a folder inside a file.
    let blocked = DiskCache::in_folder(files(&folder)[0].join("cache"));
    assert_eq!(nvrtc.compile(&ONE, "set<int>", 90, &blocked)?, compiled);
    Ok(())
}

#[test]
fn the_state_counts_kernels_and_tries_a_write() {
    let (folder, cache) = empty_cache();
    cache.store(1, &[0; 4]);
    cache.store(2, &[0; 14]);
    fs::write(folder.path().join("notes.txt"), "not a kernel").unwrap();
    let state = cache.state();
    assert_eq!((state.kernels, state.bytes, state.write_error), (2, 20 + 30, None));
    assert_eq!(files(&folder).len(), 3);

    let blocked = DiskCache::in_folder(folder.path().join("notes.txt/cache")).state();
    assert!(blocked.kernels == 0 && blocked.write_error.is_some());
}

#[test]
fn the_key_covers_headers_entry_and_architecture() -> Result<()> {
    let (nvrtc, (folder, cache)) = (nvrtc(), empty_cache());
    let first = nvrtc.compile(&ONE, "set<int>", 90, &cache)?;
    for (program, entry, architecture) in [(&TWO, "set<int>", 90), (&ONE, "set<float>", 90), (&ONE, "set<int>", 75)] {
        assert_ne!(nvrtc.compile(program, entry, architecture, &cache)?.image, first.image);
    }
    assert_eq!(files(&folder).len(), 4);
    Ok(())
}

#[test]
fn a_card_newer_than_nvrtc_gets_ptx() -> Result<()> {
    let (nvrtc, (_folder, cache)) = (nvrtc(), empty_cache());
    let compiled = nvrtc.compile(&ONE, "set<int>", 990, &cache)?;
    let text = std::ffi::CStr::from_bytes_with_nul(&compiled.image).unwrap().to_str().unwrap();
    assert!(text.contains(&format!(".entry {}", compiled.symbol.to_str().unwrap())), "{text}");
    Ok(())
}
