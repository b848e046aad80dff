//! The devices that a test loops over.

use std::sync::LazyLock;

use nearkin_kernels::backend::Nvrtc;
use nearkin_kernels::{Device, Result};

use crate::emulator::{Emulated, Emulator, is_emulated, load_nvrtc};
use crate::harness::skip;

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
    Ok(Emulator::new().with_seed(seed).try_start()?.device())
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

/// The [`devices`] that run kernels. Without one, the test skips.
pub fn gpus() -> Vec<Device> {
    let gpus: Vec<_> = devices().into_iter().filter(|device| !device.is_cpu()).collect();
    if gpus.is_empty() { skip("a GPU or the emulator") } else { gpus }
}

/// The real GPU among the [`devices`]. Without one, the test skips.
pub fn cuda() -> Device {
    devices().into_iter().find(|device| !device.is_cpu() && !is_emulated(device)).unwrap_or_else(|| skip("a GPU"))
}

/// The emulator among the [`devices`]. Without one, the test skips.
pub fn emulator() -> Device {
    devices().into_iter().find(is_emulated).unwrap_or_else(|| skip("the emulator"))
}

/// NVRTC. Without it the test skips, or panics as [`devices`] does.
pub fn nvrtc() -> &'static Nvrtc {
    devices();
    load_nvrtc().unwrap_or_else(|_| skip("NVRTC"))
}

impl Emulator {
    /// Starts a new device. Unless the [`devices`] have an emulator, the test skips.
    pub fn start(self) -> Emulated {
        emulator();
        self.try_start().expect("one emulator has started already")
    }

    /// The device of [`Emulator::start`].
    pub fn device(self) -> Device {
        self.start().device()
    }
}
