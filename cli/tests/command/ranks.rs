//! Jobs under a launcher, against the same on one rank.

use crate::common::folder::Folder;
use crate::common::*;

#[test]
fn ranks_that_this_build_does_not_see_are_refused() {
    let folder = Folder::with([("a.csv", CSV)]);
    let run = |words: &str| folder.command(words).env("SLURM_STEP_NUM_TASKS", "4").output().unwrap();
    let refused = run("neighbors a.csv --cutoff 2 -o pairs.npz");
    let message = String::from_utf8(refused.stderr).unwrap();
    assert!(
        message.contains("has started 4 ranks (SLURM_STEP_NUM_TASKS)") && message.contains("--no-mpi"),
        "{message}"
    );
    assert_eq!((refused.status.code(), folder.count_files()), (Some(1), 1));
    assert!(run("neighbors a.csv --cutoff 2 --no-mpi").status.success());
}

#[cfg(all(feature = "mpi", feature = "hdf5", unix))]
mod launched {
    use std::fs;
    use std::process::{Command, Output};

    use serde_json::Value;

    use super::*;
    use crate::common::loops::{balls, table};

    /// Open MPI would refuse more ranks than cores, and root.
    const LEAVE: [(&str, &str); 4] = [
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ];

    /// Runs a line of the shell on each rank, in which `$0` is the program.
    fn launch(folder: &Folder, ranks: usize, line: &str) -> Output {
        let mut command = Command::new("mpiexec");
        command.args(["-n", &ranks.to_string(), "sh", "-c", line, env!("CARGO_BIN_EXE_nearkin")]);
        command.envs(LEAVE).current_dir(folder.path("")).output().unwrap()
    }

    fn json(folder: &Folder, ranks: usize, words: &str) -> Value {
        let done = launch(folder, ranks, &format!("set -f; exec $0 {words} --json"));
        assert!(done.status.success(), "{words}: {}", String::from_utf8_lossy(&done.stderr));
        let mut summary: Value = serde_json::from_slice(&done.stdout).unwrap();
        assert_eq!(summary.as_object_mut().unwrap().remove("ranks"), Some(ranks.into()));
        summary
    }

    /// The one line with which a job fails.
    fn error(folder: &Folder, ranks: usize, line: &str) -> String {
        let done = launch(folder, ranks, line);
        let printed = String::from_utf8(done.stderr).unwrap();
        let errors = Vec::from_iter(printed.lines().filter(|line| line.starts_with("error: ")));
        assert!(!done.status.success() && done.stdout.is_empty() && errors.len() == 1, "{line}: {printed}");
        errors[0].into()
    }

    fn files() -> Folder {
        let atoms = balls(300, 3, 5).into_iter().enumerate().map(|(at, ball)| {
            let ([x, y, z], name) = (ball.0, ["O", "H", "H"][(at + at / 200) % 3]);
            format!("{},{x},{y},{z},{}\n", if at == 299 { "Na" } else { name }, at / 3)
        });
        let atoms = format!("species,x,y,z,residue\n{}", String::from_iter(atoms));
        Folder::with([
            ("argon.xyz", own_file("../samples/argon.xyz")),
            ("cluster.csv", own_file("../samples/cluster.csv")),
            ("balls.csv", table(&balls(400, 2, 1), 2).into()),
            ("points.csv", table(&balls(50, 2, 2), 2).into()),
            ("atoms.csv", atoms.into()),
            ("three.csv", BODIES.into()),
        ])
    }

    /// Both have the same summary, to rounding in a sum, and write the same bytes.
    fn compare(ranks: usize, jobs: &[&str]) {
        let (alone, together) = (files(), files());
        for words in jobs {
            let (right, found) = (alone.json(words), json(&together, ranks, words));
            for (key, value) in right.as_object().unwrap().iter().filter(|(key, _)| *key != "seconds") {
                let is_near =
                    value.as_f64().zip(found[key].as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-12 * a.abs());
                assert!(*value == found[key] || is_near, "{words}: {key} is {} for {value}", found[key]);
            }
            assert_eq!(alone.names(), together.names());
            for name in alone.names() {
                assert!(
                    fs::read(alone.path(&name)).unwrap() == fs::read(together.path(&name)).unwrap(),
                    "{words}: {name}"
                );
            }
        }
    }

    #[test]
    fn lists_are_those_of_one_rank() {
        compare(
            3,
            &[
                "neighbors argon.xyz --cutoff 24 --half -o a.npz --plot a.svg",
                "neighbors balls.csv --rule sum --targets points.csv --box 4,4 -o a.csv",
                "neighbors atoms.csv --cutoff 0.75 --species O,* -o b.csv",
                "nearest argon.xyz -k 14 --precision f32 -o c.npz",
                "nearest atoms.csv -k 3 --species Na,H --kth-only -o c.csv",
            ],
        );
        compare(5, &["nearest three.csv -k 4 --keep-ties -o a.csv"]);
    }

    #[test]
    fn curves_and_groups_are_those_of_one_rank() {
        compare(
            3,
            &[
                "rdf atoms.csv --box 4 --cutoff 1.5 --partials --exclude-same residue -o a.csv --plot a.svg",
                "rdf atoms.csv --box 4 --cutoff 4.5 --species O,* -o b.npz",
                "groups cluster.csv --cutoff 0.25 --min-size 2 -o c.csv --catalog d.npz --plot d.svg",
                "groups atoms.csv --species H --box 4 --cutoff 0.4 -o e.npz --catalog e.csv",
            ],
        );
    }

    #[test]
    fn a_run_restarts_on_other_ranks_from_every_format() {
        let folder = files();
        let start = "simulate cluster.csv --softening 0.05 --precision f32 --external hernquist:mass=1,scale_radius=2";
        let right = folder.json(&format!("{start} --until 0.25 --at 0.125 -o right.npz"));
        json(&folder, 3, &format!("{start} --until 0.0625 -o a.hdf5 --energy-log log.csv --plot a.png"));
        for (ranks, words) in [
            (2, "a.hdf5 --until 0.125 -o b.tipsy"),
            (4, "b.tipsy --until 0.1875 -o c.npz"),
            (3, "c.npz --until 0.25 -o d.csv"),
        ] {
            // It changes if a rank does not find the particles as they were saved.
            let initial = json(&folder, ranks, &format!("simulate {words}"))["initial_energy"].as_f64().unwrap();
            assert!((initial / right["initial_energy"].as_f64().unwrap() - 1.0).abs() < 1e-6, "{words}");
        }
        let last = folder.json("simulate d.csv --until 0.25 -o e.npz");
        assert!(
            (last["initial_energy"].as_f64().unwrap() / right["initial_energy"].as_f64().unwrap() - 1.0).abs() < 1e-6
        );
        let [found, right] = ["e.npz", "right.npz"].map(|name| folder.array::<f32>(name, "position"));
        assert!(found.len() == right.len() && found.iter().zip(right).all(|(a, b)| (a - b).abs() < 1e-3));
    }

    #[test]
    fn gravity_has_the_rows_of_one_rank() {
        let folder = files();
        let words = "gravity cluster.csv --softening 0.1 --law spline --box 8 --targets argon.xyz -o";
        folder.json(&format!("{words} right.npz"));
        assert_eq!(json(&folder, 3, &format!("{words} found.npz"))["targets"], 256);
        let [found, right] = ["found.npz", "right.npz"].map(|name| folder.array::<f64>(name, "acceleration"));
        assert!(found.len() == right.len() && found.iter().zip(right).all(|(a, b)| (a - b).abs() < 1e-9));
    }

    #[test]
    fn a_fault_on_one_rank_is_one_error() {
        let mut rows = [1.0; 30];
        (0..10).for_each(|row| rows[3 * row] = (row % 9) as f64);
        let twins = archive(&[("position", "(10, 3)", &rows), ("mass", "()", &[1.0])]);
        rows[25] = f64::NAN;
        let folder = Folder::with([
            ("twins.npz", twins),
            ("bad.npy", doubles("(10, 3)", &rows)),
            ("argon.xyz", own_file("../samples/argon.xyz")),
        ]);
        let says = |line: &str, part: &str| {
            let message = error(&folder, 3, line);
            assert!(message.contains(part), "{line}: {message}");
        };
        says("$0 groups bad.npy --cutoff 1", "on rank 2: bad.npy: particle 8 has y = NaN");
        says("$0 gravity twins.npz --softening 0", "particles 0 and 9 are at the same place");
        says("$0 neighbors argon.xyz --cutoff 6 -o missing/a.npz", "there is no folder missing");
        says("$0 neighbors - --format xyz --cutoff 6", "it cannot be a pipe");
        says("$0 pairlist argon.xyz --cutoff 6", "--no-mpi");
        says("$0 neighbors argon.xyz", "required arguments");

        // MPI's own shared memory is in files, so the limit must leave room for those.
        fs::write(folder.path("old.npz"), "old").unwrap();
        says("ulimit -f 40000; $0 neighbors argon.xyz --cutoff 45 -o old.npz", "make room");
        assert_eq!((folder.text("old.npz"), folder.count_files()), ("old".into(), 4));
    }

    #[test]
    fn a_killed_rank_leaves_whole_snapshots() {
        let folder = files();
        let run = "$0 simulate cluster.csv --softening 0.05 --dt 1e-3 --steps 1000000 --every 1 -o run.hdf5";
        let killer = "while [ ! -e run-000005.hdf5 ] && kill -0 $$; do sleep 0.01; done; kill -9 $$";
        let line = format!("if [ $OMPI_COMM_WORLD_RANK$PMI_RANK = 1 ]; then ({killer}) & fi; exec {run}");
        assert!(!launch(&folder, 3, &line).status.success());
        let last = folder.names().into_iter().rfind(|name| name.starts_with("run-")).unwrap();
        let found = folder.json(&format!("simulate {last} --steps 1"));
        assert!(found["particles"] == 128 && found["step"].as_u64() > Some(5), "{found}");
    }
}
