//! Stops a call at each of the places where it can be stopped.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nearkin_kernels::host::lock;
use nearkin_kernels::{Device, ErrorKind, Result};

/// A device whose callback hears of every check, keeps the shares, and breaks at a chosen one.
pub struct Stopper {
    device: Device,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    shares: Vec<f64>,
    stop_at: Option<usize>,
}

impl Stopper {
    /// Watches a clone of `device`, and stops nothing yet.
    pub fn new(device: &Device) -> Self {
        let heard = Arc::<Mutex<Heard>>::default();
        let listener = heard.clone();
        let device = device.with_progress(Duration::ZERO, move |share| {
            let mut heard = lock(&listener);
            let stops = heard.stop_at == Some(heard.shares.len());
            heard.shares.push(share);
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        Self { device, heard }
    }

    /// The device to make objects on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Runs `call`, and breaks at its report numbered `stop_at`. Gives its result and the shares that it reported.
    pub fn run<R>(&self, stop_at: Option<usize>, call: impl FnOnce() -> R) -> (R, Vec<f64>) {
        *lock(&self.heard) = Heard { shares: Vec::new(), stop_at };
        let result = call();
        (result, std::mem::take(&mut *lock(&self.heard)).shares)
    }

    /// Stops `call` at its first reports and then at ever later ones, until it outruns them. It panics unless each stop
    /// is an error of that kind, and the call then gives what it gives undisturbed. Returns the number of stops.
    pub fn stop_in_turn<R: PartialEq + std::fmt::Debug>(&self, mut call: impl FnMut() -> Result<R>) -> Result<usize> {
        let (expected, device) = (call()?, &self.device);
        let (mut at, mut stops) = (0, 0);
        loop {
            let (result, shares) = self.run(Some(at), &mut call);
            assert!(shares.iter().all(|share| (0.0..=1.0).contains(share)), "{shares:?} on {device}");
            if shares.len() <= at {
                return result.map(|_| stops);
            }
            assert_eq!(result.map_err(|error| error.kind()).err(), Some(ErrorKind::Stopped), "at {at} on {device}");
            assert_eq!(call()?, expected, "after a stop at {at} on {device}");
            (at, stops) = (at + 1 + at / 2, stops + 1);
        }
    }
}
