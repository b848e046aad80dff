//! Full disks, closed pipes and signals.

use std::process::Stdio;

use crate::common::folder::Folder;
use crate::common::*;

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::with([("empty.csv", ""), ("bodies.csv", BODIES)]);
    for (words, status) in [
        ("neighbors empty.csv --cutoff 1", 0),
        ("simulate bodies.csv --dt 0.125 --steps 2 --every 1 -o run.npz", 0),
        ("--help", 0),
        ("neighbors missing.csv --cutoff 1", 1),
        ("neighbors", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(words);
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{words}");
    }
    assert!(folder.path("run.npz").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_summary_that_finds_no_room_is_a_failure() {
    let folder = Folder::with([("a.csv", CSV)]);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let done = folder.command("neighbors a.csv --cutoff 1").stdout(full).output().unwrap();
    assert_eq!(done.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&done.stderr).starts_with("error: cannot print the summary: No space"));
}

#[cfg(unix)]
mod unix {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    #[test]
    fn a_write_without_room_says_so_and_keeps_the_old_file() {
        let (argon, cluster) = (own_file("../samples/argon.xyz"), own_file("../samples/cluster.csv"));
        for (words, name) in [
            ("neighbors argon.xyz --cutoff 6 -o", "old.npz"),
            ("neighbors argon.xyz --cutoff 6 -o", "old.csv"),
            ("neighbors argon.xyz --cutoff 6 --plot", "old.svg"),
            ("simulate cluster.csv --softening 1 --dt 1 --steps 0 --overwrite -o", "old.npz"),
            ("simulate cluster.csv --softening 1 --dt 1 --steps 0 --precision f32 --overwrite -o", "old.tipsy"),
        ] {
            let folder = Folder::with([("argon.xyz", &argon[..]), ("cluster.csv", &cluster), (name, b"old")]);
            let mut command = folder.command(&format!("{words} {name}"));
            let limit = libc::rlimit { rlim_cur: 2000, rlim_max: 2000 };
            // SAFETY: `setrlimit` is one system call, which a forked child may make, and the limit is valid.
            unsafe {
                command.pre_exec(move || {
                    libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
                    Ok(())
                })
            };
            let done = command.output().unwrap();
            let message = String::from_utf8(done.stderr).unwrap();
            assert!(message.starts_with(&format!("error: cannot write {name}: ")), "{message}");
            assert!(message.contains("make room") && message.lines().count() == 1, "{message}");
            assert_eq!((done.status.code(), folder.text(name), folder.count_files()), (Some(1), "old".into(), 3));
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_lack_of_memory_is_an_error_in_every_job() {
        // Text that unpacks to more than the limit holds, and a small file that asks for too much.
        let (header, rows) = (gzip("x,y,z,mass\n"), gzip("1,2,3,4\n".repeat(1 << 17)));
        let line: String = (0..20_000).map(|x| format!("{x}\n")).collect();
        let folder = Folder::with([("big.csv.gz", [header, rows.repeat(1 << 6)].concat()), ("line.txt", line.into())]);
        for words in [
            "simulate big.csv.gz --softening 1 --dt 1 --steps 1 -o out.npz",
            "neighbors line.txt --cutoff 1e5 -o out.npz",
            "nearest line.txt -k 5000 -o out.npz",
            "pairlist line.txt --cutoff 1e5 --box 1000",
        ] {
            let mut command = folder.command(&format!("{words} --device cpu"));
            let limit = libc::rlimit { rlim_cur: 128 << 20, rlim_max: 128 << 20 };
            // SAFETY: `setrlimit` is one system call, which a forked child may make, and the limit is valid.
            unsafe {
                command.env("RAYON_NUM_THREADS", "2").pre_exec(move || {
                    libc::setrlimit(libc::RLIMIT_AS, &limit);
                    Ok(())
                })
            };
            let done = command.output().unwrap();
            let message = String::from_utf8(done.stderr).unwrap();
            assert!(done.status.code() == Some(1) && message.contains("memory"), "{words}: {message}");
        }
        assert_eq!(folder.count_files(), 2);
    }

    #[test]
    fn a_signal_saves_the_steps_since_the_last_snapshot() {
        // The energy is checked at each multiple of 2000, so all but a few steps have a sound state that is not saved.
        let words = "simulate bodies.csv --dt 0.125 --steps 200000 --max-energy-error inf --every 1999 -o run.csv";
        let attempt = |_| {
            let folder = Folder::with([("bodies.csv", BODIES)]);
            let mut child = folder.command(words).stderr(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
            assert_eq!(lines.by_ref().take(2).count(), 2);
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
            let (message, status) = (lines.find(|line| line.starts_with("error")), child.wait().unwrap());
            Some((folder, message?, status))
        };
        // A signal that comes at a snapshot, or after the end, has nothing to save.
        let (folder, message, status) = (0..1000).find_map(attempt).unwrap();
        let name = message.rsplit(' ').next().unwrap();
        let step = folder.json(&format!("simulate {name} --steps 0"))["step"].as_u64().unwrap();
        assert_eq!((name, status.signal()), (&*format!("run-{step:06}.npz"), Some(libc::SIGTERM)));
        assert!(step >= 2000 && !folder.path("run.csv").exists(), "{message}");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_file_that_appears_during_a_run_is_kept_and_so_is_the_run() {
        use std::io::{Read, Write};
        use std::os::fd::AsRawFd;
        let (folder, (mut reader, mut writer)) = (Folder::with([("bodies.csv", BODIES)]), std::io::pipe().unwrap());
        // SAFETY: the descriptor is open, and the call only reads its size.
        let size = unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ) };
        // With the pipe full, the run waits at the line for its numbered snapshot.
        writer.write_all(&vec![b' '; size as usize]).unwrap();
        let words = "simulate bodies.csv --dt 0.01 --steps 3 --every 2 -o run.csv";
        let mut child = folder.command(words).stderr(writer).spawn().unwrap();
        while !folder.path("run-000002.csv").exists() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        std::fs::write(folder.path("run.csv"), "other").unwrap();
        let mut message = String::new();
        reader.read_to_string(&mut message).unwrap();
        assert_eq!((child.wait().unwrap().code(), folder.text("run.csv")), (Some(1), "other".into()));
        assert!(message.contains("is in run-000003.npz") && !folder.path("run.csv.nearkin.json").exists());
        assert_eq!(folder.json("simulate run-000003.npz --steps 0")["step"], 3);
    }

    #[test]
    fn a_signal_leaves_whole_snapshots_and_nothing_else() {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            let folder = Folder::with([("bodies.csv", BODIES)]);
            // It spends nearly all its time on writing, and waits once the pipe of its messages is full.
            let mut command = folder
                .command("simulate bodies.csv --dt 0.125 --steps 99999 --max-energy-error inf --every 1 -o run.npz");
            // SAFETY: `signal` is safe in a forked child.
            unsafe {
                command.pre_exec(move || {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::signal(libc::SIGHUP, libc::SIG_IGN);
                    Ok(())
                })
            };
            let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
            // The first is ignored, as under `nohup`.
            for signal in [libc::SIGHUP, signal] {
                assert_eq!(lines.by_ref().take(5).count(), 5);
                // SAFETY: the child has not been waited for, so the id is still its own.
                unsafe { libc::kill(child.id() as i32, signal) };
            }
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            for name in &folder.names() {
                assert!(
                    name == "bodies.csv" || (name.starts_with("run-") && folder.array::<f64>(name, "mass").len() == 3)
                );
            }
        }
    }
}
