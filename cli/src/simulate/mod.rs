//! `nearkin simulate`: its options, and its summary.

mod beside;
mod density;
mod energy;
mod guard;
mod progress;
mod series;
mod snapshot;
mod start;
mod steps;

use std::num::NonZeroU64;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use nearkin_nbody::{Leapfrog, Real};

use self::energy::{History, energy_error};
use self::guard::Guard;
use self::series::Series;
use self::snapshot::Snapshot;
use self::start::Start;
use self::steps::Steps;
use crate::destination::Destination;
use crate::gravity::report;
use crate::gravity::settings::GravityOptions;
use crate::gravity::system::System;
use crate::grow;
use crate::options::Options;
use crate::particles::Precision;
use crate::plot::{Plot, file_name};
use crate::property::Property;
use crate::run::Run;
use crate::summary::{Summary, counted, rounded};
use crate::work::Work;
use crate::write::{Output, Values};

const EXAMPLES: &str = "A snapshot gives the defaults of the run that continues from it.

Examples:
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 1000 --every 100 -o run.npz
  nearkin simulate run.npz --steps 500 -o longer.npz
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 200 --plot end.png";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| {
    output
        .help("Write the last state to this .npz, .tipsy or .csv file")
        .value_parser(PathBufValueParser::new().try_map(Output::for_snapshots))
}))]
#[command(mut_arg("overwrite", |flag| flag.help("Replace the files of an earlier run; the input is never replaced")))]
pub struct Simulate {
    /// The time step; a negative one runs backward [default: that of a snapshot]
    #[arg(long, allow_hyphen_values = true)]
    dt: Option<f64>,

    /// How many steps to take from the file's state
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: u64,

    /// Also write a snapshot at each multiple of this step, named as in OUT-000100.npz
    #[arg(long, value_name = "N", requires = "output")]
    every: Option<NonZeroU64>,

    /// The step that the file is at [default: that of a snapshot, or 0]
    #[arg(long, value_name = "N")]
    start_step: Option<u64>,

    /// Stop once |E - E0| exceeds this share of K + |U|, and save the last state within it; inf never stops
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, allow_hyphen_values = true)]
    max_energy_error: f64,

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
        let bound = self.max_energy_error;
        ensure!(bound > 0.0, "--max-energy-error is {bound}, but it must be above 0; give a share such as 0.1, or inf");
        let plot = self.plot.clone().map(|Plot(file)| Plot(Destination { keeps_old: !self.options.overwrite, ..file }));
        self.options.check_outputs(plot.as_ref(), None)?;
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
        let mut leapfrog = start.integrator::<T>(system, &chosen.device)?;
        crate::progress::stage("measuring the energy");
        let first = leapfrog.totals()?;
        let initial_energy = start.initial_energy.unwrap_or(first.energy());
        let System { softening, settings, .. } = *system;
        let take_snapshot = |leapfrog: &mut Leapfrog<T>| {
            let (time, step) = (leapfrog.time(), leapfrog.steps());
            let run = Run { time, step, dt: start.dt, initial_energy, softening, settings };
            Snapshot::take(system, run, self.options.precision.unwrap_or(Precision::F32), leapfrog)
        };
        let mut steps = Steps {
            start,
            series: series.as_ref(),
            guard: Guard::new(self.max_energy_error, start, initial_energy, &first),
            initial_energy,
            sound: series.as_ref().map(|_| take_snapshot(&mut leapfrog)).transpose()?,
            history: History::new(start.time, first.energy()),
            audited_error: leapfrog.report().error(),
            snapshots: 0,
        };
        if let Some((series, snapshot)) = steps.series.zip(steps.sound.as_ref()) {
            snapshot.prepare(series.last(), &self.options.file)?;
        }
        steps.take_all(&mut leapfrog, take_snapshot)?;
        let Steps { sound, history, audited_error, snapshots, .. } = steps;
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
        if let Some((series, snapshot)) = series.as_ref().zip(sound) {
            snapshot.write(series.last())?;
            let others = if snapshots > 0 { format!(", and {snapshots} numbered by step") } else { String::new() };
            summary.line("written", format!("{}{others}", series.last().path().display()));
        }
        if let Some(plot) = &plot {
            let positions = grow::collect(leapfrog.positions()?.iter().map(|position| position.map(Into::into)))?;
            let masses =
                grow::collect(system.particles.property::<T>(Property::Mass)?.iter().map(|&mass| mass.into()))?;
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
