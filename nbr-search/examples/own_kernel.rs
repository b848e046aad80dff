//! A time loop with all data on the device: nearkin lists the neighbors, and your own kernel reads the list.
//! Here overlapping disks push each other apart in a periodic square, until few overlaps are left.

use nearkin_nbr_search::{Buffer, Device, Domain, Grid, NeighborList, Program, Query, Result, Search};

const DIAMETER: f32 = 1.0;
const SIDE: f32 = 40.0;
const DISKS: usize = 1000;

static PUSH: Program = Program::new(
    "push.cu",
    r#"
    #include "nearkin/prelude.cuh"
    using namespace nearkin;

    __global__ void push(float2* positions, u32 rows, const u64* starts, const u32* counts, const float2* vectors,
                         const float* distances, float diameter) {
        u64 i = thread_in_grid();
        if (i >= rows) return;
        for (u64 slot = starts[i]; slot < starts[i] + counts[i]; slot++) {
            float step = 0.6f * (diameter - distances[slot]) / fmaxf(distances[slot], 1e-6f);
            positions[i].x -= step * vectors[slot].x;
            positions[i].y -= step * vectors[slot].y;
        }
    }"#,
    &[],
);

fn push_apart(positions: &mut Buffer<[f32; 2]>, list: &NeighborList<f32, 2>) -> Result<()> {
    let (vectors, distances) = list.vectors().zip(list.distances()).expect("the query asks for both");
    if !list.device().is_cpu() {
        let (rows, grid) = (list.rows() as u32, Grid::covering(list.rows(), 256));
        // SAFETY: the arguments match the kernel's, and each thread reads its own row and writes its own position.
        return unsafe {
            list.device().launch(
                &PUSH,
                "push",
                grid,
                &[positions, &rows, list.starts(), list.counts(), vectors, distances, &DIAMETER],
            )
        };
    }
    let rows = list.starts().as_slice()?.iter().zip(list.counts().as_slice()?);
    let (vectors, distances) = (vectors.as_slice()?, distances.as_slice()?);
    for (position, (&start, &count)) in positions.as_mut_slice()?.iter_mut().zip(rows) {
        for slot in start as usize..start as usize + count as usize {
            let step = 0.6 * (DIAMETER - distances[slot]) / distances[slot].max(1e-6);
            *position = [0, 1].map(|axis| position[axis] - step * vectors[slot][axis]);
        }
    }
    Ok(())
}

/// The overlaps before the first step and before the last.
fn relax(device: &Device, steps: usize) -> Result<(u64, u64)> {
    let scattered = |k: usize, stride: f64| ((k * k) as f64 * stride).fract() as f32 * SIDE;
    let disks: Vec<[f32; 2]> = (0..DISKS).map(|k| [scattered(k, 0.754_877_666), scattered(k, 0.569_840_291)]).collect();
    let mut positions = device.upload(&disks)?;

    let mut search = Search::builder(device).domain(Domain::periodic([SIDE.into(); 2])?).build(&positions)?;
    let query = Query::within(DIAMETER.into()).with_vectors().with_distances();
    let mut list = NeighborList::new(device);
    let mut first = None;
    for _ in 0..steps {
        search.run(&query, &mut list)?;
        first.get_or_insert(list.pairs() / 2);
        push_apart(&mut positions, &list)?;
        search.update(&positions)?;
    }
    Ok((first.unwrap_or(0), list.pairs() / 2))
}

fn main() -> Result<()> {
    let device = Device::auto();
    let (before, after) = relax(&device, 100)?;
    println!("{DISKS} disks on {device}: {before} overlaps at first, {after} after 100 steps");
    Ok(())
}

#[test]
fn the_disks_come_apart() -> Result<()> {
    for device in nearkin_testkit::devices() {
        let (before, after) = relax(&device, if nearkin_testkit::is_emulated(&device) { 2 } else { 30 })?;
        assert!(before > 800 && after < before, "{before} and then {after} on {device}");
    }
    Ok(())
}
