//! `nearkin neighbors`: its options, and the input that they describe.

mod report;
mod search;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::error::ErrorKind;
use clap::{ArgGroup, Args, ValueEnum};
use nearkin_nbr_search::{Method, Rule};

use crate::cell::CellOptions;
use crate::columns::Columns;
use crate::options::{Options, name, warn};
use crate::particles::Particles;
use crate::property::Property;
use crate::read::Needs;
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

    /// Find the neighbors of the points in this file, among the particles
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,

    /// As --columns, for the targets
    #[arg(long, value_name = "ROLES", requires = "targets", conflicts_with = "half")]
    target_columns: Option<Columns>,

    /// List each pair once, with i <= j
    #[arg(long, conflicts_with = "targets")]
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

#[derive(Clone, Copy, ValueEnum)]
enum MethodChoice {
    Auto,
    Tree,
    BruteForce,
}

impl From<MethodChoice> for Method {
    fn from(choice: MethodChoice) -> Self {
        match choice {
            MethodChoice::Auto => Self::Auto,
            MethodChoice::Tree => Self::Tree,
            MethodChoice::BruteForce => Self::BruteForce,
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

/// Sources and targets have one precision and dimension, and the radii that `reach` uses. The cell is the sources'.
struct Input {
    reach: Reach,
    sources: Particles,
    targets: Option<Particles>,
}

impl Neighbors {
    pub fn run(&self) -> Result<Summary> {
        let input = self.load()?;
        let device = self.options.device()?;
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
        let cutoff = self.cutoff.context("give --cutoff or --rule")?;
        ensure!(cutoff.is_finite(), "--cutoff is {cutoff}, but the radius must be finite; give a distance such as 2.5");
        ensure!(cutoff >= 0.0, "--cutoff is {cutoff}, but the radius cannot be negative; give a distance such as 2.5");
        Ok(Reach::Cutoff(cutoff))
    }

    fn load(&self) -> Result<Input> {
        let reach = self.reach()?;
        let needs = if self.targets.is_some() { reach.needs_of_sources() } else { needs(self.rule.is_some()) };
        let mut sources = self.options.load(needs)?;
        let targets = self.targets.as_ref().map(|path| self.load_targets(path, reach, &sources)).transpose()?;
        // A file with no particles fits any dimension.
        let filled_targets = targets.as_ref().filter(|targets| targets.count() > 0);
        if sources.count() == 0 && sources.cell.is_none() {
            let wanted = filled_targets.map(|targets| targets.dimensions).or(self.cell.dimensions());
            sources.dimensions = wanted.unwrap_or(sources.dimensions);
        }
        self.cell.apply(&mut sources).with_context(|| self.options.file.display().to_string())?;
        if let Some((path, targets)) = self.targets.as_ref().zip(filled_targets) {
            ensure!(
                targets.dimensions == sources.dimensions,
                "{}: the targets are {}D, but the particles are {}D; give both the same coordinates",
                path.display(),
                targets.dimensions,
                sources.dimensions
            );
            if targets.cell.is_some_and(|cell| Some(cell.vectors) != sources.cell.map(|cell| cell.vectors)) {
                warn(path, "this file's cell is not used: targets lie in the space of the particles");
            }
        }
        Ok(Input { reach, sources, targets })
    }

    fn load_targets(&self, path: &Path, reach: Reach, sources: &Particles) -> Result<Particles> {
        let precision = Some(sources.coordinates.precision());
        let targets = self.options.load_file(path, self.target_columns.as_ref(), reach.needs_of_targets(), precision);
        // The readers' advice names the option that the particles take.
        targets.map_err(|error| anyhow!(format!("{error:#}").replace("--columns", "--target-columns")))
    }
}
