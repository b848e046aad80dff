//! The shape of a kernel launch.

/// The threads of a warp.
pub const WARP_SIZE: usize = 32;

/// A one-dimensional grid of blocks. Launching an empty one does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    blocks: usize,
    threads: u32,
    shared_bytes: u32,
    pub(crate) starts_early: bool,
}

impl Grid {
    /// The block size of kernels that need no particular one.
    pub const THREADS: u32 = 256;

    /// `blocks` blocks of `threads` threads each.
    pub const fn new(blocks: usize, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0, starts_early: false }
    }

    /// Enough blocks of `threads` threads to give each of `items` a thread.
    pub const fn covering(items: usize, threads: u32) -> Self {
        Self::new(if threads == 0 { items } else { items.div_ceil(threads as usize) }, threads)
    }

    /// A thread for each of `items`, in blocks of [`Grid::THREADS`].
    pub const fn per_item(items: usize) -> Self {
        Self::covering(items, Self::THREADS)
    }

    /// Gives each block this much dynamic shared memory.
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Lets the blocks start as soon as those of the kernel before have ended, which closes the gaps in a chain of short
    /// kernels from compute capability 9.0 on. The launch is sound only if the kernel begins with
    /// `await_earlier_kernels()`.
    pub const fn starting_early(self) -> Self {
        Self { starts_early: true, ..self }
    }

    /// The number of blocks.
    pub const fn blocks(&self) -> usize {
        self.blocks
    }

    /// The threads in each block.
    pub const fn threads(&self) -> u32 {
        self.threads
    }

    /// The dynamic shared memory of each block.
    pub const fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }
}
