//! The devices that a test loops over.

use std::sync::LazyLock;

use nearkin_kernels::internal::Nvrtc;
use nearkin_kernels::{Device, Result};

use crate::emulator::load_nvrtc;
use crate::{Emulator, is_emulated};

/// An error is kept, so that every test fails with its text.
static DEVICES: LazyLock<Result<Vec<Device>, String>> = LazyLock::new(find_devices);

/// The words of a comma-separated variable, or `None` if it is unset or empty.
fn words(variable: &str, known: [&'static str; 3]) -> Result<Option<Vec<&'static str>>, String> {
    let text = std::env::var(variable).unwrap_or_default();
    let look_up = |word: &str| {
        let found = known.into_iter().find(|&name| name == word.trim());
        found.ok_or_else(|| format!("{variable} has the unknown word {word:?}; use any of {}", known.join(",")))
    };
    (!text.is_empty()).then(|| text.split(',').map(look_up).collect()).transpose()
}

fn open_emulator(seed: u64) -> Result<Device> {
    Ok(Emulator::new().with_seed(seed).start()?.device())
}

fn find_devices() -> Result<Vec<Device>, String> {
    const NAMES: [&str; 3] = ["cpu", "emulator", "cuda"];
    let required = words("NEARKIN_REQUIRE", ["emulator", "nvrtc", "cuda"])?.unwrap_or_default();
    let chosen = words("NEARKIN_DEVICES", NAMES)?.unwrap_or(NAMES.to_vec());
    let seed = std::env::var("NEARKIN_SEED")
        .map_or(Ok(0), |text| text.parse().map_err(|_| format!("NEARKIN_SEED is {text:?}; use a whole number")))?;
    let missing = |level, why| format!("NEARKIN_REQUIRE asks for {level}, but {why}");
    if required.contains(&"nvrtc") {
        load_nvrtc().map_err(|why| missing("nvrtc", why.to_string()))?;
    }
    let openers: [&dyn Fn() -> Result<Device>; 3] =
        [&|| Ok(Device::cpu()), &|| open_emulator(seed), &|| Device::cuda(0)];
    let mut devices = Vec::new();
    for (name, open) in NAMES.into_iter().zip(openers) {
        match chosen.contains(&name).then(open) {
            Some(Ok(device)) => devices.push(device),
            _ if !required.contains(&name) => {}
            Some(Err(why)) => return Err(missing(name, why.to_string())),
            None => return Err(missing(name, "NEARKIN_DEVICES leaves it out".to_owned())),
        }
    }
    if devices.is_empty() {
        return Err(format!("NEARKIN_DEVICES is {}, and no such device is present", chosen.join(",")));
    }
    Ok(devices)
}

/// The CPU, the emulator and the first GPU: those that are present, and that `NEARKIN_DEVICES` allows.
///
/// They are made once, so tests share them. It panics if a level in `NEARKIN_REQUIRE` is missing.
pub fn devices() -> Vec<Device> {
    DEVICES.clone().unwrap_or_else(|problem| panic!("{problem}"))
}

/// The [`devices`] that run kernels.
pub fn gpus() -> Vec<Device> {
    devices().into_iter().filter(|device| !device.is_cpu()).collect()
}

/// The real GPU among the [`devices`].
pub fn cuda() -> Option<Device> {
    gpus().into_iter().find(|device| !is_emulated(device))
}

/// The emulator among the [`devices`]. Where there is one, [`Emulator::start`] succeeds.
pub fn emulator() -> Option<Device> {
    gpus().into_iter().find(is_emulated)
}

/// NVRTC, if it is present. It panics as [`devices`] does.
pub fn nvrtc() -> Option<&'static Nvrtc> {
    devices();
    load_nvrtc().ok()
}
