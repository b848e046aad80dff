//! `nearkin neighbors`: its options, and the input that they describe.

mod picture;
mod report;
mod search;

use std::path::Path;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{ArgGroup, Args, ValueEnum};
use nearkin_nbr_search::Rule;

use crate::cell::CellOptions;
use crate::options::{Options, name};
use crate::particles::Particles;
use crate::plot::{Plot, file_name};
use crate::property::Property;
use crate::read::Needs;
use crate::search::scene::{Scene, TargetOptions};
use crate::search::{MethodChoice, check_cutoff};
use crate::summary::{Summary, counted};
use crate::work::Work;

const EXAMPLES: &str = "Examples:
  nearkin neighbors argon.xyz --cutoff 8.5
  nearkin neighbors argon.xyz --cutoff 6 --half --periodic xy -o pairs.npz
  nearkin neighbors cluster.csv --cutoff 0.5 --count-only --plot counts.svg
  nearkin neighbors cluster.csv --columns _,x,y,_,_,_,_ --box 10,10 --cutoff 0.1 --json
  nearkin neighbors argon.xyz --targets cluster.csv --cutoff 4 -o pairs.csv";

#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("reach").required(true))]
pub struct Neighbors {
    /// A pair counts if its distance is strictly below this, in the file's unit of length
    #[arg(long, value_name = "R", allow_hyphen_values = true, group = "reach")]
    cutoff: Option<f64>,

    /// Use the file's radii: a pair's is that of its target i, that of its source j, or their mean, max or sum
    #[arg(long, value_enum, ignore_case = true, group = "reach")]
    rule: Option<RuleChoice>,

    #[command(flatten)]
    targets: TargetOptions,

    /// List each pair once, with i <= j
    #[arg(long, conflicts_with_all = ["targets", "target_columns"])]
    half: bool,

    #[command(flatten)]
    cell: CellOptions,

    /// Count the pairs without storing them
    #[arg(long, conflicts_with = "output")]
    count_only: bool,

    /// How to search; the pairs are the same
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    method: MethodChoice,

    /// Also report the method used, and the candidates and tree nodes tested
    #[arg(long)]
    stats: bool,

    /// Draw a histogram of the neighbor counts in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = Plot::parser())]
    plot: Option<Plot>,

    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RuleChoice {
    Target,
    Source,
    Mean,
    Max,
    Sum,
}

impl From<RuleChoice> for Rule {
    fn from(choice: RuleChoice) -> Self {
        match choice {
            RuleChoice::Target => Self::Target,
            RuleChoice::Source => Self::Source,
            RuleChoice::Mean => Self::Mean,
            RuleChoice::Max => Self::Max,
            RuleChoice::Sum => Self::Sum,
        }
    }
}

/// What gives a pair its radius.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Cutoff(f64),
    Radii(RuleChoice),
}

fn needs(radii: bool) -> Needs {
    Needs { properties: if radii { &[Property::Radius] } else { &[] }, ..Needs::default() }
}

impl Reach {
    fn in_words(self) -> String {
        match self {
            Self::Cutoff(cutoff) => format!("closer than {cutoff:?}"),
            Self::Radii(rule) => format!("under the rule {}", name(rule)),
        }
    }

    fn needs_of_sources(self) -> Needs {
        needs(matches!(self, Self::Radii(rule) if rule != RuleChoice::Target))
    }

    fn needs_of_targets(self) -> Needs {
        needs(matches!(self, Self::Radii(rule) if rule != RuleChoice::Source))
    }
}

/// The particles have the radii that `reach` uses.
struct Input {
    reach: Reach,
    scene: Scene,
}

impl Input {
    fn check_flat(&self, file: &Path) -> Result<()> {
        let Self { reach, scene } = self;
        let radius =
            |particles: &Particles, i| particles.properties.get(&Property::Radius).map_or(0.0, |radii| radii.get(i));
        let largest = (0..scene.sources.count()).map(|i| radius(&scene.sources, i)).fold(0.0, f64::max);
        scene.check_flat(file, |i| {
            let own = radius(scene.targets.as_ref().unwrap_or(&scene.sources), i);
            match *reach {
                Reach::Cutoff(cutoff) => cutoff,
                Reach::Radii(RuleChoice::Target) => own,
                Reach::Radii(RuleChoice::Source) => largest,
                Reach::Radii(RuleChoice::Mean) => own.midpoint(largest),
                Reach::Radii(RuleChoice::Max) => own.max(largest),
                Reach::Radii(RuleChoice::Sum) => own + largest,
            }
        })
    }
}

impl Neighbors {
    pub fn run(&self) -> Result<Summary> {
        self.options.check_outputs(self.plot.as_ref(), self.targets.path())?;
        let input = self.load()?;
        input.check_flat(&self.options.file)?;
        let chosen = self.options.device.open_for(self.work(&input))?;
        let found = search::search(self, &chosen.device, &input)?;
        let summary = report::summary(self, &chosen, &input, &found);
        if let Some(plot) = &self.plot {
            let title = format!("Neighbors in {}", file_name(&self.options.file));
            let rows = if self.targets.are_given() { "targets" } else { "particles" };
            let of_half = if self.half { ", in the half list" } else { "" };
            let note = format!("{} {}{of_half}", counted(found.pairs as usize, "pair"), input.reach.in_words());
            plot.write(&[picture::panel(title, note, rows, found.counts)])?;
        }
        Ok(summary)
    }

    fn work(&self, Input { reach, scene }: &Input) -> Work {
        let (sources, targets) = (&scene.sources, scene.targets.as_ref().unwrap_or(&scene.sources));
        let mean_radius = |particles: &Particles| {
            let radii = particles.properties.get(&Property::Radius);
            radii.map_or(0.0, |radii| (0..radii.len()).map(|i| radii.get(i) / radii.len() as f64).sum())
        };
        let radius = match reach {
            Reach::Cutoff(cutoff) => *cutoff,
            Reach::Radii(RuleChoice::Sum) => mean_radius(sources) + mean_radius(targets),
            Reach::Radii(_) => mean_radius(sources).max(mean_radius(targets)),
        };
        Work::search(sources, targets, radius).by_brute_force(self.method == MethodChoice::BruteForce, sources, targets)
    }

    fn reach(&self) -> Result<Reach> {
        if let Some(rule) = self.rule {
            if self.half && matches!(rule, RuleChoice::Target | RuleChoice::Source) {
                let message = format!(
                    "--half needs a rule that treats both particles alike, and --rule {} does not; use mean, max or \
                     sum, or leave --half out\n",
                    name(rule)
                );
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
            }
            return Ok(Reach::Radii(rule));
        }
        Ok(Reach::Cutoff(check_cutoff(self.cutoff.context("give --cutoff or --rule")?)?))
    }

    fn load(&self) -> Result<Input> {
        let reach = self.reach()?;
        let needs = if self.targets.are_given() { reach.needs_of_sources() } else { needs(self.rule.is_some()) };
        Ok(Input { reach, scene: self.targets.load(&self.options, &self.cell, needs, reach.needs_of_targets())? })
    }
}
