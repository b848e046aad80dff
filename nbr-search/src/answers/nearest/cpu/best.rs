//! The best k of pairs that come in any order.

use nearkin_kernels::host::{human_bytes, reserve};
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Error, ErrorKind, Result, host};

use crate::support::sort_by_key;

/// A best-first walk holds this many pairs beyond one and a half times k before it drops the worst.
const SPARE_BEST: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Neighbor {
    pub distance: f64,
    pub id: u32,
    pub shift: [i32; 3],
}

impl Neighbor {
    /// Distances are not negative, so their bits are in their order.
    #[inline(always)]
    fn key(&self) -> (u64, u32, [i32; 3]) {
        (self.distance.to_bits(), self.id, self.shift)
    }
}

fn most_held(k: usize) -> usize {
    k.saturating_add(k / 2 + SPARE_BEST)
}

/// It holds more than k, and drops the worst now and then, so a pair costs a constant time for any k.
#[derive(Debug, Default)]
pub(crate) struct Best {
    pub k: usize,
    held: Vec<Neighbor>,
    /// No pair after this one is among the best.
    bar: Neighbor,
}

impl Best {
    /// One for each of `threads`, with all the room that it will need. In a periodic cell nothing but k bounds that.
    pub fn for_threads(k: usize, threads: usize) -> Result<Vec<Self>> {
        let bytes = most_held(k) as u128 * (size_of::<Neighbor>() * threads) as u128;
        let refusal = || {
            let size = human_bytes(bytes);
            let message = format!(
                "out of memory: ranking the {k} nearest takes {bytes} bytes ({size}), which do not fit on cpu; use a \
                 smaller k"
            );
            Error::new(ErrorKind::OutOfMemory, message).needing(bytes)
        };
        // Room that is reserved but untouched still counts as free, so it is checked as a whole.
        if !usize::try_from(bytes).is_ok_and(host::fits) {
            return Err(refusal());
        }
        let one = |_| {
            let mut best = Self { k, ..Self::default() };
            reserve(&mut best.held, most_held(k)).map_err(|_| refusal())?;
            Ok(best)
        };
        (0..threads).map(one).collect()
    }

    /// Starts over, for pairs up to and including a `distance` that is not negative.
    pub fn begin(&mut self, distance: f64) {
        self.held.clear();
        self.bar = Neighbor { distance, id: u32::MAX, shift: [0; 3] };
    }

    /// No pair beyond this distance is among the best.
    #[inline(always)]
    pub fn bound(&self) -> f64 {
        self.bar.distance
    }

    #[inline(always)]
    pub fn offer(&mut self, neighbor: Neighbor) {
        if neighbor.distance <= self.bar.distance && neighbor.key() < self.bar.key() {
            self.held.push(neighbor);
            if self.held.len() >= most_held(self.k) {
                self.tighten();
            }
        }
    }

    /// Drops all but the best k, which makes the bound the distance of the k-th if there is one.
    pub fn tighten(&mut self) {
        if self.held.len() >= self.k {
            self.bar = *self.held.select_nth_unstable_by_key(self.k - 1, Neighbor::key).1;
            self.held.truncate(self.k);
        }
    }

    /// The best, nearest first.
    pub fn sorted(&mut self, task: &Task) -> Result<&[Neighbor]> {
        self.tighten();
        sort_by_key(task, &mut self.held, Neighbor::key)?;
        Ok(&self.held)
    }
}
