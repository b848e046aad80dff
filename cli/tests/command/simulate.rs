//! `nearkin simulate` and its snapshots.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::folder::Folder;
use crate::common::*;

/// Two masses on a circle, with a period of 2 pi.
const CIRCLE: &str = "x,y,z,vx,vy,vz,mass\n0.5,0,0,0,0.5,0,0.5\n-0.5,0,0,0,-0.5,0,0.5\n";

fn pick<const N: usize>(summary: &Value, keys: [&str; N]) -> Value {
    keys.map(|key| summary[key].clone()).into()
}

#[test]
fn half_a_period_swaps_two_stars() {
    let folder = Folder::with([("circle.csv", CIRCLE)]);
    let dt = std::f64::consts::PI / 1000.0;
    let found = folder.json(&format!("simulate circle.csv --softening 0 --dt {dt} --steps 1000 -o end.npz"));
    let [energy, error] = ["energy", "energy_error"].map(|key| found[key].as_f64().unwrap());
    assert!(error < 1e-9 && (error - (energy + 0.125).abs() / 0.125).abs() < 1e-15, "{found}");
    let end = [folder.array::<f64>("end.npz", "position"), folder.array("end.npz", "velocity")].concat();
    let right = [-0.5, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, -0.5, 0.0, 0.0, 0.5, 0.0];
    assert!(end.len() == 12 && end.iter().zip(right).all(|(a, b)| (a - b).abs() < 1e-5), "{end:?}");
}

#[test]
fn a_run_continues_from_its_snapshot_to_the_same_bits() {
    let folder = Folder::with([("a.csv", BODIES)]);
    for options in ["--G 0.5 --law spline --opening-angle 0.3", "--softening 0.1 --precision f32 --tolerance 1e-2"] {
        let words = format!("simulate a.csv {options} --method direct --reproducible --dt 0.0625 --steps 10");
        let mut unbroken = folder.json(&format!("{words} --every 4 -o run.npz --overwrite"));
        let mut continued = folder.json("simulate run-000004.npz --steps 6 --every 4 -o more.npz --overwrite");
        for key in ["seconds", "steps", "snapshots"] {
            (unbroken[key], continued[key]) = (Value::Null, Value::Null);
        }
        assert_eq!(continued, unbroken);
        for (first, second) in [("run.npz", "more.npz"), ("run-000008.npz", "more-000008.npz")] {
            assert!(fs::read(folder.path(first)).unwrap() == fs::read(folder.path(second)).unwrap(), "{second}");
        }
    }
    assert_eq!(folder.names(), ["a.csv", "more-000008.npz", "more.npz", "run-000004.npz", "run-000008.npz", "run.npz"]);
}

/// The fixture is step 4 of this run, as version 1 wrote it. It must never be written again.
#[test]
fn a_snapshot_of_version_1_still_continues() {
    let folder = Folder::with([
        ("a.tipsy", tipsy_of(2.0, RECORDS)),
        ("old.npz", own_file("../formats/tests/data/version-1.npz")),
    ]);
    let options = "--precision f64 --G 0.5 --law spline --method direct --tolerance 0.01 --dt 0.0625";
    let unbroken = folder.json(&format!("simulate a.tipsy {options} --steps 6 -o unbroken.npz"));
    let continued = folder.json("simulate old.npz --steps 2 -o continued.npz");
    let keys = ["step", "time", "dt", "G", "law", "tolerance", "softening"];
    assert_eq!(pick(&continued, keys), json!([6, 2.375, 0.0625, 0.5, "spline", 0.01, null]));
    let numbers = |summary: &Value| ["initial_energy", "energy"].map(|key| summary[key].as_f64().unwrap());
    let state =
        |name| ["position", "velocity", "mass", "softening"].map(|array| folder.array::<f64>(name, array)).concat();
    let pairs = state("unbroken.npz").into_iter().zip(state("continued.npz"));
    assert!(pairs.chain(numbers(&unbroken).into_iter().zip(numbers(&continued))).all(|(a, b)| (a - b).abs() < 1e-12));
    assert_eq!(
        folder.array::<f32>("continued.npz", "tipsy_fields"),
        folder.array::<f32>("unbroken.npz", "tipsy_fields")
    );
}

#[test]
fn tipsy_keeps_its_kinds_fields_and_time_also_through_npz() {
    let with_phi = |phi: [f32; 3]| {
        let records = [0, 1, 2].map(|kind| [RECORDS[kind].split_last().unwrap().1, &[phi[kind]]].concat());
        tipsy_of(2.0, [&records[0], &records[1], &records[2]])
    };
    let ids = with_phi([1, 2, 3].map(f32::from_bits));
    let folder = Folder::with([("a.tipsy", tipsy_of(2.0, RECORDS)), ("ids.tipsy", ids.clone())]);
    // All pairs are beyond the spline's reach, so the potentials are Newton's.
    for (input, right) in [("a.tipsy", with_phi([-2.0, -4.0, -4.0])), ("ids.tipsy", ids)] {
        folder.json(&format!("simulate {input} --dt 1 --steps 0 -o between.npz --overwrite"));
        folder.json("simulate between.npz --steps 0 -o out.tipsy --overwrite");
        assert_eq!(fs::read(folder.path("out.tipsy")).unwrap(), right, "{input}");
    }

    let unbroken = folder.json("simulate a.tipsy --dt 0.125 --steps 4 --every 2 -o run.tipsy");
    let continued = folder.json("simulate run-000002.tipsy --steps 2 -o more.tipsy");
    assert_eq!(pick(&continued, ["step", "time"]), json!([4, 2.5]));
    assert!((continued["energy"].as_f64().unwrap() - unbroken["energy"].as_f64().unwrap()).abs() < 1e-5);
}

#[test]
fn a_killed_run_leaves_only_complete_snapshots() {
    // Tracers make a step cheap and a snapshot large, so that the run spends its time writing.
    let positions: Vec<f64> = (0..60_000).map(f64::from).collect();
    let masses: Vec<f64> = (0..20_000).map(|i| f64::from(i == 0)).collect();
    let input = archive(&[("position", "(20000, 3)", &positions), ("mass", "(20000,)", &masses)]);
    for ending in ["npz", "tipsy"] {
        let folder = Folder::with([("input.npz", &input)]);
        let words = format!("simulate input.npz --softening 1 --dt 1 --steps 200 --every 1 -o run.{ending}");
        let mut run = folder.command(&words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // The kill comes as soon as any file but the input and two snapshots shows.
        while folder.count_files() < if ending == "npz" { 4 } else { 6 } && run.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        run.kill().unwrap();
        run.wait().unwrap();
        let snapshots: Vec<_> =
            folder.names().into_iter().filter(|name| name.starts_with("run-") && name.ends_with(ending)).collect();
        assert!(snapshots.len() >= 2, "{snapshots:?}");
        for (name, step) in snapshots.iter().zip(1..) {
            let found = folder.json(&format!("simulate {name} --dt 1 --steps 0"));
            assert_eq!(pick(&found, ["particles", "time"]), json!([20_000, f64::from(step)]), "{name}");
        }
    }
}

#[test]
fn no_file_is_replaced_by_surprise() {
    let folder = Folder::with([("a.csv", BODIES), ("old.csv", "old"), ("run-000004.csv", BODIES)]);
    let runs = [
        "a.csv -o old.csv",
        "a.csv -o run.csv --every 2",
        "a.csv -o a.csv --overwrite",
        "run-000004.csv -o run.csv --every 2 --overwrite",
    ];
    insta::assert_snapshot!(folder.refusals("simulate --dt 0.125 --steps 5", 1, &runs));
    assert_eq!((folder.count_files(), folder.text("old.csv")), (3, "old".into()));

    folder.json("simulate run-000004.csv --dt 0.125 --steps 2 --start-step 4 --every 2 -o run.csv");
    assert_eq!(["a.csv", "run-000004.csv"].map(|name| folder.text(name)), [BODIES; 2]);
    let tables: Vec<_> = folder.names().into_iter().filter(|name| name.ends_with("csv")).collect();
    assert_eq!(tables, ["a.csv", "old.csv", "run-000004.csv", "run-000006.csv", "run.csv"]);
}

#[test]
fn progress_and_what_a_format_loses() {
    let resting = archive(&[("position", "(3, 3)", &POINTS), ("mass", "()", &[1.0]), ("id", "(3,)", &[7.0, 8.0, 9.0])]);
    let folder = Folder::with([
        ("ids.csv", "id,x,y,z,vx,vy,mass\n7,0.5,0,0,0,0.5,0.5\n8,-0.5,0,0,0,-0.5,0.5\n".into()),
        ("resting.npz", resting),
        ("a.tipsy", tipsy_of(2.0, RECORDS)),
    ]);
    let runs = [
        "ids.csv --softening 0 --dt 0.25 --steps 5 --every 2 -o run.npz",
        "run.npz --G 2 --steps 1 -o more.tipsy",
        "resting.npz --softening 0.5 --dt -0.25 --steps 1 -o moved.npz",
        "a.tipsy --softening 0.5 --precision f64 --dt 0.25 --steps 1 -o a.csv",
    ];
    let transcripts = runs.map(|words| folder.transcript(&format!("simulate {words} --device cpu"))).concat();
    // The last digits of an energy depend on the processor.
    let lines = transcripts.lines().map(|line| if line.starts_with("energy  ") { "energy" } else { line });
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn bad_input_is_named() {
    let snapshot = |version: f64| {
        archive(&[("snapshot_version", "()", &[version]), ("position", "(3, 3)", &POINTS), ("mass", "()", &[1.0])])
    };
    let folder = Folder::with([
        ("a.csv", BODIES.into()),
        ("nan.csv", BODIES.replace("-0.25", "nan").into()),
        ("heavy.csv", BODIES.replace("\n8,", "\n1e40,").into()),
        ("collision.csv", "x,y,z,vx,vy,vz,mass\n1,0,0,0,0,0,1e-30\n4,0,0,-1,0,0,0\n".into()),
        ("newer.npz", snapshot(3.0)),
        ("partial.npz", snapshot(1.0)),
    ]);
    let runs = [
        "a.csv --dt nan",
        "a.csv --dt 1 --start-step 9007199254740990",
        "nan.csv --dt 1",
        "heavy.csv --dt 1 -o out.tipsy",
        "collision.csv --dt 1 --softening 0 -o out.npz",
        "newer.npz",
        "partial.npz",
    ];
    let usage = ["a.csv", "a.csv --dt 1 --every 0 -o out.npz", "a.csv --dt 1 -o out.xyz"];
    let job = "simulate --steps 5";
    insta::assert_snapshot!(folder.refusals(job, 1, &runs) + &folder.refusals(job, 2, &usage));
    assert_eq!(folder.count_files(), 7);
}
