//! The `visit/` rows: a user's pair function, summed with the tree given and no list.

use anyhow::{Result, ensure};
use nearkin_nbr_search::oracle::Neighbor;
use nearkin_nbr_search::{Buffer, Device, PairData, Real};
use nearkin_testkit::Rng;
use rayon::prelude::*;

use super::check::sampled_rows;
use super::expected::Expected;
use super::functions::{Density, Force, Gas, Reference};
use super::input::{self, Reach, SearchInput};
use super::setup::Setup;
use crate::inputs::draw;
use crate::{Details, Inputs, Row, Workload};

/// A sum may be off by this many times the precision's epsilon, relative to the sum of its terms' sizes.
const ROUNDINGS: f64 = 256.0;

pub fn rows() -> Vec<Row> {
    let force = Row::new("visit/force-100", 22, |device, inputs, count| force(device, input::varied(inputs, count)?));
    vec![
        density_row("visit/density-100", input::uniform::<f32>),
        density_row("visit/density-100-periodic", input::periodic).on_request(),
        density_row("visit/density-100-f64", input::uniform::<f64>).on_request(),
        force.on_cpu(20).on_request(),
    ]
}

fn density_row<T: Real>(name: &str, input: fn(&mut Inputs, usize, f64) -> Result<SearchInput<T>>) -> Row {
    Row::new(name, 22, move |device, inputs, count| density(device, input(inputs, count, 100.0)?)).on_cpu(20)
}

fn density<T: Real>(device: &Device, input: SearchInput<T>) -> Result<Visit<T, Density<T>>> {
    let (function, masses) = density_of(&input);
    Visit::new(device, input, function, masses)
}

/// The function of a density row, and its masses.
pub fn density_of<T: Real>(input: &SearchInput<T>) -> (Density<T>, Vec<T>) {
    let masses = draw(input.points.len(), 9, |rng| T::from_f64(0.5 + rng.uniform()));
    (Density { inverse_radius2: T::from_f64(input.radius().powi(-2)) }, masses)
}

fn force(device: &Device, input: SearchInput<f32>) -> Result<Visit<f32, Force>> {
    let Reach::Radii(radii, _) = &input.reach else { unreachable!("each particle of gas has a radius") };
    let mut gas = draw(radii.len(), 10, |rng: &mut Rng| {
        let [x, y, z, mass, density, stress, sound_speed] = [(); 7].map(|()| 0.5 + rng.uniform() as f32);
        Gas { velocity: [x, y, z], mass, radius: 0.0, density, stress, sound_speed }
    });
    gas.iter_mut().zip(radii).for_each(|(gas, &radius)| gas.radius = radius);
    Visit::new(device, input, Force { viscosity: 1.0 }, gas)
}

/// One sum for every particle, with fields and results in the caller's order.
struct Visit<T: Real, F: Reference<T>> {
    setup: Setup<T>,
    function: F,
    fields: Buffer<F::Fields>,
    sums: Buffer<F::Sums>,
}

impl<T: Real, F: Reference<T>> Visit<T, F> {
    fn new(device: &Device, input: SearchInput<T>, function: F, fields: Vec<F::Fields>) -> Result<Self> {
        let (fields, sums) = (device.upload(&fields)?, Buffer::new(device));
        Ok(Self { setup: Setup::new(device, input)?, function, fields, sums })
    }
}

impl<T: Real, F: Reference<T>> Workload for Visit<T, F> {
    fn run(&mut self) -> Result<()> {
        let (search, query) = self.setup.search_and_query();
        Ok(search.sum(&query, &self.function, &PairData::new().field(&self.fields), &mut self.sums)?)
    }

    fn check(&self) -> Result<()> {
        check(&self.setup.input, &self.function, &self.fields, &self.sums)
    }

    fn into_details(self: Box<Self>) -> Details {
        let details = self.setup.into_details();
        Details { input_bytes: details.input_bytes + self.fields.len() * size_of::<F::Fields>(), ..details }
    }
}

/// Fails unless a sample of `sums` are those of `function` over the pairs of `input`.
pub fn check<T: Real, F: Reference<T>>(
    input: &SearchInput<T>,
    function: &F,
    fields: &Buffer<F::Fields>,
    sums: &Buffer<F::Sums>,
) -> Result<()> {
    let (fields, sums) = (fields.to_vec()?, sums.to_vec()?);
    ensure!(sums.len() == fields.len(), "there are {} sums for {} particles", sums.len(), fields.len());
    let oracle = Expected::new(input);
    sampled_rows(input).into_par_iter().with_max_len(1).try_for_each(|row| {
        let term = |pair: &Neighbor<3>| function.reference(&fields[row], &fields[pair.index as usize], pair);
        let terms: Vec<Vec<f64>> = oracle.neighbors(row).iter().map(term).collect();
        for (output, &sum) in sums[row].as_ref().iter().enumerate() {
            let terms = terms.iter().map(|outputs| outputs[output]);
            let (sum, expected, size): (f64, f64, f64) = (sum.into(), terms.clone().sum(), terms.map(f64::abs).sum());
            ensure!(
                (sum - expected).abs() <= ROUNDINGS * T::epsilon().into() * size,
                "output {output} of row {row} is {sum} where the oracle has {expected}"
            );
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn a_sum_that_is_off_by_a_ten_thousandth_fails_the_check() -> Result<()> {
        let row = density(&Device::cpu(), input::periodic(&mut Inputs::default(), 256, 32.0)?)?;
        let failure = failure_after(row, |row| corrupt(&mut row.sums, |sums| sums[7][0] *= 1.0001));
        assert!(failure.starts_with("output 0 of row 7 is"), "{failure}");
        Ok(())
    }
}
