//! `nearkin simulate`: a run from its start to its summary.

mod density;
mod energy;
mod plan;
mod series;
mod space;
mod steps;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use nearkin::dynamic::{Leapfrog, LeapfrogOptions};
use nearkin::formats::run::{Remainders, Run};
use nearkin::formats::{Named, Precision, Property, shown};

use self::energy::Energies;
use self::plan::{Plan, PlanOptions};
use self::series::Series;
use self::space::{SpaceOptions, for_library, rescale, velocity_factor};
use self::steps::Steps;
use crate::compute::arrays;
use crate::compute::work::Work;
use crate::input::gravity::{GravityOptions, System};
use crate::input::options::{Options, warn};
use crate::output::{OutputFile, Summary, counted, plot, rounded};
use crate::{progress, ranks};

/// Of several ranks' particles, the picture gets at most this many.
const MOST_SHOWN: usize = 1 << 21;

const EXAMPLES: &str = "A snapshot gives the defaults of the run that continues from it.

Examples:
  nearkin simulate cluster.csv --softening 0.05 --until 1 --interval 0.25 -o run.npz --energy-log energy.csv
  nearkin simulate run.npz --until 2 -o longer.npz
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 200 --plot end.png
  nearkin simulate cluster.csv --softening 0.05 --until 1 --external nfw:mass=50,scale_radius=20,x=-30";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| {
    let rule = "the output must end in .npz, .hdf5, .h5, .tipsy, .std or .csv";
    let parser = OutputFile::parser(&["npz", "hdf5", "h5", "tipsy", "std", "csv"], rule);
    output.help("Write the last state to this .npz, .hdf5, .tipsy or .csv file").value_parser(parser)
}))]
#[command(mut_arg("overwrite", |flag| flag.help("Replace the files of an earlier run; the input is never replaced")))]
pub struct Simulate {
    #[command(flatten)]
    plan: PlanOptions,

    /// Write the energies over time to this .csv or .npz file
    #[arg(long, value_name = "FILE")]
    #[arg(value_parser = OutputFile::parser(&["csv", "npz"], "the log must end in .csv or .npz"))]
    energy_log: Option<OutputFile>,

    /// Stop once |E - E0| exceeds this share of K + |U|, and save the last state within it; inf never stops
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, allow_hyphen_values = true)]
    max_energy_error: f64,

    #[command(flatten)]
    space: SpaceOptions,

    #[command(flatten)]
    gravity: GravityOptions,

    /// Draw the last state's density and the energy error over time in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = plot::parser())]
    plot: Option<OutputFile>,

    #[command(flatten)]
    pub options: Options,
}

impl Simulate {
    pub fn run(&self) -> Result<Summary> {
        let (options, bound) = (&self.options, self.max_energy_error);
        ensure!(bound > 0.0, "--max-energy-error is {bound}, but it must be above 0; give a share such as 0.1, or inf");
        let [output, picture, log] = [&options.output, &self.plot, &self.energy_log]
            .map(|file| file.clone().map(|file| OutputFile { keeps_old: !options.overwrite, ..file }));
        options.check_outputs(&[&picture, &log], &None)?;
        let mut system = System::load(options, &self.gravity, true)?;
        let (plan, earlier) = self.start(&mut system)?;
        let System { particles, run, .. } = &system;
        let series = output.map(|last| Series::new(last, &plan, &log, options)).transpose()?;
        let chosen = options.device.open_for(Work::gravity(particles, particles.count(), run).times(plan.fields()))?;

        progress::stage("computing the first field");
        let timer = Instant::now();
        let (externals, expansion) = for_library(&run.space);
        let settings =
            LeapfrogOptions::new().externals(&externals[..]).expansion(expansion).clock((run.time, run.step));
        let remainders = earlier.remainders.as_ref().map(|both| both.each_ref().map(Vec::as_slice));
        let settings =
            settings.step_accuracy(run.step_accuracy).remainders(remainders).wanted_steps(&earlier.wanted_steps[..]);
        let velocities = arrays::rows(&particles.properties[&Property::Velocity], 3)?;
        let leapfrog =
            Leapfrog::new(&chosen.device, (&system.solver_options(), &settings), &system.bodies()?, velocities, None);
        let mut leapfrog = leapfrog.map_err(|error| system.explain(error))?;
        drop(earlier);
        progress::stage("measuring the energy");
        let energies = Energies::new(run, bound, &leapfrog.totals()?);
        let audited_error = leapfrog.report().error();
        let mut steps = Steps { system: &system, leapfrog, plan: &plan, series, energies, audited_error, sound: None };
        let outcome = ranks::together(|| steps.take_all());
        // The log of a run that failed shows why.
        outcome.and(log.as_ref().map_or(Ok(()), |file| steps.energies.write(file)))?;
        let Steps { mut leapfrog, series, energies, audited_error, .. } = steps;
        let (totals, seconds) = (leapfrog.totals()?, timer.elapsed().as_secs_f64());

        let mut summary = system.summary(leapfrog.report(), audited_error)?;
        describe_space(&mut summary, run);
        let (step, time, energy, taken) =
            (leapfrog.steps(), leapfrog.time(), totals.energy(), leapfrog.steps() - run.step);
        let stride = |shown: fn(f64) -> String| match run.dt {
            Some(dt) => format!("of {}", shown(dt)),
            None => format!("at an accuracy of {}", shown(run.step_accuracy.unwrap_or_default())),
        };
        let (length, clock) = (stride(|value| format!("{value:?}")), if expansion.is_some() { "a" } else { "t" });
        summary.line("steps", format!("{taken} {length}, to step {step} at {clock} = {time:?}"));
        summary
            .key("steps", taken)
            .key("dt", run.dt)
            .key("step_accuracy", run.step_accuracy)
            .key("step", step)
            .key("time", time);
        let initial = if expansion.is_some() { energies.log[0].2.energy() } else { energies.initial };
        summary
            .line("energy", format!("{energy:?}, from {initial:?}"))
            .key("energy", energy)
            .key("initial_energy", initial);
        summary.key("kinetic_energy", totals.kinetic_energy()).key("potential_energy", totals.potential_energy());
        summary.key("external_energy", totals.external_energy());
        summary.key("momentum", totals.momentum()).key("angular_momentum", totals.angular_momentum());
        let (error, of) = (
            energies.error(&totals).abs(),
            if expansion.is_some() { " in the balance of Layzer and Irvine" } else { "" },
        );
        summary.line("energy error", format!("{error:.1e}{of}")).key("energy_error", error);
        summary.computed(&chosen, seconds).key("snapshots", series.as_ref().map_or(0, |series| series.numbered));
        if let Some(Series { last, numbered, .. }) = series {
            let by = if plan.times.is_empty() { "step" } else { "time" };
            let others = if numbered > 0 { format!(", and {numbered} numbered by {by}") } else { String::new() };
            summary.line("written", format!("{}{others}", last.path.display()));
        }
        summary.file("energy log", &log);
        if let Some(file) = &picture {
            let count = particles.count();
            let last = arrays::fetch(particles, 3 * count, |out| leapfrog.positions(out))?;
            let stride_shown = if ranks::are_many() { ranks::total(count)?.div_ceil(MOST_SHOWN).max(1) } else { 1 };
            let shown =
                (0..count).step_by(stride_shown).map(|i| (last.vector(i), system.mass_of(i) * stride_shown as f64));
            let (positions, masses): (Vec<_>, Vec<_>) = shown.unzip();
            let (positions, masses) = (ranks::on_first(positions)?, ranks::on_first(masses)?);
            let sample = if stride_shown > 1 { format!(", from 1 in {stride_shown}") } else { String::new() };
            let title = format!("Density of {}{sample}", plot::file_name(&options.file));
            let caption = format!("{} {}", counted(taken as usize, "step"), stride(rounded));
            plot::write(file, &[density::panel(title, &rounded(time), &positions, &masses), energies.panel(caption)])?;
        }
        summary.file("plot", &picture);
        Ok(summary)
    }

    /// Completes the system's run and velocities from the options and from what its file remembers.
    fn start(&self, System { particles, run, .. }: &mut System) -> Result<(Plan, Earlier)> {
        let is_g_settled =
            self.gravity.constant.or(particles.history.constant).is_some() || particles.history.run.is_some();
        let (saved, warn) =
            (particles.history.run.take().unwrap_or_default(), |warning: &str| warn(&self.options.file, warning));
        self.space.apply(particles, &saved.space, is_g_settled, run).with_context(|| shown(&self.options.file))?;
        run.time = particles.history.time.unwrap_or(saved.time);
        if !run.time.is_finite() && self.plan.start_time.is_none() {
            warn("the file's time is not finite, so the run starts at 0");
            run.time = 0.0;
        }
        run.time = self.plan.start_time.unwrap_or(run.time);
        let (time, is_comoving) = (run.time, run.space.universe.is_some());
        ensure!(time.is_finite(), "--start-time is {time}, but it must be finite; give one such as 0");
        ensure!(
            time > 0.0 || !is_comoving,
            "a comoving run cannot start at the scale factor {time}; give it with --start-time"
        );
        let plan = self.plan.plan(&saved, run)?;
        if let Some(end) = plan.until.filter(|&end| is_comoving && end <= 0.0) {
            bail!(
                "--until is {end}, but in a comoving run it is a scale factor; give one above 0, such as 1 for today"
            );
        }

        if !particles.properties.contains_key(&Property::Velocity) {
            let lack = "the file gives no velocities (vx, vy and vz, or an array velocity)";
            if ranks::any(particles.count() > 0)? {
                warn(&format!("{lack}, so the particles start at rest"));
            }
            particles.properties.insert(Property::Velocity, arrays::zeros(particles, 3 * particles.count())?);
        }
        let velocities = &particles.properties[&Property::Velocity];
        let checksum =
            saved.checksum.map(|_| run.checksum_of(ranks::all(), particles, &particles.coordinates, velocities));
        let is_unedited = saved.checksum == checksum.transpose()?;
        let is_same_system = is_unedited
            && (saved.settings.physics(), saved.softening, &saved.space)
                == (run.settings.physics(), run.softening, &run.space);
        if is_same_system {
            run.initial_energy = saved.initial_energy;
        } else if saved.initial_energy.is_some() {
            let what = if saved.space == run.space {
                "particles, G or the softening"
            } else {
                "cell, the fields or the universe"
            };
            warn(&format!("the {what} differ from those saved, so the energy error counts from here"));
        }

        let fits =
            is_same_system && saved.step_accuracy == run.step_accuracy && saved.wanted_steps.len() == particles.count();
        let mut remainders = saved.remainders.filter(|_| is_unedited && particles.precision() == Precision::F32);
        if let Some(velocities) = particles.properties.get_mut(&Property::Velocity) {
            rescale(velocities, remainders.as_mut().map(|[_, own]| own), velocity_factor(run))?;
        }
        Ok((plan, Earlier { remainders, wanted_steps: if fits { saved.wanted_steps } else { Vec::new() } }))
    }
}

/// What an earlier run has left that still belongs to the particles.
struct Earlier {
    remainders: Option<Remainders>,
    wanted_steps: Vec<f64>,
}

fn describe_space(summary: &mut Summary, Run { space, .. }: &Run) {
    let profiles: Vec<_> = space.externals.iter().map(|field| field.profile.name()).collect();
    if !profiles.is_empty() {
        summary.line("external", profiles.join(", ")).key("external", profiles);
    }
    if let Some(universe) = space.universe {
        summary.line("universe", format!("flat, Omega_m = {:?}, H0 = {:?}", universe.omega_matter, universe.hubble));
        summary.key("omega_matter", universe.omega_matter).key("hubble", universe.hubble);
    }
}
