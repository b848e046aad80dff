//! `--frame` chooses one frame of any format.

use nearkin::formats::Property::{self, Mass, Radius, Velocity};
use nearkin::formats::Reader;
use nearkin::formats::{Frame, Numbers};

use crate::common::folder::Folder;
use crate::common::*;

fn frame_of(name: &str, content: &[u8], frame: &str, properties: &'static [Property]) -> Result<Frame, String> {
    try_read_with(name, content, Reader::new().frame(Some(frame.parse().unwrap())).properties(properties))
}

#[test]
fn frames_count_from_either_end() {
    let starts = [0.5, 5.5, 7.5];
    let points = starts.map(|x| std::array::from_fn::<_, 9, _>(|at| if at == 0 { x } else { POINTS[at] }));
    let text = |text: &str| starts.map(|x| text.replace("0.500", &format!("{x:.3}"))).concat().into_bytes();
    for (name, content) in [
        ("a.xyz", text(XYZ)),
        ("a.xyz.gz", gzip(text(XYZ))),
        ("a.gro", text(GRO)),
        ("a.pdb", text(PDB)),
        ("a.dump", text(LAMMPS)),
        ("a.tipsy", points.map(|points| tipsy(u32::to_be_bytes, [1; 3], points)).concat()),
        ("appended.npy", points.map(|points| doubles("(3, 3)", &points)).concat()),
        ("stack.npy", doubles("(3, 3, 3)", points.as_flattened())),
        ("stack.npz", archive(&[("position", "(3, 3, 3)", points.as_flattened())])),
    ] {
        for (frame, index) in [("0", 0), ("1", 1), ("2", 2), ("last", 2), ("-1", 2), ("-2", 1), ("-3", 0)] {
            assert_eq!(values(&frame_of(name, &content, frame, &[]).unwrap()), points[index], "{name}: {frame}");
        }
        for frame in ["3", "-4", "9223372036854775807", "-9223372036854775808"] {
            let message = frame_of(name, &content, frame, &[]).unwrap_err();
            assert!(message.contains(&format!("no frame {frame}: the file holds 3 frames")), "{name}: {message}");
        }
    }
}

#[test]
fn an_archive_gives_properties_for_each_frame_or_for_all() {
    let position = ("position", "(2, 2, 1)", &[0.0, 1.0, 2.0, 3.0][..]);
    let each = [("velocity", "(2, 2, 1)", &[4.0, 5.0, 6.0, 7.0][..]), ("radius", "(2, 2)", &[1.0, 2.0, 3.0, 4.0])];
    let file = archive(&[position, each[0], each[1], ("mass", "(2,)", &[8.0, 9.0])]);
    let found = frame_of("a.npz", &file, "1", &[Radius, Mass, Velocity]).unwrap().properties;
    let expected = [vec![3.0, 4.0], vec![8.0, 9.0], vec![6.0, 0.0, 0.0, 7.0, 0.0, 0.0]];
    assert_eq!(found.into_values().collect::<Vec<_>>(), expected.map(Numbers::F64));
    for (shape, length) in [("(2, 1)", 2), ("(3, 2, 1)", 6)] {
        let file = archive(&[position, ("velocity", shape, &vec![0.0; length])]);
        let message = frame_of("a.npz", &file, "1", &[Velocity]).unwrap_err();
        assert!(message.contains("the positions have 2 frames"), "{message}");
    }
}

/// Frames of one, two and three particles.
fn growing() -> String {
    let frame = |count| format!("{count}\nLattice=\"9 0 0 0 9 0 0 0 9\"\n{}", "H 0 0 0\n".repeat(count));
    [1, 2, 3].map(frame).concat()
}

#[test]
fn jobs_and_targets_each_take_their_frame() {
    let folder = Folder::with([("a.xyz", growing())]);
    let found = folder.json("neighbors a.xyz --cutoff 1 --frame -2 --targets a.xyz --target-frame last --device cpu");
    assert_eq!([&found["particles"], &found["targets"]], [2, 3]);
    assert_eq!(folder.json("nearest a.xyz -k 1 --frame 2 --targets a.xyz --device cpu")["targets"], 1);
    let found = folder.json("rdf a.xyz --cutoff 1 --bins 1 --frame last --device cpu");
    assert_eq!([&found["frames"], &found["count"][0]], [1, 3]);
}

#[test]
fn a_frame_that_is_not_there_is_named() {
    let cut = growing() + "4\n\nH 0 0 0\n";
    let folder =
        Folder::with([("a.xyz", growing()), ("cut.xyz", cut), ("a.csv", CSV.into()), ("empty.xyz", "".into())]);
    let runs = [
        "a.xyz --frame 3",
        "a.xyz --targets a.xyz --target-frame -4",
        "a.csv --frame 1",
        "empty.xyz --frame last",
        "cut.xyz --frame last",
        "cut.xyz --frame -2",
    ];
    let job = "neighbors --cutoff 1";
    insta::assert_snapshot!(folder.refusals(job, 1, &runs) + &folder.refusals(job, 2, &["a.xyz --frame 1.5"]));
}
