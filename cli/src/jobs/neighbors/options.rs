//! The options of `nearkin neighbors`, and the input that they describe.

use std::path::Path;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{ArgGroup, Args, ValueEnum};
use nearkin::formats::{Frame, Property};
use nearkin::nbr_search::Rule;

use crate::compute::search::{MethodChoice, check_cutoff};
use crate::compute::work::Work;
use crate::input::cell::CellOptions;
use crate::input::flags::name;
use crate::input::options::Options;
use crate::input::search::{SearchInput, TargetOptions};
use crate::output::plot::Plot;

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
    pub targets: TargetOptions,

    /// List each pair once, with i <= j
    #[arg(long, conflicts_with_all = ["targets", "target_columns"])]
    pub half: bool,

    #[command(flatten)]
    pub cell: CellOptions,

    /// Count the pairs without storing them
    #[arg(long, conflicts_with = "output")]
    pub count_only: bool,

    /// How to search; the pairs are the same
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    pub method: MethodChoice,

    /// Also report the method used, and the candidates and tree nodes tested
    #[arg(long)]
    pub stats: bool,

    /// Draw a histogram of the neighbor counts in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = Plot::parser())]
    pub plot: Option<Plot>,

    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RuleChoice {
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
pub enum Reach {
    Cutoff(f64),
    Radii(RuleChoice),
}

impl Reach {
    pub fn in_words(self) -> String {
        match self {
            Self::Cutoff(cutoff) => format!("closer than {cutoff:?}"),
            Self::Radii(rule) => format!("under the rule {}", name(rule)),
        }
    }

    fn uses_radii_of_sources(self) -> bool {
        matches!(self, Self::Radii(rule) if rule != RuleChoice::Target)
    }

    pub fn uses_radii_of_targets(self) -> bool {
        matches!(self, Self::Radii(rule) if rule != RuleChoice::Source)
    }
}

/// The particles have the radii that `reach` uses.
pub struct Input {
    pub reach: Reach,
    pub particles: SearchInput,
}

impl Input {
    pub fn check_flat(&self, file: &Path) -> Result<()> {
        let Self { reach, particles } = self;
        let radius = |frame: &Frame, i| frame.properties.get(&Property::Radius).map_or(0.0, |radii| radii.get(i));
        let largest = (0..particles.sources.count()).map(|i| radius(&particles.sources, i)).fold(0.0, f64::max);
        particles.check_flat(file, |i| {
            let own = radius(particles.rows(), i);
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
    pub fn work(&self, Input { reach, particles }: &Input) -> Work {
        let (sources, targets) = (&particles.sources, particles.rows());
        let mean_radius = |frame: &Frame| {
            let radii = frame.properties.get(&Property::Radius);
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

    pub fn load(&self) -> Result<Input> {
        let reach = self.reach()?;
        let of_sources = if self.targets.are_given() { reach.uses_radii_of_sources() } else { self.rule.is_some() };
        let radii = [of_sources, reach.uses_radii_of_targets()];
        Ok(Input { reach, particles: self.targets.load(&self.options, &self.cell, radii)? })
    }
}
