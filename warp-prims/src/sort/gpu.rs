//! Launches of the sort's kernels.
//!
//! A few thousand keys take one launch of `sort_small`. More take up to four, and the host learns no decision:
//!
//! 1. `histogram` counts all digits, and samples how many leading digits it takes to tell keys apart.
//! 2. `passes` sorts by those digits alone, or by all where that is cheaper. It skips digits that never vary.
//! 3. `finish` sorts the short runs of keys that agree in those digits, within a budget that is linear in their number.
//! 4. `passes` runs again, over all digits, only if the sample misled and `finish` ran out of budget.
//!
//! With up to four digits, `finish` could save next to nothing. So `passes` sorts by all of them, and two launches do.

use nearkin_kernels::source::{Kernel, Ptr, shared};
use nearkin_kernels::{Buffer, Device, Grid, Header, Program, Result, header, program, scratch};

use super::key::{Carried, SortKey};
use crate::arrays::resting;
use crate::headers::{GRID_HEADER, TileDescriptor};

/// The template parameters of the kernels, which only their entries' names tell.
type Key = ();
type Value = ();

shared! {
    header DECLARATIONS = "nearkin-warp-prims/sort/gpu.rs", [GRID_HEADER];

    const DIGIT_BITS: usize = 8;
    const BINS: usize = 1 << DIGIT_BITS;
    const MAX_DIGITS: usize = 128 / DIGIT_BITS;
    const HISTOGRAM_THREADS: u32 = 512;
    /// Loads that each of those keeps in flight.
    const HISTOGRAM_BATCH: usize = 4;
    const FINISH_THREADS: u32 = 256;
    const KEYS_PER_SMALL_BLOCK: usize = 16;

    /// The bits that order the keys.
    pub(super) fields Bits {
        pub begin: u32,
        pub end: u32,
    }

    pub(super) fields SortArgs {
        pub keys: Ptr<Key>,
        pub values: Ptr<Value>,
        pub spare_keys: Ptr<Key>,
        pub spare_values: Ptr<Value>,
        pub bits: Bits,
        pub count: u32,
        /// If set, the values start as 0, 1, 2 and so on, whatever their array holds.
        pub numbers_values: u32,
    }

    /// What the first launch of `passes` does. Every stage moves the pairs from one array to the other.
    pub(super) struct SortPlan {
        /// A mask of the digits that get a pass, the least significant first.
        pub digits: u32,
        /// One for each digit, and then a copy if the pairs would end in the wrong array.
        pub stages: u32,
        /// The leading digits that are then sorted; zero if nothing is left for `finish`.
        pub finish_depth: u32,
    }

    /// Those of one launch of `passes`.
    pub(super) struct TileCounters {
        pub tickets: u32,
        tiles_done: u32,
    }

    /// Why `passes` is launched.
    enum Round {
        /// To sort by the digits that the sample calls for.
        Planned,
        /// To sort by all digits if `finish` gave up.
        Fallback,
        /// To sort by all digits, with no launch behind it.
        Whole,
        /// The same, where both arrays hold the keys and no values are read. So it can start from either.
        WholeFromEither,
    }

    /// What the kernels of one sort tell each other. The sums of `histogram` are zero between sorts, since the last
    /// launch clears them. `histogram` clears the rest.
    pub(super) struct SortState {
        histogram: [[u32; BINS]; MAX_DIGITS],
        /// At d, the sampled pairs of keys that agree in exactly d + 1 leading digits.
        pairs_sharing: [u64; MAX_DIGITS],
        /// Comparisons that `finish` spent on long runs.
        pub finish_work: u64,
        /// Bit d is set unless all keys agree in digit d.
        varying_digits: u32,
        pub plan: SortPlan,
        /// Of the first launch, and of the fallback.
        pub counters: [TileCounters; 2],
    }
}

const DIGITS: Header = header!("sort/digits.cuh", DECLARATIONS);
const PLAN: Header = header!("sort/plan.cuh", DIGITS);
static HISTOGRAM: Program = program!("sort/histogram.cu", DIGITS);
static PASSES: Program = program!("sort/passes.cu", PLAN);
static FINISH: Program = program!("sort/finish.cu", DIGITS);

/// Up to here, comparing all keys with each other takes less time than the launches of a radix sort.
const SMALL_LEN: u32 = 4096;
/// A sort of up to this many digits has no `finish`.
const FEW_DIGITS: usize = 4;
/// Of `histogram`.
const BLOCKS_PER_MULTIPROCESSOR: usize = 2;

/// The tile of `passes`.
#[derive(Clone, Copy)]
struct TileShape {
    threads: u32,
    items: usize,
    look_back: u32,
    blocks_per_multiprocessor: usize,
}

impl TileShape {
    /// The largest tile that keeps every multiprocessor busy and that its shared memory has room for.
    fn choose(device: &Device, len: usize, pair_bytes: usize) -> Self {
        let (multiprocessors, room) =
            device.gpu_info().map_or((1, 0), |info| (info.multiprocessors, info.max_shared_bytes));
        let shape = |threads, bytes_per_thread: usize, look_back, blocks_per_multiprocessor| Self {
            threads,
            items: (bytes_per_thread / pair_bytes).min(16),
            look_back,
            blocks_per_multiprocessor,
        };
        let (large, medium, small) = (shape(384, 192, 1, 2), shape(256, 96, 4, 4), shape(256, 48, 4, 4));
        let fills_card = |shape: Self| len >= shape.size() * multiprocessors as usize;
        if fills_card(large) && large.shared_bytes(pair_bytes) * large.blocks_per_multiprocessor < room as usize {
            return large;
        }
        if fills_card(medium) { medium } else { small }
    }

    fn size(self) -> usize {
        self.threads as usize * self.items
    }

    /// The size of `Tile::Shared`.
    fn shared_bytes(self, pair_bytes: usize) -> usize {
        self.size() * pair_bytes + 16 + (self.threads as usize / 32 * 2 + 4) * BINS
    }
}

scratch! {
    #[derive(Debug)]
    pub(super) struct SortScratch {
        pub(super) state: Buffer<SortState>,
        descriptors: Buffer<TileDescriptor>,
        arrivals: Buffer<u32>,
        /// The threads of the last `histogram`, each of which samples one key a round.
        pub(super) samples: usize = 0,
    }
}

/// `sort_small`, and then `histogram`, `passes` and `finish`.
fn kernels<K: SortKey, V: Carried>(shape: TileShape) -> [Kernel<'static>; 4] {
    let (key, value, TileShape { threads, items, look_back, blocks_per_multiprocessor }) =
        (K::CUDA_NAME, V::CUDA_NAME, shape);
    [
        (&FINISH, format!("sort_small<{key}, {value}>")),
        (&HISTOGRAM, format!("histogram<{key}>")),
        (&PASSES, format!("passes<{key}, {value}, {threads}, {items}, {look_back}, {blocks_per_multiprocessor}>")),
        (&FINISH, format!("finish<{key}, {value}>")),
    ]
}

/// Those that a sort of `len` pairs by many digits launches.
pub(super) fn kernels_for<K: SortKey, V: Carried>(device: &Device, len: usize) -> Vec<Kernel<'static>> {
    let [small, large @ ..] = kernels::<K, V>(TileShape::choose(device, len, size_of::<K>() + size_of::<V>()));
    if len <= SMALL_LEN as usize { vec![small] } else { large.into() }
}

impl SortScratch {
    /// # Safety
    /// The four arrays of `args` are distinct, on this device and `args.count` long, and its bits lie within the key.
    pub(super) unsafe fn sort<K: SortKey, V: Carried>(&mut self, args: SortArgs) -> Result<()> {
        let (device, count, len) = (&self.state.device().clone(), args.count, args.count as usize);
        let pair_bytes = size_of::<K>() + size_of::<V>();
        let shape = TileShape::choose(device, len, pair_bytes);
        let [small, histogram, passes, finish] = kernels::<K, V>(shape).map(|(_, entry)| entry);
        if args.bits.begin == args.bits.end {
            let grid = Grid::covering(if args.numbers_values != 0 { len } else { 0 }, FINISH_THREADS);
            // SAFETY: values that are to be numbered are `count` of `u32`.
            return unsafe { device.launch(&FINISH, "number", grid, &[&args.values, &count]) };
        }
        if count <= SMALL_LEN {
            let grid = Grid::new(len.div_ceil(KEYS_PER_SMALL_BLOCK), FINISH_THREADS);
            let arrivals = resting(&mut self.arrivals)?;
            // SAFETY: the arguments and the grid match the kernel, and the caller vouches for the arrays.
            return unsafe { device.launch(&FINISH, &small, grid, &[&args, &arrivals]) };
        }

        let tiles = len.div_ceil(shape.size());
        self.descriptors.resize_for_overwrite(tiles * BINS)?;
        let (state, descriptors) = (&resting(&mut self.state)?, &self.descriptors);
        let descriptor_count = descriptors.len() as u64;

        let digits = ((args.bits.end - args.bits.begin) as usize).div_ceil(DIGIT_BITS);
        let reads_values = size_of::<V>() > 0 && args.numbers_values == 0;
        let (round, copy) = match digits {
            _ if digits > FEW_DIGITS => (Round::Planned, Ptr::NULL),
            _ if digits % 2 == 1 && !reads_values => (Round::WholeFromEither, args.spare_keys),
            _ => (Round::Whole, Ptr::NULL),
        };

        let grid = device.strided_grid(len.div_ceil(HISTOGRAM_BATCH), HISTOGRAM_THREADS, BLOCKS_PER_MULTIPROCESSOR);
        self.samples = grid.blocks() * HISTOGRAM_THREADS as usize;
        let partners = if round == Round::Planned { len.div_ceil(self.samples) as u32 } else { 0 };
        let sampled_pairs = u64::from(partners) * self.samples as u64;

        let TileShape { threads, blocks_per_multiprocessor, .. } = shape;
        let passes_grid = (device.strided_grid(tiles * threads as usize, threads, blocks_per_multiprocessor))
            .with_shared_bytes(shape.shared_bytes(pair_bytes) as u32);
        let finish_grid = Grid::covering(len, FINISH_THREADS);

        // SAFETY: the arguments and the grids match the kernels, which run in the order that they require, with a
        // resting state and descriptors for each tile. The caller vouches for the arrays.
        let launch_all = || unsafe {
            let launch_passes = |round: Round| {
                device.launch(
                    &PASSES,
                    &passes,
                    passes_grid,
                    &[&args, state, descriptors, &sampled_pairs, &(round as u32)],
                )
            };
            device.launch(
                &HISTOGRAM,
                &histogram,
                grid,
                &[&args.keys, &copy, &count, &args.bits, &partners, state, descriptors, &descriptor_count],
            )?;
            launch_passes(round)?;
            if round != Round::Planned {
                return Ok(());
            }
            device.launch(&FINISH, &finish, finish_grid, &[&args, state])?;
            launch_passes(Round::Fallback)
        };
        // A sort that is cut short leaves its sums behind.
        launch_all().inspect_err(|_| self.state = Buffer::new(device))
    }
}
