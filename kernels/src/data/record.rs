//! The faults that a buffer's contents may have, and how they pass from buffer to buffer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::fault::{Describe, FaultSlot};
use crate::backend::Grid;
use crate::device::Device;
use crate::error::Result;
use crate::host::lock;
use crate::source::{Program, Ptr, shared};

shared! {
    header SLOTS = "nearkin-kernels/data/record.rs", [];

    /// The wording of a slot that is not in use.
    const UNUSED: u64 = u64::MAX;

    struct Slots {
        /// That of the kernel that filled the buffer.
        own: FaultSlot,
        /// The fault that its inputs had, and the number of that one's wording.
        inherited: FaultSlot,
        inherited_wording: u64,
    }
}

static PROGRAM: Program = Program::new("fault.cu", include_str!("../../cuda/fault.cu"), &[SLOTS]);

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

/// [`Slots`] on a GPU.
#[derive(Debug)]
struct Allocation(Device, Ptr<Slots>);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `FaultRecord::slots` allocated this much, and only the record that is being dropped used it.
        unsafe { self.0.free(self.1.address(), size_of::<Slots>()) }
    }
}

/// It costs nothing until a kernel could record a fault. The CPU returns its faults at once, and keeps none here.
#[derive(Debug, Default)]
pub(super) struct FaultRecord {
    slots: Option<Allocation>,
    /// Set while the own slot is in use.
    describe: Option<Describe>,
    /// Whether the inherited one is.
    inherits: bool,
    /// Set once a check has found nothing, which spares later ones their wait.
    is_clean: AtomicBool,
    /// Set once a graph writes the slots. It may do so again at any time, so no check stands for a later one.
    is_in_graph: bool,
}

impl FaultRecord {
    pub fn clear(&mut self) {
        (self.describe, self.inherits, *self.is_clean.get_mut()) = (None, false, false);
    }

    /// The slots, if only the device knows whether they have a fault.
    fn pending(&self) -> Option<Ptr<Slots>> {
        let is_open = (self.describe.is_some() || self.inherits) && !self.is_clean.load(Relaxed);
        self.slots.as_ref().filter(|_| is_open).map(|slots| slots.1)
    }

    /// The inherited slot, which is the second, if only the device knows whether it has a fault.
    pub fn inherited(&self) -> Ptr<FaultSlot> {
        self.pending().filter(|_| self.inherits).map_or(Ptr::NULL, |slots| slots.cast().offset(1))
    }

    /// An inherited fault comes first, since it may have caused the other.
    pub fn check(&self, device: &Device) -> Result<()> {
        let Some(pending) = self.pending() else { return Ok(()) };
        let mut found = [<Slots as bytemuck::Zeroable>::zeroed()];
        // SAFETY: the slots are on this device.
        unsafe { device.download(&mut found, pending.address()) }?;
        let [Slots { own, inherited, inherited_wording }] = found;
        let wording = lock(&WORDINGS).get(inherited_wording as usize).copied().filter(|_| self.inherits);
        wording.map_or(Ok(()), |describe| inherited.check(describe))?;
        self.describe.map_or(Ok(()), |describe| own.check(describe))?;
        self.is_clean.store(!self.is_in_graph, Relaxed);
        Ok(())
    }

    /// Clears the own slot and gives it. What the contents had so far counts as inherited.
    pub fn arm(&mut self, device: &Device, describe: Describe) -> Result<Ptr<FaultSlot>> {
        if device.is_cpu() {
            return Ok(Ptr::NULL);
        }
        let slots = self.slots(device)?;
        if self.describe.is_some() {
            self.take_over(device, slots, self.inherits, self.describe)?;
        }
        // SAFETY: the slots are live on this device.
        unsafe { device.launch(&PROGRAM, "arm", Grid::new(1, 1).starting_early(), &[&slots]) }?;
        (self.describe, *self.is_clean.get_mut()) = (Some(describe), false);
        Ok(slots.cast())
    }

    /// Takes on the fault of `source`, which is on the same device, unless it has inherited one already.
    pub fn inherit(&mut self, device: &Device, source: &Self) -> Result<()> {
        source.pending().map_or(Ok(()), |slots| self.take_over(device, slots, source.inherits, source.describe))
    }

    fn take_over(&mut self, device: &Device, from: Ptr<Slots>, inherits: bool, own: Option<Describe>) -> Result<()> {
        let (to, wording) = (self.slots(device)?, own.map_or(UNUSED, wording_index));
        let (keeps, inherits) = (u32::from(self.inherits), u32::from(inherits));
        // SAFETY: the arguments match, and both pointers are those of live slots on this device.
        unsafe { device.launch(&PROGRAM, "inherit", Grid::new(1, 1), &[&to, &keeps, &from, &inherits, &wording]) }?;
        (self.inherits, *self.is_clean.get_mut()) = (true, false);
        Ok(())
    }

    /// The slots, for work that is about to write them.
    fn slots(&mut self, device: &Device) -> Result<Ptr<Slots>> {
        self.is_in_graph |= device.is_capturing();
        if let Some(slots) = &self.slots {
            return Ok(slots.1);
        }
        let slots = Allocation(device.clone(), Ptr::at(device.allocate(size_of::<Slots>())?));
        // SAFETY: this is the new allocation.
        unsafe { device.fill(slots.1.address(), 0xff, size_of::<Slots>()) }?;
        Ok(self.slots.insert(slots).1)
    }
}
