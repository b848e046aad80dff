//! `nearkin neighbors`: the pairs within a cutoff, or within radii.

pub mod options;
mod picture;
mod report;
mod search;

use anyhow::Result;

use self::options::Neighbors;
use crate::output::plot::file_name;
use crate::output::summary::{Summary, counted};

pub fn run(job: &Neighbors) -> Result<Summary> {
    job.options.check_outputs(job.plot.as_ref(), job.targets.path())?;
    let input = job.load()?;
    input.check_flat(&job.options.file)?;
    let chosen = job.options.device.open_for(job.work(&input))?;
    let found = search::search(job, &chosen.device, &input)?;
    let summary = report::summary(job, &chosen, &input, &found);
    if let Some(plot) = &job.plot {
        let title = format!("Neighbors in {}", file_name(&job.options.file));
        let rows = if job.targets.are_given() { "targets" } else { "particles" };
        let of_half = if job.half { ", in the half list" } else { "" };
        let caption = format!("{} {}{of_half}", counted(found.pairs as usize, "pair"), input.reach.in_words());
        plot.write(&[picture::panel(title, caption, rows, found.counts)])?;
    }
    Ok(summary)
}
