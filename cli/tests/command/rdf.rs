//! `nearkin rdf` counts exactly, and divides by what an ideal gas has.

use std::f64::consts::PI;

use crate::common::folder::Folder;
use crate::common::loops::*;
use crate::common::*;

/// The arrays that a run writes.
struct Curve {
    g: Vec<f64>,
    coordination: Vec<f64>,
    count: Vec<i64>,
    self_images: Vec<i64>,
}

fn curve(folder: &Folder, words: &str) -> Curve {
    folder.json(&format!("rdf {words} -o out.npz"));
    let [g, coordination] = ["g", "coordination"].map(|name| folder.array("out.npz", name));
    let [count, self_images] = ["count", "self_images"].map(|name| folder.array("out.npz", name));
    Curve { g, coordination, count, self_images }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 1e-12 * expected);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn a_lattice_has_its_shells() {
    let folder = Folder::with([("argon.xyz", own_file("../samples/argon.xyz"))]);
    for precision in ["f32", "f64"] {
        let curve = curve(&folder, &format!("argon.xyz --cutoff 8.5 --bin-width 0.5 --precision {precision}"));
        let shells: Vec<_> = curve.count.into_iter().enumerate().filter(|&(_, count)| count > 0).collect();
        assert_eq!(shells, [(7, 12), (10, 6), (12, 24), (14, 12), (16, 24)].map(|(bin, atoms)| (bin, 128 * atoms)));
        assert_eq!([7, 10, 12, 14, 16].map(|bin| curve.coordination[bin]), [12.0, 18.0, 42.0, 54.0, 78.0]);
    }
}

#[test]
fn own_images_are_counted_but_stay_out_of_g() {
    // A chain with a spacing of 1, of which the cell holds two. A bin includes its lower edge.
    let curve = curve(&Folder::with([("chain.txt", "0\n1\n")]), "chain.txt --box 2 --cutoff 5 --bins 5");
    assert_eq!((curve.count, curve.self_images), (vec![0, 2, 2, 2, 2], vec![0, 0, 2, 0, 2]));
    assert_eq!(curve.coordination, [0.0, 2.0, 4.0, 6.0, 8.0]);
    assert_close(&curve.g, &[0.0, 2.0, 0.0, 2.0, 0.0]);
}

#[test]
fn an_ideal_gas_is_1_also_beyond_the_cell() {
    // With so few particles, N^2 / 2 pairs or the own images would each be off by a tenth or more.
    const FRAMES: usize = 400;
    const PARTICLES: usize = 8;
    let cells = ["1", "1,0,0.5,1", "0,1,0,1,0.5,0,0.5,0,1"];
    for (dimensions, cell) in (1..=3).zip(cells) {
        let mut state = 7_u64;
        let mut uniform = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 11) as f64 / (1_u64 << 53) as f64
        };
        // A cube of side 4 covers each of these cells a whole number of times.
        let values: Vec<f64> = (0..FRAMES * PARTICLES * dimensions).map(|_| 4.0 * uniform()).collect();
        let folder = Folder::with([("gas.npy", doubles(&format!("({FRAMES}, {PARTICLES}, {dimensions})"), &values))]);
        let words = format!("gas.npy --box {cell} --cutoff 1.75 --bins 5");
        let curve = curve(&folder, &words);
        assert!(curve.self_images.iter().any(|&count| count > 0));
        for (g, count) in curve.g.into_iter().zip(curve.count) {
            assert!((g - 1.0).abs() < 4.0 / (count as f64).sqrt(), "{dimensions}D: g = {g} from {count} pairs");
        }
        assert!(folder.json(&format!("rdf {words}"))["first_peak"].is_null());
    }
}

#[test]
fn each_frame_has_its_own_cell_count_and_species() {
    // The length of the cell, and the numbers of Na and Cl. The first frame has no Cl.
    let frames = [(4.0, 6, 0), (5.0, 9, 4), (4.5, 3, 11)].map(|(length, sodium, chlorine)| {
        (length, [balls(sodium, 3, sodium as u64), balls(chlorine, 3, 100 + chlorine as u64)])
    });
    let mut text = String::new();
    for (length, sets) in &frames {
        text += &format!("{}\nLattice=\"{length} 0 0 1 {length} 0 0 0 {length}\"\n", sets.concat().len());
        for (name, set) in ["Na", "Cl"].into_iter().zip(sets) {
            text.extend(set.iter().map(|([x, y, z], _)| format!("{name} {x} {y} {z}\n")));
        }
    }
    let folder = Folder::with([("melt.xyz", text)]);

    let cases: [(&str, &[usize], &[usize]); 5] = [
        ("", &[0, 1], &[0, 1]),
        ("--species Cl", &[1], &[1]),
        ("--species na,NA", &[0], &[0]),
        ("--species Na,cl", &[0], &[1]),
        ("--species Cl,Na", &[1], &[0]),
    ];
    for (option, of_centers, of_others) in cases {
        // All of these count both directions within one set.
        let (mut ordered, mut distinct, mut ideal, mut all_centers) = ([0; 5], [0.0; 5], 0.0, 0.0);
        let is_one_set = of_centers == of_others;
        for (length, sets) in &frames {
            let [centers, others] =
                [of_centers, of_others].map(|kinds| kinds.iter().flat_map(|&at| sets[at].clone()).collect::<Vec<_>>());
            let space = [[*length, 0.0, 0.0], [1.0, *length, 0.0], [0.0, 0.0, *length]];
            for (i, j, _, distance) in brute_force(&others, (!is_one_set).then_some(&centers), space, |_, _| 5.0) {
                ordered[distance as usize] += 1;
                distinct[distance as usize] += f64::from(!is_one_set || i != j);
            }
            ideal += centers.len() as f64 * (others.len() as f64 - f64::from(is_one_set)) / length.powi(3);
            all_centers += centers.len() as f64;
        }
        let curve = curve(&folder, &format!("melt.xyz --cutoff 5 --bins 5 {option}"));
        assert_eq!(curve.count, ordered.map(|count| if is_one_set { count / 2 } else { count }), "{option}");
        let shell = |bin: usize| 4.0 / 3.0 * PI * ((bin + 1).pow(3) - bin.pow(3)) as f64;
        assert_close(&curve.g, &[0, 1, 2, 3, 4].map(|bin| distinct[bin] / (ideal * shell(bin))));
        let running = [1, 2, 3, 4, 5].map(|end| ordered[..end].iter().sum::<i64>() as f64 / all_centers);
        assert_close(&curve.coordination, &running);
    }
}

#[test]
fn a_width_that_does_not_divide_the_cutoff_leaves_a_narrow_last_bin() {
    let folder = Folder::with([("chain.txt", "0\n1\n")]);
    folder.json("rdf chain.txt --box 8 --cutoff 2 --bin-width 0.75 -o out.csv");
    assert_eq!(
        folder.text("out.csv"),
        "r,g,coordination,count,self_images,r_low,r_high\n0.375,0.0,0.0,0,0,0.0,0.75\n\
         1.125,5.333333333333333,1.0,1,0,0.75,1.5\n1.75,0.0,1.0,0,0,1.5,2.0\n"
    );
    assert_eq!(folder.json("rdf chain.txt --box 8 --cutoff 2.1 --bin-width 0.3")["bins"], 7);
}

#[test]
fn summaries() {
    let periodic = XYZ.replace("T T F", "T T T");
    let folder =
        Folder::with([("argon.xyz", own_file("../samples/argon.xyz")), ("two.xyz", periodic.repeat(2).into())]);
    let report = ["argon.xyz --cutoff 6 --bins 60", "two.xyz --cutoff 4.5 --bins 3 --species ar -o out.csv"];
    insta::assert_snapshot!(report.map(|words| folder.transcript(&format!("rdf {words} --device cpu"))).concat());
    let json = folder.json("rdf argon.xyz --cutoff 6 --bins 12");
    assert_eq!((&json["first_peak"]["r"], &json["first_minimum"]["coordination"]), (&3.75.into(), &12.0.into()));
}

#[test]
fn bad_input_is_named() {
    let periodic = XYZ.replace("T T F", "T T T");
    let folder = Folder::with([
        ("a.xyz", periodic.clone()),
        ("a.csv", CSV.into()),
        ("empty.xyz", String::new()),
        ("slab.xyz", XYZ.into()),
        ("flat.xyz", XYZ.replace("0 2 6", "0 0 0")),
        ("long.xyz", periodic.repeat(3)),
        ("cases.xyz", periodic.replace("Ne", "AR")),
        ("respelled.xyz", periodic.clone() + &periodic.replace("Ar", "AR")),
        ("lost-cell.xyz", periodic + "1\n\nAr 0 0 0\n"),
    ]);
    let input = [
        "a.csv --cutoff 1 -o out.csv",
        "slab.xyz --cutoff 1",
        "flat.xyz --cutoff 1",
        "lost-cell.xyz --cutoff 1 -o out.csv",
        "empty.xyz --cutoff 1",
        "a.xyz --cutoff 0",
        "a.xyz --cutoff nan",
        "a.xyz --cutoff 1e-200",
        "a.xyz --cutoff 1 --bin-width 2",
        "a.xyz --cutoff 1 --bin-width 1e-9",
        "a.xyz --cutoff 1 --species Ne",
        "a.xyz --cutoff 1 --species Ar,Kr",
        "long.xyz --cutoff 1 --species Kr",
        "cases.xyz --cutoff 1 --species ar",
        "respelled.xyz --cutoff 1 --species AR",
        "a.csv --cutoff 1 --box 4,4,4 --species Ar",
    ];
    let usage = ["a.xyz --cutoff 1 --bins 0", "a.xyz --cutoff 1 --species Ar,Ne,Kr"];
    insta::assert_snapshot!(folder.refusals("rdf", 1, &input) + &folder.refusals("rdf", 2, &usage));
    assert_eq!(folder.count_files(), 9);
    assert_eq!(
        folder.json("rdf cases.xyz --cutoff 1 --species Ar,AR --species-case match")["species"],
        serde_json::json!(["Ar", "AR"])
    );
}
