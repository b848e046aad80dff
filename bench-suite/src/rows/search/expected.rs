//! The oracle's row for one particle of a scene.

use nearkin_nbr_search::internal::oracle;
use nearkin_nbr_search::{Domain, Real};

use super::cell::{self, Cell};
use super::scene::{Reach, Scene, Space};

/// A neighbor's index and its shift.
pub type Pair = (i64, [i32; 3]);

/// The row of the particle `own`, in ascending order.
pub fn row<T: Real>(scene: &Scene<T>, own: usize) -> Vec<Pair> {
    let (domain, systems) = match &scene.space {
        Space::Single(domain) => (&**domain, None),
        Space::Batch { systems, domains } => (&domains[systems[own] as usize], Some(systems)),
    };
    let radius_of = |other: usize| match &scene.reach {
        Reach::Radius(radius) => *radius,
        Reach::Radii(radii, rule) => oracle::pair_radius(*rule, radii[own].into(), radii[other].into()),
    };
    let (sieve, target) = (Sieve::new(domain), scene.points[own]);
    let (mut indices, mut candidates) = (Vec::new(), Vec::new());
    for (other, &point) in scene.points.iter().enumerate() {
        if systems.is_none_or(|of| of[other] == of[own]) && sieve.may_reach(target, point, radius_of(other)) {
            indices.push(other as u32);
            candidates.push(point);
        }
    }
    oracle::row(domain, target, &candidates, |candidate| radius_of(indices[candidate] as usize))
        .into_iter()
        .map(|neighbor| oracle::Neighbor { index: indices[neighbor.index as usize], ..neighbor })
        .filter(|neighbor| oracle::keeps(own as u32, neighbor, false, false))
        .map(|neighbor| (i64::from(neighbor.index), neighbor.shift))
        .collect()
}

/// Spares the oracle the particles whose nearest image is plainly too far along one axis.
struct Sieve {
    is_periodic: bool,
    /// A vector's product with one of these is the number of cells, or in open space the length, that it spans.
    normals: Cell,
    /// The most that a vector of length 1 can span, with a margin far above rounding.
    spans: [f64; 3],
}

impl Sieve {
    fn new(domain: &Domain<3>) -> Self {
        let is_periodic = domain.periodic_axes() == [true; 3];
        assert!(is_periodic || domain.periodic_axes() == [false; 3], "scenes are periodic on all axes or on none");
        let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let normals = if is_periodic { cell::reciprocal(&domain.cell()) } else { identity };
        Self { is_periodic, normals, spans: normals.map(|normal| 1.01 * cell::dot(normal, normal).sqrt()) }
    }

    #[inline]
    fn may_reach<T: Real>(&self, from: [T; 3], to: [T; 3], radius: f64) -> bool {
        let apart = [0, 1, 2].map(|axis| to[axis].into() - from[axis].into());
        (0..3).all(|axis| {
            let mut span = cell::dot(apart, self.normals[axis]).abs();
            if self.is_periodic {
                span = (span - (span + 0.5) as i64 as f64).abs();
            }
            span <= radius * self.spans[axis]
        })
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Result;

    use super::*;
    use crate::Inputs;
    use crate::rows::search::scene;

    #[test]
    fn the_sieve_loses_no_pair() -> Result<()> {
        let inputs = &mut Inputs::default();
        for scene in
            [scene::sheared(inputs, 400)?, scene::uniform(inputs, 400, 8.0)?, scene::periodic(inputs, 400, 8.0)?]
        {
            let (Space::Single(domain), Reach::Radius(radius)) = (&scene.space, &scene.reach) else { unreachable!() };
            for (own, unsieved) in oracle::rows(domain, &scene.points, *radius).into_iter().enumerate() {
                let unsieved: Vec<Pair> = unsieved.iter().map(|found| (found.index.into(), found.shift)).collect();
                assert_eq!(row(&scene, own), unsieved, "row {own}");
            }
        }
        Ok(())
    }
}
