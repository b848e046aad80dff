//! The launches of `transfer/transfer.cu`.

use nearkin_kernels::source::{ConstPtr, Ptr};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, WARP_SIZE};
use nearkin_warp_prims::BLOCK_HEADER;

use crate::points::{POINTS_HEADER, Points};

shared! {
    header DECLARED = "nearkin-mesh/transfer/gpu.rs", [POINTS_HEADER];

    /// A block sums at most this many points of a tile. Fewer have a finer unit.
    const CHUNK: usize = 4096;

    /// What follows the nodes' sums. It starts as zeros too.
    struct SumsStatus {
        /// The weight that one unit is.
        unit: f64,
        chunks: u64,
    }

    /// The points of a tile from the `first` on.
    struct TileChunk {
        tile: u32,
        first: u32,
    }

    pub(crate) fields SumsArgs<T> {
        /// Two for each node.
        words: Ptr<T>,
        status: Ptr<SumsStatus>,
    }
}

pub(crate) const SUMS_HEADER: Header = header!("transfer/sums.cuh", DECLARED);
static TRANSFER: Program = program!("transfer/transfer.cu", SUMS_HEADER, BLOCK_HEADER);

/// The shared memory for a tile's sums. A larger tile is summed some planes at a time.
const TILE_BYTES: usize = 56 << 10;

scratch! {
    /// The weights at the nodes, in fixed point. Once they are read, their memory is free for the transforms.
    #[derive(Debug)]
    pub(crate) struct NodeSums<T> {
        pub words: Buffer<T>,
        chunks: Buffer<TileChunk>,
    }
}

impl<T: Real> NodeSums<T> {
    const STATUS_WORDS: usize = size_of::<SumsStatus>() / size_of::<T>();

    pub fn args(&self) -> SumsArgs<T> {
        let words = self.words.ptr();
        SumsArgs { words, status: words.offset(self.words.len() - Self::STATUS_WORDS).cast() }
    }

    /// The points are unsorted, or have their starts.
    pub fn spread(&mut self, set: &Points<T>, order: usize) -> Result<()> {
        let (shape, count, real) = (set.shape(), set.points().len(), T::CUDA_NAME);
        self.words.resize_filled(2 * shape.nodes() + Self::STATUS_WORDS, 0)?;
        let (device, sums) = (self.words.device(), &self.args());
        if !set.is_sorted() {
            let entry = format!("spread_each<{real}, {order}>");
            // SAFETY: the sums are those of the points' shape.
            return unsafe { device.launch(&TRANSFER, &entry, Grid::per_item(count * order), &[&set.args(), sums]) };
        }
        assert!(!set.starts().is_empty());
        let tiles: usize = shape.tiles().iter().product();
        self.chunks.resize_for_overwrite(tiles.min(count) + count / CHUNK)?;
        let edges = shape.tile_widths.map(|width| width as usize + order - 1);
        let plane_bytes = edges[1] * edges[2] * size_of::<T>();
        let planes = edges[0].div_ceil(edges[0].div_ceil(TILE_BYTES / plane_bytes));
        let grid = Grid::new(self.chunks.len(), Grid::THREADS).with_shared_bytes((planes * plane_bytes) as u32);
        let args: [&dyn Arg; 4] = [&set.args(), sums, &self.chunks, &(planes as u32)];
        // SAFETY: the points are sorted and have their starts, the sums are those of their shape, and only the last
        // chunk of a tile is not full.
        unsafe {
            device.launch(&TRANSFER, &format!("list_chunks<{real}>"), Grid::per_item(tiles * WARP_SIZE), &args[..3])?;
            device.launch(&TRANSFER, &format!("spread<{real}, {order}>"), grid, &args)
        }
    }
}

pub(crate) fn gather<T: Real>(
    (set, chosen): (&Points<T>, Option<&Buffer<u32>>),
    order: usize,
    nodes: &Buffer<T>,
    out: &mut Buffer<[T; 4]>,
) -> Result<()> {
    assert!(nodes.len() == set.shape().nodes() && out.len() == chosen.map_or(set.points().len(), Buffer::len));
    let (entry, grid) = (format!("gather<{}, {order}>", T::CUDA_NAME), Grid::per_item(out.len()));
    let chosen = chosen.map_or(ConstPtr::NULL, Buffer::const_ptr);
    let args: [&dyn Arg; 5] = [&set.args(), &chosen, &(out.len() as u32), nodes, out];
    // SAFETY: the lengths were just checked, and the kernel clamps what is chosen.
    unsafe { nodes.device().launch(&TRANSFER, &entry, grid, &args) }
}
