//! The long range of PME alone, through the crate `mesh`: from unsorted atoms to each one's field.

use std::sync::Arc;

use anyhow::{Result, ensure};
use nearkin_mesh::{Buffer, Cell, Device, Entries, Mesh, Points, Shape, Split, oracle};

use super::physics::{CHARGES, COULOMB, CUTOFF};
use super::water::Water;
use crate::{Details, Workload};

/// The RMS error of the forces under GROMACS's defaults, in kJ/mol/nm. Under Kaiser's window all of it is the mesh's.
const MOST_ERROR: f64 = 0.56;
/// What holds that error.
const SPACING: f64 = 0.17;
const ORDER: usize = 4;
const WINDOW: f64 = 8.9;
const CHECKED_ATOMS: usize = 200;

pub struct LongRange {
    water: Arc<Water>,
    positions: Buffer<[f32; 3]>,
    charges: Buffer<f32>,
    plan: (Cell, Shape, Split),
    points: Points<f32>,
    mesh: Mesh<f32>,
    fields: Buffer<[f32; 4]>,
}

fn charges(water: &Water) -> Vec<f64> {
    (0..water.sites.len()).map(|atom| CHARGES[water.kind(atom)]).collect()
}

impl LongRange {
    pub fn new(device: &Device, water: Arc<Water>) -> Result<Self> {
        let cell = Cell::new(&water.domain, 1.0)?;
        Ok(Self {
            positions: device.upload(&water.positions())?,
            charges: device.upload(&Vec::from_iter(charges(&water).into_iter().map(|charge| charge as f32)))?,
            plan: (cell, Shape::with_spacing(&cell, SPACING)?, Split::new(CUTOFF, WINDOW)?),
            points: Points::new(device),
            mesh: Mesh::new(device),
            fields: Buffer::new(device),
            water,
        })
    }
}

impl Workload for LongRange {
    fn run(&mut self) -> Result<()> {
        let (cell, shape, split) = &self.plan;
        self.points.arrange(cell, *shape, Entries::new(&self.positions).weights(&self.charges, 1.0), ORDER)?;
        self.mesh.solve(&mut self.points, 0.0, split, ORDER)?;
        Ok(self.mesh.gather(&self.points, None, &mut self.fields)?)
    }

    /// The box repeats one cube, so the sum over that cube's waves is its field too.
    fn check(&self) -> Result<()> {
        let (positions, own, order) =
            (self.water.positions::<f64>(), charges(&self.water), self.points.order().to_vec()?);
        let sample = Vec::from_iter((0..order.len()).step_by(order.len().div_ceil(CHECKED_ATOMS)));
        let (cube, _) = self.water.cube();
        let waves = (2.0 * WINDOW / CUTOFF * cube.domain.cell()[0][0] / std::f64::consts::TAU).ceil() as i32;
        let right = oracle::smooth_sum(
            (&Cell::new(&cube.domain, 1.0)?, &self.plan.2),
            (&cube.positions(), &charges(&cube)),
            &Vec::from_iter(sample.iter().map(|&point| positions[order[point] as usize])),
            [waves; 3],
        );
        let found = self.fields.to_vec()?;
        let squares = sample.iter().zip(right).flat_map(|(&point, right)| {
            let (factor, found) = (COULOMB * own[order[point] as usize], found[point]);
            (0..3).map(move |axis| (factor * (f64::from(found[axis]) - right[axis])).powi(2))
        });
        let error = (squares.sum::<f64>() / sample.len() as f64).sqrt();
        ensure!(error <= MOST_ERROR, "the forces err by {error:.2} kJ/mol/nm");
        Ok(())
    }

    fn into_details(self: Box<Self>) -> Details {
        let particles = self.positions.len();
        Details { particles, input_bytes: particles * size_of::<[f32; 4]>(), ..Details::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::pairlist::tiny;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn a_field_that_is_off_by_a_tenth_of_a_unit_fails_the_check() {
        let failure = failure_after(tiny(LongRange::new), |row| corrupt(&mut row.fields, |fields| fields[7][0] += 0.1));
        assert!(failure.starts_with("the forces err by"), "{failure}");
    }
}
