//! A GPU that prunes and builds with nobody waiting, so that a graph can hold a step.

use nearkin_pairlist::{Buffer, Cause, Domain, Result, Schedule, oracle};
use nearkin_testkit::{self as testkit, Rng};

use crate::common::liquid::{Parameters, SPACING, assert_close, block, sites, variants};
use crate::common::{Case, Found, random};

/// Neighbors in a chain are excluded, wherever they are.
fn with_chain<T>(case: Case<T>) -> Case<T> {
    Case { exclusions: (0..case.positions.len() as u32 / 2).map(|atom| [atom, atom + 1]).collect(), ..case }
}

#[test]
fn a_graph_replays_steps_that_prune_and_build() -> Result<()> {
    let start = with_chain(block::<f64>([7, 6, 6], 0.5, 1));
    let parameters = Parameters::new(start.positions.len(), 1);
    let field = parameters.field(variants::<f64>()[2]);
    // Small moves, those that call for a prune, those that call for a build, and atoms that swap places.
    let mut frames: Vec<_> =
        [0.001, 0.02, 0.001, 0.02, 0.05, 0.05].iter().zip(1..).map(|(&by, k)| start.shaken(by, k)).collect();
    frames.push(with_chain(block([7, 6, 6], 0.5, 2)));
    frames.push(frames[6].shaken(0.02, 1));
    random::unwrap(&mut Rng::new(1), &mut frames[7], 2);

    for device in testkit::gpus() {
        let (mut positions, mut forces) = (device.upload(&start.positions)?, Buffer::new(&device));
        let mut list = start.list(&device, Schedule::automatic())?;
        list.set_force_field(&field)?;
        list.update(&positions)?;
        list.forces(&mut forces)?;
        // SAFETY: those were the last calls, and no size changes while the graph lives.
        let graph = unsafe { device.capture(|| list.update(&positions).and_then(|()| list.forces(&mut forces)))? };
        for (step, frame) in frames.iter().enumerate() {
            positions.write(&frame.positions)?;
            graph.replay()?;
            let (expected, context) = (oracle::forces(&frame.system(), &field), format!("in step {step} on {device}"));
            assert_close::<f64>(&(forces.to_vec()?, None), &expected, &context);
        }
        let stats = list.stats()?;
        assert!(stats.builds >= 3 && stats.prunes >= 2, "{stats:?} on {device}");

        let mut bad = start.positions.clone();
        bad[9][2] = f64::NAN;
        positions.write(&bad)?;
        graph.replay()?;
        for error in [forces.to_vec().unwrap_err(), list.check().unwrap_err()] {
            assert_eq!((error.cause(), error.index()), (Some(Cause::NotFinite), Some(9)), "{error} on {device}");
        }
        list.update(&start.positions)?;
        Found::exported(&mut list)?.assert_is(&start.expected(), &format!("after a bad position on {device}"));
    }
    Ok(())
}

#[test]
fn a_list_that_outgrows_its_buffers_unseen_misses_no_pair() -> Result<()> {
    let side = 20.0 * SPACING;
    let within = |size: f64, seed: u64| {
        let cell = [[size, 0.0, 0.0], [0.0, size, 0.0], [0.0, 0.0, size]];
        let positions = sites::<f64>(&mut Rng::new(seed), cell, [11; 3]);
        with_chain(Case::new(positions, Domain::periodic([side; 3]).unwrap(), 0.7))
    };
    // A gas condenses into a drop that lies across the faces of the cell.
    let gas = within(side, 1);
    let drops = [2, 3].map(|seed| within(9.0 * SPACING, seed));
    let parameters = Parameters::new(gas.positions.len(), 1);
    let field = parameters.field(variants::<f64>()[2]);

    for device in testkit::gpus() {
        let (mut list, mut forces) = (gas.list(&device, Schedule::automatic())?, Buffer::new(&device));
        list.set_force_field(&field)?;
        let built_tiles = list.stats()?.built_tiles;
        for drop in &drops {
            list.update(&drop.positions)?;
            list.forces(&mut forces)?;
            let expected = oracle::forces(&drop.system(), &field);
            assert_close::<f64>(&(forces.to_vec()?, None), &expected, &format!("on {device}"));
        }
        drops[1].check_mirrored(&mut list)?;

        Found::exported(&mut list)?.assert_is(&drops[1].expected(), &format!("on {device}"));
        assert!(list.stats()?.built_tiles > 2 * built_tiles, "on {device}");
        drops[1].check_mirrored(&mut list)?;
    }
    Ok(())
}
