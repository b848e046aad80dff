//! Where an NVRTC library may be.

use std::path::{Path, PathBuf};

/// The major versions of NVRTC that compile our kernels, the preferred one first.
const MAJORS: [u32; 2] = [13, 12];

/// Names the library, or a folder that holds it. When it is set, nothing else is tried.
pub(super) const OVERRIDE: &str = "NEARKIN_NVRTC";

fn file_name(major: u32) -> String {
    if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The entries of `folder` whose names start with `prefix`, in order.
pub(super) fn entries_starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<PathBuf> =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|e| e.path()).collect();
    found.sort();
    found
}

/// The folders in which pip puts NVRTC: among `packages`, and for the active environment, the user and each Python on
/// the `PATH`.
fn pip_folders(packages: &[PathBuf]) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let active = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"), variable("HOME").map(|home| home.join(".local"))];
    let mut packages = packages.to_vec();
    for prefix in active.into_iter().flatten().chain(on_path) {
        for python in entries_starting_with(&prefix.join("lib"), "python3").into_iter().chain([prefix.join("Lib")]) {
            packages.extend(["site-packages", "dist-packages"].map(|name| python.join(name)));
        }
    }
    let nvidia = packages.into_iter().map(|folder| folder.join("nvidia")).filter(|folder| folder.is_dir());
    let inside = ["cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin"];
    nvidia.flat_map(|folder| inside.map(|tail| folder.join(tail))).collect()
}

/// Libraries to try, in order: the override alone, or else pip, conda, the toolkit and the system's search path.
pub(super) fn candidates(packages: &[PathBuf]) -> Vec<PathBuf> {
    let names = MAJORS.map(file_name);
    let inside = |folder: PathBuf| names.iter().map(move |name| folder.join(name)).filter(|file| file.is_file());
    if let Some(chosen) = variable(OVERRIDE) {
        return if chosen.is_dir() { inside(chosen).collect() } else { vec![chosen] };
    }
    let roots = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
    let roots = roots.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let toolkits = roots.flat_map(|root| ["lib64", "lib", "bin", "bin/x64", "Library/bin"].map(|tail| root.join(tail)));
    pip_folders(packages).into_iter().chain(toolkits).flat_map(inside).chain(names.iter().map(PathBuf::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_pythons_packages_come_first() -> std::io::Result<()> {
        let packages = tempfile::tempdir()?;
        std::fs::create_dir(packages.path().join("nvidia"))?;
        assert_eq!(pip_folders(&[packages.path().to_owned()])[0], packages.path().join("nvidia/cu13/lib"));
        Ok(())
    }
}
