//! CUDA source text, and the headers that it may include.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use crate::error::{Cause, Result};

/// A CUDA header, with the headers that it includes in turn.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    name: &'static str,
    text: Text,
    includes: &'static [Header],
}

#[derive(Clone, Copy, Debug)]
enum Text {
    Fixed(&'static str),
    Generated(fn() -> &'static str),
}

/// `nearkin/prelude.cuh`. Every program may include it.
const PRELUDE: Header = Header::new("nearkin/prelude.cuh", include_str!("../../cuda/prelude.cuh"), &[U128]);
const U128: Header = Header::new("nearkin/u128.cuh", include_str!("../../cuda/u128.cuh"), &[]);

impl Header {
    /// A header that source reaches with `#include "name"`.
    pub const fn new(name: &'static str, text: &'static str, includes: &'static [Header]) -> Self {
        Self { name, text: Text::Fixed(text), includes }
    }

    /// A header whose text is made on first use, as that of [`shared!`](crate::shared) is.
    pub const fn generated(name: &'static str, text: fn() -> &'static str, includes: &'static [Header]) -> Self {
        Self { name, text: Text::Generated(text), includes }
    }

    /// The name in an `#include` line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The header's source.
    pub fn text(&self) -> &'static str {
        match self.text {
            Text::Fixed(text) => text,
            Text::Generated(make) => make(),
        }
    }
}

/// A file of CUDA C++ for [`Device::launch`](crate::Device::launch). Keep it in a `static`, or at least reuse it.
///
/// It is compiled as C++17 by NVRTC, which has no standard headers. It may include its `headers` and
/// `nearkin/prelude.cuh`, which has short integer names such as `nearkin::u32`, and `nearkin::thread_in_grid()`.
#[derive(Clone, Debug)]
pub struct Program {
    name: &'static str,
    text: Cow<'static, str>,
    headers: &'static [Header],
    digest: OnceLock<u128>,
}

/// A program, and the entry of one of its kernels.
pub type Kernel<'a> = (&'a Program, String);

impl Program {
    /// A program from fixed text. Compiler messages call it `name`.
    pub const fn new(name: &'static str, text: &'static str, headers: &'static [Header]) -> Self {
        Self { name, text: Cow::Borrowed(text), headers, digest: OnceLock::new() }
    }

    /// A program from text that was put together at run time.
    pub fn from_string(name: &'static str, text: String, headers: &'static [Header]) -> Self {
        Self { name, text: Cow::Owned(text), headers, digest: OnceLock::new() }
    }

    /// The file name in compiler messages.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The program's source.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every header that it can reach, once each, the prelude first.
    pub fn headers(&self) -> Vec<Header> {
        let mut found = vec![PRELUDE, U128];
        let mut pending = self.headers.to_vec();
        while let Some(header) = pending.pop() {
            if found.iter().all(|known| known.name != header.name || known.text() != header.text()) {
                found.push(header);
                pending.extend(header.includes);
            }
        }
        found
    }

    /// Fails if two of those differ and have one name, since an `#include` could then mean either.
    pub(crate) fn check_headers(&self) -> Result<()> {
        let mut names: Vec<_> = self.headers().iter().map(Header::name).collect();
        names.sort_unstable();
        let Some([name, _]) = names.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(()) };
        let message = format!("{} has two different headers named {name}; rename one", self.name);
        Err(Cause::Conflict.error("program", message))
    }

    /// A digest of it and all of its headers.
    pub fn digest(&self) -> u128 {
        *self.digest.get_or_init(|| {
            let headers: Vec<_> = self.headers().iter().map(|header| (header.name, header.text())).collect();
            digest(&(self.name, self.text(), headers))
        })
    }
}

/// The [`Header`] at this path in the calling crate's `cuda/`, with those that it includes. Source reaches it by the
/// package's name and that path, as in `nearkin-sfc/space/vector.cuh`.
#[macro_export]
macro_rules! header {
    ($($arguments:tt)*) => { $crate::embed!(Header, $($arguments)*) };
}

/// The [`Program`] at this path in the calling crate's `cuda/`, with its headers.
#[macro_export]
macro_rules! program {
    ($($arguments:tt)*) => { $crate::embed!(Program, $($arguments)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! embed {
    ($kind:ident, $path:literal $(, $include:expr)* $(,)?) => {{
        const INCLUDES: &[$crate::Header] = &[$($include),*];
        let text = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path));
        $crate::$kind::new(concat!(env!("CARGO_PKG_NAME"), "/", $path), text, INCLUDES)
    }};
}

/// 128 bits that tell values apart. They may differ between builds, which only costs a cache miss.
pub fn digest(value: &impl Hash) -> u128 {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, value).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    half(0) << 64 | half(1)
}
