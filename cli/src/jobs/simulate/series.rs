//! The files that a run writes: the last state under the name given, and others numbered by step.

use std::fs;
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, Result};

use super::options::Simulate;
use super::snapshot;
use super::start::Start;
use crate::output::file::OutputFile;

pub struct Series {
    last: OutputFile,
    every: Option<NonZeroU64>,
    keeps_old: bool,
}

impl Series {
    /// Finds out before the run that none of its files is the input or, without `--overwrite`, is there already.
    pub fn new(job: &Simulate, output: &OutputFile, start: &Start) -> Result<Self> {
        let keeps_old = !job.options.overwrite;
        let series = Self { last: output.at(output.path().into(), keeps_old), every: job.every, keeps_old };
        let check = |output: &OutputFile| snapshot::check(output, &job.options.file);
        check(&series.last)?;
        if let Some(every) = series.every {
            // The last has the longest name.
            let steps = series.steps_in_folder()?.into_iter().chain([start.last_step - start.last_step % every]);
            let steps = steps.filter(|&step| step > start.step && step <= start.last_step);
            steps.filter_map(|step| series.at(step)).try_for_each(|output| check(&output))?;
        }
        Ok(series)
    }

    pub fn last(&self) -> &OutputFile {
        &self.last
    }

    /// The snapshot of this step, if it has one.
    pub fn at(&self, step: u64) -> Option<OutputFile> {
        self.every.filter(|&every| step % every == 0)?;
        let path = self.last.path();
        let mut name = path.file_stem()?.to_owned();
        name.push(format!("-{step:06}."));
        name.push(path.extension()?);
        Some(self.last.at(path.with_file_name(name), self.keeps_old))
    }

    /// The numbers that the names in the output's folder end in, ascending.
    fn steps_in_folder(&self) -> Result<Vec<u64>> {
        let folder = self.last.file.folder();
        let step = |path: &Path| path.file_stem()?.to_string_lossy().rsplit_once('-')?.1.parse().ok();
        let entries = fs::read_dir(folder).with_context(|| format!("cannot list the folder {}", folder.display()))?;
        let mut steps: Vec<u64> = entries.flatten().filter_map(|entry| step(&entry.path())).collect();
        steps.sort_unstable();
        Ok(steps)
    }
}
