//! Faults that a kernel records for a later call to report.

use std::sync::Mutex;

use crate::error::stopped;
use crate::internal::BufferExt;
use crate::lock::lock;
use crate::{Buffer, Device, Error, Grid, Program, Result};

static PROGRAM: Program = Program::new("fault.cu", include_str!("../cuda/fault.cu"), &[]);

/// The value of a fault slot in which nothing is recorded. Mirrors the prelude.
pub const NO_FAULT: u64 = u64::MAX;

/// The value of a fault slot whose kernel was stopped. Mirrors the prelude.
const STOPPED: u64 = u64::MAX - 1;

/// An element that broke a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The element.
    pub index: u64,
    /// The rule, numbered by the kernel's owner.
    pub code: u8,
}

impl Fault {
    /// What `record_fault` of the prelude left in a slot.
    pub fn from_slot(slot: u64) -> Option<Self> {
        (slot != NO_FAULT).then_some(Self { index: slot >> 8, code: slot as u8 })
    }
}

/// Puts a recorded fault into words.
pub type Describe = fn(Fault) -> Error;

/// Every [`Describe`] whose fault has been inherited. A GPU knows one by its index here.
static WORDINGS: Mutex<Vec<Describe>> = Mutex::new(Vec::new());

fn wording_index(describe: Describe) -> u64 {
    let mut known = lock(&WORDINGS);
    let found = known.iter().position(|&other| std::ptr::fn_addr_eq(other, describe));
    found.unwrap_or_else(|| {
        known.push(describe);
        known.len() - 1
    }) as u64
}

/// The slot of the kernel that filled a buffer, the fault that its inputs had, and that one's wording.
type Words = [u64; 3];

/// The faults that a buffer's contents may have. It costs nothing until a kernel could record one.
#[derive(Debug, Default)]
pub(crate) struct FaultRecord {
    words: Option<Box<Buffer<Words>>>,
    /// Set while the first word is in use.
    describe: Option<Describe>,
    /// Whether the other two are.
    inherits: bool,
}

impl FaultRecord {
    pub fn clear(&mut self) {
        (self.describe, self.inherits) = (None, false);
    }

    /// Whether only the device knows if there is a fault.
    pub fn is_pending(&self) -> bool {
        self.describe.is_some() || self.inherits
    }

    /// An inherited fault comes first, since it may have caused the other.
    pub fn check(&self) -> Result<()> {
        let Some(words) = self.words.as_ref().filter(|_| self.is_pending()) else { return Ok(()) };
        let [own, inherited, wording] = words.read_one(0)?;
        let describe_inherited = lock(&WORDINGS).get(wording as usize).copied().filter(|_| self.inherits);
        for (slot, describe) in [(inherited, describe_inherited), (own, self.describe)] {
            if let (Some(fault), Some(describe)) = (Fault::from_slot(slot), describe) {
                return Err(if slot == STOPPED { stopped() } else { describe(fault) });
            }
        }
        Ok(())
    }

    /// Clears the slot and gives its address. What the contents had so far counts as inherited.
    pub fn arm(&mut self, device: &Device, describe: Describe) -> Result<u64> {
        let address = self.address(device)?;
        if self.describe.is_some() {
            self.take_over(device, address, self.inherits, self.describe)?;
        }
        if let Some(backend) = device.backend() {
            // SAFETY: the slot is the first of the words.
            unsafe { backend.fill(address, 0xff, size_of::<u64>()) }?;
        }
        self.describe = Some(describe);
        Ok(address)
    }

    /// Takes on the fault of `source`, which is on the same device, unless it has inherited one already.
    pub fn inherit(&mut self, device: &Device, source: &Self) -> Result<()> {
        match source.words.as_ref().filter(|_| source.is_pending()) {
            Some(words) => self.take_over(device, words.address(), source.inherits, source.describe),
            None => Ok(()),
        }
    }

    fn take_over(&mut self, device: &Device, from: u64, from_inherits: bool, describe: Option<Describe>) -> Result<()> {
        if device.is_cpu() {
            return Ok(());
        }
        let (to, wording) = (self.address(device)?, describe.map_or(NO_FAULT, wording_index));
        let (keeps, from_inherits) = (u32::from(self.inherits), u32::from(from_inherits));
        // SAFETY: the arguments match, and both addresses are those of live words on this device.
        unsafe {
            device.launch(&PROGRAM, "inherit", Grid::new(1, 1), &[&to, &keeps, &from, &from_inherits, &wording])
        }?;
        self.inherits = true;
        Ok(())
    }

    fn address(&mut self, device: &Device) -> Result<u64> {
        let words = self.words.get_or_insert_with(|| Box::new(Buffer::new(device)));
        if words.is_empty() {
            words.resize_filled(1, 0xff)?;
        }
        Ok(words.address())
    }
}
