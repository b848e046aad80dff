//! `nearkin nearest`: the k nearest of each particle or target.

use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use nearkin::dynamic::{Query, Radius, Search};
use nearkin::formats::write::NamedArray;
use nearkin::kernels::host::collect;
use nearkin::{Device, dynamic};

use crate::compute::arrays;
use crate::compute::search::{MethodChoice, advise, check_cutoff, sorted};
use crate::compute::work::Work;
use crate::input::cell::CellOptions;
use crate::input::options::Options;
use crate::input::search::{SearchInput, TargetOptions};
use crate::output::pairs;
use crate::output::summary::{Summary, rounded};
use crate::progress;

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

const WAY_OUT: &str = "lower -k, give a --cutoff, or pass --kth-only";

/// What a search found.
struct Found {
    /// Unknown if only the k-th was asked for.
    pairs: Option<u64>,
    /// The distance to each target's k-th neighbor: infinite if its row is short, and zero if k is.
    kth: Vec<f64>,
    /// The time from positions on the host to the result on the device.
    seconds: f64,
}

fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| "k counts neighbors; give a whole number that is 0 or more, such as 12")
}

impl Nearest {
    pub fn run(&self) -> Result<Summary> {
        self.cutoff.map(check_cutoff).transpose()?;
        self.options.check_outputs(None, self.targets.path())?;
        let particles = self.targets.load(&self.options, &self.cell, [false; 2])?;
        let (sources, targets) = (&particles.sources, particles.rows());
        let work = Work::nearest(sources, targets, self.k);
        let chosen = self.options.device.open_for(work.by_brute_force(
            self.method == MethodChoice::BruteForce,
            sources,
            targets,
        ))?;
        let found = self.search(&chosen.device, &particles)?;
        let mut summary = particles.summary();
        self.report(&mut summary, &found);
        summary.device(&chosen).time(found.seconds).written(self.options.output.as_ref());
        Ok(summary)
    }

    fn search(&self, device: &Device, particles: &SearchInput) -> Result<Found> {
        let (sources, file, output) = (&particles.sources, &self.options.file, self.options.output.as_ref());
        let cell = arrays::cell(sources).with_context(|| self.cell.source(file))?;
        let cutoff = self.cutoff.unwrap_or(f64::INFINITY);
        let query = Query::new(Radius::Cutoff(cutoff)).at_most(self.k).targets(particles.selected()?);
        let start = Instant::now();
        let elapsed = || device.synchronize().map(|()| start.elapsed().as_secs_f64());
        progress::stage("sorting");
        let mut search = sorted(device, arrays::positions(sources)?, &cell, self.method)?;
        progress::stage("searching");
        // A row reaches as far as its last neighbor, which may be a tie with an image.
        let check_flat = |kth: &[f64]| particles.check_flat(file, |i| cutoff.min(kth[i] * (1.0 + 1e-6)));

        if self.kth_only {
            let rows = particles.rows().count();
            let distances = arrays::fetch(sources, rows, |out| search.kth_distances(&query, out));
            let (distances, seconds) = (distances.map_err(|error| advise(error, "lower -k"))?, elapsed()?);
            let kth = collect((0..rows).map(|row| distances.get(row)))?;
            check_flat(&kth)?;
            if let Some(output) = output {
                let distances = pairs::narrowed(distances, particles.precision)?;
                output.write(rows, &[NamedArray::scalars("distance", (&distances).into())])?;
            }
            return Ok(Found { pairs: None, kth, seconds });
        }

        search.run(&query.shifts(output.is_some()).distances(true)).map_err(|error| advise(error, WAY_OUT))?;
        let found = Found { seconds: elapsed()?, pairs: Some(search.pairs()), kth: kth_of(&search, self.k)? };
        check_flat(&found.kth)?;
        if let Some(output) = output {
            pairs::write(output, search, sources, particles.precision, WAY_OUT)?;
        }
        Ok(found)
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

fn kth_of(search: &Search, k: usize) -> Result<Vec<f64>> {
    let distances = search.distances()?.context("the list has no distances")?;
    let (single, double) = match distances.precision()? {
        dynamic::Precision::F32 => (distances.to_host::<f32>("distances")?, Default::default()),
        dynamic::Precision::F64 => (Default::default(), distances.to_host::<f64>("distances")?),
    };
    let distance = |at: usize| single.get(at).map_or_else(|| double[at], |&distance| distance.into());
    let kth = |(start, count): (u64, u32)| match k {
        0 => 0.0,
        _ if (count as usize) < k => f64::INFINITY,
        _ => distance(start as usize + k - 1),
    };
    Ok(collect(search.starts().to_vec()?.into_iter().zip(search.counts().to_vec()?).map(kth))?)
}
