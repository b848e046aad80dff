//! Forces on water by a plain scalar loop over an atom-by-atom list, in float32, on one thread.
//!
//! The loop reads atoms in the order of our list's curve, meets each pair once, and keeps the force on atom i in
//! registers. Pairs are grouped by their periodic shift, so it computes no nearest image. As in our row, the list
//! is given, and the time includes handing the forces back in the caller's order.

use std::array::from_fn;
use std::time::Instant;

use anyhow::Result;
use nearkin_pairlist::Domain;
use nearkin_pairlist::inspect::{Contents, Tile};

use crate::clock;

type Vector = [f32; 3];

/// Lennard-Jones from a table of two types, and a reaction field.
pub struct Physics {
    pub cutoff: f32,
    /// By type, times the square root of Coulomb's constant.
    pub charges: [f32; 2],
    /// For each pair of types, the factors of `r^-14` and of `-r^-8` in the force over the distance.
    pub lennard_jones: [[[f32; 2]; 2]; 2],
    /// The reaction field's `2 k`.
    pub field: f32,
}

#[derive(Clone, Copy, Default)]
struct Atom {
    position: Vector,
    charge: f32,
    kind: u32,
}

/// One atom under one shift, whose partners end at this index.
struct Row {
    atom: u32,
    offset: Vector,
    end: usize,
}

/// An atom-by-atom half list.
#[derive(Default)]
pub struct Verlet {
    rows: Vec<Row>,
    partners: Vec<u32>,
}

/// A cluster of 8 atoms under one shift, with its quads of 4 and their live pairs.
struct ClusterRow {
    cluster: usize,
    offset: Vector,
    quads: Vec<(u32, u32)>,
}

pub struct Scalar {
    physics: Physics,
    /// Padded to whole clusters.
    atoms: Vec<Atom>,
    order: Vec<u32>,
    /// Both slots, and the offset of the first.
    excluded: Vec<([usize; 2], Vector)>,
    /// The tiles that our list computes.
    clusters: Vec<ClusterRow>,
}

fn plus(a: Vector, b: Vector) -> Vector {
    from_fn(|k| a[k] + b[k])
}

fn minus(a: Vector, b: Vector) -> Vector {
    from_fn(|k| a[k] - b[k])
}

fn square([x, y, z]: Vector) -> f32 {
    x * x + y * y + z * z
}

impl Scalar {
    /// The atoms of each excluded pair are within the cutoff as `positions` gives them, with no shift.
    pub fn new(
        physics: Physics,
        (positions, domain): (&[Vector], &Domain<3>),
        kind_of: impl Fn(usize) -> usize,
        exclusions: &[[u32; 2]],
        list: Contents,
    ) -> Self {
        let Contents { order, wraps, mut tiles } = list;
        let less = |point: Vector, shift: [i32; 3]| domain.vector([0.0; 3], point, shift.map(|x| -x)).map(|x| x as f32);
        let (mut atoms, mut slots) = (vec![Atom::default(); order.len().next_multiple_of(8)], vec![0; order.len()]);
        for (slot, atom) in order.iter().map(|&atom| atom as usize).enumerate() {
            let (position, kind) = (less(positions[atom], wraps[slot]), kind_of(atom));
            (atoms[slot], slots[atom]) = (Atom { position, charge: physics.charges[kind], kind: kind as u32 }, slot);
        }
        let with_offset = |[i, j]: [usize; 2]| ([i, j], less([0.0; 3], from_fn(|k| wraps[j][k] - wraps[i][k])));
        let mut excluded: Vec<_> =
            exclusions.iter().map(|pair| with_offset(pair.map(|atom| slots[atom as usize]))).collect();
        excluded.sort_unstable_by_key(|&(slots, _)| slots);

        tiles.retain(|tile| tile.is_inner);
        tiles.sort_unstable_by_key(|tile| (tile.cluster, tile.shift, tile.quad));
        let row = |tiles: &[Tile]| ClusterRow {
            cluster: tiles[0].cluster as usize,
            offset: less([0.0; 3], tiles[0].shift),
            quads: tiles.iter().map(|tile| (tile.quad, tile.live)).collect(),
        };
        let clusters = tiles.chunk_by(|a, b| (a.cluster, a.shift) == (b.cluster, b.shift)).map(row).collect();
        Self { physics, atoms, order, excluded, clusters }
    }

    /// The live pairs of the tiles that are closer than `radius`, atom by atom.
    pub fn list(&self, radius: f32) -> Verlet {
        let mut list = Verlet::default();
        for &ClusterRow { cluster, offset, ref quads } in &self.clusters {
            for i in 0..8 {
                let (atom, start) = (8 * cluster + i, list.partners.len());
                let own = plus(self.atoms[atom].position, offset);
                let live = quads.iter().flat_map(|&(quad, live)| {
                    (0..4).filter(move |j| live >> (4 * i as u32 + j) & 1 == 1).map(move |j| 4 * quad + j)
                });
                list.partners
                    .extend(live.filter(|&j| square(minus(own, self.atoms[j as usize].position)) < radius * radius));
                if list.partners.len() > start {
                    list.rows.push(Row { atom: atom as u32, offset, end: list.partners.len() });
                }
            }
        }
        list
    }

    /// The median time of the forces from `list` in milliseconds, and those forces.
    pub fn time(&self, list: &Verlet, runs: Option<usize>) -> Result<(f64, Vec<Vector>)> {
        let (mut by_slot, mut forces) = (vec![[0.0; 3]; self.atoms.len()], vec![[0.0; 3]; self.order.len()]);
        let times = clock::repeat(runs, || {
            let start = Instant::now();
            by_slot.fill([0.0; 3]);
            self.add_pairs(list, &mut by_slot);
            self.add_excluded(&mut by_slot);
            self.order.iter().zip(&by_slot).for_each(|(&atom, &force)| forces[atom as usize] = force);
            Ok(start.elapsed())
        })?;
        Ok((times.median, forces))
    }

    fn add_pairs(&self, list: &Verlet, forces: &mut [Vector]) {
        let Physics { cutoff, lennard_jones, field, .. } = self.physics;
        // With equal lengths, one bounds check serves both arrays.
        let (atoms, mut start) = (&self.atoms[..forces.len()], 0);
        for row in &list.rows {
            let own = atoms[row.atom as usize];
            let (center, table) = (plus(own.position, row.offset), lennard_jones[own.kind as usize]);
            let mut sum = [0.0; 3];
            for &j in &list.partners[start..row.end] {
                let other = &atoms[j as usize];
                let vector = minus(center, other.position);
                let distance2 = square(vector);
                if distance2 < cutoff * cutoff {
                    let inverse2 = 1.0 / distance2;
                    let (inverse6, [c12, c6]) = (inverse2 * inverse2 * inverse2, table[other.kind as usize & 1]);
                    let coulomb = own.charge * other.charge * (inverse2 * inverse2.sqrt() - field);
                    let scale = (c12 * inverse6 - c6) * inverse6 * inverse2 + coulomb;
                    let force = vector.map(|x| x * scale);
                    sum = plus(sum, force);
                    forces[j as usize] = minus(forces[j as usize], force);
                }
            }
            forces[row.atom as usize] = plus(forces[row.atom as usize], sum);
            start = row.end;
        }
    }

    fn add_excluded(&self, forces: &mut [Vector]) {
        for &([i, j], offset) in &self.excluded {
            let (own, other) = (self.atoms[i], self.atoms[j]);
            let scale = -own.charge * other.charge * self.physics.field;
            let force = minus(plus(own.position, offset), other.position).map(|x| x * scale);
            forces[i] = plus(forces[i], force);
            forces[j] = minus(forces[j], force);
        }
    }
}
