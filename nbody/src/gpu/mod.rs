//! Launches and buffers.

pub(crate) struct Gpu;

impl Gpu {
    pub fn new<T: nearkin_kernels::Real>(_: &nearkin_kernels::Device) -> crate::cpu::Cpu<T> {
        crate::cpu::Cpu::new()
    }
}
