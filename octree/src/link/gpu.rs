//! Launches of `cuda/link`.

use nearkin_kernels::data::{FaultSlot, Status, StatusRecord};
use nearkin_kernels::source::{ConstPtr, Kernel, Ptr, shared};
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
        /// At each level of the keys, and then at all together.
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

    /// Where a fixed shape has too little room, its bucket size grows by up to this factor.
    const MOST_COARSENING: u32 = 4;

    /// What a fixed shape adds to a build. Otherwise it is all zeros.
    #[derive(Default)]
    struct FixedArgs {
        /// It has the internal nodes that the bucket size asks for.
        status: ConstPtr<LinkStatus>,
        arrivals: Ptr<u32>,
        large_leaf_pairs: Ptr<u64>,
        large_limit: u32,
        /// The internal nodes that fit.
        room: u32,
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

/// `find_spans`, `list_parents` and `link_children`.
pub(crate) fn kernels<K: Key, const D: usize>() -> [Kernel<'static>; 3] {
    let for_keys = |name: &str| format!("{name}<{}, {D}>", K::CUDA_NAME);
    [for_keys("find_spans"), "list_parents".to_owned(), for_keys("link_children")].map(|entry| (&LINK, entry))
}

impl LinkBuffers {
    /// Begins a build. It gives a fresh status for the bounds, whose fault `link` reports with its own.
    pub fn begin(&mut self) -> Result<Ptr<BoundsStatus>> {
        self.status.reset().map(Ptr::cast)
    }

    /// Builds the shape after `begin`, and waits once.
    pub fn link<K: Key, const D: usize>(&mut self, keys: &Buffer<K>, shape: &mut Shape) -> Result<()> {
        self.count_parents::<K, D>(keys, shape, FixedArgs::default())?;
        let found = self.status.read(describe)?;
        shape.side = found.bounds.bounds::<D>().longest_side();
        shape.is_overfull = found.overfull_leaves != u64::MAX;
        let by_level = &found.internal_nodes[..K::levels(D) as usize];
        let leaf_count = shape.resize(by_level.iter().map(|count| count.wrapping_add(1)))?;
        if shape.parent_nodes.is_empty() {
            return shape.write_single_leaf::<K>();
        }

        let mut leaves = LeafArgs::default();
        if shape.lists_leaves {
            let (keys, offsets, nodes) = shape.leaves.resize::<K>(leaf_count)?;
            leaves = LeafArgs { keys: keys.ptr().cast(), offsets: offsets.ptr(), nodes: nodes.ptr() };
        }
        // SAFETY: the keys had no fault, and the shape and the leaves have the sizes that the status gave.
        unsafe { self.write_links::<K, D>(keys, shape, leaves, FixedArgs::default()) }
    }

    /// Builds a fixed shape after `begin`. It does not wait.
    ///
    /// # Safety
    /// The keys ascend and are in range.
    pub unsafe fn link_fixed<const D: usize>(&mut self, keys: &Buffer<u64>, shape: &mut Shape) -> Result<()> {
        shape.resize_fixed()?;
        let fixed = FixedArgs {
            status: self.status.ptr().into(),
            arrivals: shape.arrivals.ptr(),
            large_leaf_pairs: shape.large_leaf_pairs.ptr(),
            large_limit: shape.large_limit(),
            room: shape.parent_nodes.len() as u32,
        };
        self.count_parents::<u64, D>(keys, shape, fixed)?;
        // SAFETY: the caller's promise, and the shape has the room that `fixed` gives.
        unsafe { self.write_links::<u64, D>(keys, shape, LeafArgs::default(), fixed) }
    }

    /// Waits for the fault, if any, of the last build.
    pub fn check(&self) -> Result<()> {
        self.status.read(describe).map(drop)
    }

    /// Finds the spans, and the shape's `tile_offsets`.
    fn count_parents<K: Key, const D: usize>(
        &mut self,
        keys: &Buffer<K>,
        shape: &mut Shape,
        fixed: FixedArgs,
    ) -> Result<()> {
        let Self { status, spans, counts, scanner, .. } = self;
        let (count, bucket) = (keys.len() as u32, shape.bucket_size);
        shape.tiles = keys.len().div_ceil(TILE);
        let ([(_, entry), ..], grid) = (kernels::<K, D>(), Grid::new(shape.tiles, THREADS));
        spans.resize_for_overwrite(keys.len())?;
        counts.resize_for_overwrite(shape.tiles * (K::levels(D) as usize + 1))?;
        // SAFETY: the outputs were just sized, and the kernel's levels are in range for any keys.
        let find = |fixed: FixedArgs| unsafe {
            keys.device().launch(&LINK, &entry, grid, &[keys, &count, &bucket, spans, counts, &status.ptr(), &fixed])
        };
        find(FixedArgs::default())?;
        if fixed.room > 0 {
            find(fixed)?;
        }
        scanner.offsets(counts, &mut shape.tile_offsets)
    }

    /// # Safety
    /// `count_parents` has run on these keys, which ascend and are in range. The shape and the leaves are sized for
    /// what it found, or else for `fixed`.
    unsafe fn write_links<K: Key, const D: usize>(
        &mut self,
        keys: &Buffer<K>,
        shape: &Shape,
        leaves: LeafArgs,
        fixed: FixedArgs,
    ) -> Result<()> {
        let (Self { spans, parents, .. }, Shape { tile_offsets, links, parent_nodes, .. }) = (self, shape);
        // Only the leaf array needs the second list.
        parents.resize_for_overwrite(parent_nodes.len() << usize::from(shape.lists_leaves))?;
        let (device, count, bucket, levels) = (keys.device(), keys.len() as u32, shape.bucket_size, K::levels(D));
        let (parent_count, listed) = (parent_nodes.len() as u32, parents.len() as u32);
        let [_, (_, listing), (_, linking)] = kernels::<K, D>();
        let (tile_grid, grid) = (Grid::new(shape.tiles, THREADS), Grid::covering((links.len() - 1).max(1), THREADS));
        let pairs = fixed.large_leaf_pairs;
        // SAFETY: the caller's promise.
        unsafe {
            device.launch(
                &LINK,
                &listing,
                tile_grid,
                &[spans, &count, &levels, tile_offsets, parents, &listed, &pairs],
            )?;
            device.launch(
                &LINK,
                &linking,
                grid,
                &[keys, &count, &bucket, tile_offsets, parents, &parent_count, links, parent_nodes, &leaves, &fixed],
            )
        }
    }
}
