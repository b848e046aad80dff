//! An error gives its cause, where it is and its remedy as values.

use std::io::ErrorKind;

use nearkin_formats::Remedy::{CheckAccess, Correct, GetWholeFile, Set, Upgrade};
use nearkin_formats::{Cause, Error, FrameIndex, Precision, Property, Reader, Setting};

use crate::common::*;

fn refusal(reader: Reader, name: &str, content: impl AsRef<[u8]>) -> Error {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    reader.read(folder.path().join(name)).expect_err(name)
}

#[test]
fn a_bad_file_gives_cause_line_particle_and_remedy() {
    let packed = gzip(XYZ);
    let newer = archive(&[("snapshot_version", "()", &[99.0])]);
    let cases: [(_, &[u8], _); 9] = [
        ("nan.xyz", b"2\n\nH 0 0 0\nH 0 nan 0\n", (Cause::OutOfRange, Some(4), Some(1), Correct)),
        ("short.xyz", b"2\n\nH 0 0 0\n", (Cause::Truncated, None, None, GetWholeFile)),
        ("cut.xyz", b"1\n\nH 0 0", (Cause::Truncated, Some(3), None, GetWholeFile)),
        ("cut.xyz.gz", &packed[..20], (Cause::Truncated, None, None, GetWholeFile)),
        ("word.csv", b"x,y\n1,2\n3,four\n", (Cause::Malformed, Some(3), None, Correct)),
        ("height.csv", b"x,y,height\n1,2,3\n", (Cause::Ambiguous, Some(1), None, Set(Setting::Columns))),
        ("points.out", b"1 2 3\n", (Cause::UnknownFormat, None, None, Set(Setting::Format))),
        ("huge.xyz", b"4000000000\n\n", (Cause::OverLimit, None, None, Correct)),
        ("newer.npz", &newer, (Cause::NewerVersion, None, None, Upgrade)),
    ];
    for (name, content, expected) in cases {
        let error = refusal(Reader::new(), name, content);
        assert_eq!((error.cause(), error.line(), error.particle(), error.remedy()), expected, "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let error = Reader::new().read(folder.path().join("absent.xyz")).unwrap_err();
    assert_eq!((error.cause(), error.remedy()), (Cause::Io(ErrorKind::NotFound), CheckAccess));
}

#[test]
fn what_the_caller_asks_for_is_its_own_remedy() {
    let absent = refusal(Reader::new().frame(FrameIndex::from(2)), "a.xyz", XYZ.repeat(2));
    let crystal = refusal(Reader::new().check_symmetry(true), "a.pdb", PDB.replace("P 1", "P -1"));
    let roles = refusal(Reader::new().columns("x,y".parse().ok()), "a.npy", doubles("(3, 3)", &POINTS));
    let massless = read("a.csv", CSV).require(Property::Mass, "a test").unwrap_err();
    let wide = read("a.csv", "x\n0\n1e39\n").convert(Precision::F32).unwrap_err();
    assert_eq!(wide.particle(), Some(1));
    assert_eq!(
        [absent, crystal, roles, massless, wide].map(|error| (error.cause(), error.remedy())),
        [
            (Cause::NoSuchFrame { count: 2 }, Set(Setting::Frame)),
            (Cause::Ambiguous, Set(Setting::Symmetry)),
            (Cause::Conflict, Set(Setting::Columns)),
            (Cause::Missing, Set(Setting::Columns)),
            (Cause::Inexact, Set(Setting::Precision)),
        ]
    );
}

#[test]
fn a_program_renames_the_settings_and_not_the_text_of_the_file() {
    let error = refusal(Reader::new(), "a.xyz", "the setting `format`\n");
    let message = error.worded(|setting| format!("<{setting:?}>"));
    assert!(message.ends_with("not \"the setting `format`\"; if it is a plain table, pass <Format> txt"), "{message}");
}
