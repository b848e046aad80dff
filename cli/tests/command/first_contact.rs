//! What a new user tries first: the examples in the help, and `nearkin devices`.

use crate::common::folder::Folder;
use crate::common::*;

#[test]
fn every_job_has_examples_that_run_on_the_samples() {
    let samples =
        || Folder::with(["argon.xyz", "cluster.csv"].map(|name| (name, own_file(&format!("../samples/{name}")))));
    let overview = samples().transcript("--help");
    let listed =
        overview.lines().skip_while(|&line| line != "Jobs:").skip(1).map_while(|line| line.split_whitespace().next());
    let jobs: Vec<&str> = listed.filter(|&job| job != "help").collect();
    assert!(jobs.contains(&"devices"), "{overview}");
    for job in jobs.into_iter().chain([""]) {
        let folder = samples();
        let help = folder.transcript(&format!("{job} --help"));
        let examples: Vec<&str> = help.lines().filter_map(|line| line.strip_prefix("  nearkin ")).collect();
        assert!(!examples.is_empty() && examples.iter().all(|words| words.starts_with(job)), "{help}");
        for words in examples {
            let mut command = folder.command(words);
            let done = command.env("CUDA_VISIBLE_DEVICES", "").env("NEARKIN_CACHE_DIR", "cache").output().unwrap();
            let messages = String::from_utf8_lossy(&done.stderr);
            assert!(done.status.success() && !messages.contains("warning"), "{words}: {messages}");
        }
    }
}

#[test]
fn devices_follows_the_environment_and_says_what_to_mend() {
    let folder = Folder::with([("file", "")]);
    let findings = |cache: &str| {
        let mut command = folder.command("devices --json");
        command.envs([("RAYON_NUM_THREADS", "3"), ("CUDA_VISIBLE_DEVICES", ""), ("NEARKIN_NVRTC", "nowhere/lib")]);
        let done = command.env("NEARKIN_CACHE_DIR", cache).output().unwrap();
        assert!(done.status.success());
        serde_json::from_slice::<serde_json::Value>(&done.stdout).unwrap()
    };
    let (usual, blocked) = (findings("cache"), findings("file/cache"));
    assert_eq!(usual["cpu"]["threads"], 3);
    assert_eq!(usual["gpu_ready"], false);
    assert!(usual["nvrtc"].is_null() && usual["problems"][1].as_str().unwrap().contains("NEARKIN_NVRTC=nowhere/lib"));
    assert!(usual["cache"]["writable"] == true && usual["problems"][2].is_null());
    assert!(blocked["cache"]["writable"] == false && blocked["problems"][2].to_string().contains("NEARKIN_CACHE_DIR"));
}

#[test]
fn a_small_job_starts_no_gpu_and_shows_no_progress() {
    let folder = Folder::with([("a.xyz", XYZ), ("bodies.csv", BODIES)]);
    for words in [
        "neighbors a.xyz --cutoff 2",
        "nearest a.xyz -k 2",
        "rdf a.xyz --cutoff 2 --periodic xyz",
        "pairlist a.xyz --cutoff 2",
        "gravity bodies.csv",
        "simulate bodies.csv --dt 0.125 --steps 50",
    ] {
        let done = folder.command(words).output().unwrap();
        let [summary, messages] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(summary.contains("cpu (faster than starting a GPU") && messages.is_empty(), "{summary}{messages}");
    }
}
