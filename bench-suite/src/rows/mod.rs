//! Every row, one file for each family.

mod gravity;
mod octree;
mod pairlist;
mod search;
mod sfc;
mod sort;

use nearkin_kernels::Device;

pub(crate) use self::gravity::GravityInput;
use crate::Row;

/// Every row, in the order of the report.
pub fn rows() -> Vec<Row> {
    [sfc::rows(), sort::rows(), octree::rows(), search::rows(), gravity::rows(), pairlist::rows()]
        .into_iter()
        .flatten()
        .collect()
}

/// The memory that dropping `object` frees.
fn bytes_held_by<O>(object: O, device: &Device) -> usize {
    let before = device.memory_in_use();
    drop(object);
    before.saturating_sub(device.memory_in_use())
}

/// Changes a buffer through a copy on the host.
#[cfg(test)]
fn corrupt<V: nearkin_kernels::Pod>(buffer: &mut nearkin_kernels::Buffer<V>, change: impl FnOnce(&mut [V])) {
    let mut values = buffer.to_vec().unwrap();
    change(&mut values);
    buffer.write(&values).unwrap();
}

/// Runs a workload, shows that its check passes, applies `spoil`, and returns why the check then fails.
#[cfg(test)]
fn failure_after<W: crate::Workload>(mut workload: W, spoil: impl FnOnce(&mut W)) -> String {
    workload.restore().and_then(|()| workload.run()).and_then(|()| workload.check()).unwrap();
    spoil(&mut workload);
    workload.check().expect_err("a wrong result passed its check").to_string()
}
