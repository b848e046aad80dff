//! The peers of `pairlist/force` on the CPU: scalar loops over two lists, on one thread.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nearkin_pairlist::Buffer;
use nearkin_pairlist::inspect::contents;
use rayon::ThreadPoolBuilder;

use super::physics::{CHARGES, COULOMB, CUTOFF, EPSILON, FIELD_K, INNER, SIGMA};
use super::system::System;
use crate::peers::scalar_forces::{Physics, Scalar};
use crate::{Peer, clock};

/// The root mean square of the difference from our forces, relative to that of the forces.
const MOST_DIFFERENCE: f64 = 1e-4;

/// Fails unless each loop gives the forces `ours`. On a pool of several threads, it also times our call on one.
pub fn time(system: &System<f32>, ours: &[[f32; 3]], runs: Option<usize>) -> Result<Vec<Peer>> {
    let oxygens = [48.0 * EPSILON * SIGMA.powi(12), 24.0 * EPSILON * SIGMA.powi(6)].map(|x| x as f32);
    let physics = Physics {
        cutoff: CUTOFF as f32,
        charges: CHARGES.map(|charge| (charge * COULOMB.sqrt()) as f32),
        lennard_jones: [[oxygens, [0.0; 2]], [[0.0; 2]; 2]],
        field: 2.0 * FIELD_K as f32,
    };
    let (water, positions, tiles) = (&system.water, system.start.to_vec()?, contents(&mut system.list.lock())?);
    let scalar = Scalar::new(physics, (&positions, &water.domain), |atom| water.kind(atom), &water.exclusions(), tiles);

    let (reference, mut peers) = (system.reference(&system.start)?, Vec::new());
    for (name, radius) in
        [("scalar, Verlet list, 1 thread", INNER as f32), ("scalar, tiles' pairs, 1 thread", f32::INFINITY)]
    {
        let (ms, forces) = scalar.time(&scalar.list(radius), runs)?;
        reference.check_forces(&forces).and_then(|()| compare(&forces, ours)).context(name)?;
        peers.push(Peer { name: name.to_owned(), ms });
    }
    if rayon::current_num_threads() > 1 {
        peers.push(Peer { name: "nearkin, 1 thread".to_owned(), ms: time_ours(system, runs)? });
    }
    Ok(peers)
}

fn compare(theirs: &[[f32; 3]], ours: &[[f32; 3]]) -> Result<()> {
    let (theirs, ours) = (theirs.as_flattened(), ours.as_flattened());
    let apart: f64 = theirs.iter().zip(ours).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let difference = (apart / ours.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>()).sqrt();
    ensure!(difference <= MOST_DIFFERENCE, "its forces differ from ours by {difference:.1e} of their size");
    Ok(())
}

fn time_ours(system: &System<f32>, runs: Option<usize>) -> Result<f64> {
    let mut forces = Buffer::new(system.start.device());
    let run = || {
        let start = Instant::now();
        system.list.lock().forces(&mut forces)?;
        Ok(start.elapsed())
    };
    Ok(ThreadPoolBuilder::new().num_threads(1).build()?.install(|| clock::repeat(runs, run))?.median)
}

#[cfg(test)]
mod tests {
    use nearkin_pairlist::Schedule;

    use super::*;
    use crate::rows::pairlist::physics::Field;
    use crate::rows::pairlist::tiny;

    #[test]
    fn the_scalar_loops_give_our_forces_and_no_others() -> Result<()> {
        let system = tiny(|device, water| System::new(device, water, Field::Mixed, Schedule::default()));
        let mut forces = Buffer::new(system.start.device());
        system.list.lock().forces(&mut forces)?;
        let mut forces = forces.to_vec()?;
        time(&system, &forces, Some(1))?;

        forces[7][0] += 10.0;
        let failure = format!("{:#}", time(&system, &forces, Some(1)).unwrap_err());
        assert!(failure.contains("its forces differ from ours"), "{failure}");
        Ok(())
    }
}
