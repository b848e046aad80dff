//! `nearkin simulate`: its options, and the loop over the steps.

mod density;
mod energy;
mod progress;
mod series;
mod snapshot;
mod start;

use std::num::NonZeroU64;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgGroup, Args};
use nearkin_nbody::{Leapfrog, Real};

use self::energy::{History, energy_error};
use self::progress::Progress;
use self::series::Series;
use self::snapshot::Snapshot;
use self::start::Start;
use crate::destination::Destination;
use crate::gravity::report;
use crate::gravity::settings::GravityOptions;
use crate::gravity::system::System;
use crate::options::Options;
use crate::particles::Precision;
use crate::plot::{Plot, file_name};
use crate::property::Property;
use crate::run::Run;
use crate::summary::{Summary, counted, rounded};
use crate::work::Work;
use crate::write::{Output, Values};

const EXAMPLES: &str = "An .npz snapshot gives the defaults of the run that continues from it.

Examples:
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 1000 --every 100 -o run.npz
  nearkin simulate run.npz --steps 500 -o longer.npz
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 200 --plot end.png";

#[derive(Args)]
#[command(group = ArgGroup::new("files").args(["output", "plot"]).multiple(true))]
#[command(after_help = EXAMPLES, mut_arg("output", |output| {
    output
        .help("Write the last state to this .npz, .tipsy or .csv file")
        .value_parser(PathBufValueParser::new().try_map(Output::for_snapshots))
}))]
pub struct Simulate {
    /// The time step; a negative one runs backward [default: that of an .npz snapshot]
    #[arg(long, allow_hyphen_values = true)]
    dt: Option<f64>,

    /// How many steps to take from the file's state
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: u64,

    /// Also write a snapshot at each multiple of this step, named as in OUT-000100.npz
    #[arg(long, value_name = "N", requires = "output")]
    every: Option<NonZeroU64>,

    /// The step that the file is at [default: that of an .npz snapshot, or 0]
    #[arg(long, value_name = "N")]
    start_step: Option<u64>,

    /// Replace the files of an earlier run; the input is never replaced
    #[arg(long, requires = "files")]
    overwrite: bool,

    #[command(flatten)]
    gravity: GravityOptions,

    /// Draw the last state's density and the energy error over time in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = Plot::parser())]
    plot: Option<Plot>,

    #[command(flatten)]
    pub options: Options,
}

impl Simulate {
    pub fn run(&self) -> Result<Summary> {
        let plot = self.plot.clone().map(|Plot(file)| Plot(Destination { keeps_old: !self.overwrite, ..file }));
        plot.iter().try_for_each(|plot| plot.0.check(&self.options.file))?;
        let system = System::load(&self.options, &self.gravity, true)?;
        let start = Start::new(self, &system)?;
        let series = self.options.output.as_ref().map(|output| Series::new(self, output, &start)).transpose()?;
        match system.particles.coordinates.precision() {
            Precision::F32 => self.run_as::<f32>(&system, &start, series, plot),
            Precision::F64 => self.run_as::<f64>(&system, &start, series, plot),
        }
    }

    fn run_as<T: Real>(
        &self,
        system: &System,
        start: &Start,
        series: Option<Series>,
        plot: Option<Plot>,
    ) -> Result<Summary>
    where
        for<'a> &'a [T]: Into<Values<'a>>,
    {
        let chosen = self.options.device.open_for(Work::gravity(system).times(self.steps as f64 + 1.0))?;
        crate::progress::stage("computing the first field");
        let timer = Instant::now();
        let mut leapfrog = integrator(system, system.settings.solver::<T>(&chosen.device)?)?;
        leapfrog.set_clock(start.time, start.step)?;
        let first_energy = leapfrog.totals()?.energy();
        let initial_energy = start.initial_energy.unwrap_or(first_energy);
        let System { softening, settings, .. } = *system;
        let take_snapshot = |leapfrog: &mut Leapfrog<T>| {
            let (time, step) = (leapfrog.time(), leapfrog.steps());
            Snapshot::take(system, Run { time, step, dt: start.dt, initial_energy, softening, settings }, leapfrog)
        };
        if let Some(series) = &series {
            take_snapshot(&mut leapfrog)?.check(series.last(), &self.options.file)?;
        }

        let mut history = plot.as_ref().map(|_| History::new(start, first_energy));
        let mut progress = Progress::new(start.step, start.last_step);
        let (mut audited_error, mut snapshots) = (leapfrog.report().error(), 0_u64);
        while leapfrog.steps() < start.last_step {
            leapfrog.step(start.dt)?;
            audited_error = audited_error.into_iter().chain(leapfrog.report().error()).reduce(f64::max);
            let (step, time) = (leapfrog.steps(), leapfrog.time());
            let output = series.as_ref().and_then(|series| series.at(step));
            if let Some(output) = &output {
                take_snapshot(&mut leapfrog)?.write(output)?;
                snapshots += 1;
            }
            history.iter_mut().try_for_each(|history| history.update(&mut leapfrog))?;
            let measure = || Ok(energy_error(leapfrog.totals()?.energy(), initial_energy));
            progress.update(step, time, output.is_some(), measure)?;
        }
        crate::progress::stage("finishing");
        let (totals, seconds) = (leapfrog.totals()?, timer.elapsed().as_secs_f64());

        let mut summary = report::summary(system, leapfrog.report(), audited_error);
        let (step, time, error) = (leapfrog.steps(), leapfrog.time(), energy_error(totals.energy(), initial_energy));
        summary
            .line("steps", format!("{} of {:?}, to step {step} at t = {time:?}", self.steps, start.dt))
            .key("steps", self.steps)
            .key("dt", start.dt)
            .key("step", step)
            .key("time", time)
            .line("energy", format!("{:?}, from {initial_energy:?}", totals.energy()))
            .key("energy", totals.energy())
            .key("initial_energy", initial_energy)
            .key("kinetic_energy", totals.kinetic_energy())
            .key("potential_energy", totals.potential_energy())
            .key("momentum", totals.momentum())
            .key("angular_momentum", totals.angular_momentum())
            .line("energy error", format!("{error:.1e}"))
            .key("energy_error", error)
            .key("snapshots", snapshots);
        summary.device(&chosen).time(seconds);
        if let Some(series) = &series {
            take_snapshot(&mut leapfrog)?.write(series.last())?;
            let others = if snapshots > 0 { format!(", and {snapshots} numbered by step") } else { String::new() };
            summary.line("written", format!("{}{others}", series.last().path().display()));
        }
        if let Some((plot, history)) = plot.as_ref().zip(history) {
            let positions: Vec<_> = leapfrog.positions()?.iter().map(|position| position.map(Into::into)).collect();
            let masses: Vec<_> =
                system.particles.property::<T>(Property::Mass)?.iter().map(|&mass| mass.into()).collect();
            let title = format!("Density of {}", file_name(&self.options.file));
            let steps = format!("{} of {}", counted(self.steps as usize, "step"), rounded(start.dt));
            plot.write(&[
                density::panel(title, &rounded(time), &positions, &masses),
                history.panel(initial_energy, steps),
            ])?;
        }
        summary.plotted(plot.as_ref());
        Ok(summary)
    }
}

fn integrator<T: Real>(system: &System, solver: nearkin_nbody::Gravity<T>) -> Result<Leapfrog<T>> {
    let given: &[[T; 3]] = system.particles.property(Property::Velocity)?.as_chunks().0;
    let at_rest = vec![[T::default(); 3]; system.particles.count() - given.len()];
    let velocities = if given.is_empty() { &at_rest[..] } else { given };
    Leapfrog::new(solver, &system.bodies()?, velocities).map_err(|error| system.explain(error))
}
