//! What an output may replace, and where it goes.

use std::fs;

use crate::common::folder::Folder;
use crate::common::*;

#[test]
fn no_job_replaces_a_snapshot_without_overwrite() {
    let folder = Folder::with([("a.xyz", XYZ), ("bodies.csv", BODIES)]);
    for name in ["run.npz", "run.csv"] {
        for job in [
            "neighbors a.xyz --cutoff 2",
            "nearest a.xyz -k 1",
            "rdf a.xyz --cutoff 2 --periodic xyz",
            "pairlist a.xyz --cutoff 2 --lj 1,1",
            "gravity bodies.csv",
        ] {
            folder.json(&format!("simulate bodies.csv --dt 1 --steps 0 --overwrite -o {name}"));
            let before = fs::read(folder.path(name)).unwrap();
            assert!(folder.error(&format!("{job} -o {name}")).contains("--overwrite"), "{job}");
            assert!(fs::read(folder.path(name)).unwrap() == before);
            folder.json(&format!("{job} -o {name} --overwrite"));
            // A job's own result may be replaced.
            folder.json(&format!("{job} -o {name}"));
        }
    }
}

#[test]
fn nothing_replaces_the_targets() {
    let folder = Folder::with([("a.csv", CSV), ("t.svg", CSV), ("t.csv", CSV)]);
    for words in ["t.svg --target-format csv --plot t.svg", "t.csv -o t.csv"] {
        assert!(folder.error(&format!("neighbors a.csv --cutoff 1 --overwrite --targets {words}")).contains("input"));
    }
    assert_eq!([folder.text("t.svg"), folder.text("t.csv")], [CSV; 2]);
}

#[test]
fn a_name_that_cannot_be_written_is_refused_before_the_work() {
    let folder = Folder::with([("bodies.csv", BODIES)]);
    for name in ["a".repeat(300) + ".npz", "out.npz/".into(), "no/out.npz".into()] {
        assert!(folder.error(&format!("neighbors missing.csv --cutoff 1 -o {name}")).contains("cannot write"));
    }
    // Only the numbered snapshots, or the file beside the snapshot, have too long a name.
    for name in ["a".repeat(250) + ".npz --every 1", "a".repeat(250) + ".csv"] {
        let message = folder.error(&format!("simulate bodies.csv --dt 0.01 --steps 2 -o {name}"));
        assert!(message.contains("no file can have this name"), "{message}");
    }
    assert_eq!(folder.count_files(), 1);
}

#[cfg(unix)]
#[test]
fn outputs_follow_links_also_to_files_that_do_not_exist_yet() {
    let folder = Folder::with([("bodies.csv", BODIES)]);
    fs::create_dir(folder.path("disk")).unwrap();
    for (link, target) in [("run.csv", "disk/hop.csv"), ("disk/hop.csv", "real.csv"), ("loop.csv", "loop.csv")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    folder.json("simulate bodies.csv -G 2 --dt 1 --steps 0 -o run.csv");
    assert!(folder.path("run.csv").is_symlink() && folder.text("disk/real.csv").starts_with("x,y,z"));
    assert_eq!(folder.json("gravity run.csv")["G"], 2.0);
    assert!(folder.error("gravity bodies.csv -o loop.csv").contains("loop"));
}

#[test]
fn no_job_replaces_particles_of_any_dialect() {
    let positions = archive(&[("Positions", "(3, 3)", &POINTS)]);
    let tables = ["X;Y\n1;2\n", "# a title\nid\tx\ty\n1\t2\t3\n", "1.5,2,3,4\n", "\u{feff}\"x\",\"y\"\n1,2\n"];
    for (name, content) in tables.map(|text| ("old.csv", text.into())).into_iter().chain([("old.npz", positions)]) {
        let folder = Folder::with([("a.xyz", XYZ.into()), (name, content)]);
        assert!(folder.error(&format!("neighbors a.xyz --cutoff 2 -o {name}")).contains("holds particles"));
    }
}

#[test]
fn a_run_keeps_the_settings_of_a_packed_snapshot() {
    let folder = Folder::with([("bodies.csv", BODIES)]);
    folder.json("simulate bodies.csv -G 2 --dt 0.01 --steps 1 -o run.csv");
    fs::write(folder.path("run.csv.gz"), gzip(folder.text("run.csv"))).unwrap();
    fs::remove_file(folder.path("run.csv")).unwrap();
    assert!(folder.error("simulate run.csv.gz --steps 1 -o run.csv").contains("run.csv.nearkin.json: it exists"));
    assert_eq!(folder.json("simulate run.csv.gz --steps 0")["step"], 1);
}
