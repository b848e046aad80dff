//! Hilbert keys from the `lindel` crate.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;

use crate::{Peer, clock};

/// It takes seconds for a whole row, so it encodes this many points, and the time is scaled.
const MOST_POINTS: usize = 1 << 19;

/// Encodes points of the unit cube at 21 levels, on one thread.
pub fn time(points: &[[f32; 3]], runs: Option<usize>) -> Result<Peer> {
    let part = &points[..points.len().min(MOST_POINTS)];
    let mut keys = vec![0_u64; part.len()];
    let times = clock::repeat(runs, || {
        let start = Instant::now();
        for (key, point) in keys.iter_mut().zip(black_box(part)) {
            *key = lindel::hilbert_encode(point.map(|x| (x * (1 << 21) as f32) as u32)) as u64;
        }
        black_box(&keys);
        Ok(start.elapsed())
    })?;
    let name = format!("lindel (1 thread, scaled from 2^{})", part.len().ilog2());
    Ok(Peer { name, ms: times.median * points.len() as f64 / part.len() as f64 })
}
