//! `nearkin pairlist` gives the pairs and the forces that a plain loop finds.

use crate::common::folder::Folder;
use crate::common::loops::*;
use crate::common::own_file;

const SKEWED: Space = [[4.0, 0.0, 0.0], [1.0, 4.0, 0.0], [0.0, -1.0, 4.0]];
const LATTICE: &str = "Lattice=\"4 0 0 1 4 0 0 -1 4\"";

#[test]
fn ties_and_coincident_atoms_count_as_for_neighbors_in_any_dimension() {
    for (dimensions, cell) in [(1, "4"), (2, "4,0,1,4"), (3, "4,0,0,1,4,0,0,-1,4")] {
        let balls = balls(70, dimensions, 1);
        let folder = Folder::with([("a.csv", table(&balls, dimensions))]);
        let periodic: Space = std::array::from_fn(|row| if row < dimensions { SKEWED[row] } else { [0.0; 3] });
        for (space, options) in [(OPEN, "--precision f32".into()), (periodic, format!("--box {cell}"))] {
            let found = folder.json(&format!("pairlist a.csv --cutoff 1.25 {options}"));
            assert_eq!(found["pairs"], brute_force(&balls, None, space, |_, _| 1.25).len(), "{dimensions}D {options}");
            assert_eq!(found["dimensions"], dimensions);
            assert!(found.get("lj_energy").is_none() && found.get("virial").is_none());
        }
    }
}

#[test]
fn the_radii_change_the_tiles_and_not_the_pairs() {
    let folder = Folder::with([("argon.xyz", own_file("../samples/argon.xyz"))]);
    let [tight, usual, loose] = ["--outer 4", "", "--inner 7 --outer 9"].map(|radii| {
        let found = folder.json(&format!("pairlist argon.xyz --cutoff 4 {radii}"));
        let tiles = ["inner_tiles", "outer_tiles", "built_tiles"].map(|key| found[key].as_u64().unwrap());
        assert!(found["pairs"] == 3072 && tiles.is_sorted(), "{found}");
        assert_eq!(found["share_in_range"].as_f64().unwrap() as f32, (1536.0 / (32 * tiles[0]) as f64) as f32);
        tiles
    });
    assert!(tight[0] == tight[1] && tight[1] <= usual[1] && usual[1] < loose[0] && loose[0] < loose[1]);
}

#[test]
fn forces_energy_and_virial_include_each_image_in_range() {
    let (sigma, epsilon, balls) = (0.75, 1.5, balls(9, 3, 2));
    let (mut forces, mut energy, mut virial) = (vec![0.0; 27], 0.0, 0.0);
    for (i, j, shift, distance) in brute_force(&balls, None, SKEWED, |_, _| 4.5) {
        let sixth = (sigma / distance).powi(6);
        let push = 24.0 * epsilon * sixth * (2.0 * sixth - 1.0);
        (energy, virial) = (energy + 2.0 * epsilon * sixth * (sixth - 1.0), virial + 0.5 * push);
        for axis in 0..3 {
            let offset: f64 = (0..3).map(|row| f64::from(shift[row]) * SKEWED[row][axis]).sum();
            forces[3 * i + axis] -= push * (balls[j].0[axis] - balls[i].0[axis] + offset) / distance.powi(2);
        }
    }
    let largest = forces.iter().fold(0.0, |largest, force| force.abs().max(largest));

    let folder = Folder::with([("a.xyz", xyz(&balls, LATTICE))]);
    for (precision, tolerance) in [("f64", 1e-12), ("f32", 1e-5)] {
        let found = folder
            .json(&format!("pairlist a.xyz --cutoff 4.5 --lj {sigma},{epsilon} --precision {precision} -o f.npz"));
        for (key, expected) in [("lj_energy", energy), ("virial", virial)] {
            assert!((found[key].as_f64().unwrap() / expected - 1.0).abs() < tolerance, "{key} {expected}: {found}");
        }
        let written: Vec<f64> = match precision {
            "f64" => folder.array("f.npz", "force"),
            _ => folder.array::<f32>("f.npz", "force").into_iter().map(f64::from).collect(),
        };
        let is_close = written.iter().zip(&forces).all(|(a, b)| (a - b).abs() < tolerance * largest);
        assert!(written.len() == 27 && is_close, "{written:?} and {forces:?}");
    }
}

#[test]
fn summaries() {
    let folder = Folder::with([("line.txt", "0\n1\n9\n"), ("empty.csv", "")]);
    let report = [
        "line.txt --cutoff 1.5 --box 10",
        "line.txt --cutoff 1.5 --inner 2 --lj 1,0 --precision f32 -o f.csv",
        "empty.csv --cutoff 1 --outer 1.01 --lj 1,1 -o none.csv",
    ];
    insta::assert_snapshot!(report.map(|words| folder.transcript(&format!("pairlist {words} --device cpu"))).concat());
    assert_eq!((folder.text("f.csv").lines().count(), folder.text("none.csv").as_str()), (4, "fx,fy,fz\n"));
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::with([("a.txt", "0\n1\n"), ("same.txt", "5\n0\n0\n")]);
    let bad_input = [
        "a.txt --cutoff -1",
        "a.txt --cutoff 2 --inner 1.5",
        "a.txt --cutoff 2 --outer 1.5",
        "a.txt --cutoff 2 --inner 3 --outer 2.5",
        "a.txt --cutoff 2 --outer nan",
        "a.txt --cutoff 2 --box 1e-7",
        "a.txt --cutoff 2 --lj -1,1",
        "a.txt --cutoff 2 --lj 1,inf",
        "a.txt --cutoff 2 --lj 1e50,1 --precision f32",
        "same.txt --cutoff 2 --lj 1,1 -o f.npz",
    ];
    let bad_usage = ["a.txt --cutoff 2 --lj 1", "a.txt --cutoff 2 --lj 1,x", "a.txt --cutoff 2 -o f.npz"];
    insta::assert_snapshot!(folder.refusals("pairlist", 1, &bad_input) + &folder.refusals("pairlist", 2, &bad_usage));
    assert_eq!(folder.count_files(), 2);
}
