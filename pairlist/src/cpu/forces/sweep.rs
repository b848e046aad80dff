//! One task's entries: stages their atoms, runs the passes, and adds the forces to the task's blocks.
//!
//! A block has the x, y and z of the forces on each quad of a super-cluster.

use bytemuck::cast_slice_mut;
use nearkin_kernels::Result;

use super::EXCLUDED;
use super::field::{CHARGE, EPSILON, Field, SIGMA, TYPE, Terms, type_of};
use super::law::{CHARGE_SHARE, EPSILON_SHARE, Law, Own};
use super::masked::MaskedTiles;
use super::pass::{LaneTotals, Other, Pass, Stage};
use crate::cpu::batch::{Batch, CLUSTERS, Places, QUADS, Rows};
use crate::cpu::scene::{List, Quad, Scene};
use crate::cpu::simd::{Kernel, Lanes, Scalar, prefetch};
use crate::cpu::sums::Blocks;
use crate::layout::{CLUSTER, MAX_ITEMS, QUAD, SUPER_CLUSTER};
use crate::model::{Dispersion, Electrostatics};

/// A super-cluster's atoms, a row each, and the forces on them from its entries so far.
///
/// In each cluster those with an epsilon come first, so that the vectors after them skip the Lennard-Jones term. In
/// water that is half of the vectors.
struct Members<T> {
    /// The atom of the cluster in each row.
    order: [u8; SUPER_CLUSTER],
    /// How many rows of each cluster need the term.
    dispersing: [usize; CLUSTERS],
    position: [Rows<T>; 3],
    charge: Rows<T>,
    sigma: Rows<T>,
    epsilon: Rows<T>,
    /// With room to read past the last.
    table_rows: [usize; SUPER_CLUSTER + CLUSTER / 2],
    forces: [Rows<T>; 3],
}

impl<T: Scalar> Members<T> {
    #[inline(always)]
    fn new() -> Self {
        let rows = Rows::zeros();
        let (position, charge, sigma, epsilon, forces) = ([rows; 3], rows, rows, rows, [rows; 3]);
        let table_rows = [0; SUPER_CLUSTER + CLUSTER / 2];
        Self {
            order: [0; SUPER_CLUSTER],
            dispersing: [0; CLUSTERS],
            position,
            charge,
            sigma,
            epsilon,
            table_rows,
            forces,
        }
    }

    #[inline(always)]
    fn stage(&mut self, scene: &Scene<T>, field: &Field<T>, super_cluster: usize) {
        let points = &scene.points[super_cluster * SUPER_CLUSTER..][..SUPER_CLUSTER];
        let quads = &field.quads[super_cluster * QUADS..][..QUADS];
        // With no charges, that term is all that tells of two atoms in one place.
        let needs_all = field.terms.electrostatics == Electrostatics::None;
        for cluster in 0..CLUSTERS {
            let (mut front, mut back) = (0, CLUSTER);
            for member in 0..CLUSTER {
                let slot = cluster * CLUSTER + member;
                let (parameters, k) = (&quads[slot / QUAD], slot % QUAD);
                let disperses = needs_all | (parameters[EPSILON][k] != T::zero());
                let row = (cluster * CLUSTER + if disperses { front } else { back - 1 }) % SUPER_CLUSTER;
                (front, back) = (front + usize::from(disperses), back - usize::from(!disperses));
                self.order[row] = member as u8;
                for (rows, value) in self.position.iter_mut().zip(points[slot].position) {
                    rows.0[row] = [value; QUAD];
                }
                self.charge.0[row] = [parameters[CHARGE][k] * T::from_f64(CHARGE_SHARE); QUAD];
                self.sigma.0[row] = [parameters[SIGMA][k]; QUAD];
                self.epsilon.0[row] = [parameters[EPSILON][k] * T::from_f64(EPSILON_SHARE); QUAD];
                self.table_rows[row] = type_of(parameters[TYPE][k]) * field.constants.types as usize;
            }
            self.dispersing[cluster] = front;
        }
    }

    /// Runs the passes of one cluster.
    #[inline(always)]
    fn run<L: Lanes<T>>(
        &mut self,
        (stage, terms): (&Stage<T, L>, Terms),
        (cluster, places): (usize, &Places),
        masked: &mut MaskedTiles<T, L>,
        others: &mut [Other<T, L::Vector>; MAX_ITEMS],
        totals: &mut LaneTotals,
    ) {
        let (lanes, [x, y, z]) = (stage.lanes, stage.scene.offset(stage.entry.shift));
        for vector in 0..CLUSTER / L::ROWS {
            let (row, [xs, ys, zs]) = (cluster * CLUSTER + vector * L::ROWS, &self.position);
            let position = [lanes.load(&xs.0, row) - x, lanes.load(&ys.0, row) - y, lanes.load(&zs.0, row) - z];
            let own = Own {
                charge: lanes.load(&self.charge.0, row),
                sigma: lanes.load(&self.sigma.0, row),
                epsilon: lanes.load(&self.epsilon.0, row),
                table_rows: self.table_rows[row..].first_chunk().copied().unwrap_or_default(),
            };
            let disperses = vector * L::ROWS < self.dispersing[cluster];
            let terms = Terms { dispersion: if disperses { terms.dispersion } else { Dispersion::None }, ..terms };
            let members = &self.order[row..][..L::ROWS];
            let pass = Pass { stage, cluster, places, dead: masked.dead_lanes(members), members, position, own };
            let forces = pass.run(terms, others, totals);
            for (Rows(rows), &force) in self.forces.iter_mut().zip(&forces) {
                lanes.store(lanes.load(rows, row) + force, rows, row);
            }
        }
    }

    /// Moves the forces to the super-cluster's block.
    #[inline(always)]
    fn hand_over(&mut self, block: &mut [Quad<T>]) {
        let block = &mut block[..QUADS];
        for (axis, Rows(rows)) in self.forces.iter_mut().enumerate() {
            for (row, lanes) in rows.iter_mut().enumerate() {
                let slot = row / CLUSTER * CLUSTER + usize::from(self.order[row]) % CLUSTER;
                let [a, b, c, d] = std::mem::take(lanes);
                block[slot / QUAD][axis][slot % QUAD] += (a + b) + (c + d);
            }
        }
    }
}

pub(super) struct Sweep<'a, T> {
    pub scene: &'a Scene<'a, T>,
    pub field: &'a Field<'a, T>,
    pub list: List<'a>,
    pub blocks: &'a mut Blocks<T>,
}

impl<T: Scalar> Kernel<T> for Sweep<'_, T> {
    /// The totals, if the terms have them.
    type Output = Result<[f64; EXCLUDED + 1]>;

    #[inline(always)]
    fn run<L: Lanes<T>>(self, lanes: L) -> Self::Output {
        let (Self { scene, field, list, blocks }, zero) = (self, lanes.splat(0.0));
        let (law, mut members, mut totals) = (Law::new(lanes, field), Members::new(), LaneTotals::default());
        let (mut batch, mut places, mut masked) = (Batch::EMPTY, Places::EMPTY, MaskedTiles::new(lanes));
        let blank = Other { reactions: [zero; 3], position: Default::default(), parameters: Default::default() };
        let mut others = [blank; MAX_ITEMS];
        let mut later = list.entries.iter().skip(1);
        for entries in list.entries.chunk_by(|a, b| a.super_cluster == b.super_cluster) {
            let super_cluster = entries[0].super_cluster as usize;
            members.stage(scene, field, super_cluster);
            for entry in entries {
                let mut upcoming =
                    later.next().map_or(&[][..], |entry| list.items_of(entry)).chunks(MAX_ITEMS / CLUSTERS);
                let (items, masks) = (list.items_of(entry), list.masks_of(entry));
                batch.fill(entry, items, |item| item.inner);
                for (other, &item) in others.iter_mut().zip(&batch.items[..batch.len]) {
                    let quad = items[usize::from(item)].quad as usize;
                    other.position = scene.quads[quad];
                    other.parameters = field.quads[quad];
                    other.reactions = [zero; 3];
                }

                let stage = Stage { lanes, scene, law: &law, entry, items, batch: &batch };
                for cluster in 0..CLUSTERS {
                    // The passes wait for no memory, so the next entry's atoms can arrive meanwhile.
                    for quad in upcoming.next().unwrap_or_default().iter().map(|item| item.quad as usize) {
                        prefetch(scene.quads, quad);
                        prefetch(field.quads, quad);
                        blocks.prefetch(quad / QUADS, quad % QUADS * 3 * QUAD);
                    }
                    let places = batch.places(cluster, &mut places);
                    if places.len() > 0 {
                        masked.read(masks, &batch, (cluster, places));
                        members.run((&stage, field.terms), (cluster, places), &mut masked, &mut others, &mut totals);
                    }
                }

                for (other, &item) in others.iter().zip(&batch.items[..batch.len]) {
                    let quad = items[usize::from(item)].quad as usize;
                    let [xs, ys, zs] = &mut cast_slice_mut::<T, Quad<T>>(blocks.block(quad / QUADS)?)[quad % QUADS];
                    lanes.add_rows(other.reactions[0], xs);
                    lanes.add_rows(other.reactions[1], ys);
                    lanes.add_rows(other.reactions[2], zs);
                }
            }
            members.hand_over(cast_slice_mut(blocks.block(super_cluster)?));
        }
        Ok(std::array::from_fn(|k| totals.get(k).map_or(0.0, |lanes| lanes.iter().sum())))
    }
}
