//! `nearkin simulate --until`: steps that choose themselves, snapshots at given times, the log, and external fields.

use std::fs;

use crate::common::folder::Folder;
use crate::common::*;

const PLUNGE: &str = "mass,x,y,z,vx,vy,vz\n0.5,0.995,0,0,0,0.035,0\n0.5,-0.995,0,0,0,-0.035,0\n";

fn number(summary: &serde_json::Value, key: &str) -> f64 {
    summary[key].as_f64().unwrap_or_else(|| panic!("no {key} in {summary}"))
}

#[test]
fn a_plunge_needs_no_step_and_is_written_at_the_times_given() {
    let folder = Folder::with([("a.csv", PLUNGE)]);
    let words =
        "simulate a.csv --softening 0 --until 3.5 --interval 1.1 --at 0.25,-1,3.3 -o run.npz --energy-log log.npz";
    let summary = folder.json(words);
    assert!(summary["time"] == 3.5 && summary["dt"].is_null() && number(&summary, "energy_error") < 3e-3, "{summary}");
    let names = ["a.csv", "log.npz", "run-t0.25.npz", "run-t1.1.npz", "run-t2.2.npz", "run-t3.3.npz", "run.npz"];
    assert_eq!(folder.names(), names);
    assert_eq!(folder.json("simulate run-t3.3.npz --until 3.3")["steps"], 0);

    let [times, kinetic, potential, errors] =
        ["time", "kinetic_energy", "potential_energy", "energy_error"].map(|name| folder.array::<f64>("log.npz", name));
    assert!(times.len() > 50 && times.is_sorted() && [0.0, 2.2, 3.5].iter().all(|time| times.contains(time)));
    assert_eq!([kinetic[0], potential[0], errors[0]], [0.5 * 0.035 * 0.035, -0.25 / 1.99, 0.0]);
    assert_eq!(errors[errors.len() - 1].abs(), number(&summary, "energy_error"));
    assert!(folder.error(&words.replace("run.npz", "other.npz")).contains("log.npz: it exists"));
    ["run.npz", "log.npz"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    assert!(folder.error(words).contains("run-t0.25.npz: it exists"));
}

#[test]
fn a_step_for_all_lands_on_each_time_in_either_direction() {
    let folder = Folder::with([("a.csv", "x,y,z,vx,vy,vz,mass,softening\n0,0,0,1,0,0,1,0\n")]);
    for (words, steps, end) in [("--until 1", 10, 1.0), ("--until 0.95 --at 0.25", 10, 0.95), ("--until -0.3", 3, -0.3)]
    {
        let summary = folder.json(&format!("simulate a.csv --dt 0.1 {words} -o end.npz --overwrite"));
        assert!(summary["steps"] == steps && summary["time"] == end, "{summary}");
        assert!((folder.array::<f64>("end.npz", "position")[0] - end).abs() < 1e-15, "{words}");
    }
    assert_eq!(folder.json("simulate end.npz --until 0")["dt"], 0.1);
    assert!(folder.json("simulate end.npz --until 0 --step-accuracy 0.02")["dt"].is_null());
}

#[test]
fn a_restart_from_any_format_continues_as_the_unbroken_run() {
    let endings =
        ["npz", "csv", "tipsy", "hdf5"].into_iter().filter(|&ending| cfg!(feature = "hdf5") || ending != "hdf5");
    let spaces =
        ["--external nfw:mass=3,scale_radius=2,x=1 --external point-mass:mass=0.5,z=9", "--box 5,0,0,1,6,0,0,1,7"];
    for (ending, space) in endings.flat_map(|ending| spaces.map(|space| (ending, space))) {
        let folder = Folder::with([("a.csv", BODIES)]);
        let start =
            format!("simulate a.csv --softening 0.25 --precision f64 --step-accuracy 0.03 --device cpu {space}");
        let whole = folder.json(&format!("{start} --until 0.9 --at 0.4 -o run.{ending}"));
        let continued = folder.json(&format!("simulate run-t0.4.{ending} --until 0.9 --device cpu"));
        for key in ["step", "energy", "initial_energy", "external_energy", "step_accuracy", "periodic", "momentum"] {
            assert_eq!(continued[key], whole[key], "{key} from {ending} with {space}");
        }
        if fs::remove_file(folder.path(&format!("run.{ending}.nearkin.json"))).is_ok() {
            assert!(
                folder
                    .error(&format!("simulate run.{ending} --until 2"))
                    .contains("a periodic cell or external fields")
            );
            folder.json(&format!("gravity run.{ending} --periodic none"));
        }
    }
}

#[test]
fn a_star_given_as_a_field_holds_a_planet_on_its_circle() {
    let folder = Folder::with([("a.csv", "x,y,z,vx,vy,vz,mass,softening\n5,0,0,0,1,0,0.001,0\n")]);
    let summary = folder.json("simulate a.csv -G 2 --external Point-Mass:mass=2,x=1 --until 12.566370614 -o end.npz");
    assert!((number(&summary, "external_energy") + 0.001).abs() < 1e-7 && number(&summary, "energy_error") < 1e-6);
    assert!((folder.array::<f64>("end.npz", "position")[0] + 3.0).abs() < 1e-3);
    assert_eq!(folder.json("simulate end.npz --until 20 --external none")["external_energy"], 0.0);
}

#[test]
fn what_cannot_be_run_is_named() {
    let fall = "mass,x,y,z,vx,vy,vz,softening\n0,0,90,0,0,0,0,0\n1,1,0,0,0,0,0,0\n1,-1,0,0,0,0,0,0\n";
    let folder = Folder::with([("a.csv", BODIES), ("fall.csv", fall)]);
    let runs = [
        "a.csv --until inf",
        "a.csv --until 1 --dt 0",
        "a.csv --until 1 --step-accuracy 2",
        "a.csv --until 1 --at 2 -o out.npz",
        "a.csv --until 1 --interval 0 -o out.npz",
        "a.csv --until 1 --interval 1e-9 -o out.npz",
        "a.csv --until 1 -o out.csv --energy-log out.csv",
        "a.csv --until 1 --external hernquist:mass=1,scale_radius=0",
        "a.csv --until 1 --external point-mass:mass=1 --box 9",
        "a.csv --until 1 --hubble 100",
        "a.csv --until 1 --omega-matter 0.3",
        "a.csv --until 1 --omega-matter 0.3 --box 9",
        "a.csv --until 1 --omega-matter 0.3 --box 9 --hubble 1",
        "a.csv --until 0 --omega-matter 0.3 --box 9 --hubble 1 --start-time 0.1",
        "a.csv --until 1 --omega-matter 0.3 --box 9 --hubble 1 --start-time 0.1",
    ];
    let usage = [
        "a.csv --until 1 --every 5 -o out.npz",
        "a.csv --until 1 --external plummer:mass=1",
        "a.csv --until 1 --external nfw:mass=1",
        "a.csv --until 1 --external point-mass:mass=1,scale_radius=2",
    ];
    insta::assert_snapshot!(folder.refusals("simulate", 1, &runs) + &folder.refusals("simulate", 2, &usage));
    let message = folder.error("simulate fall.csv --until 5 --max-energy-error inf -o out.npz --energy-log log.csv");
    assert!(message.contains("the step of particle 1 vanishes") && message.contains("is in out.npz"), "{message}");
    assert!(folder.text("log.csv").starts_with("step,time,kinetic_energy,potential_energy,external_energy,energy,"));
}

/// The fixtures are these runs at 0.5, as version 2 wrote them. They must never be written again.
#[test]
fn snapshots_with_fields_or_a_universe_still_continue() {
    let universe = "--law spline --box 1 --omega-matter 0.25 --hubble 3.5449077 --start-time 0.25";
    for (name, words) in [("external", "--external nfw:mass=3,scale_radius=2,x=1"), ("comoving", universe)] {
        let two = "mass,x,y,z,vx,vy,vz\n0.25,0.2,0.5,0.5,0,0.01,0\n0.125,0.7,0.4,0.5,0,0,0.02\n";
        let old = own_file(&format!("../formats/tests/data/version-2-{name}.npz"));
        let folder = Folder::with([("a.csv", two.into()), ("old.npz", old)]);
        let unbroken = folder.json(&format!("simulate a.csv --softening 0.05 {words} --until 0.55"));
        let continued = folder.json("simulate old.npz --until 0.55");
        assert!(["external", "periodic", "hubble", "step_accuracy"].iter().all(|key| continued[key] == unbroken[key]));
        assert!(
            (number(&continued, "kinetic_energy") / number(&unbroken, "kinetic_energy") - 1.0).abs() < 1e-2,
            "{name}"
        );
        assert!(number(&continued, "energy_error") < 1e-3, "{continued}");
    }
}
