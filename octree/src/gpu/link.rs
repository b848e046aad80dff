//! Launches for `link.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Device, Grid, Program, Result};
use nearkin_sfc::Key;
use nearkin_sfc::internal::Extent;
use nearkin_warp_prims::Scanner;

use super::{HEADERS, THREADS};
use crate::shape::{Shape, describe_key_fault};

static LINK: Program = Program::new("link.cu", include_str!("../../cuda/link.cu"), HEADERS);

/// Mirrors `link.cu`.
const TILE_THREADS: u32 = 256;
const TILE: usize = 2048;

/// What a build waits for. Mirrors `link.cu`: it starts with every bit set, so its counters count from minus one.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Census {
    extent: Extent,
    fault: u64,
    overfull_leaves: u64,
    internal_nodes: [u64; 128],
}

static_assertions::assert_eq_size!(Census, [u64; 137]);

/// Scratch that is kept between builds. Upward passes read `offsets` too.
#[derive(Debug)]
pub(crate) struct Linker {
    census: Buffer<Census>,
    spans: Buffer<[u8; 2]>,
    counts: Buffer<u32>,
    /// The internal nodes before each tile of each level; `tiles` entries make a level.
    pub offsets: Buffer<u64>,
    pub tiles: usize,
    pub particle_count: usize,
    /// Whether a leaf is over the bucket size.
    pub is_overfull: bool,
    parents: Buffer<[u32; 2]>,
    scanner: Scanner,
}

impl Linker {
    pub fn new(device: &Device) -> Self {
        Self {
            census: Buffer::new(device),
            spans: Buffer::new(device),
            counts: Buffer::new(device),
            offsets: Buffer::new(device),
            tiles: 0,
            particle_count: 0,
            is_overfull: false,
            parents: Buffer::new(device),
            scanner: Scanner::new(device),
        }
    }

    /// Begins a build. Gives the address of a fresh `Extent`, whose fault `link` reports with its own.
    pub fn begin(&mut self) -> Result<u64> {
        self.census.resize_filled(1, 0xff)?;
        Ok(self.census.address())
    }

    /// Builds the shape after `begin`, and waits once. Returns whether a leaf is over the bucket size.
    pub fn link<K: Key, const D: usize>(&mut self, keys: &Buffer<K>, shape: &mut Shape) -> Result<bool> {
        let (device, count, bucket, levels) = (keys.device(), keys.len() as u32, shape.bucket_size, K::levels(D));
        let template = format!("<{}, {D}>", K::CUDA_NAME);
        self.tiles = keys.len().div_ceil(TILE);
        let tile_grid = Grid::new(self.tiles, TILE_THREADS);
        self.spans.resize_for_overwrite(keys.len())?;
        self.counts.resize_for_overwrite(self.tiles * (levels as usize + 1))?;
        // SAFETY: the outputs were just sized, and the kernel's levels are in range for any keys.
        unsafe {
            device.launch(
                &LINK,
                &format!("find_spans{template}"),
                tile_grid,
                &[keys, &count, &bucket, &self.spans, &self.counts, &self.census],
            )?;
        }
        self.scanner.offsets(&self.counts, &mut self.offsets)?;

        let census = self.census.read_one(0)?;
        (self.particle_count, self.is_overfull) = (keys.len(), census.overfull_leaves != u64::MAX);
        census.extent.bounds::<D>()?;
        Fault::from_slot(census.fault).map_or(Ok(()), |fault| Err(describe_key_fault(fault)))?;
        let leaf_count = shape.resize(census.internal_nodes.iter().map(|count| count.wrapping_add(1)), D)?;
        let parent_count = shape.parent_nodes.len();
        if parent_count == 0 {
            return shape.write_single_leaf::<K>(count, D).map(|()| false);
        }

        self.parents.resize_for_overwrite(2 * parent_count)?;
        let leaves = match &mut shape.leaves {
            Some(leaves) => {
                let (keys, offsets, nodes) = leaves.resize::<K>(leaf_count)?;
                [keys.address(), offsets.address(), nodes.address()]
            }
            None => [0; 3],
        };
        let (node_grid, parent_count) = (Grid::covering(parent_count << D, THREADS), parent_count as u32);
        let Self { offsets, parents, spans, .. } = &*self;
        // SAFETY: the keys are ascending and in range, so the census gives the sizes that these kernels fill.
        unsafe {
            device.launch(&LINK, "list_parents", tile_grid, &[spans, &count, &levels, offsets, parents])?;
            device.launch(
                &LINK,
                &format!("link_children{template}"),
                node_grid,
                &[keys, &count, &bucket, offsets, parents, &parent_count, &shape.links, &shape.parent_nodes, &leaves],
            )?;
        }
        Ok(self.is_overfull)
    }
}
