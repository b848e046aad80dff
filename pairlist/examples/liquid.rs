//! Melts a Lennard-Jones crystal by velocity Verlet with all data on the device, and reports the energy drift.
//!
//! `cargo run --release -p nearkin-pairlist --example liquid [CELLS]`
//!
//! The crystal has `CELLS` cubes of four atoms along each side. Sigma, epsilon and the mass are 1.

use std::array::from_fn;
use std::time::Instant;

use nearkin_pairlist::{Buffer, Device, Domain, ForceField, Grid, LennardJones, Mixing, PairList, Program, Result};

const DENSITY: f64 = 0.8442;
/// Melting takes about half of it.
const FIRST_TEMPERATURE: f64 = 2.0;
const CUTOFF: f64 = 2.5;
const DT: f32 = 0.004;
/// How often a run measures its energy.
const REPORTS: usize = 5;

static ADVANCE: Program = Program::new("liquid.cu", include_str!("liquid.cu"), &[]);

/// A face-centered cubic crystal, and the side of its box.
fn crystal(cells: usize) -> (Vec<[f32; 3]>, f64) {
    let spacing = (4.0 / DENSITY).cbrt();
    let halves = (0..8 * cells.pow(3)).map(|k| [1, 2 * cells, 4 * cells * cells].map(|step| k / step % (2 * cells)));
    let sites = halves.filter(|[x, y, z]| (x + y + z) % 2 == 0);
    (sites.map(|site| site.map(|half| (0.5 * spacing * half as f64) as f32)).collect(), spacing * cells as f64)
}

/// Random velocities in opposite pairs, so that there is no momentum.
fn velocities(atoms: usize) -> Vec<[f32; 3]> {
    let mut state = 1_u64;
    let mut random = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state as f64 / u64::MAX as f64 - 0.5) * (12.0 * FIRST_TEMPERATURE).sqrt()) as f32
    };
    (0..atoms / 2).map(|_| from_fn(&mut random)).flat_map(|velocity| [velocity, velocity.map(|v| -v)]).collect()
}

struct Liquid {
    list: PairList<f32>,
    positions: Buffer<[f32; 3]>,
    velocities: Buffer<[f32; 3]>,
    forces: Buffer<[f32; 3]>,
}

impl Liquid {
    fn new(device: &Device, cells: usize) -> Result<Self> {
        let (sites, side) = crystal(cells);
        let (positions, ones) = (device.upload(&sites)?, vec![1.0; sites.len()]);
        let mut list = PairList::builder(device, CUTOFF).domain(Domain::periodic([side; 3])?).build(&positions)?;
        // Unshifted, the energy would jump whenever a pair crosses the cutoff.
        let potential = LennardJones::mixed(Mixing::LorentzBerthelot, &ones, &ones).shifted();
        list.set_force_field(&ForceField::new().lennard_jones(potential))?;
        let mut forces = Buffer::new(device);
        list.forces(&mut forces)?;
        Ok(Self { list, positions, velocities: device.upload(&velocities(sites.len()))?, forces })
    }

    /// Takes `steps` steps. The half kick that ends one is joined with the one that starts the next.
    fn run(&mut self, steps: usize) -> Result<()> {
        let mut lag = 0.0;
        for _ in 0..steps {
            self.advance(lag + 0.5 * DT, DT)?;
            self.list.update(&self.positions)?;
            self.list.forces(&mut self.forces)?;
            lag = 0.5 * DT;
        }
        self.advance(lag, 0.0)
    }

    /// Changes the velocities by the forces for the time `kick`, and then moves the atoms for the time `drift`.
    fn advance(&mut self, kick: f32, drift: f32) -> Result<()> {
        let Self { list, positions, velocities, forces } = self;
        if !list.device().is_cpu() {
            let count = 3 * positions.len();
            let (count, grid) = (count as u64, Grid::covering(count, 256));
            // SAFETY: the arguments match the kernel's, each array has `count` numbers, and a thread touches only its own.
            return unsafe {
                list.device().launch(&ADVANCE, "advance", grid, &[&count, &kick, &drift, forces, velocities, positions])
            };
        }
        let atoms = positions.as_mut_slice()?.iter_mut().zip(velocities.as_mut_slice()?);
        for ((position, velocity), force) in atoms.zip(forces.as_slice()?) {
            *velocity = from_fn(|k| velocity[k] + kick * force[k]);
            *position = from_fn(|k| position[k] + drift * velocity[k]);
        }
        Ok(())
    }

    /// The temperature, and the total energy for each atom. It downloads the velocities.
    fn measure(&mut self) -> Result<(f64, f64)> {
        let (potential, velocities) = (self.list.forces_and_energies(&mut self.forces)?, self.velocities.to_vec()?);
        let kinetic: f64 = velocities.as_flattened().iter().map(|&v| 0.5 * f64::from(v).powi(2)).sum();
        let atoms = velocities.len() as f64;
        Ok((kinetic / (1.5 * atoms), (kinetic + potential.total()) / atoms))
    }
}

/// Runs `REPORTS` times `steps` steps, and gives the largest drift that it printed.
fn simulate(liquid: &mut Liquid, steps: usize) -> Result<f64> {
    println!("{} atoms on {}", liquid.positions.len(), liquid.list.device());
    // On a GPU, the first step compiles kernels.
    liquid.run(1)?;
    let (_, first_energy) = liquid.measure()?;

    let (mut seconds, mut largest_drift) = (0.0, 0.0_f64);
    println!("  step  temperature  energy/atom     drift");
    for report in 1..=REPORTS {
        let start = Instant::now();
        liquid.run(steps)?;
        liquid.list.device().synchronize()?;
        seconds += start.elapsed().as_secs_f64();
        let (temperature, energy) = liquid.measure()?;
        let drift = energy - first_energy;
        println!("{:6}  {temperature:11.3}  {energy:11.6}  {drift:8.1e}", report * steps);
        largest_drift = largest_drift.max(drift.abs());
    }
    let stats = liquid.list.stats()?;
    println!("{:.0} steps a second", (REPORTS * steps) as f64 / seconds);
    println!("{} builds and {} prunes", stats.builds, stats.prunes);
    println!("{:.0}% of the pairs tested are in range", 100.0 * stats.share_in_range());
    Ok(largest_drift)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto();
    let (cells, steps) = if device.is_cpu() { (10, 200) } else { (40, 1000) };
    let cells = match std::env::args().nth(1) {
        Some(word) => (word.parse().ok().filter(|cells| (1..=800).contains(cells)))
            .ok_or(format!("the number of cells is {word}; give one from 1 to 800, such as 20"))?,
        None => cells,
    };
    println!("largest energy drift: {:.1e} epsilon an atom", simulate(&mut Liquid::new(&device, cells)?, steps)?);
    Ok(())
}

#[test]
fn the_liquid_keeps_its_energy_through_builds_and_prunes() -> Result<()> {
    let is_real_gpu = |device: &Device| !device.is_cpu() && !nearkin_testkit::is_emulated(device);
    for device in [Device::cpu()].into_iter().chain(nearkin_testkit::devices().into_iter().filter(is_real_gpu)) {
        let mut liquid = Liquid::new(&device, 4)?;
        let (drift, stats) = (simulate(&mut liquid, 40)?, liquid.list.stats()?);
        assert!(drift > 0.0 && drift < 2e-3, "{drift} on {device}");
        assert!(stats.builds > 2 && stats.prunes > 2 && liquid.list.audit()? == 0, "{stats:?} on {device}");
    }
    Ok(())
}
