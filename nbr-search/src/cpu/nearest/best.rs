//! The best k of pairs that come in any order.

use super::tuning::SPARE_BEST;

#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbor {
    pub distance: f64,
    pub label: u32,
    pub shift: [i32; 3],
}

impl Neighbor {
    /// Distances are not negative, so their bits are in their order.
    #[inline(always)]
    fn key(&self) -> (u64, u32, [i32; 3]) {
        (self.distance.to_bits(), self.label, self.shift)
    }
}

/// It holds more than k, and drops the worst now and then, so a pair costs a constant time for any k.
#[derive(Debug)]
pub(super) struct Best {
    k: usize,
    held: Vec<Neighbor>,
    /// No pair after this one is among the best.
    bar: Neighbor,
}

impl Best {
    pub fn new(k: usize) -> Self {
        Self { k, held: Vec::new(), bar: Neighbor { distance: 0.0, label: 0, shift: [0; 3] } }
    }

    /// Starts over, for pairs up to and including a `distance` that is not negative.
    pub fn begin(&mut self, distance: f64) {
        self.held.clear();
        self.bar = Neighbor { distance, label: u32::MAX, shift: [0; 3] };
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
            if self.held.len() >= self.k + self.k / 2 + SPARE_BEST {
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
    pub fn sorted(&mut self) -> &[Neighbor] {
        self.tighten();
        self.held.sort_unstable_by_key(Neighbor::key);
        &self.held
    }
}
