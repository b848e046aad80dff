//! Finds out whether CUDA can be used, before cudarc is called: cudarc panics on a missing library.

use std::ffi::c_int;

use libloading::Library;

use crate::error::{Error, ErrorKind, Result};

const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_ARCHITECTURE: u32 = 75;
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;

pub(super) fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// What a driver that loaded says of itself.
pub(super) struct Driver {
    /// 12,040 for CUDA 12.4.
    version: i32,
    /// The result of starting it.
    status: c_int,
    pub cards: usize,
}

impl Driver {
    pub fn start() -> Result<Self> {
        type Get = unsafe extern "C" fn(*mut c_int) -> c_int;
        let missing = |_| {
            unavailable(format!(
                "no NVIDIA driver was found ({DRIVER_LIBRARY} did not load); install version 525 or newer from \
                 nvidia.com/drivers or your system's packages, or use the CPU"
            ))
        };
        let (mut version, mut cards) = (0, 0);
        // SAFETY: the driver's initializers have no preconditions, and the symbols have the types that cuda.h declares.
        let status = unsafe {
            // A started driver must not be unloaded.
            let driver = std::mem::ManuallyDrop::new(Library::new(DRIVER_LIBRARY).map_err(missing)?);
            driver.get::<Get>("cuDriverGetVersion").map_err(missing)?(&mut version);
            let status = driver.get::<unsafe extern "C" fn(u32) -> c_int>("cuInit").map_err(missing)?(0);
            driver.get::<Get>("cuDeviceGetCount").map_err(missing)?(&mut cards);
            status
        };
        Ok(Self { version, status, cards: cards as usize })
    }

    /// The newest CUDA that it supports.
    pub fn cuda_version(&self) -> (i32, i32) {
        (self.version / 1000, self.version % 1000 / 10)
    }

    /// Fails unless it works and has a card with this index.
    pub fn check(&self, index: usize) -> Result<()> {
        let Self { version, status, cards } = *self;
        let problem = if status == NO_DEVICE || (status == 0 && cards == 0) {
            "the NVIDIA driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use the CPU".to_owned()
        } else if status == STUB_LIBRARY {
            format!(
                "the {DRIVER_LIBRARY} that loaded is a CUDA toolkit's stub, which is only for linking; take the \
                 toolkit's `stubs` folder out of the library path so that the NVIDIA driver loads, or use the CPU"
            )
        } else if status != 0 {
            format!("the NVIDIA driver did not start (CUDA error {status}); check `nvidia-smi`, or use the CPU")
        } else if version < OLDEST_DRIVER {
            let (major, minor) = self.cuda_version();
            format!("the NVIDIA driver supports CUDA {major}.{minor}, and 12.0 is needed; install version 525 or newer")
        } else if index >= cards {
            format!("there is no GPU {index}: the driver sees {cards}, numbered from 0")
        } else {
            return Ok(());
        };
        Err(unavailable(problem))
    }
}

pub(super) fn card_name(index: usize, product: &str) -> String {
    format!("cuda:{index} ({product})")
}

pub(super) fn check_card(name: &str, architecture: u32) -> Result<()> {
    if architecture >= OLDEST_ARCHITECTURE {
        return Ok(());
    }
    let (major, minor) = (architecture / 10, architecture % 10);
    Err(unavailable(format!(
        "{name} is too old: it has compute capability {major}.{minor}, and 7.5 (Turing) is needed; \
         use a newer card or the CPU"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_missing_part_is_named() {
        let check_driver = |version, status, cards, index| Driver { version, status, cards }.check(index);
        let message = |result: Result<()>| result.unwrap_err().to_string();
        assert!(message(check_driver(13_000, NO_DEVICE, 0, 0)).contains("sees no GPU"));
        assert!(message(check_driver(13_000, 803, 0, 0)).contains("CUDA error 803"));
        assert!(message(check_driver(0, STUB_LIBRARY, 0, 0)).contains("toolkit's stub"));
        assert!(message(check_driver(11_080, 0, 1, 0)).contains("CUDA 11.8"));
        assert!(message(check_driver(13_000, 0, 2, 2)).contains("no GPU 2"));
        assert!(message(check_card("Tesla V100", 70)).contains("compute capability 7.0"));
        assert_eq!(check_driver(12_000, 0, 1, 0).and(check_card("Tesla T4", 75)), Ok(()));
    }
}
