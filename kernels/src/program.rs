//! CUDA source text, and the headers that it may include.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

/// A CUDA header, with the headers that it includes in turn.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    name: &'static str,
    text: &'static str,
    includes: &'static [Header],
}

/// `nearkin/prelude.cuh`. Every program may include it.
const PRELUDE: Header = Header::new("nearkin/prelude.cuh", include_str!("../cuda/prelude.cuh"), &[U128]);
const U128: Header = Header::new("nearkin/u128.cuh", include_str!("../cuda/u128.cuh"), &[]);

impl Header {
    /// A header that source reaches with `#include "name"`.
    pub const fn new(name: &'static str, text: &'static str, includes: &'static [Header]) -> Self {
        Self { name, text, includes }
    }

    /// The name in an `#include` line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The header's source.
    pub fn text(&self) -> &'static str {
        self.text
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
}

/// Every header that `program` can reach, once each, the prelude first.
pub fn headers_of(program: &Program) -> Vec<Header> {
    let mut found = vec![PRELUDE, U128];
    let mut pending = program.headers.to_vec();
    while let Some(header) = pending.pop() {
        if found.iter().all(|known| known.name != header.name) {
            found.push(header);
            pending.extend(header.includes);
        }
    }
    found
}

/// A digest of `program` and all of its headers.
pub fn digest_of(program: &Program) -> u128 {
    *program.digest.get_or_init(|| {
        let headers: Vec<_> = headers_of(program).iter().map(|header| (header.name, header.text)).collect();
        digest(&(program.name, program.text(), headers))
    })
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
