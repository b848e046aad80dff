//! Generated water: copies of one disordered periodic cube, with the atoms in random order.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::Arc;

use nearkin_pairlist::{Domain, Real};
use nearkin_testkit::Rng;
use rayon::prelude::*;

use super::molecule::{Molecule, Vector, dot};
use crate::Inputs;

/// A cube of 3 nm holds this many molecules.
const PER_CUBE: usize = 895;
/// The least distance between two oxygens, and between any atoms of two molecules.
const OXYGEN_GAP: f64 = 0.25;
const ATOM_GAP: f64 = 0.14;
/// A cube with no room after this many tries is begun again. Only very small ones jam.
const TRIES: usize = 100_000;

pub struct Water {
    pub molecules: Vec<Molecule>,
    /// For each atom, three times its molecule plus its place in [`Molecule::sites`].
    pub sites: Vec<u32>,
    /// The atoms of each molecule.
    pub atoms: Vec<[u32; 3]>,
    pub domain: Domain<3>,
    /// The copies of one cube along each axis. A droplet counts as one.
    shape: [usize; 3],
}

/// A periodic box with about `atoms` atoms.
pub fn bulk(inputs: &mut Inputs, atoms: usize) -> Arc<Water> {
    inputs.shared("water".to_owned(), atoms, || {
        let cubes = (atoms / 3) as f64 / PER_CUBE as f64;
        let across = cubes.cbrt().round().max(1.0);
        let shape = [across, across, (cubes / (across * across)).round().max(1.0)].map(|cubes| cubes as usize);
        let copies: usize = shape.iter().product();
        let cube = Cube::new((atoms / 3 + copies / 2) / copies);
        let domain = Domain::periodic(shape.map(|cubes| cubes as f64 * cube.side)).expect("a box has a volume");
        Water::shuffled(cube.repeat(shape), domain, shape)
    })
}

/// A ball of about `atoms` atoms in open space.
pub fn droplet(inputs: &mut Inputs, atoms: usize) -> Arc<Water> {
    inputs.shared("droplet".to_owned(), atoms, || {
        let (count, cube) = (atoms / 3, Cube::new(PER_CUBE.min(atoms)));
        let across = (6.0 / PI * count as f64 / cube.molecules.len() as f64).cbrt().ceil();
        let mut molecules = cube.repeat([across as usize; 3]);
        let from_middle = |molecule: &Molecule| {
            let offset = molecule.center.map(|x| x - 0.5 * across * cube.side);
            dot(offset, offset)
        };
        molecules.select_nth_unstable_by(count, |a, b| from_middle(a).total_cmp(&from_middle(b)));
        molecules.truncate(count);
        Water::shuffled(molecules, Domain::open(), [1; 3])
    })
}

impl Water {
    fn shuffled(molecules: Vec<Molecule>, domain: Domain<3>, shape: [usize; 3]) -> Self {
        let mut sites: Vec<u32> = (0..3 * molecules.len() as u32).collect();
        Rng::new(12).shuffle(&mut sites);
        let mut atoms = vec![[0; 3]; molecules.len()];
        for (atom, &site) in sites.iter().enumerate() {
            atoms.as_flattened_mut()[site as usize] = atom as u32;
        }
        Self { molecules, sites, atoms, domain, shape }
    }

    /// The periodic cube that this box repeats, and the number of its copies.
    pub fn cube(&self) -> (Self, usize) {
        let copies: usize = self.shape.iter().product();
        let cell = from_fn(|axis| self.domain.cell()[axis].map(|x| x / self.shape[axis] as f64));
        let domain = Domain::new(cell, self.domain.periodic_axes()).expect("a cube has a volume");
        (Self::shuffled(self.molecules[..self.molecules.len() / copies].to_vec(), domain, [1; 3]), copies)
    }

    pub fn positions<T: Real>(&self) -> Vec<[T; 3]> {
        let by_molecule: Vec<_> = self.molecules.par_iter().map(rounded_sites).collect();
        let mut positions = Vec::new();
        self.scatter(&by_molecule, &mut positions);
        positions
    }

    /// Overwrites `positions` with the sites of each molecule, in the order of the atoms.
    pub fn scatter<T: Real>(&self, by_molecule: &[[[T; 3]; 3]], positions: &mut Vec<[T; 3]>) {
        let by_site = by_molecule.as_flattened();
        self.sites.par_iter().map(|&site| by_site[site as usize]).collect_into_vec(positions);
    }

    /// The three pairs in each molecule.
    pub fn exclusions(&self) -> Vec<[u32; 2]> {
        self.atoms.iter().flat_map(|&[a, b, c]| [[a, b], [a, c], [b, c]]).collect()
    }

    /// 0 for an oxygen and 1 for a hydrogen.
    pub fn kind(&self, atom: usize) -> usize {
        usize::from(!self.sites[atom].is_multiple_of(3))
    }

    /// Whether two atoms at this distance are in one molecule, and not in two images of it.
    pub fn excludes(&self, [i, j]: [usize; 2], distance: f64) -> bool {
        self.sites[i] / 3 == self.sites[j] / 3 && distance < 0.2
    }
}

pub fn rounded_sites<T: Real>(molecule: &Molecule) -> [[T; 3]; 3] {
    molecule.sites().map(|site| site.map(T::from_f64))
}

/// A periodic cube at the density of water.
struct Cube {
    side: f64,
    molecules: Vec<Molecule>,
}

impl Cube {
    /// Adds molecules at random, each where it overlaps no earlier one.
    fn new(count: usize) -> Self {
        let side = 3.0 * (count as f64 / PER_CUBE as f64).cbrt();
        let square = |a: Vector, b: Vector| {
            // No two atoms are much over one side apart.
            let gaps = from_fn(|k| (a[k] - b[k]).abs().min(((a[k] - b[k]).abs() - side).abs()));
            dot(gaps, gaps)
        };
        let overlap = |a: &[Vector; 3], b: &[Vector; 3]| {
            let (oxygens, reach) = (square(a[0], b[0]), ATOM_GAP + 0.2);
            oxygens < reach * reach
                && (oxygens < OXYGEN_GAP * OXYGEN_GAP
                    || a.iter().any(|&a| b.iter().any(|&b| square(a, b) < ATOM_GAP * ATOM_GAP)))
        };
        let (mut rng, mut placed) = (Rng::new(11), Vec::<(Molecule, [Vector; 3])>::new());
        while placed.len() < count {
            let mut tries = (0..TRIES).map(|_| Molecule::random(&mut rng, side)).map(|new| (new, new.sites()));
            match tries.find(|(_, sites)| !placed.iter().any(|(_, others)| overlap(sites, others))) {
                Some(found) => placed.push(found),
                None => placed.clear(),
            }
        }
        Self { side, molecules: placed.into_iter().map(|(molecule, _)| molecule).collect() }
    }

    fn repeat(&self, [nx, ny, nz]: [usize; 3]) -> Vec<Molecule> {
        let count = self.molecules.len();
        let molecule = |index: usize| {
            let (copy, original) = (index / count, self.molecules[index % count]);
            let corner = [copy % nx, copy / nx % ny, copy / (nx * ny)];
            Molecule { center: from_fn(|k| original.center[k] + corner[k] as f64 * self.side), ..original }
        };
        (0..count * nx * ny * nz).into_par_iter().map(molecule).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::pairlist::GPU_ATOMS;
    use crate::rows::search::expected::Expected;
    use crate::rows::search::input::SearchInput;

    #[test]
    fn the_large_box_has_the_size_of_the_peers_input() {
        let water = bulk(&mut Inputs::default(), GPU_ATOMS);
        assert_eq!((water.sites.len(), water.shape), (1_052_520, [7, 7, 8]));
        let (cube, copies) = water.cube();
        assert_eq!((cube.molecules.len(), cube.domain.cell()[2], copies), (895, [0.0, 0.0, 3.0], 392));
        assert_eq!(water.domain.cell(), [[21.0, 0.0, 0.0], [0.0, 21.0, 0.0], [0.0, 0.0, 24.0]]);
    }

    #[test]
    fn molecules_keep_their_shape_and_their_distance() {
        for water in [bulk, droplet].map(|make| make(&mut Inputs::default(), 600)) {
            let input = SearchInput::new(water.positions::<f64>(), water.domain, OXYGEN_GAP);
            let oracle = Expected::new(&input);
            for i in 0..600 {
                let mut partners = 0;
                for pair in oracle.neighbors(i) {
                    let j = pair.index as usize;
                    let hydrogens = water.kind(i) + water.kind(j);
                    if water.excludes([i, j], pair.distance) {
                        assert!((pair.distance - [0.0, 0.1, 0.163_299][hydrogens]).abs() < 1e-6, "{pair:?}");
                        partners += 1;
                    } else {
                        assert!(hydrogens > 0 && pair.distance >= ATOM_GAP, "{pair:?}");
                    }
                }
                assert_eq!(partners, 2);
            }
        }
    }
}
