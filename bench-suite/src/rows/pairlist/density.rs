//! The sum of `visit/density-100`, over a stored list whose radii equal the cutoff.

use anyhow::Result;
use nearkin_pairlist::{Buffer, Device, PairData, PairList};

use super::system::Held;
use crate::rows::search::functions::Density;
use crate::rows::search::input::{self, SearchInput};
use crate::rows::search::sums;
use crate::{Details, Row, Workload};

pub fn row() -> Row {
    Row::new("pairlist/density-100", 22, |device, inputs, count| {
        Sum::new(device, input::uniform(inputs, count, 100.0)?)
    })
    .on_cpu(20)
}

/// One sum for every particle, with masses and results in the caller's order.
struct Sum {
    input: SearchInput<f32>,
    list: Held<f32>,
    function: Density<f32>,
    masses: Buffer<f32>,
    sums: Buffer<[f32; 1]>,
}

impl Sum {
    fn new(device: &Device, input: SearchInput<f32>) -> Result<Self> {
        let (radius, (function, masses)) = (input.radius(), sums::density_of(&input));
        let list = PairList::builder(device, radius).radii(radius, radius).build(&device.upload(&input.points)?)?;
        Ok(Self { input, list: Held::new(list), function, masses: device.upload(&masses)?, sums: Buffer::new(device) })
    }
}

impl Workload for Sum {
    fn run(&mut self) -> Result<()> {
        Ok(self.list.lock().sum(&self.function, &PairData::new().field(&self.masses), &mut self.sums)?)
    }

    fn check(&self) -> Result<()> {
        self.list.check_count()?;
        sums::check(&self.input, &self.function, &self.masses, &self.sums)
    }

    fn into_details(self: Box<Self>) -> Details {
        let particles = self.masses.len();
        Details { input_bytes: particles * size_of::<f32>(), ..self.list.into_details(particles) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn a_sum_that_is_off_by_a_ten_thousandth_fails_the_check() -> Result<()> {
        let row = Sum::new(&nearkin_testkit::devices()[0], input::uniform(&mut Inputs::default(), 128, 32.0)?)?;
        let failure = failure_after(row, |row| corrupt(&mut row.sums, |sums| sums[7][0] *= 1.0001));
        assert!(failure.starts_with("output 0 of row 7 is"), "{failure}");
        Ok(())
    }
}
