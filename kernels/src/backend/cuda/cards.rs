//! Lists the GPUs without making a context on any.

use cudarc::driver::DriverError;
use cudarc::driver::result::device;
use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::probe;
use super::status::driver_error;
use crate::backend::queue::Card;
use crate::error::Result;

/// The driver's CUDA version if it loads, and its cards if it works.
pub(crate) fn list() -> (Option<(i32, i32)>, Result<Vec<Card>>) {
    let driver = match probe::Driver::start() {
        Ok(driver) => driver,
        Err(error) => return (None, Err(error)),
    };
    let describe_all = |()| (0..driver.cards).map(|index| describe(index).map_err(driver_error)).collect();
    (Some(driver.cuda_version()).filter(|&version| version != (0, 0)), driver.check(0).and_then(describe_all))
}

fn describe(index: usize) -> Result<Card, DriverError> {
    let card = device::get(index as i32)?;
    // SAFETY: the handle came from `device::get`.
    let (major, minor, memory) = unsafe {
        (
            device::get_attribute(card, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            device::get_attribute(card, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            device::total_mem(card)?,
        )
    };
    let (name, architecture) = (device::get_name(card)?, (major * 10 + minor) as u32);
    let problem = probe::check_card(&probe::card_name(index, &name), architecture).err();
    Ok(Card { name, architecture, memory, problem })
}
