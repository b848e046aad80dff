//! The oracle's rows for an input.

use nearkin_nbr_search::oracle::{self, Neighbor};
use nearkin_nbr_search::{Domain, Real};
use rayon::prelude::*;

use super::cell::{self, Cell};
use super::input::{Reach, SearchInput};

/// A neighbor's index and its shift.
pub type Pair = (i64, [i32; 3]);

/// The oracle behind a sieve, which spares it the particles whose nearest image is plainly too far along one axis.
pub struct Expected<'a, T> {
    input: &'a SearchInput<T>,
    /// Each particle's height along each axis: its coordinate, or in a periodic cell its fraction from 0 to 1.
    heights: [Vec<f64>; 3],
}

impl<'a, T: Real> Expected<'a, T> {
    pub fn new(input: &'a SearchInput<T>) -> Self {
        let axes: Vec<Axes> = input.space.domains().iter().map(Axes::new).collect();
        let heights = [0, 1, 2].map(|axis| {
            let height = |(particle, point): (usize, &[T; 3])| {
                axes[input.space.system_of(particle)].height(point.map(Into::into), axis)
            };
            input.points.par_iter().enumerate().map(height).collect()
        });
        Self { input, heights }
    }

    /// The row of the particle `own`, in ascending order.
    pub fn row(&self, own: usize) -> Vec<Pair> {
        self.neighbors(own).iter().map(|neighbor| (i64::from(neighbor.index), neighbor.shift)).collect()
    }

    /// The same, with vectors and distances.
    pub fn neighbors(&self, own: usize) -> Vec<Neighbor<3>> {
        match &self.input.reach {
            &Reach::Radius(radius) => self.within(own, |_| radius),
            Reach::Radii(radii, rule) => {
                self.within(own, |other| oracle::pair_radius(*rule, radii[own].into(), radii[other].into()))
            }
        }
    }

    /// The `k` nearest of the particle `own` within `radius`. The smaller that is, the quicker.
    pub fn nearest(&self, own: usize, k: usize, radius: f64) -> Vec<Neighbor<3>> {
        let (indices, candidates) = self.sieve(own, |_| radius);
        let left_out = indices.binary_search(&own).ok().map(|slot| slot as u32);
        let row = oracle::nearest(self.domain_of(own), self.input.points[own], &candidates, (k, radius), left_out);
        renumbered(row, &indices).collect()
    }

    fn within(&self, own: usize, radius_of: impl Fn(usize) -> f64) -> Vec<Neighbor<3>> {
        let (indices, candidates) = self.sieve(own, &radius_of);
        let row = oracle::row(self.domain_of(own), self.input.points[own], &candidates, |k| radius_of(indices[k]));
        renumbered(row, &indices).filter(|neighbor| oracle::keeps(own as u32, neighbor, false, false)).collect()
    }

    fn domain_of(&self, particle: usize) -> &Domain<3> {
        &self.input.space.domains()[self.input.space.system_of(particle)]
    }

    /// The particles that may be in range of `own`, in ascending order, and their positions.
    fn sieve(&self, own: usize, radius_of: impl Fn(usize) -> f64) -> (Vec<usize>, Vec<[T; 3]>) {
        let SearchInput { points, space, .. } = self.input;
        let domain = self.domain_of(own);
        let axes = Axes::new(domain);
        let near_along = |axis: usize| {
            let (heights, period, radius_of) = (&self.heights[axis][..], axes.period, &radius_of);
            // The margin is far above rounding.
            let (center, stretch) = (heights[own], 1.01 * axes.stretch(axis));
            move |&other: &usize| {
                let (gap, reach) = ((heights[other] - center).abs(), radius_of(other) * stretch);
                (gap <= reach) | (period - gap <= reach)
            }
        };
        // The axis with the shortest normal rejects the most.
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| axes.stretch(a).total_cmp(&axes.stretch(b)));
        let [first, second, third] = order.map(near_along);
        let near = (0..points.len()).filter(first).filter(second).filter(third);
        let indices: Vec<usize> = near.filter(|&other| space.system_of(other) == space.system_of(own)).collect();
        let candidates = indices.iter().map(|&index| points[index]).collect();
        (indices, candidates)
    }
}

fn renumbered(row: Vec<Neighbor<3>>, indices: &[usize]) -> impl Iterator<Item = Neighbor<3>> {
    row.into_iter().map(|neighbor| Neighbor { index: indices[neighbor.index as usize] as u32, ..neighbor })
}

/// How a domain measures heights.
struct Axes {
    /// A point's products with these are its heights, before wrapping.
    normals: Cell,
    /// One, or in open space infinity.
    period: f64,
}

impl Axes {
    fn new(domain: &Domain<3>) -> Self {
        match domain.periodic_axes() {
            [true, true, true] => Self { normals: cell::reciprocal(&domain.cell()), period: 1.0 },
            [false, false, false] => {
                Self { normals: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], period: f64::INFINITY }
            }
            _ => unreachable!("inputs are periodic on all axes or on none"),
        }
    }

    /// The most that a step of length 1 changes a height.
    fn stretch(&self, axis: usize) -> f64 {
        cell::dot(self.normals[axis], self.normals[axis]).sqrt()
    }

    fn height(&self, point: [f64; 3], axis: usize) -> f64 {
        let height = cell::dot(point, self.normals[axis]);
        if self.period.is_finite() { height - height.floor() } else { height }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Result;

    use super::*;
    use crate::Inputs;
    use crate::rows::search::input::{self, Space};

    #[test]
    fn the_sieve_loses_no_pair() -> Result<()> {
        let inputs = &mut Inputs::default();
        for input in
            [input::sheared(inputs, 400)?, input::uniform(inputs, 400, 8.0)?, input::periodic(inputs, 400, 8.0)?]
        {
            let (Space::Single(domain), Reach::Radius(radius)) = (&input.space, &input.reach) else { unreachable!() };
            let expected = Expected::new(&input);
            for (own, unsieved) in oracle::rows(domain, &input.points, *radius).into_iter().enumerate() {
                let unsieved: Vec<Pair> = unsieved.iter().map(|found| (found.index.into(), found.shift)).collect();
                assert_eq!(expected.row(own), unsieved, "row {own}");
            }
        }
        Ok(())
    }
}
