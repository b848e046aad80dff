//! Cases with every option drawn at random.

use std::array::from_fn;

use nearkin_nbr_search::{Domain, Real, Rule};
use nearkin_testkit::{Rng, Shape};

use super::{Case, Form, Of, Radius};

pub fn pick<V: Copy>(rng: &mut Rng, choices: &[V]) -> V {
    choices[rng.below(choices.len())]
}

fn chance(rng: &mut Rng, share: f64) -> bool {
    rng.uniform() < share
}

/// Open, rectangular, skewed or unreduced, with any axes periodic, and about `size` across.
pub fn domain<const D: usize>(rng: &mut Rng, size: f64) -> Domain<D> {
    let skew = pick(rng, &[0.0, 0.0, 0.25]);
    let mut cell: [[f64; D]; D] =
        from_fn(|a| from_fn(|k| size * (f64::from(a == k) + skew * (2.0 * rng.uniform() - 1.0))));
    let share = pick(rng, &[0.0, 0.6, 1.0, 1.0]);
    let periodic: [bool; D] = from_fn(|_| chance(rng, share));
    if chance(rng, 0.3) && D > 1 && periodic[0] {
        cell[D - 1] = from_fn(|k| 3.0 * cell[0][k] - cell[D - 1][k]);
    }
    if chance(rng, 0.5) {
        cell = from_fn(|a| if periodic[a] { cell[a] } else { [0.0; D] });
    }
    Domain::new(cell, periodic).unwrap()
}

pub fn case<T: Real, const D: usize>(seed: u64) -> Case<T, D> {
    let rng = &mut Rng::new(seed);
    let count = pick(rng, &[1, 5, 40, 150, 400]);
    let count = count - rng.below(count / 2 + 2).min(count);
    let size = pick(rng, &[1.0, 1.0, 1.0, 0.3, 1e-12, 7e11]);
    let (spread, away) = (pick(rng, &[1.0, 1.0, 4.0]), pick(rng, &[0.0, 0.0, -0.5, 1000.0]));
    let points = |rng: &mut Rng, count: usize| -> Vec<[T; D]> {
        let points = pick(rng, &Shape::ALL).generate::<f64, D>(count, rng.next_u64());
        points.iter().map(|point| point.map(|x| T::from_f64((x * spread + away) * size))).collect()
    };
    let positions = points(rng, count);

    let system_count = pick(rng, &[1, 1, 2, 9]);
    let domains = (0..system_count).map(|_| domain(rng, size)).collect();
    let systems = |rng: &mut Rng, count: usize| -> Vec<u32> {
        (0..count).map(|_| (rng.uniform().powi(2) * system_count as f64) as u32).collect()
    };
    let batch = (system_count > 1).then(|| systems(rng, count));

    // Powers of two, and their roots, tie with the distances of a lattice.
    let typical = (pick(rng, &[2.0, 10.0, 30.0]) / (count + 1) as f64).powf(1.0 / D as f64) / 1.5;
    let tie = typical.log2().round().exp2() * pick(rng, &[1.0, 2_f64.sqrt(), 3_f64.sqrt()]);
    let radius = size * pick(rng, &[typical, tie]);
    let radii = |rng: &mut Rng, count: usize| -> Vec<T> {
        let mut one = || {
            let share = rng.uniform();
            radius * if chance(rng, 0.02) { 3.0 } else { pick(rng, &[1.0, 0.5, share, share, 1e-6, 0.0]) }
        };
        (0..count).map(|_| T::from_f64(one())).collect()
    };
    let rule = chance(rng, 0.5).then(|| pick(rng, &[Rule::Target, Rule::Source, Rule::Mean, Rule::Max, Rule::Sum]));

    let (some, first) = (rng.below(70), rng.below(count + 1));
    let targets = match rng.below(6) {
        0 => Of::Range(first..count.min(first + some)),
        1 if count > 0 => Of::Indices((0..some).map(|_| rng.below(count) as u32).collect()),
        2 => {
            let mut others = points(rng, some);
            others.extend(positions.first());
            others.push([T::from_f64(-5e4 * size); D]);
            Of::Points { radii: radii(rng, others.len()), systems: systems(rng, others.len()), positions: others }
        }
        _ => Of::All,
    };
    let may_be_half = matches!(targets, Of::All) && !matches!(rule, Some(Rule::Target | Rule::Source));
    let form = Form {
        half: may_be_half && chance(rng, 0.4),
        with_self: chance(rng, 0.3),
        counts_only: chance(rng, 0.15),
        sorted: chance(rng, 0.3),
        shifts: chance(rng, 0.6),
        vectors: chance(rng, 0.2),
        distances: chance(rng, 0.2),
        curve_order: chance(rng, 0.25),
        stats: chance(rng, 0.2),
        most: None,
    };
    let radius = rule.map_or(Radius::ForAll(radius), |rule| Radius::ForEach(radii(rng, count), rule));
    Case { positions, domains, systems: batch, radius, targets, form }
}

/// A query for the nearest: unbounded, within one radius, or within each target's own.
pub fn nearest<T: Real, const D: usize>(seed: u64) -> Case<T, D> {
    let (mut case, rng) = (case(seed), &mut Rng::new(!seed));
    let is_bounded = chance(rng, 0.4);
    case.radius = match case.radius {
        _ if !is_bounded => Radius::ForAll(f64::INFINITY),
        Radius::ForEach(radii, _) => Radius::ForEach(radii, Rule::Target),
        for_all => for_all,
    };
    let (any, beyond) = (rng.below(100), if is_bounded { usize::MAX } else { case.positions.len() + 1 });
    let k = pick(rng, &[0, 1, 1, 2, 6, 8, 13, 31, 32, 32, 33, 64, any, any, 128, 129, 300, beyond]);
    // Long rows take long on the emulator, so there are few of them.
    if k > 64 && !is_bounded && matches!(case.targets, Of::All) && case.positions.len() > 150 {
        case.targets = Of::Range(100..140);
    }
    case.form = Form { half: false, most: Some(k), distances: chance(rng, 0.6), ..case.form };
    case
}
