//! Every format gives all its frames and their species, or says which frame is bad.

use serde_json::json;
use zip::CompressionMethod;

use crate::common::folder::Folder;
use crate::common::*;

/// In a cube of side 4 these two atoms are 1 apart, and in one of side 5 they are 2 apart.
const ATOMS: [(&str, f64); 2] = [("O", 0.5), ("H", 3.5)];

fn xyz(side: f64) -> String {
    let atoms = ATOMS.map(|(name, x)| format!("{x:.3} 0.000 0.000 {name}\n")).concat();
    format!("2\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\" Properties=pos:R:3:species:S:1\n{atoms}")
}

fn gro(title: &str, side: f64) -> String {
    let atoms = ATOMS.map(|(name, x)| format!("    1SOL  {name:>5}    1{x:8.3}   0.000   0.000\n")).concat();
    format!("{title}\n    2\n{atoms}{}\n", format!("{side:10.5}").repeat(3))
}

fn dump(side: f64) -> String {
    let bounds = format!("0 {side}\n").repeat(3);
    format!(
        "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n{bounds}\
         ITEM: ATOMS id type element x y z\n9 2 H 3.500 0.000 0.000\n4 1 O 0.500 0.000 0.000\n"
    )
}

fn cryst1(side: f64) -> String {
    format!("CRYST1{}  90.00  90.00  90.00 P 1           1\n", format!("{side:9.3}").repeat(3))
}

/// The first atom has an element, and the second only a name.
fn pdb_atoms() -> String {
    "ATOM      1  OW  SOL A   1       0.500   0.000   0.000  1.00  0.00           O\n\
     ATOM      2  H   SOL A   1       3.500   0.000   0.000  1.00  0.00\n"
        .into()
}

fn model(side: f64) -> String {
    format!("REMARK    made up\n{}MODEL        1\n{}TER\nENDMDL\n", cryst1(side), pdb_atoms())
}

#[track_caller]
fn assert_counts(folder: &Folder, words: &str, counts: [u64; 3]) {
    let found = folder.json(&format!("rdf {words} --cutoff 3 --bins 3"));
    assert_eq!((&found["frames"], &found["count"]), (&json!(3), &json!(counts)), "{words}");
}

#[test]
fn text_formats_give_each_frame_with_its_cell() {
    let (atoms, [small, large]) = (pdb_atoms(), [4.0, 5.0].map(cryst1));
    let sides = [4.0, 5.0, 5.0];
    let trajectories = [
        ("a.xyz", sides.map(xyz)),
        ("a.gro", sides.map(|side| gro("water", side))),
        ("untitled.gro", sides.map(|side| gro("", side))),
        ("numbered.gro", sides.map(|side| gro("100", side))),
        ("dump.water", sides.map(dump)),
        ("models.pdb", sides.map(model)),
        ("joined.pdb", sides.map(|side| model(side) + "CONECT    1    2\nEND\n")),
        ("cells.pdb", sides.map(|side| cryst1(side) + &atoms)),
        ("kept-cell.pdb", [small, large, String::new()].map(|cell| format!("{cell}{atoms}END\n"))),
    ];
    for (name, frames) in trajectories {
        let windows = frames.clone().map(|frame| format!("\u{feff}{frame}").replace('\n', "\r\n"));
        for text in [frames.concat(), frames.join("\n \n") + "\n", windows.concat()] {
            let folder = Folder::with([(name, text)]);
            assert_counts(&folder, &format!("{name} --species o,h --periodic xyz"), [0, 1, 2]);
        }
        assert_eq!(values(&read(name, frames.concat())), [0.5, 0.0, 0.0, 3.5, 0.0, 0.0]);
    }
}

#[test]
fn binary_formats_give_each_frame() {
    let stack = doubles("(3, 2, 1)", &[0.0, 1.0, 0.0, 2.0, 5.0, 7.5]);
    let species = doubles("(2,)", &[8.0, 1.0]);
    let appended = [1.0, 2.0, 2.5].map(|x| doubles("(3, 2)", &[0.0, 8.0, x, 1.0, 0.5, 6.0])).concat();
    let snapshots = [1.0, 2.0, 2.5].map(|x| tipsy(u32::to_be_bytes, [1; 3], [0., 0., 0., x, 0., 0., 9., 9., 9.]));
    let folder = Folder::with([
        ("stack.npz", npz_of(&[("position", &stack), ("species", &species)], CompressionMethod::Deflated)),
        ("stack.npy", stack),
        ("appended.npy", appended),
        ("a.tipsy", snapshots.concat()),
    ]);
    for words in [
        "stack.npy --box 20",
        "stack.npz --box 20 --species 8,1",
        "appended.npy --box 20 --columns x,species --species 8,1",
        "a.tipsy --box 20,20,20",
    ] {
        assert_counts(&folder, words, [0, 1, 2]);
    }
}

#[test]
fn a_table_is_one_frame_with_species() {
    let folder = Folder::with([("a.csv", "Species,x,y\nbig,0,0\nsmall,1,0\nbig,0,2\n")]);
    let found = folder.json("rdf a.csv --box 9,9 --cutoff 3 --bins 3 --species Big,small");
    assert_eq!((&found["count"], &found["coordination"]), (&json!([0, 1, 1]), &json!([0.0, 0.5, 1.0])));
}

#[test]
fn a_cut_in_a_later_frame_names_it() {
    let snapshot = tipsy(u32::to_be_bytes, [1; 3], POINTS);
    let frames: [(_, Vec<u8>, _); 6] = [
        ("a.xyz", xyz(4.0).into(), ""),
        ("a.gro", gro("water", 4.0).into(), ""),
        ("a.pdb", model(4.0).into(), ""),
        ("a.dump", dump(4.0).into(), "--periodic xyz"),
        ("a.npy", doubles("(3, 3)", &POINTS), "--box 4,4,4"),
        ("a.tipsy", snapshot, "--box 4,4,4"),
    ];
    for (name, frame, options) in frames {
        for kept in (1..frame.len() - 5).step_by(frame.len() / 7) {
            let folder = Folder::with([(name, [&frame, &frame, &frame[..kept]].concat())]);
            let transcript = folder.refusals("rdf", 1, &[&format!("{name} --cutoff 1 {options}")]);
            assert!(transcript.contains("frame 2: ") && transcript.contains("truncated"), "{kept}: {transcript}");
        }
    }
}

#[test]
fn bad_later_frames_are_named_and_matter_only_to_rdf() {
    let files = [
        ("nan.xyz", xyz(4.0) + &xyz(4.0).replace("3.500", "nan")),
        ("stray.xyz", xyz(4.0) + "atoms: " + &xyz(4.0)),
        ("singular.xyz", xyz(4.0) + &xyz(0.0).replace("Properties", "pbc=T Properties")),
        ("count.gro", gro("a", 4.0) + &gro("b", 4.0).replace("    2\n", "1\n")),
        (
            "restarted.pdb",
            model(4.0) + &model(4.0).replace("ENDMDL\n", "").replace("ATOM      2", "REMARK") + &model(4.0),
        ),
    ];
    let folder = Folder::with(files.clone());
    let runs = files.map(|(name, _)| format!("{name} --cutoff 2"));
    insta::assert_snapshot!(folder.refusals("rdf", 1, &runs.each_ref().map(String::as_str)));
    for words in runs {
        assert_eq!(folder.json(&format!("neighbors {words}"))["pairs"], 2, "{words}");
    }
}
