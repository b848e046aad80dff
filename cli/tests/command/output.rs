//! Output files are complete or untouched.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ndarray::{Array1, Array2, array};
use ndarray_npy::NpzReader;
use nearkin::formats::write::{Elements, NamedArray};
use nearkin_cli::OutputFile;

const ARRAYS: [NamedArray; 3] = [
    NamedArray::scalars("i", Elements::I64(&[0, 1 << 40])),
    NamedArray::vectors("shift", &["shift_a", "shift_b"], Elements::I32(&[1, -2, 3, 4])),
    NamedArray::scalars("distance", Elements::F64(&[0.1, 2e-300])),
];

fn at(path: PathBuf) -> OutputFile {
    OutputFile { path, keeps_old: false }
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn npz_keeps_types_and_shapes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let output = at(folder.path().join("out.NPZ"));
    output.write(2, &ARRAYS)?;
    let mut npz = NpzReader::new(File::open(&output.path)?)?;
    let found: (Array1<i64>, Array2<i32>, Array1<f64>) =
        (npz.by_name("i")?, npz.by_name("shift")?, npz.by_name("distance")?);
    assert_eq!(found, (array![0, 1 << 40], array![[1, -2], [3, 4]], array![0.1, 2e-300]));
    assert_eq!(names_in(folder.path()), ["out.NPZ"]);
    Ok(())
}

#[test]
fn csv_has_a_column_for_each_component() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let output = at(folder.path().join("out.csv"));
    output.write(2, &ARRAYS)?;
    assert_eq!(fs::read_to_string(&output.path)?, "i,shift_a,shift_b,distance\n0,1,-2,0.1\n1099511627776,3,4,2e-300\n");
    Ok(())
}

#[test]
fn a_write_that_fails_midway_keeps_the_old_file_and_leaves_no_other() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let output = at(folder.path().join("out.npz"));
    fs::write(&output.path, "old")?;
    // An archive refuses a name that it already holds.
    assert!(output.write(2, &[ARRAYS[0], ARRAYS[0]]).is_err());
    assert_eq!(fs::read_to_string(&output.path)?, "old");
    assert_eq!(names_in(folder.path()), ["out.npz"]);
    Ok(())
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir()?;
    let [plain, new, link] = ["plain.csv", "new.csv", "link.csv"].map(|name| folder.path().join(name));
    fs::write(&plain, "old")?;
    at(new.clone()).write(2, &ARRAYS)?;
    assert_eq!(fs::metadata(&new)?.permissions(), fs::metadata(&plain)?.permissions());

    fs::set_permissions(&plain, fs::Permissions::from_mode(0o640))?;
    symlink(&plain, &link)?;
    let output = at(link.clone());
    assert!(format!("{:#}", output.check(&plain).unwrap_err()).contains("it is the input"));
    output.write(2, &ARRAYS)?;
    assert!(link.is_symlink());
    assert_eq!((fs::read(&plain)?, fs::metadata(&plain)?.permissions().mode() & 0o777), (fs::read(&new)?, 0o640));

    fs::set_permissions(&plain, fs::Permissions::from_mode(0o440))?;
    assert!(format!("{:#}", output.check(&new).unwrap_err()).contains("read-only"));
    Ok(())
}
