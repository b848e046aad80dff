//! The kernels that a device has loaded, and compiling several at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use super::Device;
use crate::backend::{Backend, KernelHandle};
use crate::error::{ErrorKind, Result};
use crate::host::lock;
use crate::source::{Kernel, Program};

/// By the digest of their program, and their entry.
#[derive(Default)]
pub(super) struct LoadedKernels {
    handles: RwLock<ByKernel<KernelHandle>>,
    /// Whoever compiles a kernel holds its lock, so that other threads wait for the result.
    turns: Mutex<ByKernel<Arc<Mutex<()>>>>,
}

type ByKernel<V> = HashMap<u128, HashMap<String, V>>;

impl LoadedKernels {
    fn find(&self, program: &Program, entry: &str) -> Option<KernelHandle> {
        self.handles.read().unwrap_or_else(PoisonError::into_inner).get(&program.digest())?.get(entry).copied()
    }

    fn load(&self, backend: &dyn Backend, program: &Program, entry: &str) -> Result<KernelHandle> {
        program.check_headers()?;
        let turn = lock(&self.turns).entry(program.digest()).or_default().entry(entry.to_owned()).or_default().clone();
        let _turn = lock(&turn);
        if let Some(kernel) = self.find(program, entry) {
            return Ok(kernel);
        }
        let kernel = backend.compile(program, entry)?;
        let mut loaded = self.handles.write().unwrap_or_else(PoisonError::into_inner);
        loaded.entry(program.digest()).or_default().insert(entry.to_owned(), kernel);
        Ok(kernel)
    }
}

impl Device {
    pub(super) fn kernel(&self, backend: &dyn Backend, program: &Program, entry: &str) -> Result<KernelHandle> {
        if let Some(kernel) = self.0.kernels.find(program, entry) {
            return Ok(kernel);
        }
        self.watch_before_loading()?;
        self.0.kernels.load(backend, program, entry)
    }

    /// Loading a kernel may block until those that are running end, so they are watched to their end first. A stop is
    /// not returned here, between two launches that belong together, but by their task or their output.
    fn watch_before_loading(&self) -> Result<()> {
        if self.0.observer.is_none() || self.is_capturing() {
            return Ok(());
        }
        self.synchronize().or_else(|error| if error.kind() == ErrorKind::Stopped { Ok(()) } else { Err(error) })
    }

    /// Runs `work`, and meanwhile compiles the kernels that are likely to be launched by it or after it, each on a thread
    /// of its own. That shortens the first call on a machine. A kernel that does not compile is left for its launch to report.
    pub fn while_compiling<R>(&self, next: &[Kernel], work: impl FnOnce() -> Result<R>) -> Result<R> {
        let loaded = &self.0.kernels;
        let missing: Vec<_> = next.iter().filter(|(program, entry)| loaded.find(program, entry).is_none()).collect();
        // A call from another thread could spoil the capture of a stream.
        let Some(backend) = self.backend().filter(|_| !missing.is_empty() && !self.is_capturing()) else {
            return work();
        };
        self.watch_before_loading()?;
        thread::scope(|scope| {
            for (program, entry) in missing {
                let compile = move || drop(loaded.load(backend, program, entry));
                // The compiler recurses deeply. Without its thread, too, a kernel is left for its launch.
                drop(thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, compile));
            }
            work()
        })
    }
}
