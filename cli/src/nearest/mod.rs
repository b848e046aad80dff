//! `nearkin nearest`: its options and its summary.

mod search;

use anyhow::Result;
use clap::Args;

use self::search::Found;
use crate::cell::CellOptions;
use crate::options::Options;
use crate::read::Needs;
use crate::search::scene::TargetOptions;
use crate::search::{MethodChoice, check_cutoff};
use crate::summary::{Summary, rounded};
use crate::work::Work;

const EXAMPLES: &str = "Examples:
  nearkin nearest argon.xyz -k 12
  nearkin nearest argon.xyz -k 20 --cutoff 6 -o graph.npz
  nearkin nearest cluster.csv -k 32 --kth-only -o smoothing.csv
  nearkin nearest argon.xyz --targets cluster.csv -k 1 -o closest.csv";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Nearest {
    /// How many neighbors to find for each particle or target
    #[arg(short, long, value_name = "K", allow_hyphen_values = true, value_parser = count)]
    k: usize,

    /// Keep only neighbors that are strictly closer than this, in the file's unit of length
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    cutoff: Option<f64>,

    #[command(flatten)]
    targets: TargetOptions,

    #[command(flatten)]
    cell: CellOptions,

    /// Find only the distance to the k-th neighbor, without storing the pairs
    #[arg(long)]
    kth_only: bool,

    /// How to search; the result is the same
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    method: MethodChoice,

    #[command(flatten)]
    pub options: Options,
}

fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| "k counts neighbors; give a whole number that is 0 or more, such as 12")
}

impl Nearest {
    pub fn run(&self) -> Result<Summary> {
        self.cutoff.map(check_cutoff).transpose()?;
        self.options.check_outputs(None, self.targets.path())?;
        let scene = self.targets.load(&self.options, &self.cell, Needs::default(), Needs::default())?;
        let (sources, targets) = (&scene.sources, scene.targets.as_ref().unwrap_or(&scene.sources));
        let work = Work::nearest(sources, targets, self.k);
        let chosen = self.options.device.open_for(work.by_brute_force(
            self.method == MethodChoice::BruteForce,
            sources,
            targets,
        ))?;
        let found = search::search(self, &chosen.device, &scene)?;
        let mut summary = scene.summary();
        self.report(&mut summary, &found);
        summary.device(&chosen).time(found.seconds).written(self.options.output.as_ref());
        Ok(summary)
    }

    fn report(&self, summary: &mut Summary, found: &Found) {
        let within = self.cutoff.map(|cutoff| format!(", closer than {cutoff:?}")).unwrap_or_default();
        summary.line("nearest", format!("{}{within}", self.k)).key("k", self.k).key("cutoff", self.cutoff);
        if let Some(pairs) = found.pairs {
            summary.line("pairs", pairs).key("pairs", pairs);
        }

        let full = || found.kth.iter().copied().filter(|distance| distance.is_finite());
        let (rows, full_rows) = (found.kth.len(), full().count());
        let short = rows - full_rows;
        let why = if short > 0 { format!(", with fewer than {} in reach", self.k) } else { String::new() };
        summary.line("short rows", format!("{short} of {rows}{why}")).key("short_rows", short);

        let spread = (self.k > 0 && full_rows > 0).then(|| {
            let mean = full().map(|distance| distance / full_rows as f64).sum();
            let (least, most) = (full().fold(f64::INFINITY, f64::min), full().fold(0.0, f64::max));
            [least, f64::clamp(mean, least, most), most]
        });
        if let Some([least, mean, most]) = spread.map(|values| values.map(rounded)) {
            let of_full = if short > 0 { ", in the full rows" } else { "" };
            summary.line("k-th distance", format!("least {least}, mean {mean}, most {most}{of_full}"));
        }
        for (at, key) in ["min_kth_distance", "mean_kth_distance", "max_kth_distance"].into_iter().enumerate() {
            summary.key(key, spread.map(|values| values[at]));
        }
    }
}
