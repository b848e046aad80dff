//! A galaxy's bodies and its massless dust: two sets that each keep their own curve order.
//!
//! In its own bounds, a set gets the finest keys. In common bounds, one key means one region in both sets, so a key of
//! one set can be looked up among those of the other.

use nearkin_sfc::{Bounds, Buffer, Curve, CurveOrder, Device, Result};

struct Set {
    positions: Buffer<[f32; 3]>,
    velocities: Buffer<[f32; 3]>,
    ids: Buffer<u64>,
    /// Dust has none.
    masses: Option<Buffer<f32>>,
    order: CurveOrder<u64, 3>,
}

impl Set {
    /// A thin disk on circular orbits.
    fn disk(device: &Device, count: u32, radius: f32, mass: Option<f32>) -> Result<Self> {
        let (mut positions, mut velocities) = (Vec::new(), Vec::new());
        for i in 0..count {
            let (sin, cos) = (2.399_963 * i as f32).sin_cos();
            let distance = radius * (i as f32 / count as f32).sqrt();
            positions.push([distance * cos, distance * sin, 0.02 * (i as f32).sin()]);
            velocities.push([-sin, cos, 0.0]);
        }
        Ok(Self {
            positions: device.upload(&positions)?,
            velocities: device.upload(&velocities)?,
            ids: device.upload(&Vec::from_iter(0..u64::from(count)))?,
            masses: mass.map(|mass| device.upload(&vec![mass / count as f32; count as usize])).transpose()?,
            order: CurveOrder::new(device, Curve::Hilbert),
        })
    }

    /// Puts every array in curve order, without waiting for a GPU.
    fn sort(&mut self, common: Option<&Bounds<3>>) -> Result<()> {
        match common {
            Some(bounds) => self.order.sort_within(&self.positions, bounds)?,
            None => self.order.sort(&self.positions)?,
        }
        self.order.reorder(&mut [&mut self.positions, &mut self.velocities, &mut self.ids])?;
        self.masses.as_mut().map_or(Ok(()), |masses| self.order.reorder(&mut [masses]))
    }
}

fn main() -> Result<()> {
    let device = Device::auto();
    let mut bodies = Set::disk(&device, 100_000, 10.0, Some(1.0))?;
    let mut dust = Set::disk(&device, 20_000, 15.0, None)?;

    println!("on {device}, each set in its own bounds:");
    for (name, set) in [("bodies", &mut bodies), ("dust", &mut dust)] {
        set.sort(None)?;
        let (bounds, ids) = (set.order.bounds()?, set.ids.to_vec()?);
        println!("  {name} from {:.2?} to {:.2?}, first ids {:?}", bounds.lo(), bounds.hi(), &ids[..4]);
    }

    let common = bodies.order.bounds()?.union(&dust.order.bounds()?);
    bodies.sort(Some(&common))?;
    dust.sort(Some(&common))?;

    println!("in common bounds, a grain's key finds a body nearby:");
    let (body_keys, body_positions) = (bodies.order.keys().to_vec()?, bodies.positions.to_vec()?);
    let (dust_keys, dust_positions) = (dust.order.keys().to_vec()?, dust.positions.to_vec()?);
    let in_disk = |&grain: &usize| dust_positions[grain][0].hypot(dust_positions[grain][1]) < 9.0;
    for grain in (0..dust_keys.len()).filter(in_disk).step_by(2500) {
        let body = body_keys.partition_point(|&key| key < dust_keys[grain]).min(body_keys.len() - 1);
        println!("  grain at {:.2?}, body at {:.2?}", dust_positions[grain], body_positions[body]);
    }
    Ok(())
}
