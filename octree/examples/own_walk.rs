//! Counts neighbors with a walk of your own: the kernel in `own_walk.cu` on a GPU, or a loop over nodes on the CPU.

use nearkin_octree::{Buffer, Device, Grid, Node, Octree, Program, Result, WALK_HEADER, gather};

static OWN_WALK: Program = Program::new("own_walk.cu", include_str!("own_walk.cu"), &[WALK_HEADER]);

/// The kernel has a stack for each warp of a block.
const WARPS: u32 = 4;

/// For each particle, the number of others that are nearer than `radius`.
pub fn count_neighbors(positions: &Buffer<[f32; 3]>, radius: f32) -> Result<Vec<u32>> {
    let device = positions.device();
    let tree = Octree::builder(device).bucket_size(32).build(positions)?;

    // A walk names particles by their rank in curve order.
    let order = tree.order().expect("the tree sorted the particles itself");
    let mut sorted = Buffer::new(device);
    gather(positions, order, &mut sorted)?;
    let by_rank =
        if device.is_cpu() { walk_on_cpu(&tree, &sorted, radius)? } else { walk_on_gpu(&tree, &sorted, radius)? };

    let mut counts = vec![0; positions.len()];
    for (particle, count) in order.to_vec()?.into_iter().zip(by_rank) {
        counts[particle as usize] = count;
    }
    Ok(counts)
}

fn walk_on_gpu(tree: &Octree<f32, 3>, sorted: &Buffer<[f32; 3]>, radius: f32) -> Result<Vec<u32>> {
    let (device, count) = (tree.device(), sorted.len() as u32);
    let (counts, grid) = (device.zeros::<u32>(sorted.len())?, Grid::covering(sorted.len(), 32 * WARPS));
    // SAFETY: the arguments match the kernel's, and both arrays have an entry for each of the tree's particles.
    unsafe {
        device.launch(&OWN_WALK, "count_neighbors", grid, &[&tree.kernel_arg(), sorted, &count, &radius, &counts])?
    };
    counts.to_vec()
}

fn walk_on_cpu(tree: &Octree<f32, 3>, sorted: &Buffer<[f32; 3]>, radius: f32) -> Result<Vec<u32>> {
    let (nodes, sorted) = (tree.nodes()?, sorted.as_slice()?);
    let count_around = |(i, target): (usize, &[f32; 3])| {
        let is_near = |(lo, hi): ([f32; 3], [f32; 3])| {
            (0..3).map(|k| (target[k].clamp(lo[k], hi[k]) - target[k]).powi(2)).sum::<f32>() < radius * radius
        };
        let (mut found, mut stack): (u32, Vec<&Node<f32, 3>>) = (0, vec![&nodes[0]]);
        while let Some(node) = stack.pop() {
            if node.is_leaf() {
                found += node.particles().filter(|&j| j != i && is_near((sorted[j], sorted[j]))).count() as u32;
            }
            stack.extend(nodes[node.children()].iter().filter(|child| child.corners().is_some_and(is_near)));
        }
        found
    };
    Ok(sorted.iter().enumerate().map(count_around).collect())
}

fn main() -> Result<()> {
    let device = Device::auto();
    let lattice: Vec<[f32; 3]> = (0..32_768).map(|i| [i % 32, i / 32 % 32, i / 1024].map(|step| step as f32)).collect();
    let counts = count_neighbors(&device.upload(&lattice)?, 1.5)?;
    let inner = counts[16 + 16 * 32 + 16 * 1024];
    println!("on {device}, a corner of the lattice has {} neighbors and an inner point has {inner}", counts[0]);
    Ok(())
}
