//! `nearkin neighbors`: its options, and the input that they describe.

mod report;
mod search;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{ArgGroup, Args, ValueEnum};
use nearkin_nbr_search::Rule;

use crate::cell::CellOptions;
use crate::options::{Options, name};
use crate::property::Property;
use crate::read::Needs;
use crate::search::scene::{Scene, TargetOptions};
use crate::search::{MethodChoice, check_cutoff};
use crate::summary::Summary;

const EXAMPLES: &str = "Examples:
  nearkin neighbors argon.xyz --cutoff 8.5
  nearkin neighbors water.gro --cutoff 1.0 --half -o pairs.npz
  nearkin neighbors stars.txt --columns _,mass,x,y,z --cutoff 0.1 --count-only --json
  nearkin neighbors grains.npy --columns x,y,z,radius --rule sum --box 10,10,20 --periodic xy
  nearkin neighbors protein.pdb --targets probes.csv --cutoff 4 -o pairs.csv";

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

impl Neighbors {
    pub fn run(&self) -> Result<Summary> {
        let input = self.load()?;
        let device = self.options.device.open()?;
        let found = search::search(self, &device, &input)?;
        Ok(report::summary(self, &device, &input, &found))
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
