//! Runs the program among files that a test gives.

use std::fs::{self, File};
use std::process::Command;

use ndarray_npy::NpzReader;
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

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn npz(&self, name: &str) -> NpzReader<File> {
        NpzReader::new(File::open(self.0.path().join(name)).unwrap()).unwrap()
    }

    pub fn count_files(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }
}
