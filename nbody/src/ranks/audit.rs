//! The audit of all ranks' targets together. Each rank sums its own masses at one common sample, and the sums add up.

use nearkin_kernels::host::collect;
use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::{Pod, Result, Zeroable};

use super::Balanced;
use super::peers::Body;
use crate::audit::{AuditSample, ErrorEstimate, SAMPLES, estimate_error, sampled_index};
use crate::field::Field;
use crate::periodic::SharedMesh;
use crate::query::Wants;
use crate::settings::{Accuracy, Method, Settings};
use crate::solver::AnySolver;

/// A rank's sum in open space aims at this share of the tolerance.
const REFERENCE_SHARE: f64 = 0.03;
/// `Auto` prices targets that lie among the sources. With this many ranks, most samples are far from a rank's bodies.
const MANY_RANKS: usize = 4;
/// With this many of those, its tree is then faster than `Auto` expects, and than a direct sum.
const MANY_BODIES: usize = 1 << 13;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sample {
    target: Body,
    /// What the pass gave it.
    acceleration: [f64; 3],
}

impl<T: Scalar> Balanced<'_, T> {
    /// Judges the `accelerations` of each rank's targets. The share must have no imports. `field` is scratch.
    pub(super) fn audit(
        &mut self,
        solver: &mut AnySolver<T>,
        mesh: Option<&SharedMesh>,
        (accelerations, field): (&[[T; 3]], &mut Field<T>),
    ) -> Result<ErrorEstimate> {
        let tree_is_faster = self.peers.ranks().size() >= MANY_RANKS && self.share.len() >= MANY_BODIES;
        let estimate = self.compare(
            if tree_is_faster { Method::Tree } else { Method::Auto },
            solver,
            mesh,
            (accelerations, field),
        )?;
        // Where the ranks' sums cancel, the error of their trees may be all that shows.
        let is_in_doubt = mesh.is_none() && estimate.miss(self.settings).is_some();
        if is_in_doubt { self.compare(Method::Direct, solver, mesh, (accelerations, field)) } else { Ok(estimate) }
    }

    /// In open space, each rank sums by this `method`.
    fn compare(
        &mut self,
        method: Method,
        solver: &mut AnySolver<T>,
        mesh: Option<&SharedMesh>,
        (accelerations, field): (&[[T; 3]], &mut Field<T>),
    ) -> Result<ErrorEstimate> {
        let (ranks, owned) = (self.peers.ranks(), self.share.len());
        let (own, total) = ranks.number(self.targets.len())?;
        let count = SAMPLES.min(total as usize);
        let numbers = (0..count).map(|sample| sampled_index(sample, count, total as usize) as u64);
        let before = numbers.clone().filter(|&number| number < own.start).count();
        let rows = collect(numbers.filter(|number| own.contains(number)).map(|number| (number - own.start) as usize))?;
        let sample = |&row: &usize| Sample {
            target: Body { mass: 0.0, ..self.share.body(self.targets[row] as usize) },
            acceleration: accelerations[row].map(Into::into),
        };
        let samples = ranks.concatenate(&collect(rows.iter().map(sample))?)?;

        // Its own are among its bodies, which do not act on themselves. The others follow as tracers.
        let mine = before..before + rows.len();
        let order = collect(mine.clone().chain(0..mine.start).chain(mine.end..count))?;
        self.share.extend(order[rows.len()..].iter().map(|&sample| samples[sample].target))?;
        let targets = collect(rows.iter().map(|&row| self.targets[row]).chain(owned as u32..self.share.len() as u32))?;
        let parts = self.share.at_targets((&targets, self.are_points), Wants::ACCELERATIONS, |bodies, query| {
            if let (Some(mesh), AnySolver::Periodic(solver)) = (mesh, &mut *solver) {
                return mesh.audit((solver, field), bodies, query);
            }
            let accuracy = Accuracy::Tolerance(REFERENCE_SHARE * self.settings.accuracy.expected_error());
            let settings =
                Settings { method, accuracy, audits: method == Method::Direct, least_result: 0.0, ..*self.settings };
            solver.run(&settings, bodies, query, field)?;
            collect(field.accelerations.to_vec()?.into_iter().map(|row| row.map(Into::into)))
        });
        self.share.truncate(owned);
        let mut sums = vec![[0.0; 3]; count];
        order.into_iter().zip(parts?).for_each(|(sample, part)| sums[sample] = part);
        ranks.sum_floats(sums.as_flattened_mut())?;

        let (margin, least) = mesh.map_or((1.0, 0.0), |mesh| (SharedMesh::AUDIT_MARGIN, mesh.least_acceleration()));
        let compare = |(sample, [x, y, z]): (&Sample, [f64; 3])| {
            let [gx, gy, gz] = sample.acceleration;
            let found = AuditSample::compare::<f64>(&[gx, gy, gz, 0.0], &[x, y, z, 0.0]);
            AuditSample { error: margin * found.error, ..found }
        };
        Ok(estimate_error(&collect(samples.iter().zip(sums).map(compare))?, total as usize, least))
    }
}
