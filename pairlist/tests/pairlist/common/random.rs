//! Cases drawn at random.

use std::array::from_fn;

use nearkin_pairlist::oracle;
use nearkin_pairlist::{Domain, Real};
use nearkin_testkit::{Rng, Shape};

use super::{Case, scaled};

pub fn pick<V: Copy>(rng: &mut Rng, choices: &[V]) -> V {
    choices[rng.below(choices.len())]
}

pub fn chance(rng: &mut Rng, share: f64) -> bool {
    rng.uniform() < share
}

/// A cell with about these sides, rectangular or skewed.
pub fn cell(rng: &mut Rng, sides: [f64; 3]) -> [[f64; 3]; 3] {
    let skew = pick(rng, &[0.0, 0.15]);
    from_fn(|a| from_fn(|k| sides[a] * (f64::from(a == k) + skew * (2.0 * rng.uniform() - 1.0))))
}

/// The lattice of `cell` with any axes periodic, at times in a basis that is unreduced and left-handed.
pub fn domain(rng: &mut Rng, mut cell: [[f64; 3]; 3]) -> Domain<3> {
    let share = pick(rng, &[0.0, 0.6, 1.0, 1.0]);
    let periodic: [bool; 3] = from_fn(|_| chance(rng, share));
    if chance(rng, 0.3) && periodic[0] {
        cell[2] = from_fn(|k| 3.0 * cell[0][k] - cell[2][k]);
    }
    if chance(rng, 0.5) {
        cell = from_fn(|a| if periodic[a] { cell[a] } else { [0.0; 3] });
    }
    Domain::new(cell, periodic).unwrap()
}

/// Moves each atom by up to `most` of each periodic vector.
pub fn unwrap<T: Real>(rng: &mut Rng, case: &mut Case<T>, most: usize) {
    for position in &mut case.positions {
        let shift = from_fn(|_| rng.below(2 * most + 1) as i32 - most as i32);
        *position = case.domain.vector([T::zero(); 3], *position, shift).map(T::from_f64);
    }
}

/// Excludes near pairs and a few others, in either order and with repeats.
pub fn exclude<T: Real>(rng: &mut Rng, case: &mut Case<T>) {
    let (count, near) = (case.positions.len(), oracle::pairs(&case.system()));
    let wanted = pick(rng, &[1, count / 8, 2 * count]).min(near.len());
    let mut chosen: Vec<[u32; 2]> = (0..wanted).map(|_| pick(rng, &near).atoms).collect();
    chosen.extend((0..count.min(5)).map(|_| from_fn(|_| rng.below(count) as u32)));
    case.exclusions = chosen.into_iter().map(|[i, j]| pick(rng, &[[i, j], [j, i]])).collect();
}

pub fn case<T: Real>(seed: u64) -> Case<T> {
    let rng = &mut Rng::new(seed);
    let (most, size) = (pick(rng, &[2, 9, 70, 150, 300]), pick(rng, &[1.0, 1.0, 1.0, 0.3, 1e-12, 7e11]));
    let count = most - rng.below(most / 2 + 1);
    // Atoms fill the cell, make a droplet in it, or spread over many.
    let (spread, away) = (pick(rng, &[1.0, 1.0, 0.5, 4.0]), pick(rng, &[0.0, 0.0, -0.25, 1000.0]));
    let points = pick(rng, &Shape::ALL).generate::<f64, 3>(count, rng.next_u64());
    let sides = [size, size, size * pick(rng, &[1.0, 1.0, 0.25, 3.0])];
    let cell = cell(rng, sides);

    // Powers of two, and their roots, tie with the distances of a lattice.
    let typical = (pick(rng, &[2.0, 10.0, 30.0]) / (count + 1) as f64).cbrt() / 1.5;
    let tie = (typical.log2() - 0.3).round().exp2() * pick(rng, &[1.0, 2_f64.sqrt(), 3_f64.sqrt()]);
    let cutoff = size * pick(rng, &[typical, tie]);
    let mut case = Case::new(scaled(&points, spread * size, away * size), domain(rng, cell), cutoff);
    [case.inner, case.outer] = pick(rng, &[[1.0, 1.0], [1.0, 1.4], [1.05, 1.2], [1.125, 1.5]]).map(|x| x * cutoff);
    let most_cells = pick(rng, &[0, 0, 1, 500]);
    unwrap(rng, &mut case, most_cells);
    if chance(rng, 0.7) {
        exclude(rng, &mut case);
    }
    case
}
