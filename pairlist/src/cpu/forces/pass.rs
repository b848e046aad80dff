//! The inner loop: one vector of a cluster's atoms, against each quad that the cluster has a tile with.

use fearless_simd::prelude::*;

use super::field::{QuadParameters, Terms};
use super::law::{Interaction, Law, Own};
use super::{COULOMB, EXCLUDED, LENNARD_JONES, VIRIAL, VIRIAL_AXES};
use crate::cpu::batch::{Batch, live_in_row};
use crate::cpu::scene::{Quad, Scene};
use crate::cpu::simd::{Lanes, Mask, Scalar, length2};
use crate::cpu::tuning::TILES_PER_TOTAL;
use crate::layout::{CLUSTER, Entry, Item, MAX_ITEMS, PairMask, QUAD, SUPER_CLUSTER};
use crate::model::{Dispersion, Electrostatics};

/// The float64 totals of each lane of the widest vector.
pub(super) type LaneTotals = [[f64; 16]; EXCLUDED];

/// A quad, copied to where the passes of an entry find it in the nearest cache.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Other<T, V> {
    /// The forces on its atoms, with a row for each atom of a vector. The rows are added up once for each entry.
    pub reactions: [V; 3],
    pub position: Quad<T>,
    pub parameters: QuadParameters<T>,
}

/// What the passes of one entry share.
pub(super) struct Stage<'a, T: Scalar, L: Lanes<T>> {
    pub lanes: L,
    pub scene: &'a Scene<'a, T>,
    pub law: &'a Law<'a, T, L>,
    pub entry: &'a Entry,
    pub items: &'a [Item],
    pub masks: &'a [PairMask],
    pub batch: &'a Batch,
}

pub(super) struct Pass<'a, T: Scalar, L: Lanes<T>> {
    pub stage: &'a Stage<'a, T, L>,
    pub cluster: usize,
    pub places: &'a [u8],
    /// The atom of the cluster in each row.
    pub members: &'a [u8],
    pub position: [L::Vector; 3],
    pub own: Own<L::Vector>,
}

/// A vector of pairs, measured.
#[derive(Clone, Copy)]
struct Measured<T: Scalar, L: Lanes<T>> {
    vector: [L::Vector; 3],
    distance2: L::Vector,
    two_over_r: L::Vector,
    counts: Mask<T, L>,
}

impl<T: Scalar, L: Lanes<T>> Pass<'_, T, L> {
    /// Returns the forces on the cluster's atoms, still to be added up along each row.
    ///
    /// The usual terms get loops of their own where vectors are wide. The others share one that branches on them.
    #[inline(always)]
    pub fn run(
        &self,
        terms: Terms,
        others: &mut [Other<T, L::Vector>; MAX_ITEMS],
        totals: &mut LaneTotals,
    ) -> [L::Vector; 3] {
        macro_rules! own_loops {
            ($($dispersion:ident with $electrostatics:ident),*) => {
                match (terms.dispersion, terms.electrostatics) {
                    $((dispersion @ Dispersion::$dispersion, electrostatics @ Electrostatics::$electrostatics) => {
                        return self.run_with(Terms { dispersion, electrostatics, with_totals: false }, others, totals);
                    })*
                    _ => {}
                }
            };
        }
        if const { size_of::<T>() == 4 && L::ROWS > 1 } && !terms.with_totals {
            own_loops!(
                None with ReactionField, Arithmetic with ReactionField, Geometric with ReactionField,
                None with Ewald, Arithmetic with Ewald, Geometric with Ewald,
                Arithmetic with None, Geometric with None
            );
        }
        self.run_with(terms, others, totals)
    }

    #[inline(always)]
    fn run_with(
        &self,
        terms: Terms,
        others: &mut [Other<T, L::Vector>; MAX_ITEMS],
        totals: &mut LaneTotals,
    ) -> [L::Vector; 3] {
        let (lanes, law, cutoff) = (self.stage.lanes, *self.stage.law, self.stage.scene.radii.cutoff);
        let (zero, cutoff2) = (lanes.splat(0.0), lanes.splat(cutoff * cutoff));
        let (mut forces, mut recent) = ([zero; 3], [zero; EXCLUDED]);
        for (number, &place) in self.places.iter().enumerate() {
            let other = &mut others[usize::from(place) % MAX_ITEMS];
            let pairs = self.measure(place, &other.position, cutoff2);
            let terms_here = law.between(terms, (&self.own, &other.parameters), (pairs.distance2, pairs.two_over_r));
            let force_over_r = pairs.counts.select(terms_here.force_over_r, zero);
            let ([x, y, z], [on_x, on_y, on_z], back) = (pairs.vector, other.reactions, -force_over_r);
            other.reactions =
                [x.mul_add(force_over_r, on_x), y.mul_add(force_over_r, on_y), z.mul_add(force_over_r, on_z)];
            forces = [x.mul_add(back, forces[0]), y.mul_add(back, forces[1]), z.mul_add(back, forces[2])];
            if terms.with_totals {
                self.add_totals(&pairs, Interaction { force_over_r, ..terms_here }, &mut recent);
                if (self.places.len() - number - 1).is_multiple_of(TILES_PER_TOTAL) {
                    widen_totals(lanes, &mut recent, totals);
                }
            }
        }
        forces
    }

    #[inline(always)]
    fn measure(&self, place: u8, [xs, ys, zs]: &Quad<T>, cutoff2: L::Vector) -> Measured<T, L> {
        let (&Stage { lanes, batch, masks, .. }, [x, y, z]) = (self.stage, self.position);
        let vector = [lanes.repeat(xs) - x, lanes.repeat(ys) - y, lanes.repeat(zs) - z];
        let distance2 = length2(vector);
        let mut counts = if size_of::<T>() == 4 { distance2.simd_lt(cutoff2) } else { self.exactly(place, distance2) };
        // Masked items come first, so this branch changes its way once in a pass.
        if usize::from(place) < batch.masked {
            let (mask, mut live) = (&masks[batch.item(place)], 0);
            for (row, &member) in self.members[..L::ROWS].iter().enumerate() {
                live |= live_in_row(mask, self.cluster, member.into()) << (row * QUAD);
            }
            counts &= Mask::<T, L>::from_bitmask(lanes.simd(), live);
        }
        Measured { vector, distance2, two_over_r: lanes.two_over_root(distance2), counts }
    }

    /// The pairs within the cutoff by the pair formula.
    #[inline(always)]
    fn exactly(&self, place: u8, distance2: L::Vector) -> Mask<T, L> {
        let reach = self.stage.scene.cutoff;
        let sure = distance2.simd_lt(reach.sure);
        match (distance2.simd_le(reach.maybe) ^ sure).to_bitmask() {
            0 => sure,
            doubts => sure | Mask::<T, L>::from_bitmask(self.stage.lanes.simd(), self.settle(place, doubts)),
        }
    }

    #[cold]
    fn settle(&self, place: u8, doubts: u64) -> u64 {
        let Stage { scene, entry, items, batch, .. } = *self.stage;
        let first_i = entry.super_cluster as usize * SUPER_CLUSTER + self.cluster * CLUSTER;
        let first_j = items[batch.item(place)].quad as usize * QUAD;
        let counts = |lane: usize| {
            scene.is_pair(first_i + usize::from(self.members[lane / QUAD]), first_j + lane % QUAD, entry.shift)
        };
        (0..L::Vector::LEN).map(|lane| u64::from(doubts >> lane & 1 == 1 && counts(lane)) << lane).sum()
    }

    #[inline(always)]
    fn add_totals(&self, pairs: &Measured<T, L>, terms: Interaction<L::Vector>, recent: &mut [L::Vector; EXCLUDED]) {
        let zero = self.stage.lanes.splat(0.0);
        recent[LENNARD_JONES] += pairs.counts.select(terms.lennard_jones, zero);
        recent[COULOMB] += pairs.counts.select(terms.coulomb, zero);
        for (sum, &[a, b]) in recent[VIRIAL..].iter_mut().zip(&VIRIAL_AXES) {
            *sum = (pairs.vector[a] * terms.force_over_r).mul_add(pairs.vector[b], *sum);
        }
    }
}

/// Moves the `recent` terms to the totals.
#[inline(always)]
fn widen_totals<T: Scalar, L: Lanes<T>>(lanes: L, recent: &mut [L::Vector; EXCLUDED], totals: &mut LaneTotals) {
    for (recent, totals) in recent.iter_mut().zip(totals) {
        let terms = std::mem::replace(recent, lanes.splat(0.0));
        for (total, &term) in totals.iter_mut().zip(terms.as_slice()) {
            *total += Into::<f64>::into(term);
        }
    }
}
