//! Builds a cell list: sorts particles by the cell that they are in, and finds where each cell starts.

use nearkin_warp_prims::{Buffer, Device, Result, Scanner, Sorter, gather, invert_permutation};

const CELL_BITS: u32 = 2;

fn main() -> Result<()> {
    let device = Device::auto();
    let positions = [[0.9_f32, 0.1], [0.2, 0.7], [0.1, 0.3], [0.8, 0.4], [0.3, 0.2], [0.6, 0.9]];
    let cells = positions.map(|[x, y]| 2 * u32::from(y >= 0.5) + u32::from(x >= 0.5));
    let mut counts = [0; 1 << CELL_BITS];
    cells.iter().for_each(|&cell| counts[cell as usize] += 1);

    // In a simulation, keep the sorter, the scanner and these buffers from step to step.
    let (mut sorter, mut scanner) = (Sorter::new(&device), Scanner::new(&device));
    let (mut order, mut ranks) = (Buffer::new(&device), Buffer::new(&device));
    let (mut sorted, mut starts) = (Buffer::new(&device), Buffer::new(&device));

    sorter.sort_with_order(&mut device.upload(&cells)?, &mut order, 0..CELL_BITS)?;
    gather(&device.upload(&positions)?, &order, &mut sorted)?;
    invert_permutation(&order, &mut ranks)?;
    scanner.offsets(&device.upload(&counts)?, &mut starts)?;

    let sorted = sorted.to_vec()?;
    for (cell, ends) in starts.to_vec()?.windows(2).enumerate() {
        println!("cell {cell}: {:?}", &sorted[ends[0] as usize..ends[1] as usize]);
    }
    println!("on {device}, the particles went to the ranks {:?}", ranks.to_vec()?);
    Ok(())
}
