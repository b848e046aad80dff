//! Neighbor lists and the k nearest from the `kiddo` crate.
//!
//! These are the fastest settings found: an immutable tree with flat leaves of 64, unsorted queries that visit each
//! match without its distance, and targets taken in the tree's own order, which more than halves the time. Buckets of
//! 16 to 128, batch queries and the join of two trees are no faster.

use std::num::NonZero;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use kiddo::kd_tree::KdTree;
use kiddo::leaf_strategies::FlatVec;
use kiddo::{Eytzinger, SquaredEuclidean};
use rayon::prelude::*;

use crate::inputs::sample;
use crate::{Peer, clock};

type Tree = KdTree<f32, u32, Eytzinger, FlatVec<f32, u32, 3, 64>, 3, 64>;

const TARGETS_PER_TASK: usize = 1024;

/// The rows of one task. Their memory is reused between runs.
#[derive(Clone, Default)]
struct Rows {
    ends: Vec<usize>,
    indices: Vec<u32>,
}

/// Builds the tree and lists every point's neighbors, on the current pool. It fails unless that gives about `pairs`.
pub fn time(points: &[[f32; 3]], radius: f64, pairs: u64, runs: Option<usize>) -> Result<Peer> {
    let square = (radius * radius) as f32;
    let mut tasks = vec![Rows::default(); points.len().div_ceil(TARGETS_PER_TASK)];
    let times = clock::repeat(runs, || {
        let start = Instant::now();
        let tree = Tree::new_from_slice_parallel(points).map_err(|error| anyhow!("kiddo: {error:?}"))?;
        let targets: Vec<(u32, [f32; 3])> = tree.iter().collect();
        tasks.par_iter_mut().zip(targets.par_chunks(TARGETS_PER_TASK)).for_each(|(rows, targets)| {
            rows.ends.clear();
            rows.indices.clear();
            for (_, point) in targets {
                let query = tree.query(point).within::<SquaredEuclidean<f32>>(square).unsorted().without_distances();
                query.visit(|found| rows.indices.push(found.item));
                rows.ends.push(rows.indices.len());
            }
        });
        Ok(start.elapsed())
    })?;

    // It lists each point as its own neighbor, and decides the pairs at the boundary in float32.
    let found = (tasks.iter().map(|rows| rows.indices.len()).sum::<usize>() - points.len()) as u64;
    ensure!(found.abs_diff(pairs) <= 2 + pairs / 100_000, "kiddo found {found} pairs, and we found {pairs}");
    Ok(Peer { name: "kiddo".to_owned(), ms: times.median })
}

/// Builds the tree and finds every point's `k` nearest with their distances, on the current pool. It fails unless the
/// distances agree with `ours`, which gives those of one point.
pub fn time_nearest(
    points: &[[f32; 3]],
    k: usize,
    ours: impl Fn(usize) -> Result<Vec<f32>>,
    runs: Option<usize>,
) -> Result<Peer> {
    // It finds each point as its own nearest.
    let wanted = NonZero::<usize>::MIN.saturating_add(k);
    let width = wanted.get().min(points.len());
    let (mut rows, mut targets) = (vec![(0, 0.0); points.len() * width], Vec::new());
    let times = clock::repeat(runs, || {
        let start = Instant::now();
        let tree = Tree::new_from_slice_parallel(points).map_err(|error| anyhow!("kiddo: {error:?}"))?;
        targets = tree.iter().collect::<Vec<(u32, [f32; 3])>>();
        let tasks = rows.par_chunks_mut(TARGETS_PER_TASK * width).zip(targets.par_chunks(TARGETS_PER_TASK));
        tasks.for_each(|(rows, targets)| {
            for (row, (_, point)) in rows.chunks_mut(width).zip(targets) {
                let nearest = tree.query(point).nearest_n::<SquaredEuclidean<f32>>(wanted).execute();
                row.iter_mut().zip(nearest).for_each(|(slot, found)| *slot = (found.item, found.distance));
            }
        });
        Ok(start.elapsed())
    })?;

    // Its distances are squared and in float32, so it may order near ties differently.
    for rank in sample(points.len(), 1024) {
        let own = targets[rank].0 as usize;
        let theirs: Vec<f32> = rows[rank * width..][1..width].iter().map(|(_, square)| square.sqrt()).collect();
        let ours = ours(own)?;
        let agree = theirs.len() == ours.len() && theirs.iter().zip(&ours).all(|(a, b)| (a - b).abs() <= 1e-6 * b);
        ensure!(agree, "for point {own} kiddo found the distances {theirs:?}, and we found {ours:?}");
    }
    Ok(Peer { name: "kiddo".to_owned(), ms: times.median })
}
