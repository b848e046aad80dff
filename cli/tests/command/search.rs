//! Each option of `nearkin neighbors` gives the pairs that brute force finds.

use crate::common::folder::Folder;
use crate::common::loops::*;
use crate::common::*;
use zip::CompressionMethod;

const RULES: [(&str, Combine); 5] = [
    ("target", |i, _| i),
    ("source", |_, j| j),
    ("mean", |i, j| (i + j) * 0.5),
    ("max", f64::max),
    ("sum", |i, j| i + j),
];

/// Compares the written pairs and the summary, also of a run that only counts, with `expected`.
#[track_caller]
fn assert_pairs(folder: &Folder, words: &str, expected: &[Pair]) {
    assert!(!expected.is_empty(), "{words}: the case shows nothing");
    let summary = folder.json(&format!("neighbors {words} -o pairs.csv"));
    let round = |distance: f64| if summary["precision"] == "f32" { f64::from(distance as f32) } else { distance };
    let rounded = |pairs: &[Pair]| -> Vec<Pair> {
        pairs.iter().map(|&(i, j, shift, distance)| (i, j, shift, round(distance))).collect()
    };
    assert_eq!(rounded(&parse_pairs(&folder.text("pairs.csv"))), rounded(expected), "{words}");

    let rows = summary.get("targets").unwrap_or(&summary["particles"]).as_u64().unwrap() as usize;
    let counts: Vec<usize> = (0..rows).map(|row| expected.iter().filter(|pair| pair.0 == row).count()).collect();
    for summary in [&summary, &folder.json(&format!("neighbors {words} --count-only"))] {
        assert_eq!(summary["pairs"], expected.len(), "{words}");
        assert_eq!(summary["min_neighbors"], *counts.iter().min().unwrap(), "{words}");
        assert_eq!(summary["max_neighbors"], *counts.iter().max().unwrap(), "{words}");
        let mean = summary["mean_neighbors"].as_f64().unwrap();
        assert!((mean * rows as f64 - expected.len() as f64).abs() < 1e-6, "{words}");
    }
}

#[test]
fn every_rule_holds_under_every_method() {
    let sources = balls(60, 3, 1);
    let folder = Folder::with([("a.csv", table(&sources, 3))]);
    for (rule, radius) in RULES {
        let expected = brute_force(&sources, None, OPEN, radius);
        for options in ["", "--method tree", "--method brute-force", "--precision f32"] {
            assert_pairs(&folder, &format!("a.csv --rule {rule} {options}"), &expected);
        }
    }
}

#[test]
fn every_format_with_radii_gives_them() {
    let sources = balls(20, 3, 2);
    let rows: Vec<f64> = sources.iter().flat_map(|&([x, y, z], radius)| [radius, x, y, z]).collect();
    let radii = doubles("(20,)", &sources.iter().map(|ball| ball.1).collect::<Vec<_>>());
    let singles: Vec<u8> = sources.iter().flat_map(|ball| ball.0).flat_map(|x| (x as f32).to_le_bytes()).collect();
    let singles = npy("'<f4'", false, "(20, 3)", &singles);
    let folder = Folder::with([
        ("a.xyz", xyz(&sources, "").into_bytes()),
        ("a.txt", table(&sources, 3).replace(',', " ").replace("x y z radius\n", "").into()),
        ("a.npy", doubles("(20, 4)", &rows)),
        ("a.npz", npz_of(&[("radius", &radii), ("position", &singles)], CompressionMethod::Deflated)),
    ]);
    let expected = brute_force(&sources, None, OPEN, |i, _| i);
    for file in
        ["a.xyz", "a.txt --columns x,y,z,radius", "a.npy --columns radius,x,y,z", "a.npz", "a.npz --precision f64"]
    {
        assert_pairs(&folder, &format!("{file} --rule target"), &expected);
    }
}

#[test]
fn targets_have_their_own_radii_and_the_cell_and_precision_of_the_particles() {
    let (sources, mut targets) = (balls(30, 3, 3), balls(9, 3, 4));
    targets.extend([sources[0], ([1.0, 2.0, 500.0], 1.0)]);
    let rows: Vec<f64> = targets.iter().flat_map(|&([x, y, z], radius)| [radius, x, y, z]).collect();
    let folder = Folder::with([
        ("a.xyz", xyz(&sources, "Lattice=\"4 0 0 1 4 0 0 0 4\" pbc=\"T T F\"").into_bytes()),
        ("a.csv", table(&sources, 3).replace("radius", "other").into()),
        ("t.csv", table(&targets, 3).into()),
        ("t.npy", doubles("(11, 4)", &rows)),
    ]);
    let space = [[4.0, 0.0, 0.0], [1.0, 4.0, 0.0], [0.0; 3]];
    let pairs = |space, radius| brute_force(&sources, Some(&targets), space, radius);
    for (rule, radius) in RULES {
        for options in ["t.csv", "t.npy --target-columns radius,x,y,z --precision f32 --method tree"] {
            assert_pairs(&folder, &format!("a.xyz --rule {rule} --targets {options}"), &pairs(space, radius));
        }
    }
    assert_pairs(&folder, "a.xyz --cutoff 1.25 --targets t.csv", &pairs(space, |_, _| 1.25));
    // Radii that the rule does not use need not be there.
    assert_pairs(&folder, "a.csv --rule target --targets t.csv", &pairs(OPEN, |i, _| i));
    assert_pairs(&folder, "a.xyz --rule source --targets t.npy --target-columns _,x,y,z", &pairs(space, |_, j| j));
}

#[test]
fn a_half_list_holds_each_pair_once() {
    let sources = balls(20, 2, 5);
    let folder = Folder::with([("a.csv", table(&sources, 2))]);
    let space = [[2.0, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0; 3]];
    for (reach, radius) in [("--cutoff 3.25", (|_, _| 3.25) as Combine), ("--rule sum", |i, j| i + j)] {
        let mut expected = brute_force(&sources, None, space, radius);
        expected.retain(|&(i, j, shift, _)| i < j || (i == j && shift > [0; 3]));
        assert_pairs(&folder, &format!("a.csv {reach} --box 2,3 --half"), &expected);
    }
}

#[test]
fn a_box_is_lengths_or_vectors_and_periodic_picks_its_axes() {
    let zero = [0.0; 3];
    for (dimensions, options, space) in [
        (1, "--box 3", [[3.0, 0.0, 0.0], zero, zero]),
        (2, "--box 3,0,1,4", [[3.0, 0.0, 0.0], [1.0, 4.0, 0.0], zero]),
        (2, "--box 0,4 --periodic Y", [zero, [0.0, 4.0, 0.0], zero]),
        (3, "--box 3,4,5", [[3.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 5.0]]),
        (3, "--box -4,0,0,1,4,0,0.5,-1,3 --periodic zx", [[-4.0, 0.0, 0.0], zero, [0.5, -1.0, 3.0]]),
        (3, "--box 3,4,5 --periodic none", OPEN),
    ] {
        let sources = balls(20, dimensions, 6);
        let folder = Folder::with([("a.csv", table(&sources, dimensions))]);
        let expected = brute_force(&sources, None, space, |_, _| 1.5);
        assert_pairs(&folder, &format!("a.csv --cutoff 1.5 {options}"), &expected);
    }
}

#[test]
fn periodic_replaces_the_axes_of_a_file() {
    let sources = balls(20, 3, 7);
    for pbc in ["T T F", "F F F"] {
        let folder = Folder::with([("a.xyz", xyz(&sources, &format!("Lattice=\"4 0 0 0 4 0 1 0 3\" pbc=\"{pbc}\"")))]);
        for (axes, space) in [("z", [[0.0; 3], [0.0; 3], [1.0, 0.0, 3.0]]), ("none", OPEN)] {
            let expected = brute_force(&sources, None, space, |_, _| 1.5);
            assert_pairs(&folder, &format!("a.xyz --cutoff 1.5 --periodic {axes}"), &expected);
        }
    }
}

#[test]
fn stats_name_the_method_and_count_its_work() {
    let line: String = (0..4000).map(|x| format!("{x}\n")).collect();
    let folder = Folder::with([("a.txt", line)]);
    let run = |options| folder.json(&format!("neighbors a.txt --cutoff 1.5 {options}"));
    let (tree, brute) = (run("--stats --method tree"), run("--stats --method brute-force"));
    let number = |summary: &serde_json::Value, key| summary[key].as_f64().unwrap();
    assert_eq!([&tree["method"], &brute["method"]], ["tree", "brute-force"]);
    for (summary, candidates) in [(&tree, 2.0..=1000.0), (&brute, 2.0..=4000.0)] {
        assert_eq!(summary["pairs"], 7998);
        assert!(candidates.contains(&number(summary, "mean_candidates")), "{summary}");
        assert!(number(summary, "max_candidates") >= number(summary, "mean_candidates"), "{summary}");
    }
    assert!(number(&tree, "mean_nodes") > 0.0 && number(&brute, "max_nodes") == 0.0);
    assert_eq!(run("").get("method"), None);
}

#[test]
fn an_empty_file_fits_any_dimension_and_rule() {
    let folder = Folder::with([("a.csv", table(&balls(5, 2, 8), 2)), ("empty.csv", String::new())]);
    for (rule, _) in RULES {
        for files in ["empty.csv", "empty.csv --targets a.csv", "a.csv --targets empty.csv"] {
            let summary = folder.json(&format!("neighbors {files} --rule {rule} --box 4,4 -o pairs.csv"));
            assert_eq!([&summary["pairs"], &summary["dimensions"]], [0, 2], "{files} {rule}");
            assert_eq!(folder.text("pairs.csv"), "i,j,shift_a,shift_b,distance\n");
        }
    }
}
