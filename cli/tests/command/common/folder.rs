//! Runs the program among files that a test gives.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use ndarray::ArrayD;
use ndarray_npy::{NpzReader, ReadableElement};
use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder in which the program runs.
pub struct Folder(TempDir);

impl Folder {
    pub fn with<C: AsRef<[u8]>>(files: impl IntoIterator<Item = (&'static str, C)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            fs::write(folder.path().join(name), content).unwrap();
        }
        Self(folder)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nearkin"));
        command.args(words.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    /// The command line, all that it printed but the time, and its exit status.
    pub fn transcript(&self, words: &str) -> String {
        let done = self.command(words).output().unwrap();
        let printed = String::from_utf8([done.stderr, done.stdout].concat()).unwrap();
        let lines: Vec<&str> =
            printed.lines().map(|line| if line.starts_with("time ") { "time" } else { line }).collect();
        format!("$ nearkin {words}\n{}\n[{}]\n\n", lines.join("\n"), done.status.code().unwrap())
    }

    pub fn json(&self, words: &str) -> Value {
        let done = self.command(words).arg("--json").output().unwrap();
        assert!(done.status.success(), "{words}: {}", String::from_utf8_lossy(&done.stderr));
        serde_json::from_slice(&done.stdout).unwrap()
    }

    /// What a run prints that must fail with the status 1.
    #[track_caller]
    pub fn error(&self, words: &str) -> String {
        let done = self.command(words).output().unwrap();
        let message = String::from_utf8(done.stderr).unwrap();
        assert_eq!(done.status.code(), Some(1), "{words}: {message}");
        message
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn npz(&self, name: &str) -> NpzReader<File> {
        NpzReader::new(File::open(self.0.path().join(name)).unwrap()).unwrap()
    }

    /// The numbers of an array in an `.npz` file, one row after another.
    pub fn array<T: ReadableElement>(&self, name: &str, array: &str) -> Vec<T> {
        let values: ArrayD<T> = self.npz(name).by_name(array).unwrap();
        values.into_iter().collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names of the files, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The transcripts of runs of `job` that all exit with `status`.
    pub fn refusals(&self, job: &str, status: u8, runs: &[&str]) -> String {
        let refusal = |words: &&str| {
            let transcript = self.transcript(&format!("{job} {words}"));
            assert!(transcript.ends_with(&format!("[{status}]\n\n")), "{transcript}");
            transcript
        };
        runs.iter().map(refusal).collect()
    }

    pub fn count_files(&self) -> usize {
        self.names().len()
    }
}
