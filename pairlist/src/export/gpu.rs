//! Launches for `export.cu`.

use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Buffer, Grid, Program, Real, Result, WARP_SIZE, program, scratch};
use nearkin_warp_prims::Scanner;

use super::pairs::{PairCounts, Pairs};
use crate::state::ListState;
use crate::state::gpu::PairListArgs;
use crate::state::layout::Item;
use crate::tiles::gpu::LOOP_HEADER;

static EXPORT: Program = program!("export/export.cu", ARGS_HEADER, LOOP_HEADER);

shared! {
    header ARGS_HEADER = "nearkin-pairlist/export/gpu.rs", [];

    /// With no `starts` the kernels write `counts`, and otherwise the pairs.
    #[derive(Default)]
    fields ExportArgs {
        counts: Ptr<u32>,
        starts: ConstPtr<u64>,
        atoms: Ptr<[u32; 2]>,
        shifts: Ptr<Vec3<i32>>,
    }
}

scratch! {
    /// Each entry has a row of pairs, and then each atom has one of its exclusions.
    #[derive(Debug)]
    pub(crate) struct ExportRows {
        counts: Buffer<u32>,
        starts: Buffer<u64>,
        scanner: Scanner,
        tile_counts: Buffer<u64>,
    }
}

/// # Safety
/// The list is built, and `rows` has room for the counts or, with their starts, for the pairs.
unsafe fn fill<T: Real>(state: &ListState<T>, rows: ExportArgs, watch: Watch) -> Result<()> {
    let (device, entries, real) = (&state.device, state.tiles.entries.len(), T::CUDA_NAME);
    let list = PairListArgs::of(state).watched(watch);
    let grid = Grid::per_item(state.exclusions.rows());
    // SAFETY: the caller's promise.
    unsafe {
        device.launch(&EXPORT, &format!("list_live<{real}>"), Grid::new(entries, WARP_SIZE as u32), &[&list, &rows])?;
        device.launch(&EXPORT, &format!("list_excluded<{real}>"), grid, &[&list, &rows, &(entries as u64)])
    }
}

impl ExportRows {
    pub fn count_tiles(&mut self, items: &Buffer<Item>) -> Result<[u64; 3]> {
        let (device, totals) = (items.device(), &mut self.tile_counts);
        totals.resize_filled(3, 0)?;
        let grid = device.strided_grid(items.len(), Grid::THREADS, 4);
        // SAFETY: the count is that of the items, and there are three totals.
        unsafe { device.launch(&EXPORT, "count_tiles", grid, &[items, &(items.len() as u64), totals])? };
        totals.to_vec().map(|totals| [totals[0], totals[1], totals[2]])
    }

    pub fn find_pairs<T: Real>(&mut self, state: &ListState<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
        let entries = state.tiles.entries.len();
        self.counts.resize_for_overwrite(entries + state.exclusions.rows())?;
        let task = state.device.task(if out.is_some() { 3 } else { 1 });
        let live = task.part(1, || {
            // SAFETY: there is a count for each row.
            unsafe { fill(state, ExportArgs { counts: self.counts.ptr(), ..Default::default() }, task.watch()?)? };
            self.scanner.offsets(&self.counts, &mut self.starts)?;
            self.starts.read_one(entries)
        })?;
        let counts = PairCounts { live, excluded: self.starts.read_one(self.counts.len())? - live };

        if let Some(out) = out {
            out.resize(counts)?;
            let (starts, atoms, shifts) = (self.starts.const_ptr(), out.atoms.ptr(), out.shifts.ptr());
            let watch = task.watch()?;
            // SAFETY: the same kernels just counted these pairs.
            unsafe { fill(state, ExportArgs { counts: Ptr::NULL, starts, atoms, shifts }, watch)? };
            if watch.is_active() {
                state.device.synchronize()?;
            }
        }
        Ok(counts)
    }
}
