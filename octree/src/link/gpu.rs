//! Launches of `cuda/link`.

use nearkin_kernels::data::{FaultSlot, Status, StatusRecord};
use nearkin_kernels::source::{Ptr, shared};
use nearkin_kernels::{Buffer, Grid, Program, Result, program, scratch};
use nearkin_sfc::Key;
use nearkin_sfc::encode::gpu::{BoundsStatus, ENCODE_HEADER};
use nearkin_warp_prims::{Scanner, WARP_HEADER};

use super::faults::{FAULT_CODES, describe};
use crate::layout::TREE_HEADER;
use crate::storage::Shape;

/// The kernel's type of key, which only its entry's name tells.
type LeafKey = ();

shared! {
    header DECLARATIONS = "nearkin-octree/link/gpu.rs", [ENCODE_HEADER, FAULT_CODES, TREE_HEADER, WARP_HEADER];

    /// A block of this many threads takes a tile of keys.
    const THREADS: u32 = 256;
    const TILE: usize = 2048;
    /// One more than any key has.
    const MAX_LEVELS: usize = 128;

    /// It starts with every bit set, so its counters count from minus one.
    struct LinkStatus {
        bounds: BoundsStatus,
        fault: FaultSlot,
        overfull_leaves: u64,
        /// At each level.
        internal_nodes: [u64; MAX_LEVELS],
    }

    /// The levels at which a particle is the first of an internal node: `count` of them, from `first`.
    struct LevelSpan {
        first: u8,
        count: u8,
    }

    /// An internal node, as far as its first particle's span tells.
    #[repr(align(8))]
    struct Parent {
        begin: u32,
        level: u32,
    }

    /// The leaf array, or nulls.
    #[derive(Default)]
    fields LeafArgs {
        keys: Ptr<LeafKey>,
        offsets: Ptr<u32>,
        nodes: Ptr<u32>,
    }
}

static LINK: Program = program!("link/link.cu", DECLARATIONS);

impl StatusRecord for LinkStatus {
    fn fault(&self) -> FaultSlot {
        self.bounds.fault().or(self.fault)
    }
}

scratch! {
    /// What the kernels of one build pass to each other.
    #[derive(Debug)]
    pub(crate) struct LinkBuffers {
        status: Status<LinkStatus>,
        spans: Buffer<LevelSpan>,
        counts: Buffer<u32>,
        parents: Buffer<Parent>,
        scanner: Scanner,
    }
}

impl LinkBuffers {
    /// Begins a build. It gives a fresh status for the bounds, whose fault `link` reports with its own.
    pub fn begin(&mut self) -> Result<Ptr<BoundsStatus>> {
        self.status.reset().map(Ptr::cast)
    }

    /// Builds the shape after `begin`, and waits once.
    pub fn link<K: Key, const D: usize>(&mut self, keys: &Buffer<K>, shape: &mut Shape) -> Result<()> {
        let Self { status, spans, counts, parents, scanner } = self;
        let (device, count, bucket, levels) = (keys.device(), keys.len() as u32, shape.bucket_size, K::levels(D));
        shape.tiles = keys.len().div_ceil(TILE);
        let (entry, tile_grid) = (format!("find_spans<{}, {D}>", K::CUDA_NAME), Grid::new(shape.tiles, THREADS));
        spans.resize_for_overwrite(keys.len())?;
        counts.resize_for_overwrite(shape.tiles * (levels as usize + 1))?;
        // SAFETY: the outputs were just sized, and the kernel's levels are in range for any keys.
        unsafe { device.launch(&LINK, &entry, tile_grid, &[keys, &count, &bucket, spans, counts, &status.ptr()])? };
        scanner.offsets(counts, &mut shape.tile_offsets)?;

        let found = status.read(describe)?;
        shape.side = found.bounds.bounds::<D>().longest_side();
        shape.is_overfull = found.overfull_leaves != u64::MAX;
        let leaf_count = shape.resize(found.internal_nodes.iter().map(|count| count.wrapping_add(1)))?;
        let parent_count = shape.parent_nodes.len();
        if parent_count == 0 {
            return shape.write_single_leaf::<K>();
        }

        parents.resize_for_overwrite(2 * parent_count)?;
        let mut leaves = LeafArgs::default();
        if shape.lists_leaves {
            let (keys, offsets, nodes) = shape.leaves.resize::<K>(leaf_count)?;
            leaves = LeafArgs { keys: keys.ptr().cast(), offsets: offsets.ptr(), nodes: nodes.ptr() };
        }
        let (entry, grid) =
            (format!("link_children<{}, {D}>", K::CUDA_NAME), Grid::covering(parent_count << D, THREADS));
        let (Shape { tile_offsets, links, parent_nodes, .. }, parent_count) = (&*shape, parent_count as u32);
        // SAFETY: the keys are ascending and in range, so the status gives the sizes that these kernels fill.
        unsafe {
            device.launch(&LINK, "list_parents", tile_grid, &[spans, &count, &levels, tile_offsets, parents])?;
            device.launch(
                &LINK,
                &entry,
                grid,
                &[keys, &count, &bucket, tile_offsets, parents, &parent_count, links, parent_nodes, &leaves],
            )
        }
    }
}
