//! A call's input: its arrays on the device, their bounds and faults, and the units that sums are done in.

pub(crate) mod arrays;
pub(crate) mod cpu;
pub(crate) mod gpu;
pub(crate) mod range;
pub(crate) mod status;
pub(crate) mod units;

use nearkin_kernels::{Buffer, Real, Result};

use self::arrays::Input;
use self::status::InputStatus;

scratch! {
    /// The passes over an input, and their scratch.
    pub(crate) struct InputScan {
        gpu: gpu::Scratch,
        sources: Buffer<u32>,
    }
}

impl InputScan {
    /// Measures every array of the input, and fails if one has a fault. It waits.
    pub fn measure<T: Real>(&mut self, input: &Input<T>) -> Result<InputStatus> {
        let device = self.sources.device();
        let status = if device.is_cpu() { cpu::measure(device, input) } else { self.gpu.measure(input) }?;
        input.check(&status).map(|()| status)
    }

    /// The ascending indices of the `count` particles whose mass is not zero.
    pub fn list_sources<T: Real>(&mut self, input: &Input<T>, count: usize) -> Result<&Buffer<u32>> {
        let (is_cpu, out) = (self.sources.device().is_cpu(), &mut self.sources);
        if is_cpu { cpu::list_sources(input, count, out) } else { self.gpu.list_sources(input, count, out) }?;
        Ok(out)
    }
}
