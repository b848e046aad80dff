//! Atoms and cells that move: the automatic schedule misses no pair, and the audit counts what a fixed one does.

use std::array::from_fn;

use nearkin_pairlist::{Device, Domain, PairList, Real, Result, Schedule};
use nearkin_testkit::{self as testkit, Rng, devices};

use crate::common::{Case, Found, random};

const STEPS: usize = 2000;
const EMULATED_STEPS: usize = 150;

/// A thin gas that flies freely in a cell that breathes and shears. It is thin so that single pairs decide tiles.
struct Gas {
    fractions: Vec<[f64; 3]>,
    velocities: Vec<[f64; 3]>,
    rng: Rng,
    step: usize,
}

impl Gas {
    /// The last atoms are the first ones' partners in molecules, which are excluded.
    const ATOMS: usize = 100;
    const MOLECULES: usize = 10;
    const SIDE: f64 = 6.0;

    fn new(seed: u64) -> Self {
        let (mut rng, free) = (Rng::new(seed), Self::ATOMS - Self::MOLECULES);
        let velocities = (0..free).map(|_| from_fn(|_| 0.004 * rng.normal() / Self::SIDE)).collect();
        Self { fractions: testkit::uniform(free, seed), velocities, rng, step: 0 }
    }

    fn advance(&mut self) {
        self.step += 1;
        // In every third stretch, three atoms are ten times as fast as the others.
        let fast = if self.step / 40 % 3 == 1 { 3 } else { 0 };
        for (atom, (fractions, velocity)) in self.fractions.iter_mut().zip(&self.velocities).enumerate() {
            *fractions = from_fn(|k| fractions[k] + velocity[k] * if atom < fast { 10.0 } else { 1.0 });
        }
        if self.step.is_multiple_of(97) {
            let atom = self.rng.below(self.fractions.len());
            self.fractions[atom] = from_fn(|_| 5.0 * self.rng.uniform());
        }
        if self.step.is_multiple_of(31) {
            self.fractions.as_flattened_mut().iter_mut().for_each(|x| *x -= x.floor());
        }
    }

    fn case<T: Real>(&self) -> Case<T> {
        let wave = |period: f64, size: f64| size * (self.step as f64 / period).sin();
        let cell = [
            [1.0 + wave(37.0, 0.1), 0.0, wave(101.0, 0.05)],
            [wave(83.0, 0.6), 1.0 + wave(53.0, 0.1), 0.0],
            [wave(61.0, -0.2), wave(71.0, 0.2), 1.0 - wave(29.0, 0.1)],
        ];
        let cell = cell.map(|vector| vector.map(|x| x * Self::SIDE));
        let partners = self.fractions[..Self::MOLECULES].iter().map(|&[a, b, c]| [a + 0.05, b, c + wave(90.0, 0.2)]);
        let position_at =
            |fractions: [f64; 3]| from_fn(|k| T::from_f64((0..3).map(|a| fractions[a] * cell[a][k]).sum()));
        let positions = self.fractions.iter().copied().chain(partners).map(position_at).collect();
        let exclusions = (0..Self::MOLECULES as u32).map(|k| [k, self.fractions.len() as u32 + k]).collect();
        Case { exclusions, inner: 1.1, outer: 1.4, ..Case::new(positions, Domain::new(cell, [true; 3]).unwrap(), 1.0) }
    }
}

fn steps_on(device: &Device) -> usize {
    if testkit::is_emulated(device) { EMULATED_STEPS } else { STEPS }
}

#[test]
fn over_thousands_of_steps_the_default_misses_no_pair_and_the_audit_counts_those_that_a_lazy_schedule_does()
-> Result<()> {
    let mut gas = Gas::new(1);
    let start = gas.case::<f32>();
    let both = |device: &Device| {
        Ok((start.list(device, Schedule::automatic())?, start.list(device, Schedule::fixed(150, 20, 4))?, 0))
    };
    let mut runs: Vec<(PairList<f32>, PairList<f32>, u64)> = devices().iter().map(both).collect::<Result<_>>()?;
    for step in 1..=devices().iter().map(steps_on).max().unwrap() {
        gas.advance();
        let case = gas.case();
        let expected = case.expected();
        for (automatic, lazy, all_missed) in runs.iter_mut().filter(|run| step <= steps_on(run.0.device())) {
            let context = format!("in step {step} on {}", lazy.device());
            automatic.update_in(&case.positions, case.domain)?;
            Found::exported(automatic)?.assert_is(&expected, &context);

            lazy.update_in(&case.positions, case.domain)?;
            if step % 25 == 0 {
                let found = Found::exported(lazy)?;
                assert!(found.live.iter().all(|pair| expected.live.binary_search(pair).is_ok()), "{context}");
                let missed = expected.count() - found.count();
                assert_eq!([lazy.audit()?, automatic.audit()?], [missed, 0], "{context}");
                assert!(step % 150 != 0 || missed == 0, "{missed} missed at a build {context}");
                *all_missed += missed;
            }
        }
    }
    for (mut automatic, _, all_missed) in runs {
        let (stats, device) = (automatic.stats()?, automatic.device());
        let steps = steps_on(device) as u64;
        assert!(all_missed > steps / 25, "the lazy schedule missed {all_missed} on {device}");
        assert!((steps / 97..steps / 5).contains(&stats.builds), "{stats:?} on {device}");
        assert!(stats.builds < stats.prunes && stats.builds + stats.prunes < steps * 2 / 3, "{stats:?} on {device}");
    }
    Ok(())
}

/// Two piles of eight atoms. Each is a cluster, so no other pair keeps their tiles.
fn piles<T: Real>(centers: [[f64; 3]; 2], domain: Domain<3>) -> Case<T> {
    let positions = (0..16).map(|atom| centers[atom % 2].map(T::from_f64)).collect();
    Case { inner: 1.1, outer: 1.4, ..Case::new(positions, domain, 1.0) }
}

/// `at(gap, time)` has two piles that start `gap` apart, and are within the cutoff by the time 1.
fn check_approach<T: Real>(at: impl Fn(f64, f64) -> Case<T>) -> Result<()> {
    // They start just beyond the inner radius, and just beyond the outer one.
    for (device, gap) in devices().iter().flat_map(|device| [(device, 1.101), (device, 1.401)]) {
        let mut list = at(gap, 0.0).list(device, Schedule::automatic())?;
        for step in 1..=40 {
            let case = at(gap, f64::from(step) / 40.0);
            list.update_in(&case.positions, case.domain)?;
            Found::exported(&mut list)?.assert_is(&case.expected(), &format!("in step {step} from {gap} on {device}"));
        }
        let stats = list.stats()?;
        assert!(stats.pairs == 16 * 15 / 2 && stats.builds <= 3, "{stats:?} from {gap} on {device}");
    }
    Ok(())
}

#[test]
fn atoms_that_fly_at_each_other_are_paired_in_time() -> Result<()> {
    let centers = |gap: f64, time: f64| [[0.25 * time, 0.0, 0.0], [gap - 0.25 * time, 0.0, 0.0]];
    check_approach::<f32>(|gap, time| piles(centers(gap, time), Domain::open()))?;
    check_approach::<f64>(|gap, time| piles(centers(gap, time), Domain::open()))
}

#[test]
fn atoms_that_a_shrinking_cell_carries_together_are_paired_in_time() -> Result<()> {
    check_approach::<f32>(|gap, time| {
        let scale = 1.0 - 0.35 * time;
        piles([[0.0; 3], [0.0, gap * scale, 0.0]], Domain::periodic([8.0, 8.0 * scale, 8.0 / scale]).unwrap())
    })
}

#[test]
fn atoms_that_a_shear_carries_together_are_paired_in_time() -> Result<()> {
    check_approach::<f64>(|gap, time| {
        let (shear, side) = (0.4 * time, gap / 2_f64.sqrt());
        let domain =
            Domain::new([[8.0, 8.0 * shear, 0.0], [8.0 * shear, 8.0, 0.0], [0.0, 0.0, 8.0]], [true; 3]).unwrap();
        piles([[0.0; 3], [side * (1.0 - shear), side * (shear - 1.0), 0.0]], domain)
    })
}

#[test]
fn atoms_at_rest_whose_images_a_shrinking_cell_brings_near_are_paired_in_time() -> Result<()> {
    check_approach::<f32>(|gap, time| {
        let domain =
            Domain::new([[0.0; 3], [0.0; 3], [0.0, 0.0, 6.0 + gap - 0.5 * time]], [false, false, true]).unwrap();
        piles([[0.0, 0.0, -3.0], [0.0, 0.0, 3.0]], domain)
    })
}

#[test]
fn rewrapping_is_not_a_move() -> Result<()> {
    let (mut case, mut rng) = (Gas::new(2).case::<f32>(), Rng::new(2));
    for device in devices() {
        let mut list = case.list(&device, Schedule::automatic())?;
        for _ in 0..3 {
            random::unwrap(&mut rng, &mut case, 20);
            list.update(&case.positions)?;
            Found::exported(&mut list)?.assert_is(&case.expected(), &format!("on {device}"));
        }
        assert_eq!(list.stats().map(|stats| [stats.builds, stats.prunes])?, [1, 0], "on {device}");
    }
    Ok(())
}

#[test]
fn another_basis_of_the_same_lattice_misses_no_pair() -> Result<()> {
    // A sheared box flips like this when its tilt reaches half a side.
    let tilted = |tilt: f64| Domain::new([[6.0, 0.0, 0.0], [tilt, 6.0, 0.0], [0.0, 0.0, 6.0]], [true; 3]).unwrap();
    let start = Case { domain: tilted(3.0), ..Gas::new(3).case::<f32>() };
    let flipped = Case { domain: tilted(-3.0), ..start.clone() };
    for device in devices() {
        let mut list = start.list(&device, Schedule::automatic())?;
        list.update_in(&flipped.positions, flipped.domain)?;
        Found::exported(&mut list)?.assert_is(&flipped.expected(), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn with_no_room_between_the_radii_every_move_rebuilds() -> Result<()> {
    let tight = |gas: &Gas| Case { inner: 1.0, outer: 1.0, ..gas.case::<f64>() };
    for device in devices() {
        let mut gas = Gas::new(4);
        let mut list = tight(&gas).list(&device, Schedule::automatic())?;
        for step in 1..=4 {
            gas.advance();
            let case = tight(&gas);
            list.update_in(&case.positions, case.domain)?;
            Found::exported(&mut list)?.assert_is(&case.expected(), &format!("in step {step} on {device}"));
        }
        assert_eq!(list.stats()?.builds, 5, "on {device}");
    }
    Ok(())
}

#[test]
fn the_excluded_image_is_the_nearest_now_under_every_schedule() -> Result<()> {
    // Both images are in range; only one can be; and the cell shrinks from the one kind to the other.
    for (sides, apart) in [([1.5, 1.5], [0.7, 0.8]), ([2.125, 2.125], [0.968_75, 1.156_25]), ([3.125, 1.5], [0.7, 0.8])]
    {
        let [before, after] = [0, 1].map(|k| {
            let domain = Domain::periodic([sides[k], 8.0, 8.0]).unwrap();
            let positions = vec![[0.0_f32; 3], [apart[k], 0.0, 0.0]];
            Case { exclusions: vec![[0, 1]], inner: 1.5, outer: 1.5, ..Case::new(positions, domain, 1.0) }
        });
        assert_eq!(after.expected().excluded, [([0, 1], [-1, 0, 0])]);
        for device in devices() {
            for schedule in [Schedule::automatic(), Schedule::fixed(100, 100, 1), Schedule::manual()] {
                let mut list = before.list(&device, schedule)?;
                list.update_in(&after.positions, after.domain)?;
                Found::exported(&mut list)?.assert_is(&after.expected(), &format!("for {schedule:?} on {device}"));
            }
        }
    }
    Ok(())
}

#[test]
fn an_excluded_pair_that_outruns_the_list_to_another_image_stays_excluded() -> Result<()> {
    let at = |x: f32| {
        let positions = vec![[0.0; 3], [x, 0.0, 0.0], [-3.75, 0.0, 0.0], [3.75, 0.0, 0.0]];
        Case { exclusions: vec![[2, 1]], ..Case::new(positions, Domain::periodic([8.0; 3]).unwrap(), 1.0) }
    };
    for device in devices() {
        let mut list = at(0.125).list(&device, Schedule::manual())?;
        list.update(&at(3.5).positions)?;
        Found::exported(&mut list)?.assert_is(&at(3.5).expected(), &format!("on {device}"));
        assert_eq!(list.stats()?.builds, 1, "on {device}");
    }
    Ok(())
}
