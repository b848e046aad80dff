//! The iterator gives each frame as reading it alone does.

use nearkin_formats::Property::{Mass, Velocity};
use nearkin_formats::{Cause, Frame, FrameIndex, Reader, Result};

use crate::common::*;

fn frames_of(reader: &Reader, name: &str, content: &[u8]) -> Vec<Result<Frame>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    reader.frames(folder.path().join(name)).unwrap().collect()
}

#[test]
fn every_frame_comes_with_its_cell_species_and_properties() {
    let stack = archive(&[
        ("position", "(2, 2, 1)", &[0.0, 1.0, 2.0, 3.0]),
        ("velocity", "(2, 2, 1)", &[4.0, 5.0, 6.0, 7.0]),
        ("mass", "(2,)", &[8.0, 9.0]),
        ("species", "(2,)", &[1.0, 8.0]),
        ("cell", "(2, 1, 1)", &[5.0, 6.0]),
    ]);
    let twice = |text: &str| (text.to_owned() + &text.replace("0.500", "0.750")).into_bytes();
    let reader = Reader::new().properties(&[Mass, Velocity]).species(true);
    for (name, content) in [
        ("a.xyz.gz", gzip(twice(XYZ))),
        ("a.gro", twice(GRO)),
        ("a.pdb", twice(PDB)),
        ("a.dump", twice(LAMMPS)),
        ("a.tipsy", [0.0, 1.0].map(|time| tipsy_of(time, RECORDS)).concat()),
        ("a.npy", doubles("(2, 1, 3)", &POINTS[..6])),
        ("a.npz", stack),
    ] {
        let alone = |index| try_read_with(name, &content, reader.clone().frame(FrameIndex::from(index))).unwrap();
        assert_eq!(frames_of(&reader, name, &content), [Ok(alone(0)), Ok(alone(1))], "{name}");
        assert_eq!(frames_of(&reader.clone().frame(FrameIndex::from(-1)), name, &content), [Ok(alone(1))], "{name}");
    }
}

#[test]
fn an_error_names_its_frame_and_is_the_last_item() {
    let text = [XYZ, &XYZ.replace("2.0000", "two"), XYZ].concat();
    let [Ok(first), Err(error)] = &frames_of(&Reader::new(), "a.xyz", text.as_bytes())[..] else {
        panic!("not two items")
    };
    assert_eq!(values(first), POINTS);
    assert_eq!((error.cause(), error.frame(), error.line()), (Cause::Malformed, Some(1), Some(9)));
}
