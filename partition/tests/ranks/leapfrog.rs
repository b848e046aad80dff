//! Runs on several ranks, against those on one.

use nearkin_nbody::{Bodies, Expansion, External, Gravity, Leapfrog, LeapfrogBuilder, Method, Softening, Totals};
use nearkin_partition::{Cause, Device, Domain, Partition, Ranks, Real, Result};
use nearkin_testkit::{self as testkit, on_ranks};

use crate::common::{of, share, succeed};

struct Start<T> {
    domain: Domain<3>,
    method: Method,
    positions: Vec<[T; 3]>,
    velocities: Vec<[T; 3]>,
    softening: f64,
}

impl<T: Real> Start<T> {
    fn cluster(count: usize) -> Self {
        let velocities =
            testkit::uniform::<f64, 3>(count, 2).iter().map(|own| own.map(|x| T::from_f64(x - 0.5))).collect();
        Self {
            domain: Domain::open(),
            method: Method::Auto,
            positions: testkit::plummer(count, 1),
            velocities,
            softening: 0.05,
        }
    }

    fn on(
        &self,
        device: &Device,
        ranks: &Ranks,
        set: fn(LeapfrogBuilder<T>) -> LeapfrogBuilder<T>,
    ) -> Result<Leapfrog<T>> {
        let gravity = match ranks.is_alone() {
            true => Gravity::builder(device).domain(self.domain),
            false => Partition::builder(device, ranks).domain(self.domain).build()?.gravity(),
        };
        let ids = share(ranks, self.positions.len());
        let (positions, masses) =
            (of(&self.positions, &ids), vec![T::from_f64(1.0 / self.positions.len() as f64); ids.len()]);
        let bodies = Bodies::new(&positions, &masses, Softening::spline(self.softening));
        set(Leapfrog::builder(gravity.method(self.method).build()?)).start(&bodies, &of(&self.velocities, &ids))
    }

    /// The largest difference from one rank in a coordinate, and the totals and the steps on several and on one.
    fn compare(
        &self,
        (device, size): (&Device, usize),
        set: fn(LeapfrogBuilder<T>) -> LeapfrogBuilder<T>,
        go: fn(&mut Leapfrog<T>) -> Result<()>,
    ) -> (f64, [(Totals, u64); 2]) {
        let run = |device: &Device, ranks: &Ranks| {
            let mut run = self.on(device, ranks, set)?;
            go(&mut run)?;
            let exact = run.positions()?.into_iter().zip(run.position_remainders()?);
            let positions = Vec::from_iter(exact.flat_map(|(own, rest)| [0, 1, 2].map(|k| own[k].into() + rest[k])));
            Ok((positions, (run.totals()?, run.steps())))
        };
        let (parts, (right, alone)) =
            (succeed(size, |ranks| run(device, ranks)), run(&Device::cpu(), &Ranks::ALONE).unwrap());
        assert!(parts.iter().all(|part| part.1 == parts[0].1), "the ranks differ in their totals");
        let found = parts.iter().flat_map(|part| &part.0);
        assert_eq!(found.clone().count(), right.len());
        (found.zip(right).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max), [parts[0].1, alone])
    }
}

#[test]
fn steps_that_choose_themselves_are_those_of_one_rank() {
    for (size, count) in [(1, 50), (3, 50), (7, 4), (2, 0)] {
        let with_halo: fn(LeapfrogBuilder<f64>) -> LeapfrogBuilder<f64> =
            |builder| builder.external(External::hernquist(1.0, 2.0)).max_energy_error(0.01);
        let (apart, [several, one]) =
            Start::cluster(count).compare((&Device::cpu(), size), with_halo, |run| run.advance_to(0.5));
        assert!(
            apart < 1e-10 && several.1 == one.1 && (several.0.energy() - one.0.energy()).abs() < 1e-12,
            "{apart:e} on {size}"
        );
    }
}

#[test]
fn pruned_trees_keep_the_orbits_and_the_energy() {
    let start = Start::<f32> { method: Method::Tree, ..Start::cluster(3000) };
    let (apart, [several, one]) =
        start.compare((&Device::cpu(), 4), |builder| builder, |run| (0..5).try_for_each(|_| run.step(0.02)));
    assert!(apart < 1e-4 && (several.0.energy() / one.0.energy() - 1.0).abs() < 1e-3, "{apart:e}");
}

#[test]
fn a_float32_run_far_from_the_origin_loses_nothing_on_any_device() {
    let mut start = Start::<f32>::cluster(2);
    start.positions.iter_mut().for_each(|position| position[0] += 1e5);
    for device in testkit::devices() {
        let (apart, [several, one]) = start.compare((&device, 3), |builder| builder, |run| run.advance_to(0.125));
        assert!(apart < 1e-6 && several.1 == one.1, "{apart:e} on {device}");
    }
}

#[test]
fn a_universe_expands_as_on_one_rank() {
    let (positions, domain) = (testkit::early_universe(8, 0.1, 1), Domain::periodic([1.0; 3]).unwrap());
    let start =
        Start { domain, method: Method::Tree, velocities: vec![[0.0; 3]; positions.len()], positions, softening: 0.01 };
    fn comoving(builder: LeapfrogBuilder<f32>) -> LeapfrogBuilder<f32> {
        builder.expansion(Expansion::flat(1.0, (8.0 / 3.0 * std::f64::consts::PI).sqrt())).clock(0.1, 0)
    }
    let (apart, [several, one]) =
        start.compare((&Device::cpu(), 3), comoving, |run| (0..3).try_for_each(|_| run.step(0.005)));
    assert!(apart < 1e-5 && (several.0.balance() - one.0.balance()).abs() < 1e-3 * one.0.scale(), "{apart:e}");
}

#[test]
fn a_collision_on_one_rank_stops_all() {
    let positions = vec![[50.0, 0.0, 0.0], [-50.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, -1.0, 0.0]];
    let start = Start { positions, velocities: vec![[0.0; 3]; 4], softening: 0.0, ..Start::<f64>::cluster(0) };
    let errors = on_ranks(2, |ranks| {
        let mut run = start.on(&Device::cpu(), ranks, |builder| builder).unwrap();
        [run.advance_to(20.0).unwrap_err(), run.step_toward(20.0).unwrap_err()]
    });
    let first = &errors[0][0];
    assert!(errors.as_flattened().iter().all(|error| error == first), "{errors:?}");
    assert_eq!((first.cause(), first.rank(), first.index()), (Some(Cause::Precision), Some(1), Some(0)), "{first}");
}
