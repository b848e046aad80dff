//! Turns CUDA source into a shared library with the host's C++ compiler, through the disk cache.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use nearkin_kernels::backend::DiskCache;
use nearkin_kernels::source::digest;
use nearkin_kernels::{Error, ErrorKind, Program, Result};
use tempfile::TempDir;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../emulator/", $path)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const SHIM: Files = embedded![
    "calls.hpp",
    "shim/bits.hpp",
    "shim/entry.hpp",
    "shim/language.hpp",
    "shim/math.hpp",
    "shim/memory.hpp",
    "shim/shim.hpp",
    "shim/sync.hpp",
];

const RUNTIME: Files = embedded![
    "calls.hpp",
    "runtime/checks.hpp",
    "runtime/fiber.hpp",
    "runtime/runtime.cpp",
    "runtime/scheduler.hpp",
    "runtime/state.hpp",
    "runtime/sync.hpp",
];

const COMMON_FLAGS: &str = "-std=c++17 -I. -pipe -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti \
    -fno-strict-aliasing -fno-stack-protector";

const RUNTIME_FLAGS: &str = "-O2 -c runtime/runtime.cpp";

/// checks.hpp has the hooks that these sanitizers call; `-nostdlib` keeps their own libraries out.
/// NVRTC 13.0 can leave undefined the fields that an initializer omits, so omitting some is an error.
/// With DWARF 5, `addr2line` names the wrong file.
const KERNEL_FLAGS: &str = "-O1 -gdwarf-4 -g1 -DNEARKIN_EMULATED -Icuda -nostdinc -ffp-contract=off \
    -fno-math-errno -fno-threadsafe-statics \
    -fsanitize=thread,alignment,bounds,shift-exponent,integer-divide-by-zero,signed-integer-overflow \
    -Wno-attributes -Werror=missing-field-initializers -Werror=frame-larger-than=49152 \
    -shared -nostdlib -Wl,-z,defs runtime.o module.cpp -lm -lc -lgcc";

fn unavailable(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the emulator cannot run: {problem}"))
}

/// A temporary folder.
pub(super) struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        TempDir::with_prefix("nearkin-").map(Self).map_err(unavailable)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, contents))
            .map_err(unavailable)?;
        Ok(path)
    }
}

/// The host's compiler, and the runtime that it has built.
pub(super) struct Compiler {
    command: OsString,
    version: Vec<u8>,
    runtime: Vec<u8>,
}

impl Compiler {
    pub fn get() -> Result<&'static Self> {
        static COMPILER: LazyLock<Result<Compiler>> = LazyLock::new(Compiler::find);
        COMPILER.as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self> {
        if !cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))) {
            return Err(unavailable("it needs Linux on x86-64 or AArch64"));
        }
        let command = std::env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or_else(|| "c++".into());
        let asked = Command::new(&command).arg("-v").output().map_err(|error| {
            unavailable(format!("the C++ compiler {command:?} did not start ({error}); install g++, or set CXX"))
        })?;
        let mut compiler = Self { command, version: asked.stderr, runtime: Vec::new() };
        let files: Vec<_> = RUNTIME.iter().map(|&(name, text)| (name.to_owned(), text.as_bytes())).collect();
        compiler.runtime = compiler.build("its runtime", digest(&RUNTIME), RUNTIME_FLAGS, &files)?;
        Ok(compiler)
    }

    /// A shared library that runs the kernel `entry` of `program`.
    pub fn compile(&self, program: &Program, entry: &str, architecture: u32) -> Result<Vec<u8>> {
        let name = program.name();
        let main = format!(
            "#define __CUDA_ARCH__ {architecture}0\n#include \"shim/shim.hpp\"\n#include \"cuda/{name}\"\n\
             EMULATOR_ENTRY({entry})\n"
        );
        let headers = program.headers();
        let sources = headers.iter().map(|header| (header.name(), header.text())).chain([(name, program.text())]);
        let files: Vec<_> = (sources.map(|(name, text)| (format!("cuda/{name}"), text.as_bytes())))
            .chain(SHIM.iter().map(|&(name, text)| (name.to_owned(), text.as_bytes())))
            .chain([("module.cpp".to_owned(), main.as_bytes()), ("runtime.o".to_owned(), &self.runtime[..])])
            .collect();
        let inputs = digest(&(program.digest(), &main, SHIM, &self.runtime));
        self.build(&format!("{entry} of {name}"), inputs, KERNEL_FLAGS, &files)
    }

    /// What the compiler makes of `files`, whose digest is `inputs`.
    fn build(&self, what: &str, inputs: u128, flags: &str, files: &[(String, &[u8])]) -> Result<Vec<u8>> {
        let (cache, key) = (DiskCache::from_environment(), digest(&(inputs, COMMON_FLAGS, flags, &self.version)));
        if let Some(built) = cache.load(key) {
            return Ok(built);
        }
        let scratch = Scratch::new()?;
        for (name, contents) in files {
            scratch.write(name, contents)?;
        }
        let flags = COMMON_FLAGS.split_whitespace().chain(flags.split_whitespace()).chain(["-o", "built"]);
        let output = Command::new(&self.command).args(flags).current_dir(&scratch.0).output().map_err(unavailable)?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(ErrorKind::Compile, format!("the emulator could not compile {what}:\n{log}")));
        }
        let built = fs::read(scratch.0.path().join("built")).map_err(unavailable)?;
        cache.store(key, &built);
        Ok(built)
    }
}
