//! `nearkin simulate`: a run from its start to its summary.

mod density;
mod energy;
mod guard;
pub mod options;
mod series;
mod snapshot;
mod start;
mod step_progress;
mod steps;

use std::time::Instant;

use anyhow::{Result, ensure};
use nearkin::dynamic::Leapfrog;
use nearkin::formats::Precision;
use nearkin::formats::run::Run;
use nearkin::kernels::host::collect;

use self::energy::{EnergyCurve, energy_error};
use self::guard::Guard;
use self::options::Simulate;
use self::series::Series;
use self::start::Start;
use self::steps::Steps;
use crate::compute::arrays;
use crate::input::gravity::report;
use crate::input::gravity::system::System;
use crate::output::destination::Destination;
use crate::output::plot::{Plot, file_name};
use crate::output::summary::{Summary, counted, rounded};
use crate::progress;

pub fn run(job: &Simulate) -> Result<Summary> {
    let bound = job.max_energy_error;
    ensure!(bound > 0.0, "--max-energy-error is {bound}, but it must be above 0; give a share such as 0.1, or inf");
    let plot = job.plot.clone().map(|Plot(file)| Plot(Destination { keeps_old: !job.options.overwrite, ..file }));
    job.options.check_outputs(plot.as_ref(), None)?;
    let system = &System::load(&job.options, &job.gravity, true)?;
    let start = &Start::new(job, system)?;
    let series = job.options.output.as_ref().map(|output| Series::new(job, output, start)).transpose()?;
    let chosen = job.options.device.open_for(system.work().times(job.steps as f64 + 1.0))?;
    progress::stage("computing the first field");
    let timer = Instant::now();
    let mut leapfrog = start.integrator(system, &chosen.device)?;
    progress::stage("measuring the energy");
    let first = leapfrog.totals()?;
    let initial_energy = start.initial_energy.unwrap_or(first.energy());
    let tipsy_precision = job.options.precision.unwrap_or(Precision::F32);
    let take_snapshot = |leapfrog: &mut Leapfrog| {
        let run = Run::new(system.settings, start.dt, initial_energy);
        Ok(snapshot::take(system, run, leapfrog)?.tipsy_precision(tipsy_precision))
    };
    let mut steps = Steps {
        start,
        series: series.as_ref(),
        guard: Guard::new(job.max_energy_error, start, initial_energy, &first),
        initial_energy,
        sound: series.as_ref().map(|_| take_snapshot(&mut leapfrog)).transpose()?,
        history: EnergyCurve::new(start.time, first.energy()),
        audited_error: leapfrog.report().error(),
        snapshots: 0,
    };
    if let Some((series, snapshot)) = steps.series.zip(steps.sound.as_ref()) {
        snapshot::prepare(snapshot, system, tipsy_precision, series.last(), &job.options.file)?;
    }
    steps.take_all(&mut leapfrog, take_snapshot)?;
    let Steps { sound, history, audited_error, snapshots, .. } = steps;
    progress::stage("finishing");
    let (totals, seconds) = (leapfrog.totals()?, timer.elapsed().as_secs_f64());

    let mut summary = report::summary(system, leapfrog.report(), audited_error);
    let (step, time, error) = (leapfrog.steps(), leapfrog.time(), energy_error(totals.energy(), initial_energy));
    summary
        .line("steps", format!("{} of {:?}, to step {step} at t = {time:?}", job.steps, start.dt))
        .key("steps", job.steps)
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
        snapshot::write(&snapshot, series.last())?;
        let others = if snapshots > 0 { format!(", and {snapshots} numbered by step") } else { String::new() };
        summary.line("written", format!("{}{others}", series.last().path().display()));
    }
    if let Some(plot) = &plot {
        let count = system.particles.count();
        let last = arrays::fetch(&system.particles, 3 * count, |out| leapfrog.positions(out))?;
        let positions = collect((0..count).map(|i| [0, 1, 2].map(|axis| last.get(3 * i + axis))))?;
        let masses = collect((0..count).map(|i| system.mass_of(i)))?;
        let title = format!("Density of {}", file_name(&job.options.file));
        let steps = format!("{} of {}", counted(job.steps as usize, "step"), rounded(start.dt));
        plot.write(&[
            density::panel(title, &rounded(time), &positions, &masses),
            history.panel(initial_energy, steps),
        ])?;
    }
    summary.plotted(plot.as_ref());
    Ok(summary)
}
