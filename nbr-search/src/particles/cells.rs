//! Cells that are given as arrays. The CPU makes domains of them, and a GPU its lattices, by `cells.cuh`.

use std::array::from_fn;

use nearkin_kernels::host::reserve;
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Buffer, Cause, Device, Error, Pod, Real, Result, Values};
use nearkin_sfc::Domain;
use nearkin_sfc::space::{LATTICE_HEADER, Lattice};

shared! {
    pub(super) header CELLS = "nearkin-nbr-search/particles/cells.rs", [LATTICE_HEADER];

    /// A cell as it was given, for the message if it has a fault.
    pub(crate) struct CheckedCell {
        vectors: [Vec3<f64>; 3],
        /// A bit for each axis.
        periodic: u32,
        /// The code of its fault, or zero.
        fault: u32,
    }

    /// Cells that are yet to be checked, and where they and their lattices go. Without any it is all zeros.
    pub(crate) struct CellArgs {
        words: ConstPtr<u32>,
        /// If it is null, all systems have `periodic`, which has a bit for each axis.
        flags: ConstPtr<u8>,
        checked: Ptr<CheckedCell>,
        lattices: Ptr<Lattice>,
        pub count: u64,
        /// From one system's flags to the next one's.
        flag_stride: u32,
        periodic: u32,
        dims: u32,
        real_words: u32,
    }
}

/// The cell of each system, and which of its vectors are periodic, as arrays that may be on the device.
///
/// They mean what they do in [`Domain::new`]. A GPU checks and reduces them itself, so nothing waits for them, and a
/// [graph](crate::Device::capture) replays a step while they change.
///
/// ```
/// use nearkin_nbr_search::{Cells, Device, NeighborList, Query, Search};
///
/// let device = Device::auto();
/// let (cell, flags) = (device.upload(&[[[4.0_f32, 0.0], [1.0, 4.0]]])?, device.upload(&[[1_u8, 0]])?);
/// let cells = Cells::new(&cell).periodic(&flags);
/// let mut search = Search::builder(&device).build_in_cell(&[[0.5, 0.0], [3.5, 0.0]], cells)?;
/// let mut list = NeighborList::new(&device);
/// search.run(&Query::within(1.5), &mut list)?;
/// assert_eq!(list.to_rows()?, [[1], [0]]);
/// # Ok::<(), nearkin_nbr_search::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Cells<'a, const D: usize> {
    words: Values<'a, u32>,
    real_words: usize,
    periodic: Option<Values<'a, [u8; D]>>,
    /// The number of systems, if all are open and there are no arrays.
    pub(super) open: Option<usize>,
}

impl<'a, const D: usize> Cells<'a, D> {
    /// A cell for each system, with one vector a row, periodic on every axis. Their precision need not be the search's.
    pub fn new<C: Real>(cells: impl Into<Values<'a, [[C; D]; D]>>) -> Self {
        const { assert!(D >= 1 && D <= 3, "a cell has 1 to 3 dimensions") };
        Self { words: cells.into().words(), real_words: size_of::<C>() / 4, periodic: None, open: None }
    }

    /// This many systems in open space. It costs nothing for each, so a bound on their number will do.
    pub fn open(systems: usize) -> Self {
        Self { open: Some(systems), ..Self::new::<f64>(&[]) }
    }

    /// Makes only the vectors periodic whose flag is not zero. There is one set of flags for all cells, or one for each.
    pub fn periodic(self, flags: impl Into<Values<'a, [u8; D]>>) -> Self {
        Self { periodic: Some(flags.into()), ..self }
    }

    /// The flags, if the host has one set for all. A kernel takes those as an argument, so a graph can hold them.
    fn flags_for_all(&self) -> Option<[u8; D]> {
        self.periodic.map_or(Some([1; D]), |flags| flags.on_host().filter(|sets| sets.len() == 1).map(|sets| sets[0]))
    }

    /// The number of cells, if the arrays' lengths suit each other and a search that `is_batch` or not.
    pub(super) fn count(&self, is_batch: bool) -> Result<usize> {
        let count = self.open.unwrap_or(self.words.len() / (self.real_words * D * D));
        if !is_batch && count != 1 {
            let message = format!("there are {count} cells and one system; give one cell, or batch indices");
            return Err(Cause::WrongLength.error("cell", message));
        }
        match self.periodic.map_or(1, |flags| flags.len()) {
            sets if sets == 1 || sets == count => Ok(count),
            sets => Err(Cause::WrongLength.error(
                "pbc",
                format!("there are {sets} sets of periodic flags and {count} cells; give one for all, or one for each"),
            )),
        }
    }
}

/// Copies of a [`Cells`]' arrays that were on the host, for a GPU, or else just their faults.
#[derive(Debug)]
pub(crate) struct StagedCells<const D: usize> {
    words: Buffer<u32>,
    flags: Buffer<[u8; D]>,
}

impl<const D: usize> StagedCells<D> {
    pub fn new(device: &Device) -> Self {
        Self { words: Buffer::new(device), flags: Buffer::new(device) }
    }

    pub fn resident<'a>(&'a mut self, cells: Cells<'a, D>) -> Result<Cells<'a, D>> {
        self.flags.clear();
        let periodic = match cells.periodic {
            Some(flags) if cells.flags_for_all().is_none() => Some(flags.resident(&mut self.flags, "pbc")?),
            flags => flags,
        };
        Ok(Cells { words: cells.words.resident(&mut self.words, "cell")?, periodic, ..cells })
    }

    /// Makes `buffer` report the faults that the last arrays had.
    pub fn pass_faults_to<V: Pod>(&self, buffer: &mut Buffer<V>) -> Result<()> {
        buffer.inherit_fault(&self.words).and_then(|()| buffer.inherit_fault(&self.flags))
    }
}

/// The domain of a cell, for positions of the type `T`. In a batch, an error is at the cell's `system`.
fn domain<T: Real, const D: usize>(cell: [[f64; D]; D], periodic: [bool; D], system: Option<u64>) -> Result<Domain<D>> {
    let domain = Domain::new(cell, periodic).and_then(|domain| domain.lattice().check_range::<T>().map(|()| domain));
    domain.map_err(|error| system.into_iter().fold(error, Error::at))
}

impl CheckedCell {
    /// Why the host refuses this cell, if it does.
    pub fn error<T: Real, const D: usize>(&self, system: Option<u64>) -> Option<Error> {
        let cell = from_fn(|row| from_fn(|k| self.vectors[row][k]));
        domain::<T, D>(cell, from_fn(|row| self.periodic >> row & 1 == 1), system).err()
    }
}

/// The domains of cells that are on the host.
pub(super) fn make_domains<T: Real, const D: usize>(cells: Cells<D>, is_batch: bool) -> Result<Vec<Domain<D>>> {
    let (words, flags) = (cells.words.on_host().unwrap_or_default(), cells.periodic.and_then(|flags| flags.on_host()));
    let mut domains = Vec::new();
    reserve(&mut domains, cells.count(is_batch)?)?;
    for (system, words) in words.chunks_exact(cells.real_words * D * D).enumerate() {
        let entry = |at: usize| match cells.real_words {
            1 => f32::from_bits(words[at]).into(),
            _ => bytemuck::cast([words[2 * at], words[2 * at + 1]]),
        };
        let periodic = flags.map_or([true; D], |flags| flags[system % flags.len()].map(|flag| flag != 0));
        let cell = from_fn(|row| from_fn(|k| entry(row * D + k)));
        domains.push(domain::<T, D>(cell, periodic, is_batch.then_some(system as u64))?);
    }
    Ok(domains)
}

/// Sizes `checked` and `lattices` for `cells`, which are on their GPU. `ingest` fills them.
pub(super) fn cell_args<const D: usize>(
    cells: Cells<D>,
    is_batch: bool,
    checked: &mut Buffer<CheckedCell>,
    lattices: &mut Buffer<Lattice>,
) -> Result<CellArgs> {
    let count = cells.count(is_batch)?;
    checked.resize_for_overwrite(count)?;
    // Otherwise they are those of earlier cells, which may not have changed.
    if lattices.len() != count {
        lattices.resize_filled(count, 0)?;
    }
    let for_all = cells.flags_for_all();
    let flags = cells.periodic.filter(|_| for_all.is_none());
    Ok(CellArgs {
        words: cells.words.const_ptr(),
        flags: flags.map_or(ConstPtr::NULL, |flags| flags.const_ptr().cast()),
        checked: checked.ptr(),
        lattices: lattices.ptr(),
        count: count as u64,
        flag_stride: flags.map_or(0, |flags| if flags.len() == 1 { 0 } else { D as u32 }),
        periodic: for_all.iter().flatten().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag != 0)),
        dims: D as u32,
        real_words: cells.real_words as u32,
    })
}
