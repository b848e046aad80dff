//! The one error type of every nearkin crate.

/// The result of a nearkin call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with a message that names the value, the rule and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, or the data that it points to, breaks a documented rule.
    InvalidInput,
    /// The device has too little free memory. The object that reported it stays usable.
    OutOfMemory,
    /// The device cannot do this: there is no driver, no NVRTC or no suitable card, or it is the CPU.
    Unavailable,
    /// CUDA source did not compile. The message holds the compiler's log.
    Compile,
    /// The driver reported a failure, such as a kernel's access out of bounds.
    Driver,
    /// The callback of [`Device::with_progress`](crate::Device::with_progress) stopped the call. The object that
    /// reported it stays usable.
    Stopped,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// An [`ErrorKind::InvalidInput`].
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// An [`ErrorKind::Stopped`].
pub fn stopped() -> Error {
    Error::new(ErrorKind::Stopped, "the call was stopped before it had its result")
}

/// The error for an allocation of `bytes` that failed on `device`.
pub fn out_of_memory(bytes: u128, device: &dyn std::fmt::Display) -> Error {
    let size = human_bytes(bytes);
    let message = format!("out of memory: {bytes} bytes ({size}) do not fit on {device}; free some or use less data");
    Error::new(ErrorKind::OutOfMemory, message)
}

/// A size such as `1.5 GiB`.
pub fn human_bytes(bytes: u128) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let unit = (bytes.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
    format!("{:.1} {}", bytes as f64 / (1_u64 << (10 * unit)) as f64, UNITS[unit])
}
