//! The `nearkin` program as a user runs it.

use crate::common::folder::Folder;
use crate::common::*;
use ndarray::{Array1, Array2};

/// Two atoms that are 0.5 apart across a periodic face.
const ACROSS: &str = "2\nLattice=\"4 0 0 0 4 0 0 0 4\" pbc=\"F T F\"\nH 1 0.25 1\nH 1 3.75 1\n";

#[test]
fn the_sample_has_the_shells_of_its_lattice() {
    let folder = Folder::with([("argon.xyz", own_file("../samples/argon.xyz"))]);
    for (cutoff, neighbors) in [(0.0, 0), (4.0, 12), (6.0, 18), (7.0, 42), (8.0, 54), (8.5, 78)] {
        for options in ["", "--count-only", "--precision f32"] {
            let found = folder.json(&format!("neighbors argon.xyz --cutoff {cutoff} {options}"));
            let found =
                ["particles", "pairs", "min_neighbors", "max_neighbors"].map(|key| found[key].as_u64().unwrap());
            assert_eq!(found, [256, 256 * neighbors, neighbors, neighbors], "{cutoff} {options}");
        }
    }
}

#[test]
fn every_format_gives_the_same_pair() {
    let folder = Folder::with(every_format());
    for (name, _) in every_format() {
        assert_eq!(folder.json(&format!("neighbors {name} --cutoff 1.6"))["pairs"], 2, "{name}");
    }
}

#[test]
fn summaries() {
    let folder = Folder::with([
        ("across.xyz", ACROSS),
        ("line.txt", "0\n1\n2\n9\n"),
        ("empty.csv", ""),
        ("probe.csv", "x,radius\n1,1.5\n"),
    ]);
    let report = [
        "neighbors across.xyz --cutoff 1 --device cpu -o pairs.npz",
        "neighbors line.txt --cutoff 1.5 --device cpu --precision f32 --count-only",
        "neighbors empty.csv --cutoff 1e-9 --device cpu",
        "neighbors line.txt --cutoff 1.5 --device cpu --box 10 --half",
        "neighbors line.txt --targets probe.csv --rule target --device cpu --stats",
    ];
    insta::assert_snapshot!(report.map(|words| folder.transcript(words)).concat());

    let mut json = folder.json("neighbors across.xyz --cutoff 1 --device cpu");
    assert!(json["seconds"].take().as_f64().unwrap() > 0.0);
    insta::assert_snapshot!("json", json);
}

#[test]
fn npz_holds_the_pairs_with_their_shifts() {
    let folder = Folder::with([("across.xyz", ACROSS)]);
    folder.json("neighbors across.xyz --cutoff 1 -o pairs.npz");
    let mut npz = folder.npz("pairs.npz");
    let (i, j): (Array1<i64>, Array1<i64>) = (npz.by_name("i").unwrap(), npz.by_name("j").unwrap());
    let (shift, distance): (Array2<i32>, Array1<f64>) =
        (npz.by_name("shift").unwrap(), npz.by_name("distance").unwrap());
    assert_eq!((i.to_vec(), j.to_vec(), distance.to_vec()), (vec![0, 1], vec![1, 0], vec![0.5, 0.5]));
    assert_eq!(shift, ndarray::array![[0, -1, 0], [0, 1, 0]]);
}

#[test]
fn arrays_follow_the_dimension_and_the_precision() {
    let folder = Folder::with([("plane.csv", "x,y\n0,0\n3,4\n")]);
    for (cutoff, pairs) in [(5.0, 0), (5.5, 2)] {
        folder.json(&format!("neighbors plane.csv --cutoff {cutoff} --precision f32 -o pairs.npz"));
        let mut npz = folder.npz("pairs.npz");
        let (shift, distance): (Array2<i32>, Array1<f32>) =
            (npz.by_name("shift").unwrap(), npz.by_name("distance").unwrap());
        assert_eq!((shift, distance.to_vec()), (Array2::zeros((pairs, 2)), vec![5.0; pairs]));
    }
    folder.json("neighbors plane.csv --cutoff 6 -o pairs.csv");
    assert_eq!(folder.text("pairs.csv"), "i,j,shift_a,shift_b,distance\n0,1,0,0,5.0\n1,0,0,0,5.0\n");
}

#[test]
fn bad_input_exits_with_1_and_touches_no_file() {
    let flat = ACROSS.replace("0 4 0", "0 0 0");
    let folder =
        Folder::with([("a.csv", "x\n1e300\n"), ("flat.xyz", &flat), ("cut.xyz", &XYZ[..90]), ("old.csv", "old")]);
    let report = [
        "neighbors a.csv --cutoff -1 -o old.csv",
        "neighbors a.csv --cutoff -1e-3",
        "neighbors a.csv --cutoff nan",
        "neighbors a.csv --cutoff inf",
        "neighbors a.csv --cutoff 1 --precision f32 -o old.csv",
        "neighbors cut.xyz --cutoff 1 -o new.npz",
        "neighbors cut.xyz --cutoff 1 -o nowhere/new.npz",
        "neighbors a.csv --cutoff 1 -o ./a.csv",
        "neighbors . --cutoff 1",
    ];
    insta::assert_snapshot!(report.map(|words| folder.transcript(words)).concat());
    // The rest of these messages comes from the search and from the operating system.
    for (file, cause) in [("flat.xyz", "singular"), ("missing.xyz", "missing.xyz: cannot open")] {
        let transcript = folder.transcript(&format!("neighbors {file} --cutoff 1 -o old.csv"));
        assert!(transcript.contains(cause) && transcript.ends_with("[1]\n\n"), "{transcript}");
    }
    assert_eq!(
        (folder.count_files(), folder.text("old.csv"), folder.text("a.csv")),
        (4, "old".into(), "x\n1e300\n".into())
    );
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::with([("a.csv", CSV)]);
    for (words, cause) in [
        ("", "Usage"),
        ("neighbors a.csv", "--cutoff"),
        ("neighbors a.csv --cutoff 1,5", "'1,5'"),
        ("neighbors a.csv --cutoff 1 --count-only -o out.npz", "cannot be used with"),
        ("neighbors a.csv --cutoff 1 -o out.txt", "must end in .npz or .csv"),
        ("neighbors a.csv --cutoff 1 --device tpu", "auto, cpu, cuda"),
        ("neighbors a.csv --cutoff 1 --columns tag,x,y,z", "\"tag\" is not a role"),
        ("neighbors a.csv --cutoff 1 --columns _,x,x,z", "more than one column is named x"),
        ("neighbors a.csv --cutoff 1 --columns _,mass,y,z", "no column is named x"),
    ] {
        let transcript = folder.transcript(words);
        let (_, printed) = transcript.split_once('\n').unwrap();
        assert!(printed.contains(cause) && printed.ends_with("[2]\n\n"), "{transcript}");
    }
    assert_eq!(folder.count_files(), 1);
}

#[test]
fn cuda_never_falls_back() {
    let folder = Folder::with([("a.csv", CSV)]);
    let done =
        folder.command("neighbors a.csv --cutoff 1 --device cuda").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert_eq!(done.status.code(), Some(1));
    assert!(String::from_utf8(done.stderr).unwrap().starts_with("error: --device cuda: "));
}

/// The device line of a job that `auto` takes for large.
fn device_of_large_job(prepare: impl FnOnce(&mut std::process::Command) -> &mut std::process::Command) -> String {
    let folder = Folder::with([("a.csv", "x,y,z,mass\n0,0,0,1\n")]);
    let done = prepare(&mut folder.command("gravity a.csv --softening 1 --reproducible")).output().unwrap();
    let text = String::from_utf8(done.stdout).unwrap();
    text.lines().find_map(|line| line.strip_prefix("device")).unwrap().trim().into()
}

#[test]
fn large_work_takes_the_gpu() {
    let gpu = nearkin_testkit::cuda();
    assert_eq!(device_of_large_job(|command| command), gpu.to_string());
}

#[test]
fn large_work_says_why_it_has_no_gpu() {
    let line = device_of_large_job(|command| command.env("CUDA_VISIBLE_DEVICES", ""));
    let folder = Folder::with([("a.csv", CSV)]);
    let refusal = folder.command("neighbors a.csv --cutoff 1 --device cuda").env("CUDA_VISIBLE_DEVICES", "").output();
    let reason = line.strip_suffix("; see `nearkin devices`)").and_then(|line| line.split_once(" (")).unwrap().1;
    assert!(
        String::from_utf8(refusal.unwrap().stderr).unwrap().starts_with(&format!("error: --device cuda: {reason}"))
    );
}

#[test]
fn help() {
    let folder = Folder::with([("a.csv", CSV)]);
    insta::assert_snapshot!(
        ["", "neighbors ", "nearest ", "rdf ", "groups ", "pairlist ", "gravity ", "simulate ", "devices "]
            .map(|job| folder.transcript(&format!("{job}--help")))
            .concat()
    );
}
