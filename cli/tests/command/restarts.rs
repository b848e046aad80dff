//! A run loses nothing: not its settings or ids in a restart, and not its last sound state in a failure.

use std::fs;

use serde_json::json;

use crate::common::folder::Folder;
use crate::common::*;

#[test]
fn every_format_keeps_the_settings_the_clock_and_the_ids() {
    let ids = [7, (1_i64 << 60) + 1, -1];
    let rows = BODIES.lines().zip(["ID".into()].into_iter().chain(ids.map(|id| id.to_string())));
    let folder = Folder::with([("a.csv", rows.map(|(row, id)| format!("{id},{row}\n")).collect::<String>())]);
    for options in ["--law spline --combine mean --precision f64", "--softening 0.1 --precision f32"] {
        let start = format!("simulate a.csv {options} -G 0.3 --tolerance 0.01 --dt 0.0625 --overwrite");
        let unbroken = folder.json(&format!("{start} --steps 6 -o whole.npz"));
        for name in ["half.csv", "half.tipsy", "half.npz"] {
            folder.json(&format!("{start} --steps 3 -o {name}"));
            let continued = folder.json(&format!("simulate {name} --steps 3 -o end.npz --overwrite"));
            for key in
                ["G", "law", "combine", "softening", "tolerance", "dt", "step", "time", "precision", "initial_energy"]
            {
                assert_eq!(continued[key], unbroken[key], "{name}: {key}");
            }
            assert!((continued["energy"].as_f64().unwrap() / unbroken["energy"].as_f64().unwrap() - 1.0).abs() < 1e-5);
            assert_eq!(folder.array::<i64>("end.npz", "id"), ids, "{name}");
            assert_eq!(folder.json(&format!("gravity {name}"))["G"], 0.3, "{name}");
        }
    }
}

#[test]
fn ids_come_from_dumps_and_xyz_too() {
    let dump = LAMMPS.replace("pp pp", "ff ff").replace("type", "mass").replace("\n3 2", "\n30 2");
    let xyz = "2\nProperties=id:I:1:pos:R:3:mass:R:1\n9 0 0 0 1\n4 1 0 0 1\n";
    let folder = Folder::with([("a.dump", dump), ("a.xyz", xyz.into())]);
    for (name, ids) in [("a.dump", &[1, 2, 30][..]), ("a.xyz", &[9, 4])] {
        folder.json(&format!("simulate {name} --softening 1 --dt 0.01 --steps 1 -o out.npz --overwrite"));
        assert_eq!(folder.array::<i64>("out.npz", "id"), ids);
    }
}

#[test]
fn edited_particles_keep_the_settings_and_get_their_own_energy() {
    let edited = archive(&[
        ("position", "(2, 3)", &[0.0, 0.0, 0.0, 2.0, 0.0, 0.0]),
        ("mass", "()", &[2.0]),
        ("softening", "()", &[1.0]),
        ("G", "()", &[0.5]),
        ("law", "()", &[1.0]),
        ("initial_energy", "()", &[-9.0]),
    ]);
    let folder = Folder::with([("edited.npz", edited), ("a.csv", BODIES.into())]);
    let found = folder.json("simulate edited.npz --dt 1 --steps 0");
    assert_eq!([&found["law"], &found["initial_energy"]], [&json!("spline"), &json!(-1.0)]);

    folder.json("simulate a.csv -G 0.5 --law spline --dt 1 --steps 0 -o run.csv");
    fs::write(folder.path("run.csv"), "x,y,z,mass,softening\n0,0,0,2,1\n2,0,0,2,1\n").unwrap();
    assert_eq!(folder.json("simulate run.csv --steps 0 -o next.csv")["initial_energy"], -1.0);
    let run = folder.text("next.csv.nearkin.json").replace("\"G\":0.5", "\"G\":1.5");
    fs::write(folder.path("next.csv.nearkin.json"), run).unwrap();
    assert_eq!(folder.json("simulate next.csv --steps 0")["initial_energy"], -3.0);
}

#[test]
fn short_float32_runs_far_from_the_origin_add_up() {
    // Each run moves the particle by a quarter of the spacing of float32.
    for ending in ["npz", "csv", "tipsy"] {
        let folder = Folder::with([("a.csv", "x,y,z,vx,vy,vz,mass\n8388608,0,0,1,0,0,1\n")]);
        folder.json(&format!("simulate a.csv --precision f32 --softening 0 --dt 0.25 --steps 0 -o 0.{ending}"));
        (0..4).for_each(|run| drop(folder.json(&format!("simulate {run}.{ending} --steps 1 -o {}.{ending}", run + 1))));
        folder.json(&format!("simulate 4.{ending} --steps 0 -o end.npz"));
        assert_eq!(folder.array::<f32>("end.npz", "position")[0], 8_388_609.0, "{ending}");
    }
}

/// The fixture is step 4 of this run, as version 2 wrote it. It must never be written again.
#[test]
fn a_snapshot_of_version_2_still_continues() {
    let input = [("a.tipsy", tipsy_of(2.0, RECORDS)), ("a.tipsy.iord", "3\n7\n5\n9\n".into())];
    let folder = Folder::with(input.into_iter().chain([("old.npz", own_file("../formats/tests/data/version-2.npz"))]));
    let unbroken = folder.json("simulate a.tipsy --G 0.5 --dt 0.0625 --steps 6 -o unbroken.npz");
    let continued = folder.json("simulate old.npz --steps 2 -o continued.npz");
    let keys = ["step", "time", "G", "law", "combine", "precision"].map(|key| continued[key].clone());
    assert_eq!(json!(keys), json!([6, 2.375, 0.5, "spline", "mean", "f32"]));
    for key in ["initial_energy", "energy"] {
        assert!((continued[key].as_f64().unwrap() - unbroken[key].as_f64().unwrap()).abs() < 1e-5, "{key}");
    }
    assert_eq!(folder.array::<i64>("continued.npz", "id"), [7, 5, 9]);
}

#[test]
fn a_run_that_loses_its_energy_stops_and_saves_its_last_sound_state() {
    let plunge = "mass,x,y,z,vx,vy,vz\n0.5,0.995,0,0,0,0.035,0\n0.5,-0.995,0,0,0,-0.035,0\n";
    let folder = Folder::with([("a.csv", plunge)]);
    let words = "simulate a.csv --softening 0 --dt 0.01 --steps 1000";
    let message = folder.error(&format!("{words} --every 200 -o run.npz"));
    assert!(message.contains("--dt") && message.contains("at step 310, is in run.npz"), "{message}");
    assert_eq!(folder.names(), ["a.csv", "run-000200.npz", "run.npz"]);
    let sound = folder.json("simulate run.npz --steps 0");
    assert!(sound["step"] == 310 && sound["energy_error"].as_f64().unwrap() < 0.1, "{sound}");
    assert!(folder.json(&format!("{words} --max-energy-error inf"))["energy_error"].as_f64().unwrap() > 1.0);
    assert!(
        folder.error("simulate a.csv --softening 0 --dt 0.01 --steps 100 --max-energy-error 1e-12").contains("step 1 ")
    );
}

#[test]
fn a_snapshot_that_is_moved_alone_keeps_its_gravity_or_asks_for_it() {
    let folder = Folder::with([("a.csv", BODIES)]);
    for options in ["", "--law spline", "--law spline --combine mean", "-G 0.3", "-G 0.3 --law spline --combine mean"] {
        for ending in ["csv", "tipsy"] {
            let run = folder.json(&format!("simulate a.csv {options} --dt 1 --steps 0 --overwrite -o run.{ending}"));
            fs::rename(folder.path(&format!("run.{ending}")), folder.path(&format!("moved.{ending}"))).unwrap();
            let mut words = format!("simulate moved.{ending} --dt 1 --steps 0");
            if ending == "tipsy" && options.contains("-G") {
                assert!(folder.error(&words).contains("give -G"));
                words += " -G 0.3";
            }
            let moved = folder.json(&words);
            assert!(["G", "law", "combine"].iter().all(|&key| moved[key] == run[key]), "{options}: {moved}");
            assert!((moved["energy"].as_f64().unwrap() / run["energy"].as_f64().unwrap() - 1.0).abs() < 1e-5);
        }
    }
}

#[test]
fn a_state_that_its_format_cannot_hold_is_saved_as_an_archive() {
    let folder = Folder::with([("a.csv", "x,y,z,vx,vy,vz,mass\n0,0,0,1e30,0,0,1\n")]);
    let message = folder.error("simulate a.csv --softening 1 --dt 1e9 --steps 2 -o run.tipsy");
    assert!(message.contains("float32") && message.contains("at step 2, is in run-000002.npz"), "{message}");
    assert_eq!(folder.array::<f64>("run-000002.npz", "position")[0], 2.0 * (1e30 * 1e9));
}
