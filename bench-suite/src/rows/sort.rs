//! `sort/pairs`: random 63-bit keys with `u32` values.

use anyhow::{Result, ensure};
use nearkin_warp_prims::{Buffer, Device, Sorter};
use rayon::prelude::*;

use crate::inputs::draw;
use crate::{Details, Peer, Row, Settings, Workload, peers};

const KEY_BITS: u32 = 63;

pub fn rows() -> Vec<Row> {
    vec![Row::new("sort/pairs", 24, |device, _, count| Pairs::new(device, count))]
}

/// Each value is the index that its key came from.
struct Pairs {
    input: Vec<u64>,
    unsorted_keys: Buffer<u64>,
    unsorted_values: Buffer<u32>,
    keys: Buffer<u64>,
    values: Buffer<u32>,
    sorter: Sorter,
}

impl Pairs {
    fn new(device: &Device, count: usize) -> Result<Self> {
        let input = draw(count, 2, |rng| rng.next_u64() >> (64 - KEY_BITS));
        Ok(Self {
            unsorted_keys: device.upload(&input)?,
            unsorted_values: device.upload(&(0..count as u32).collect::<Vec<_>>())?,
            keys: Buffer::new(device),
            values: Buffer::new(device),
            sorter: Sorter::new(device),
            input,
        })
    }
}

impl Workload for Pairs {
    fn restore(&mut self) -> Result<()> {
        self.keys.copy_from(&self.unsorted_keys)?;
        Ok(self.values.copy_from(&self.unsorted_values)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(self.sorter.sort_pairs(&mut self.keys, &mut self.values, 0..KEY_BITS)?)
    }

    /// Pairs of the input that strictly ascend are distinct, so as many as went in are exactly the stable order.
    fn check(&self) -> Result<()> {
        let (keys, values, count) = (self.keys.to_vec()?, self.values.to_vec()?, self.input.len());
        ensure!(keys.len() == count && values.len() == count, "the number of pairs changed");
        (0..count).into_par_iter().try_for_each(|i| {
            ensure!(self.input.get(values[i] as usize) == Some(&keys[i]), "value {i} parted from its key");
            ensure!(i == 0 || (keys[i - 1], values[i - 1]) < (keys[i], values[i]), "pair {i} is out of order");
            Ok(())
        })
    }

    fn into_details(self: Box<Self>) -> Details {
        let bytes = self.input.len() * (size_of::<u64>() + size_of::<u32>());
        Details { particles: self.input.len(), input_bytes: bytes, spare_bytes: bytes, ..Details::default() }
    }

    fn peers(&self, settings: &Settings) -> Result<Vec<Peer>> {
        let rayon = settings.cpu_peers.then(|| peers::rayon_sort::time(&self.input, settings.runs));
        let cub = settings.cub.then(|| peers::cub::time(self.input.len()));
        rayon.into_iter().chain(cub).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn wrong_pairs_fail_the_check() {
        let pairs = || Pairs::new(&Device::cpu(), 100).unwrap();
        let parted = failure_after(pairs(), |pairs| corrupt(&mut pairs.values, |values| values[7] ^= 1));
        assert_eq!(parted, "value 7 parted from its key");
        let repeated = failure_after(pairs(), |pairs| {
            corrupt(&mut pairs.keys, |keys| keys[8] = keys[7]);
            corrupt(&mut pairs.values, |values| values[8] = values[7]);
        });
        assert_eq!(repeated, "pair 8 is out of order");
    }
}
