//! Collides two disc galaxies with dust, and reports the energy error.
//!
//! `cargo run --release -p nearkin-nbody --example galaxies [PARTICLES]`
//!
//! Each galaxy has unit mass, a halo of unit radius, and a thin disc of stars and massless dust. `G` is 1.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use nearkin_nbody::{Bodies, Device, Gravity, Leapfrog, Result, Softening};

const DISC_MASS: f64 = 0.2;
const DISC_RADIUS: f64 = 0.6;
const DISC_THICKNESS: f64 = 0.04;
/// The share of each profile's mass that is drawn. The rest lies far out.
const DRAWN: f64 = 0.95;
const SOFTENING: f64 = 0.1;
const DT: f64 = 0.025;

/// Numbers between 0 and 1, from a linear congruential generator.
struct Random(u64);

impl Random {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.next().ln()).sqrt() * (TAU * self.next()).cos()
    }
}

/// A position and a velocity.
type Orbit = ([f64; 3], [f64; 3]);

/// A particle of a Plummer sphere, with the local spread of velocities.
fn halo_orbit(random: &mut Random) -> Orbit {
    let radius = ((DRAWN * random.next()).powf(-2.0 / 3.0) - 1.0).powf(-0.5);
    let (height, angle) = (2.0 * random.next() - 1.0, TAU * random.next());
    let across = radius * (1.0 - height * height).sqrt();
    let spread = (6.0 * radius.hypot(1.0)).powf(-0.5);
    ([across * angle.cos(), across * angle.sin(), radius * height], from_fn(|_| spread * random.normal()))
}

/// A particle of a Kuzmin disc, on a circle in the field of disc and halo.
fn disc_orbit(random: &mut Random) -> Orbit {
    let radius = DISC_RADIUS * ((1.0 - DRAWN * random.next()).powi(-2) - 1.0).sqrt();
    let force = |mass: f64, scale: f64| mass * radius / radius.hypot(scale).powi(3);
    let speed = (radius * (force(DISC_MASS, DISC_RADIUS + SOFTENING) + force(1.0 - DISC_MASS, 1.0))).sqrt();
    let (sin, cos) = (TAU * random.next()).sin_cos();
    ([radius * cos, radius * sin, DISC_THICKNESS * random.normal()], [-speed * sin, speed * cos, 0.0])
}

#[derive(Default)]
struct Particles {
    positions: Vec<[f32; 3]>,
    velocities: Vec<[f32; 3]>,
    masses: Vec<f32>,
}

impl Particles {
    /// Adds `count` particles each of halo, stars and dust, tilted about x and set on `orbit`.
    fn add_galaxy(&mut self, count: usize, tilt: f64, orbit: Orbit, random: &mut Random) {
        let (sin, cos) = tilt.sin_cos();
        let moved = |[x, y, z]: [f64; 3], [dx, dy, dz]: [f64; 3]| {
            [x + dx, y * cos - z * sin + dy, y * sin + z * cos + dz].map(|value| value as f32)
        };
        let (halo, disc) = (halo_orbit as fn(&mut Random) -> Orbit, disc_orbit);
        for (draw, mass) in [(halo, 1.0 - DISC_MASS), (disc, DISC_MASS), (disc, 0.0)] {
            for _ in 0..count {
                let (position, velocity) = draw(random);
                self.positions.push(moved(position, orbit.0));
                self.velocities.push(moved(velocity, orbit.1));
                self.masses.push((mass / count as f64) as f32);
            }
        }
    }
}

/// Runs the collision with about `particles` particles, and gives the largest energy error that it printed.
fn collide(device: &Device, particles: usize, steps: u64) -> Result<f64> {
    let (mut all, mut random) = (Particles::default(), Random(1));
    all.add_galaxy(particles.div_ceil(6), 0.0, ([-4.0, -1.0, 0.0], [0.3, 0.0, 0.0]), &mut random);
    all.add_galaxy(particles.div_ceil(6), PI / 3.0, ([4.0, 1.0, 0.0], [-0.3, 0.0, 0.0]), &mut random);
    println!("{} particles on {device}, a third of them dust", all.masses.len());

    let gravity = Gravity::builder(device).tolerance(1e-3).build()?;
    let bodies = Bodies::new(&all.positions, &all.masses, Softening::plummer(SOFTENING));
    let mut run = Leapfrog::new(gravity, &bodies, &all.velocities)?;
    let first_energy = run.totals()?.energy();

    let mut largest_error = 0.0_f64;
    println!("  time  distance  energy error");
    while run.steps() < steps {
        run.step(DT)?;
        if run.steps() % 80 == 0 || run.steps() == steps {
            let error = (run.totals()?.energy() / first_energy - 1.0).abs();
            println!("{:6.1}  {:8.2}  {error:12.1e}", run.time(), distance(&run.positions()?));
            largest_error = largest_error.max(error);
        }
    }
    Ok(largest_error)
}

/// How far apart the galaxies are. Positions come back in the order given, so each half is one galaxy.
fn distance(positions: &[[f32; 3]]) -> f64 {
    let (first, second) = positions.split_at(positions.len() / 2);
    let apart = |axis: usize| first.iter().zip(second).map(|(a, b)| f64::from(a[axis] - b[axis])).sum::<f64>();
    apart(0).hypot(apart(1)).hypot(apart(2)) / first.len() as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto();
    let particles = match std::env::args().nth(1) {
        Some(word) => {
            word.parse().ok().filter(|&count| count > 0).ok_or("give a number of particles, such as 60000")?
        }
        None if device.is_cpu() => 12_000,
        None => 600_000,
    };
    println!("largest energy error: {:.1e}", collide(&device, particles, 1200)?);
    Ok(())
}

#[test]
fn the_collision_keeps_its_energy() -> Result<()> {
    let is_card = |device: &Device| !device.is_cpu() && !nearkin_testkit::is_emulated(device);
    for device in nearkin_testkit::devices().into_iter().filter(is_card).chain([Device::cpu()]) {
        let error = collide(&device, 120, 480)?;
        assert!(error > 0.0 && error < 2e-3, "{error} on {device}");
    }
    Ok(())
}
