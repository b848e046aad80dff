//! Conformers, elements, wide numbers and the place of `CRYST1`.

use nearkin::formats::Reader;
use serde_json::json;

use crate::common::folder::Folder;
use crate::common::*;

/// `label` fills the columns from the atom's name to the residue's number.
fn atom(label: &str, x: f64, element: &str) -> String {
    format!("ATOM      1 {label:18}{x:8.3}   0.000   0.000  1.00  0.00          {element:>2}\n")
}

fn cryst1(side: f64) -> String {
    format!("CRYST1{}  90.00  90.00  90.00 P 1           1\n", format!("{side:9.3}").repeat(3))
}

#[test]
fn only_the_first_conformer_is_read_unless_all_are_asked_for() {
    let labels = [
        " N   SER A   1",
        " CA ASER A   1",
        " CA BSER A   1",
        " CA BVAL A   2",
        " CA CVAL A   2",
        " OG ASER A   3",
        " CG BPRO A   3",
    ];
    let text: String = labels.iter().zip(0..).map(|(label, x)| atom(label, x.into(), "")).collect::<String>() + "END\n";
    assert_eq!(values(&read("a.pdb", &text)).into_iter().step_by(3).collect::<Vec<_>>(), [0.0, 1.0, 3.0, 5.0]);
    let folder = Folder::with([("a.pdb", text)]);
    assert!(folder.transcript("neighbors a.pdb --cutoff 1").contains("leaves out 3 atoms"));
    assert_eq!(folder.json("neighbors a.pdb --cutoff 1 --altloc all")["particles"], 7);
}

#[test]
fn missing_elements_follow_from_the_names_which_serve_as_species_too() {
    let atoms = [
        (" C   ALA", "C"),
        (" CA  ALA", ""),
        (" CA  GLY", ""),
        (" CB  ALA", "c"),
        ("HG21 VAL", ""),
        ("1HB  ALA", ""),
        (" N   ALA", "N"),
        ("FE   HEM", ""),
        (" CL   CL", ""),
    ];
    let text = cryst1(100.0)
        + &atoms.iter().zip(0..).map(|((name, element), x)| atom(name, x.into(), element)).collect::<String>();
    let folder = Folder::with([("a.pdb", text.clone()), ("ion.pdb", text + &atom("CA   LIG", 9.0, ""))]);
    let around_n = |file, name| folder.json(&format!("rdf {file} --cutoff 10 --species N,{name}"))["pairs"].clone();
    assert_eq!(["C", "H", "Fe", "Cl", "CA", "HG21"].map(|name| around_n("a.pdb", name)), [4, 2, 1, 1, 2, 1]);
    assert_eq!(around_n("ion.pdb", "CA"), 1);
}

#[test]
fn numbers_that_overflow_their_columns_are_refused() {
    let line = |numbers: &str| try_read("a.pdb", format!("{:29}{numbers}\nEND\n", "ATOM"), None);
    for numbers in [" 12007.48015000.89421007.817  1.00", "    1.000   2.00021007.817", "-1000.500   2.000   3.000"] {
        assert!(line(numbers).unwrap_err().contains("columns"), "{numbers}");
    }
    assert_eq!(values(&line(" 12007.48-100.250   3.000100.00").unwrap()), [12007.48, -100.25, 3.0]);
}

#[test]
fn each_model_gets_its_own_cell_wherever_that_stands() {
    for layout in ["C M A E", "M C A E", "M A C E", "M A E C", "M A C", "C M A"] {
        let record = |letter, side| match letter {
            "C" => cryst1(side),
            "M" => "MODEL        1\n".into(),
            "A" => atom(" O", side, "O") + "TER\n",
            _ => "ENDMDL\n".into(),
        };
        let frames =
            [4.0, 5.0, 6.0].map(|side| layout.split(' ').map(|letter| record(letter, side)).collect::<String>());
        for (frame, side) in [("0", 4.0), ("1", 5.0), ("last", 6.0)] {
            let reader = Reader::new().frame(frame.parse().ok());
            let found = try_read_with("a.pdb", frames.concat() + "END\n", reader).unwrap();
            assert_eq!((values(&found)[0], found.cell.unwrap().vectors[0][0]), (side, side), "{layout}: {frame}");
        }
    }
    assert!(read("a.pdb", atom(" O", 0.0, "O") + "END\n" + &cryst1(4.0)).cell.is_some());
    assert!(try_read("a.pdb", (atom(" O", 0.0, "O") + &cryst1(4.0)).repeat(2), None).unwrap_err().contains("CRYST1"));
}

#[test]
fn a_model_may_be_ended_by_the_next_unless_it_is_short() {
    let model = |atoms: usize, end| format!("MODEL\n{}{end}", [1.0, 2.0].map(|x| atom(" O", x, "O"))[..atoms].concat());
    let file = |atoms| cryst1(9.0) + &model(2, "ENDMDL\n") + &model(atoms, "") + &model(2, "ENDMDL\n");
    let folder = Folder::with([("a.pdb", file(2)), ("cut.pdb", file(1))]);
    assert_eq!(folder.json("rdf a.pdb --cutoff 2 --bins 2")["count"], json!([0, 3]));
    assert!(folder.error("rdf cut.pdb --cutoff 2").contains("frame 1: the file is truncated"));
}

#[test]
fn rdf_refuses_a_cell_that_its_space_group_has_not_filled() {
    for (group, is_filled) in [("P 1", true), ("P1        1", true), ("", true), ("P 1 21 1", false), ("P -1", false)] {
        let folder = Folder::with([("a.pdb", PDB.replace("P 1", group))]);
        assert_eq!(folder.transcript("rdf a.pdb --cutoff 2").contains("space group"), !is_filled, "{group}");
        assert_eq!(
            folder.json("rdf a.pdb --cutoff 2 --full-cell")["pairs"],
            folder.json("neighbors a.pdb --cutoff 2 --half")["pairs"],
            "{group}"
        );
        assert_eq!(folder.json("neighbors a.pdb --cutoff 1")["particles"], 3);
    }
}

#[test]
fn atoms_that_start_over_need_models_unless_their_numbers_ran_out() {
    let atoms = |serials: &[u32]| -> String {
        serials
            .iter()
            .map(|serial| atom(" O   HOH A   1", 1.0, "O").replacen("    1", &format!("{serial:5}"), 1))
            .collect()
    };
    for end in ["TER\n", ""] {
        let text = (atoms(&[1, 2]) + end).repeat(2);
        assert!(try_read("a.pdb", format!("{text}END\n"), None).unwrap_err().contains("the first atom comes again"));
        assert_eq!(read("a.pdb", format!("MODEL\n{text}ENDMDL\n")).count(), 4);
    }
    for serials in [[1, 99_999, 0, 1], [1, 2, 99_999, 1], [1; 4]] {
        assert_eq!(read("a.pdb", atoms(&serials) + "END\n").count(), 4);
    }
}
