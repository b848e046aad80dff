//! `sfc/keys` and `sfc/order`: 64-bit Hilbert keys of uniform points.

use anyhow::{Result, ensure};
use nearkin_sfc::oracle;
use nearkin_sfc::{Bounds, Buffer, Curve, CurveOrder, Device, Encoder, Key, gather};
use rayon::prelude::*;

use crate::inputs::{Points, sample};
use crate::{Details, Row, Workload};

const CHECKED_KEYS: usize = 1 << 17;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("sfc/keys", 24, |device, inputs, count| Keys::new(device, inputs.uniform(count))),
        Row::new("sfc/order", 24, |device, inputs, count| Order::new(device, inputs.uniform(count))),
    ]
}

/// Compares a sample of `keys` with the oracle's keys of `points`.
fn check_keys(keys: &[u64], points: &[[f32; 3]], (lo, hi): ([f64; 3], [f64; 3])) -> Result<()> {
    ensure!(keys.len() == points.len(), "there are {} keys for {} points", keys.len(), points.len());
    sample(keys.len(), CHECKED_KEYS).into_par_iter().try_for_each(|i| {
        let expected = oracle::key(Curve::Hilbert, points[i], lo, hi, u64::levels(3));
        ensure!(u128::from(keys[i]) == expected, "key {i} is {}, and the oracle's is {expected}", keys[i]);
        Ok(())
    })
}

fn details(points: &[[f32; 3]]) -> Details {
    Details { particles: points.len(), input_bytes: size_of_val(points), ..Details::default() }
}

/// Keys within the unit cube.
struct Keys {
    points: Points<f32>,
    positions: Buffer<[f32; 3]>,
    bounds: Bounds<3>,
    encoder: Encoder<3>,
    keys: Buffer<u64>,
}

impl Keys {
    fn new(device: &Device, points: Points<f32>) -> Result<Self> {
        Ok(Self {
            positions: device.upload(&points)?,
            bounds: Bounds::new([0.0; 3], [1.0; 3])?,
            encoder: Encoder::new(device, Curve::Hilbert),
            keys: Buffer::new(device),
            points,
        })
    }
}

impl Workload for Keys {
    fn run(&mut self) -> Result<()> {
        Ok(self.encoder.encode_within(&self.positions, &self.bounds, &mut self.keys)?)
    }

    fn check(&self) -> Result<()> {
        check_keys(&self.keys.to_vec()?, &self.points, (self.bounds.lo(), self.bounds.hi()))
    }

    fn into_details(self: Box<Self>) -> Details {
        details(&self.points)
    }

    #[cfg(feature = "peers")]
    fn peers(&self, settings: &crate::Settings) -> Result<Vec<crate::Peer>> {
        settings.cpu_peers.then(|| crate::peers::lindel::time(&self.points, settings.runs)).into_iter().collect()
    }
}

/// Bounds, keys, their sort, and the positions gathered into that order.
struct Order {
    points: Points<f32>,
    positions: Buffer<[f32; 3]>,
    order: CurveOrder<u64, 3>,
    sorted: Buffer<[f32; 3]>,
}

impl Order {
    fn new(device: &Device, points: Points<f32>) -> Result<Self> {
        let order = CurveOrder::new(device, Curve::Hilbert);
        Ok(Self { positions: device.upload(&points)?, order, sorted: Buffer::new(device), points })
    }
}

impl Workload for Order {
    fn run(&mut self) -> Result<()> {
        self.order.sort(&self.positions)?;
        Ok(gather(&self.positions, self.order.order(), &mut self.sorted)?)
    }

    fn check(&self) -> Result<()> {
        let (keys, order, sorted) = (self.order.keys().to_vec()?, self.order.order().to_vec()?, self.sorted.to_vec()?);
        let count = self.points.len();
        ensure!([keys.len(), order.len(), sorted.len()] == [count; 3], "the number of particles changed");
        (0..count).into_par_iter().try_for_each(|i| {
            ensure!(self.points.get(order[i] as usize) == Some(&sorted[i]), "sorted index {i} has the wrong position");
            ensure!(i == 0 || (keys[i - 1], order[i - 1]) < (keys[i], order[i]), "sorted index {i} is out of order");
            Ok(())
        })?;
        let mut seen = vec![false; count];
        for &index in &order {
            ensure!(!std::mem::replace(&mut seen[index as usize], true), "particle {index} is there twice");
        }
        check_keys(&keys, &sorted, oracle::bounds(&self.points))
    }

    fn into_details(self: Box<Self>) -> Details {
        details(&self.points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn a_wrong_key_fails_the_check() -> Result<()> {
        let keys = Keys::new(&Device::cpu(), Inputs::default().uniform(100))?;
        let failure = failure_after(keys, |row| corrupt(&mut row.keys, |keys| keys[7] ^= 1));
        assert!(failure.starts_with("key 7 is"), "{failure}");
        Ok(())
    }

    #[test]
    fn a_misplaced_position_fails_the_check() -> Result<()> {
        let order = Order::new(&Device::cpu(), Inputs::default().uniform(100))?;
        let failure = failure_after(order, |row| corrupt(&mut row.sorted, |sorted| sorted[7] = sorted[8]));
        assert_eq!(failure, "sorted index 7 has the wrong position");
        Ok(())
    }
}
