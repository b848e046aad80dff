//! LAMMPS dumps give their atoms in the order of the ids, in every form of box and coordinate.

use nearkin::formats::Property;
use nearkin::formats::Reader;
use nearkin::formats::{Cell, CellDoubt, Frame, Numbers};
use serde_json::json;

use crate::common::folder::Folder;
use crate::common::*;

const UPRIGHT: &str = "pp pp pp\n-1 3\n0 4\n-2 6";

fn dump(bounds: &str, atoms: &str) -> String {
    let count = atoms.lines().count() - 1;
    format!("ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n{count}\nITEM: BOX BOUNDS {bounds}\nITEM: ATOMS {atoms}\n")
}

fn read_dump(bounds: &str, atoms: &str) -> Frame {
    read("a.lammpstrj", dump(bounds, atoms))
}

#[test]
fn every_kind_of_coordinate_gives_the_position() {
    for atoms in [
        "x y z\n0 6 -3",
        "zu c_pe[1] xu yu\n-3 nan 0 6",
        "xs ys zs ix iy iz\n0.25 1.5 -0.125 1 1 1",
        "xsu ysu zsu\n0.25 1.5 -0.125",
        "xu ys z\n0 1.5 -3",
        "xs ys zs xu yu zu x y z\n9 9 9 8 8 8 0 6 -3",
        "x xs ys zs\n9 0.25 1.5 -0.125",
    ] {
        assert_eq!(values(&read_dump(UPRIGHT, atoms)), [0.0, 6.0, -3.0], "{atoms}");
    }
}

#[test]
fn tilts_of_any_sign_are_taken_out_of_the_bounds() {
    for signs in 0..8 {
        let [xy, xz, yz] =
            [(1, 1.0), (2, 0.5), (4, 2.0)].map(|(bit, tilt)| if signs & bit == 0 { tilt } else { -tilt });
        // The cell starts at (-1, 0, -2), and the bounds enclose its corners.
        let corners = [0.0, xy, xz, xy + xz];
        let [low, high] = [f64::min, f64::max].map(|pick| corners.into_iter().fold(0.0, pick));
        let (x, y) = ([low - 1.0, high + 3.0], [f64::min(yz, 0.0), f64::max(yz, 0.0) + 4.0]);
        let bounds = format!("xy xz yz pp pp ff\n{} {} {xy}\n{} {} {xz}\n-2 6 {yz}", x[0], x[1], y[0], y[1]);
        let particles = read_dump(&bounds, "xs ys zs\n0.25 0.5 1");
        let vectors = [[4.0, 0.0, 0.0], [xy, 4.0, 0.0], [xz, yz, 8.0]];
        assert_eq!(particles.cell, Some(Cell::new(vectors, [true, true, false])), "{bounds}");
        assert_eq!(values(&particles), [0.5 * xy + xz, 2.0 + yz, 6.0], "{bounds}");
    }
}

#[test]
fn a_general_box_gives_its_vectors_and_origin() {
    let particles = read_dump("abc origin mm pp sf\n0 4 1 10\n-2 0 1 20\n1 1 8 30", "xs ys zs\n0.5 0.25 1");
    let vectors = [[0.0, 4.0, 1.0], [-2.0, 0.0, 1.0], [1.0, 1.0, 8.0]];
    assert_eq!(particles.cell, Some(Cell::new(vectors, [false, true, false])));
    assert_eq!(values(&particles), [10.5, 23.0, 38.75]);
}

#[test]
fn atoms_are_numbered_by_rising_id_and_keep_what_they_have() {
    let atoms = "vz mass id diameter x vx vy\n6 2 30 1 3 4 5\n-3 1 4 3 1 -1 -2\n0 8 1.0e1 5 2 0 0";
    let reader = Reader::new().properties(&[Property::Radius, Property::Mass, Property::Velocity]);
    let particles = try_read_with("a.dump", dump(UPRIGHT, atoms), reader).unwrap();
    assert_eq!(values(&particles), [1.0, 2.0, 3.0]);
    let expected = [vec![1.5, 2.5, 0.5], vec![1.0, 8.0, 2.0], vec![-1., -2., -3., 0., 0., 0., 4., 5., 6.]];
    assert_eq!(particles.properties.into_values().collect::<Vec<_>>(), expected.map(Numbers::F64));
    assert_eq!(values(&read_dump(UPRIGHT, "id x\n0 2\n0 1")), [2.0, 1.0]);
}

#[test]
fn species_follow_their_atoms() {
    let text = dump("pp pp pp\n0 9\n0 9\n0 9", "id type x y z\n3 2 0 0 0\n1 1 0 2 0\n2 2 1 0 0.5");
    let found = Folder::with([("a.dump", text)]).json("rdf a.dump --cutoff 3 --bins 3 --species 2");
    assert_eq!(found["count"], json!([0, 1, 0]));
}

#[test]
fn other_items_may_come_first_under_any_name() {
    let clean = read("a.dump", LAMMPS);
    for name in ["dump.melt", "melt.txt", "melt.lammps"] {
        for items in ["", "ITEM: UNITS\nlj\nITEM: TIME\n0.5\n", "ITEM: TIME\n0.5\nITEM: ENERGY\n1 2\n3\n"] {
            assert_eq!(read(name, format!("{items}{LAMMPS}")), clean, "{name}: {items}");
        }
    }
}

#[test]
fn a_run_starts_at_the_time_of_the_dump() {
    let text = format!("ITEM: TIME\n2.5\n{}", dump(&UPRIGHT.replace("pp", "ss"), "mass x y z\n2 0 0 0\n4 0 2 0"));
    let found = Folder::with([("a.dump", text)]).json("simulate a.dump --softening 0 --dt 1 --steps 0 --device cpu");
    assert_eq!((&found["time"], &found["energy"]), (&json!(2.5), &json!(-4.0)));
}

#[test]
fn a_flat_run_is_doubted_until_z_is_skipped() {
    let text = dump("pp pp pp\n0 4\n0 8\n-0.1 0.1", "id xs ys zs\n2 0.5 0.5 0.5\n1 0.25 0.125 0.5");
    assert_eq!(read("a.dump", &text).cell_doubt, Some(CellDoubt::Flat));
    let flat = try_read("a.dump", text, Some("_,x,y,_")).unwrap();
    let cell = Cell::new([[4.0, 0.0, 0.0], [0.0, 8.0, 0.0], [0.0; 3]], [true, true, false]);
    assert_eq!((values(&flat), flat.cell, flat.warnings), (vec![1.0, 1.0, 2.0, 4.0], Some(cell), vec![]));
}

#[test]
fn coordinates_come_from_one_whole_triple() {
    let tilted = "xy xz yz pp pp pp\n0 5 0\n0 4 1\n0 4 0";
    assert_eq!(values(&read_dump(tilted, "xu yu zu z\n2 1 5 1")), [2.0, 1.0, 5.0]);
    assert!(try_read("a.dump", dump(tilted, "xu yu z\n2 1 1"), None).unwrap_err().contains("unwrapped only in part"));
}

#[test]
fn a_dump_without_its_last_line_end_is_truncated() {
    assert!(try_read("a.dump", LAMMPS.trim_end(), None).unwrap_err().contains("truncated"));
}

#[test]
fn bad_dumps_are_named() {
    let tilted = "xy xz yz pp pp pp\n0 5 0\n0 4 1\n0 4 0";
    let files = [
        ("nan.dump", LAMMPS.replace("2.0000", "-nan")),
        ("word.dump", LAMMPS.replace("2.0000", "two")),
        ("overflow.dump", dump(UPRIGHT, "xs\n1e308")),
        ("same-id.dump", LAMMPS.replace("\n3 2", "\n1 2")),
        ("bad-id.dump", LAMMPS.replace("\n3 2", "\n2.5 2")),
        ("wide-row.dump", LAMMPS.replace("0.7500", "0.7500 1")),
        ("huge-count.dump", LAMMPS.replace("\n3\n", "\n1000000000000\n")),
        ("high-count.dump", LAMMPS.replace("\n3\n", "\n2000000000\n")),
        ("low-count.dump", LAMMPS.replace("\n3\n", "\n2\n")),
        ("bad-count.dump", LAMMPS.replace("\n3\n", "\n-3\n")),
        ("no-count.dump", LAMMPS.replace("ITEM: NUMBER OF ATOMS\n3\n", "")),
        ("restarted.dump", format!("{}{LAMMPS}", &LAMMPS[..LAMMPS.len() - 9])),
        ("restarted-early.dump", format!("ITEM: TIMESTEP\n0\n{LAMMPS}")),
        ("two-flags.dump", LAMMPS.replace("pp pp", "pp")),
        ("half-periodic.dump", LAMMPS.replace("fs", "pf")),
        ("unnamed-tilt.dump", LAMMPS.replace("0.0 4.0", "0.0 4.0 1.0")),
        ("reversed.dump", LAMMPS.replace("0.0 4.0", "4.0 0.0")),
        ("no-position.dump", LAMMPS.replace("x y z", "fx fy fz")),
        ("half-scaled.dump", dump(tilted, "xs y z\n0 0 0")),
        ("projected.dump", dump(tilted, "x y\n0 0")),
        ("local.dump", LAMMPS.replace("OF ATOMS", "OF ENTRIES")),
        ("data.lammps", "LAMMPS data file via write_data\n\n3 atoms\n".into()),
    ];
    let with_roles =
        |roles| format!("{roles}\n  {}\n", try_read("a.dump", dump(UPRIGHT, "xs ys\n0 0"), Some(roles)).unwrap_err());
    insta::assert_snapshot!(messages(files) + &["x,y,z", "y,x"].map(with_roles).concat());
}
