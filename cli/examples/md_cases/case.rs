//! Reads a case and its known answers. Units are nm, kJ/mol and elementary charges.
//!
//! The folder has `expected.json` and, for each case, `NAME.gro`, `NAME_neighbours.npy` and `NAME_forces_*.npy`.
//! The protein also has `NAME_types.npy`, `NAME_type_table.npy` and `NAME_exclusions.npy`. The others are SPC/E water.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ndarray::ArrayD;
use ndarray_npy::{ReadableElement, read_npy};
use nearkin::formats::{Numbers, Reader};
use nearkin::pairlist::{Device, Domain, PairList, Real};
use serde_json::Value;

pub struct Folder {
    path: PathBuf,
    expected: Value,
}

impl Folder {
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = path.join("expected.json");
        let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(&file)?)?);
        Ok(Self { expected: parse().with_context(|| format!("cannot read {}", file.display()))?, path })
    }

    /// The number at a path in `expected.json`, such as `parameters/cutoff`.
    pub fn number(&self, path: &str) -> Result<f64> {
        let value = self.expected.pointer(&format!("/{path}")).and_then(Value::as_f64);
        value.with_context(|| format!("expected.json has no number at {path}"))
    }

    /// The numbers of `NAME.npy`, in rows of `N`.
    fn rows<E: ReadableElement + Copy, const N: usize>(&self, name: &str) -> Result<Vec<[E; N]>> {
        let file = self.path.join(format!("{name}.npy"));
        let array: ArrayD<E> = read_npy(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let shape = array.shape();
        ensure!(shape.iter().skip(1).product::<usize>() == N, "{name}.npy has the shape {shape:?}, not rows of {N}");
        Ok(array.iter().copied().collect::<Vec<_>>().as_chunks().0.to_vec())
    }
}

pub struct Case<'a> {
    pub folder: &'a Folder,
    name: &'a str,
    pub positions: Vec<[f64; 3]>,
    pub domain: Domain<3>,
    /// Each atom's row in `table`.
    pub types: Vec<u32>,
    /// A charge, a sigma and an epsilon for each type.
    pub table: Vec<[f64; 3]>,
    exclusions: Vec<[u32; 2]>,
}

impl<'a> Case<'a> {
    pub fn read(folder: &'a Folder, name: &'a str) -> Result<Self> {
        let particles = Reader::new().read(folder.path.join(format!("{name}.gro")))?;
        let (Numbers::F64(coordinates), Some(cell)) = (&particles.coordinates, particles.cell) else {
            bail!("{name}.gro has no box");
        };
        let (positions, domain) = (coordinates.as_chunks().0.to_vec(), Domain::new(cell.vectors, cell.periodic)?);
        let mut case = Self { folder, name, positions, domain, types: vec![], table: vec![], exclusions: vec![] };
        if case.is_water() { case.set_water() } else { case.read_topology() }?;
        Ok(case)
    }

    pub fn is_water(&self) -> bool {
        self.name.starts_with("water")
    }

    /// Each molecule is an oxygen and two hydrogens, which exclude each other.
    fn set_water(&mut self) -> Result<()> {
        let (spce, atoms) = (|key| self.folder.number(&format!("parameters/spce/{key}")), self.positions.len() as u32);
        self.table = vec![[spce("q_O")?, spce("sigma_O")?, spce("epsilon_O")?], [spce("q_H")?, 0.0, 0.0]];
        self.types = (0..atoms).map(|atom| u32::from(atom % 3 > 0)).collect();
        self.exclusions = (0..atoms).step_by(3).flat_map(|o| [[o, o + 1], [o, o + 2], [o + 1, o + 2]]).collect();
        Ok(())
    }

    fn read_topology(&mut self) -> Result<()> {
        let (folder, name) = (self.folder, self.name);
        self.table = folder.rows(&format!("{name}_type_table"))?;
        self.types = self.by_atom::<u16, 1>("types")?.iter().map(|&[kind]| kind.into()).collect();
        let (last, count) = (self.types.iter().max().map_or(0, |&kind| kind as usize), self.table.len());
        ensure!(last < count, "an atom has the type {last}, and the table has {count} types");
        let exclusions = folder.rows::<u16, 2>(&format!("{name}_exclusions"))?;
        self.exclusions = exclusions.iter().map(|pair| pair.map(u32::from)).collect();
        Ok(())
    }

    /// The number at a path in this case's part of `expected.json`.
    pub fn number(&self, path: &str) -> Result<f64> {
        self.folder.number(&format!("{}/{path}", self.name))
    }

    /// This case's array that has a row for each atom.
    pub fn by_atom<E: ReadableElement + Copy, const N: usize>(&self, array: &str) -> Result<Vec<[E; N]>> {
        let (rows, atoms) = (self.folder.rows(&format!("{}_{array}", self.name))?, self.positions.len());
        ensure!(rows.len() == atoms, "the array of {array} has {} rows, and there are {atoms} atoms", rows.len());
        Ok(rows)
    }

    /// A list with the default radii, of the positions as `round` gives them.
    pub fn list<T: Real>(&self, device: &Device, cutoff: f64, round: fn(f64) -> T) -> Result<PairList<T>> {
        let positions: Vec<_> = self.positions.iter().map(|position| position.map(round)).collect();
        Ok(PairList::builder(device, cutoff).domain(self.domain).exclusions(&self.exclusions).build(&positions[..])?)
    }
}
