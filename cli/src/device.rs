//! `--device`: where to compute.

use anyhow::{Context, Result};
use clap::ValueEnum;
use nearkin_nbr_search::Device;

/// A kind of device.
#[derive(Clone, Copy, ValueEnum)]
#[expect(missing_docs, reason = "clap would print them in the help")]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

impl DeviceChoice {
    /// Opens the device. Only `auto` falls back to the CPU.
    pub fn open(self) -> Result<Device> {
        Ok(match self {
            Self::Auto => Device::auto(),
            Self::Cpu => Device::cpu(),
            Self::Cuda => Device::cuda(0).context("--device cuda")?,
        })
    }
}
