//! The pairs within the cutoff, from every image of every atom, and which of them are excluded.

use std::collections::{BTreeSet, HashSet};

use nearkin_kernels::Real;
use nearkin_nbr_search::oracle as search;
use nearkin_sfc::Domain;
use rayon::prelude::*;

/// Atoms at one moment.
#[derive(Clone, Copy, Debug)]
pub struct System<'a, T> {
    /// The space that they are in.
    pub domain: Domain<3>,
    /// As a list is given them.
    pub positions: &'a [[T; 3]],
    /// Pairs are strictly closer than this.
    pub cutoff: f64,
    /// As a list is given them.
    pub exclusions: &'a [[u32; 2]],
}

/// `[i, j]` and the shift, turned as in [`Pairs`](crate::Pairs).
pub type PairKey = ([u32; 2], [i32; 3]);

/// An image of atom j, seen from atom i.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AtomPair {
    /// `[i, j]`.
    pub atoms: [u32; 2],
    /// The image of j.
    pub shift: [i32; 3],
    /// From i to that image.
    pub vector: [f64; 3],
    /// The length of that.
    pub distance: f64,
    /// Whether the atoms are on the list of exclusions, and this is their nearest image.
    pub is_excluded: bool,
}

impl AtomPair {
    /// The same from both sides.
    pub fn key(&self) -> PairKey {
        key(self.atoms, self.shift)
    }
}

pub(super) fn key([i, j]: [u32; 2], shift: [i32; 3]) -> PairKey {
    if i < j || (i == j && shift > [0; 3]) { ([i, j], shift) } else { ([j, i], shift.map(|cells| -cells)) }
}

/// All pairs of atom `i`, by j and then shift. It takes one pass over the atoms and one over the exclusions.
///
/// Of images that are equally near, the one with the least key is excluded.
pub fn row<T: Real>(system: &System<T>, i: usize) -> Vec<AtomPair> {
    row_from(system, i, 0)
}

/// The part of a [`row`] whose j is `first` or later.
fn row_from<T: Real>(system: &System<T>, i: usize, first: usize) -> Vec<AtomPair> {
    let (own, i) = (system.positions[i], i as u32);
    let mut row: Vec<AtomPair> = search::row(&system.domain, own, &system.positions[first..], |_| system.cutoff)
        .into_iter()
        .map(|search::Neighbor { index, shift, vector, distance }| AtomPair {
            atoms: [i, first as u32 + index],
            shift,
            vector,
            distance,
            is_excluded: false,
        })
        .filter(|pair| pair.atoms != [i, i] || pair.shift != [0; 3])
        .collect();

    let partners: HashSet<u32> = system.exclusions.iter().filter(|pair| pair.contains(&i)).flatten().copied().collect();
    for images in row.chunk_by_mut(|a, b| a.atoms == b.atoms) {
        let j = images[0].atoms[1];
        let nearest = images.iter_mut().min_by(|a, b| a.distance.total_cmp(&b.distance).then(a.key().cmp(&b.key())));
        nearest.expect("no chunk is empty").is_excluded = j != i && partners.contains(&j);
    }
    row
}

/// Every pair once, from the side of its key, and sorted by that.
pub fn pairs<T: Real>(system: &System<T>) -> Vec<AtomPair> {
    let half = |i| row_from(system, i, i).into_iter().filter(|pair| pair.key() == (pair.atoms, pair.shift));
    (0..system.positions.len()).into_par_iter().flat_map_iter(half).collect()
}

/// The nearest image of each exclusion that is not within the cutoff, from the lower atom.
pub fn excluded_beyond_cutoff<T: Real>(system: &System<T>) -> Vec<AtomPair> {
    let exclusions: BTreeSet<_> = system.exclusions.iter().map(|&[i, j]| [i.min(j), i.max(j)]).collect();
    let nearest = |atoms: [u32; 2]| {
        let [from, to] = atoms.map(|atom| system.positions[atom as usize]);
        let (plain, mut radius) = (system.domain.distance(from, to, [0; 3]), system.cutoff);
        loop {
            let images = search::row(&system.domain, from, &[to], |_| radius).into_iter();
            if let Some(image) = images.min_by(|a, b| a.distance.total_cmp(&b.distance).then(a.shift.cmp(&b.shift))) {
                let search::Neighbor { shift, vector, distance, .. } = image;
                return AtomPair { atoms, shift, vector, distance, is_excluded: true };
            }
            radius = (2.0 * radius).max(plain * 1e-9).max(f64::MIN_POSITIVE.sqrt());
        }
    };
    exclusions.into_iter().filter(|[i, j]| i != j).map(nearest).filter(|pair| pair.distance >= system.cutoff).collect()
}
