//! From the command line to a job, and from its result to an exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use crate::jobs::devices::Devices;
use crate::jobs::gravity::Gravity;
use crate::jobs::nearest::Nearest;
use crate::jobs::neighbors::options::Neighbors;
use crate::jobs::pairlist::Pairlist;
use crate::jobs::rdf::Rdf;
use crate::jobs::simulate::options::Simulate;
use crate::jobs::{neighbors, simulate};
use crate::output::summary::Summary;
use crate::progress;

const NO_THREAD: &str =
    "cannot start a thread, so memory or the limit on processes has run out; free some, or lower RAYON_NUM_THREADS";

const EXAMPLES: &str = "Examples, with the files in the samples folder of nearkin's source:
  nearkin neighbors argon.xyz --cutoff 8.5 -o pairs.npz
  nearkin nearest argon.xyz -k 12 -o nearest.npz
  nearkin rdf argon.xyz --cutoff 10 -o rdf.csv --plot rdf.svg
  nearkin pairlist argon.xyz --cutoff 8.5 --lj 3.405,0.0103 -o forces.npz
  nearkin gravity cluster.csv --softening 0.05 -o field.npz
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 1000 -o end.npz
  nearkin devices";

/// Finds which particles are near each other and sums their forces, on an NVIDIA GPU or the CPU
#[derive(Parser)]
#[command(
    name = "nearkin",
    bin_name = "nearkin",
    version,
    subcommand_value_name = "JOB",
    subcommand_help_heading = "Jobs"
)]
#[command(after_help = EXAMPLES)]
struct Command {
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// List or count the pairs of particles that are closer than a cutoff, or than their radii
    Neighbors(Neighbors),
    /// List the k nearest neighbors of each particle, or the distance to the last of them
    Nearest(Nearest),
    /// Compute the radial distribution function g(r) over all frames of a periodic trajectory
    Rdf(Rdf),
    /// Build and prune a cluster pair list, and compute Lennard-Jones forces over it
    Pairlist(Pairlist),
    /// Compute the acceleration and the potential of each particle
    Gravity(Gravity),
    /// Move the particles under their own gravity, or continue from a snapshot
    Simulate(Simulate),
    /// List the CPU, the GPUs and what they need, and say how to mend what is missing
    Devices(Devices),
}

/// Runs the process's command line. Bad input gives the status 1, and bad usage exits with 2.
pub fn main() -> ExitCode {
    match run(Command::parse().job) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            writeln!(io::stderr(), "error: {error:#}").ok();
            ExitCode::FAILURE
        }
    }
}

fn run(job: Job) -> Result<()> {
    #[cfg(unix)]
    crate::process::signals::watch().context(NO_THREAD)?;
    let (summary, json) = work(job)?;
    let text = if json { summary.json() } else { summary.text() };
    match io::stdout().write_all(text.as_bytes()) {
        // The reader has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot print the summary"),
    }
}

/// Gives the summary, and whether to print it as JSON.
fn work(job: Job) -> Result<(Summary, bool)> {
    let _display = progress::Display::start().context(NO_THREAD)?;
    rayon::ThreadPoolBuilder::new().build_global().context(NO_THREAD)?;
    progress::reading();
    Ok(match job {
        Job::Neighbors(job) => (neighbors::run(&job)?, job.options.json),
        Job::Nearest(job) => (job.run()?, job.options.json),
        Job::Rdf(job) => (job.run()?, job.options.json),
        Job::Pairlist(job) => (job.run()?, job.options.json),
        Job::Gravity(job) => (job.run()?, job.options.json),
        Job::Simulate(job) => (simulate::run(&job)?, job.options.json),
        Job::Devices(job) => (job.run(), job.json),
    })
}
