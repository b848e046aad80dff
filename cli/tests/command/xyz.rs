//! XYZ as ASE, i-PI, ADF and QM9 write it.

use nearkin::formats::Cell;
use serde_json::json;

use crate::common::folder::Folder;
use crate::common::*;

fn cell(comment: &str) -> Result<Option<Cell>, String> {
    try_read("a.xyz", format!("1\n{comment}\nH 0 0 0\n"), None).map(|particles| particles.cell)
}

#[test]
fn prose_gives_no_cell_and_a_bad_cell_is_not_prose() {
    for comment in [
        "fcc lattice = 4.05 A",
        "Lattice = fcc, a = 4.05 4.05 4.05",
        "lattice=\"bcc\" properties = unknown, pbc = off",
        "Lattice=\"0 0 0 0 0 0 0 0 0\"",
    ] {
        assert_eq!(cell(comment), Ok(None), "{comment}");
    }
    for comment in
        ["Lattice=4", "lattice = 4 0 0 0 4 0 0 0 4", "lattice=\"4 4 4\"", "Lattice=\"4 0 0 0 4 0 0 0 4\" pbc=maybe"]
    {
        assert!(cell(comment).is_err(), "{comment}");
    }
    for (flag, is) in [("T", true), ("\"False\"", false)] {
        let found = cell(&format!("lattice=fcc Lattice=\"4 0 0 0 4 0 0 0 4\" pbc={flag}"));
        assert_eq!(found.unwrap().unwrap().periodic, [is; 3]);
    }
}

#[test]
fn the_cell_of_ipi_comes_in_the_unit_of_the_positions() {
    let vectors = |comment: &str| cell(comment).unwrap().unwrap().vectors;
    let side = |units: &str| vectors(&format!("# CELL(abcABC): 8.0 8.0 8.0 90.0 90.0 90.0 Step: 0 {units}"))[2][2];
    assert_eq!([side(""), side("positions{angstrom} cell{angstrom}")], [8.0; 2]);
    assert!((side("x_centroid{angstrom} cell{atomic_unit}") - 4.233_417_687).abs() < 1e-8);
    assert!((side("positions{nanometer} cell{angstrom}") - 0.8).abs() < 1e-14);
    let tilted = [[4.0, 0.0, 0.0], [1.0, 5.0, 0.0], [0.0, 2.0, 6.0]];
    assert_eq!([vectors("# CELL{H}: 4 1 0 0 5 2 0 0 6"), vectors("CELL[GENH]: 4 0 0 1 5 0 0 2 6")], [tilted; 2]);
    assert!(cell("# CELL(abcABC): 8 8 8 90 90 90 forces{piconewton}").unwrap_err().contains("not positions"));
}

#[test]
fn vec_lines_give_the_periodic_vectors_whether_or_not_they_are_counted() {
    let slab = Cell::new([[4.0, 0.0, 0.0], [1.0, 5.0, 0.0], [0.0; 3]], [true, true, false]);
    for count in [1, 3] {
        let particles = read("a.xyz", format!("{count}\n\nH 1 2 3\nVEC1 4 0 0\nVEC2 1 5 0\n").repeat(2));
        assert_eq!((values(&particles), particles.cell), (vec![1.0, 2.0, 3.0], Some(slab)));
    }
    assert!(try_read("a.xyz", format!("{XYZ}VEC1 9 0 0\n"), None).unwrap_err().contains("different cells"));
}

#[test]
fn notes_may_follow_the_atoms_of_each_frame() {
    let frame = "2\ngdb 3\t1.5\nO\t0.\t2.5*^-1\t0.\t-0.5\nH\t1.\t0.25\t0.\t0.25\n1671.4\t3803.6\t3907.6\t4000.\nO\tO\t\nInChI=1S/H2O\n";
    assert_eq!(values(&read("a.xyz", frame)), [0.0, 0.25, 0.0, 1.0, 0.25, 0.0]);
    let folder = Folder::with([("a.xyz", frame.repeat(2)), ("lost.xyz", frame.to_owned() + &frame[2..])]);
    assert_eq!(folder.json("rdf a.xyz --box 9 --cutoff 2 --bins 2")["count"], json!([0, 2]));
    assert!(folder.error("rdf lost.xyz --box 9 --cutoff 2").contains("starts with the number of atoms"));
}

#[test]
fn momenta_and_atomic_numbers_are_read() {
    let text = "2\nProperties=numbers:I:1:pos:R:3:momenta:R:3:masses:R:1\n8 0 0 0 4 0 0 2\n1 1 0 0 0 2 0 0.5\n";
    let folder = Folder::with([("a.xyz", text.into()), ("other.xyz", text.replace("momenta", "initial_velocities"))]);
    assert_eq!(folder.json("simulate a.xyz --softening 0 --dt 1 --steps 0")["kinetic_energy"], 8.0);
    assert_eq!(folder.json("rdf a.xyz --box 9 --cutoff 2 --species 8,1")["pairs"], 1);
    assert!(folder.error("simulate other.xyz --softening 0 --dt 1 --steps 0").contains("initial_velocities"));
}

#[test]
fn columns_that_are_not_a_species_and_a_position_are_a_question() {
    for (rows, columns) in [
        ("1 2 0.5 1.5 2.5\n2 2 3.0 4.0 5.0", "id:I:1:species:S:1:pos:R:3"),
        ("O 8 0.5 1.5 2.5\nH 1 3.0 4.0 5.0", "species:S:1:Z:I:1:pos:R:3"),
        ("Ar 18.0 0.5 1.5 2.5\nAr 18.0 0 0 0", "species:S:1:charge:R:1:pos:R:3"),
        ("0.5 1.5 2.5 255\n3.5 4.0 5.0 0", "pos:R:3:red:I:1"),
    ] {
        assert!(try_read("a.xyz", format!("2\n\n{rows}\n"), None).unwrap_err().contains("Properties="), "{rows}");
        assert_eq!(values(&read("a.xyz", format!("2\nProperties={columns}\n{rows}\n")))[..3], [0.5, 1.5, 2.5]);
    }
    assert_eq!(values(&read("a.xyz", "2\n\n8.0 0 0.5 1.5 -0.8\n1.0 1 0.5 1.5 0.4\n")), [0.0, 0.5, 1.5, 1.0, 0.5, 1.5]);
    assert_eq!(values(&read("a.xyz", "1\n\nEarth 1.5e11 0.0 0.0 6e24\n")), [1.5e11, 0.0, 0.0]);
    assert_eq!(values(&read("a.xyz", "2\n\nH 1.0 0.5 1.5 -0.8\nH 2.0 0.5 1.5 0.8\n")), [1.0, 0.5, 1.5, 2.0, 0.5, 1.5]);
}

#[test]
fn a_cell_among_the_notes_is_a_question() {
    let frame = |notes: &str| format!("2\n\nAr 0.5 0 0\nAr 4.5 0 0\n{notes}");
    for notes in [
        "$periodic 3\n$cell angs\n 5.0 5.0 5.0 90 90 90\n$end\n",
        "$cell 5 5 5 90 90 90\n",
        "$periodic 3\n$lattice\n5 0 0\n0 5 0\n0 0 5\n",
        "# box 5 5 5\n",
    ] {
        let folder = Folder::with([("a.xyz", frame(notes).repeat(2))]);
        assert!(folder.error("neighbors a.xyz --cutoff 2").contains("looks like a cell"), "{notes}");
        assert_eq!(folder.json("rdf a.xyz --cutoff 2 --box 5")["pairs"], 2, "{notes}");
    }
    assert_eq!(read("a.xyz", frame("$chrg 0\n$periodic 0\n# the cell was removed\n")).cell_doubt, None);
}
