//! A float32 run follows the float64 one wherever it is and however fast it moves.

use std::array::from_fn;

use nearkin_nbody::{Bodies, Device, Gravity, Leapfrog, Method, Real, Result, Softening};
use nearkin_testkit::{devices, is_emulated, uniform};

const DT: f64 = 1.0 / 128.0;

/// Particles whose numbers are all exact in float32.
#[derive(Clone, Default)]
struct Start {
    positions: Vec<[f32; 3]>,
    velocities: Vec<[f32; 3]>,
    masses: Vec<f32>,
    softening: f64,
}

impl Start {
    /// Two masses on a circle of radius one.
    fn binary(center: [f32; 3], bulk: [f32; 3]) -> Self {
        let both = |mut center: [f32; 3], axis: usize, by: f32| {
            let mut other = center;
            (center[axis], other[axis]) = (center[axis] + by, other[axis] - by);
            vec![center, other]
        };
        Self { positions: both(center, 0, 1.0), velocities: both(bulk, 1, 1.0), masses: vec![4.0; 2], softening: 0.0 }
    }

    /// A cold cube of unit size and mass.
    fn cluster(count: usize, center: f32) -> Self {
        let positions = uniform::<f32, 3>(count, 1).iter().map(|position| position.map(|x| x + center)).collect();
        Self {
            positions,
            velocities: vec![[0.0; 3]; count],
            masses: vec![1.0 / count as f32; count],
            softening: 0.0625,
        }
    }

    fn beside(mut self, other: Self) -> Self {
        self.positions.extend(other.positions);
        self.velocities.extend(other.velocities);
        self.masses.extend(other.masses);
        self
    }

    fn run<T: Real>(&self, device: &Device, method: Method, steps: usize, dt: f64) -> Result<Leapfrog<T>> {
        let convert = |value: f32| T::from_f64(value.into());
        let [positions, velocities] =
            [&self.positions, &self.velocities].map(|rows| rows.iter().map(|row| row.map(convert)).collect::<Vec<_>>());
        let masses: Vec<_> = self.masses.iter().copied().map(convert).collect();
        let bodies = Bodies::new(&positions, &masses, Softening::plummer(self.softening));
        let mut run =
            Leapfrog::new(Gravity::builder(device).method(method).reproducible(true).build()?, &bodies, &velocities)?;
        (0..steps).try_for_each(|_| run.step(dt)).map(|()| run)
    }

    /// Fails unless the orbits and the potential energy are those of float64 on the CPU, to within `limit`.
    fn assert_follows_float64(&self, device: &Device, method: Method, steps: usize, limit: f64) -> Result<()> {
        let mut right = self.run::<f64>(&Device::cpu(), Method::Direct, steps, DT)?;
        let mut run = self.run::<f32>(device, method, steps, DT)?;
        let misses = [
            miss(&run.positions()?, &run.position_remainders()?, &right.positions()?),
            miss(&run.velocities()?, &run.velocity_remainders()?, &right.velocities()?),
            (run.totals()?.potential_energy() / right.totals()?.potential_energy() - 1.0).abs(),
        ];
        assert!(misses.iter().all(|&miss| miss < limit), "{misses:?} on {device} from {:?}", self.positions.last());
        Ok(())
    }
}

fn miss(rounded: &[[f32; 3]], remainders: &[[f64; 3]], right: &[[f64; 3]]) -> f64 {
    let got = rounded.as_flattened().iter().zip(remainders.as_flattened()).map(|(&x, rest)| f64::from(x) + rest);
    got.zip(right.as_flattened()).map(|(got, right)| (got - right).abs()).max_by(f64::total_cmp).unwrap()
}

fn steps_for(device: &Device) -> usize {
    if is_emulated(device) { 8 } else { 200 }
}

#[test]
fn a_binary_orbits_far_out_and_in_fast_bulk_motion() -> Result<()> {
    let (rest, far, fast) = ([0.0; 3], [8e6, -4e6, 1e5], [4e6, 4e6, -1e3]);
    for device in devices() {
        for start in [Start::binary(far, rest), Start::binary(rest, fast), Start::binary(far, fast)] {
            start.assert_follows_float64(&device, Method::Auto, steps_for(&device), 1e-5)?;
        }
    }
    Ok(())
}

#[test]
fn binaries_that_are_far_apart_or_fly_apart_keep_their_orbits() -> Result<()> {
    let home = || Start::binary([0.0; 3], [0.0; 3]);
    for device in devices() {
        for softening in [0.0, 1e-3] {
            for other in [Start::binary([4e6; 3], [0.0; 3]), Start::binary([50.0; 3], [4e6; 3])] {
                let start = Start { softening, ..home().beside(other) };
                start.assert_follows_float64(&device, Method::Auto, steps_for(&device), 1e-5)?;
            }
        }
    }
    Ok(())
}

#[test]
fn clusters_collapse_far_out_and_far_apart() -> Result<()> {
    for device in devices() {
        let (count, steps) = if is_emulated(&device) { (60, 3) } else { (1100, 20) };
        for start in [Start::cluster(count, 1e5), Start::cluster(count, 0.0).beside(Start::cluster(count, -1e5))] {
            start.assert_follows_float64(&device, Method::Direct, steps, 1e-6)?;
            start.assert_follows_float64(&device, Method::Tree, steps, 5e-4)?;
        }
    }
    Ok(())
}

#[test]
fn steps_under_the_spacing_of_float32_add_up() -> Result<()> {
    let start =
        Start { positions: vec![[1.0; 3]], velocities: vec![[1.0, -1.0, 0.0]], masses: vec![1.0], softening: 0.0 };
    for device in devices() {
        let run = start.run::<f32>(&device, Method::Auto, 16, 2_f64.powi(-27))?;
        assert_eq!(run.positions()?, [[1.0 + f32::EPSILON, 1.0 - f32::EPSILON, 1.0]], "on {device}");
    }
    Ok(())
}

#[test]
fn a_run_that_is_resumed_or_measured_has_the_bits_of_an_unbroken_one() -> Result<()> {
    // The second binary soon lies within one float32 of itself.
    let flying = Start::binary([0.0; 3], [0.0; 3]).beside(Start::binary([50.0; 3], [1e10, 1e10, 1e10]));
    for device in devices() {
        for start in [Start::cluster(40, 0.0), Start::cluster(40, 1e5), Start { softening: 1e-3, ..flying.clone() }] {
            let [unbroken, mut measured] =
                [5, 3].map(|steps| start.run::<f32>(&device, Method::Auto, steps, DT).unwrap());
            measured.totals()?;
            let (positions, velocities) = (measured.positions()?, measured.velocities()?);
            let mut resumed = Leapfrog::resume(
                Gravity::builder(&device).reproducible(true).build()?,
                &Bodies::new(&positions, &start.masses, Softening::plummer(start.softening)),
                &velocities,
                &measured.position_remainders()?,
                &measured.velocity_remainders()?,
            )?;
            for run in [&mut measured, &mut resumed] {
                (0..2).try_for_each(|_| run.step(DT))?;
                assert_eq!(run.positions()?, unbroken.positions()?, "on {device}");
                assert_eq!(run.velocity_remainders()?, unbroken.velocity_remainders()?, "on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn remainders_are_checked_and_float64_adds_them() -> Result<()> {
    let bodies = Bodies::new(&[[1.0; 3]], &[1.0], Softening::plummer(0.0));
    let resume = |of_positions: &[[f64; 3]]| {
        Leapfrog::resume(Gravity::builder(&Device::cpu()).build()?, &bodies, &[[0.0; 3]], of_positions, &[[0.5; 3]])
    };
    let run = resume(&[from_fn(|axis| axis as f64)])?;
    assert_eq!((run.positions()?, run.velocities()?), (vec![[1.0, 2.0, 3.0]], vec![[0.5; 3]]));
    assert_eq!(run.position_remainders()?, [[0.0; 3]]);
    assert!(resume(&[]).unwrap_err().to_string().starts_with("there are 0 position remainders and 1 positions"));
    assert!(
        resume(&[[f64::NAN; 3]]).unwrap_err().to_string().starts_with("the position remainder of particle 0 is [NaN")
    );
    Ok(())
}
