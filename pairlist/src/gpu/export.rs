//! Launches for `export.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::progress::Watch;
use nearkin_kernels::{Buffer, Device, Grid, Program, Real, Result};
use nearkin_warp_prims::Scanner;

use super::scene::Scene;
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::Pairs;
use crate::backend::PairCounts;
use crate::state::State;

static EXPORT: Program = Program::new("export.cu", include_str!("../../cuda/export.cu"), HEADERS);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    counts: u64,
    starts: u64,
    atoms: u64,
    shifts: u64,
}

#[derive(Debug)]
pub(super) struct Exporter {
    counts: Buffer<u32>,
    starts: Buffer<u64>,
    scanner: Scanner,
}

/// # Safety
/// The list is built, and `rows` has room for the counts or, with their starts, for the pairs.
unsafe fn fill<T: Real>(state: &State<T>, rows: Rows, watch: Watch) -> Result<()> {
    let (device, entries, real) = (&state.device, state.tiles.entries.len(), T::CUDA_NAME);
    let scene = Scene::of(state).watched(watch);
    let grid = Grid::covering(state.exclusions.rows(), THREADS);
    // SAFETY: the caller's promise.
    unsafe {
        device.launch(&EXPORT, &format!("list_live<{real}>"), Grid::new(entries, WARP_SIZE), &[&scene, &rows])?;
        device.launch(&EXPORT, &format!("list_excluded<{real}>"), grid, &[&scene, &rows, &(entries as u64)])
    }
}

impl Exporter {
    pub fn new(device: &Device) -> Self {
        Self { counts: Buffer::new(device), starts: Buffer::new(device), scanner: Scanner::new(device) }
    }

    pub fn find_pairs<T: Real>(&mut self, state: &State<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
        let entries = state.tiles.entries.len();
        self.counts.resize_for_overwrite(entries + state.exclusions.rows())?;
        let task = state.device.task(if out.is_some() { 3 } else { 1 });
        let live = task.part(1, || {
            // SAFETY: there is a count for each row.
            unsafe { fill(state, Rows { counts: self.counts.address(), ..Rows::zeroed() }, task.watch()?)? };
            self.scanner.offsets(&self.counts, &mut self.starts)?;
            self.starts.read_one(entries)
        })?;
        let counts = PairCounts { live, excluded: self.starts.read_one(self.counts.len())? - live };

        if let Some(out) = out {
            out.resize(counts)?;
            let (starts, atoms, shifts) = (self.starts.address(), out.atoms.address(), out.shifts.address());
            let watch = task.watch()?;
            // SAFETY: the same kernels just counted these pairs.
            unsafe { fill(state, Rows { counts: 0, starts, atoms, shifts }, watch)? };
            if watch.is_active() {
                state.device.synchronize()?;
            }
        }
        Ok(counts)
    }
}
