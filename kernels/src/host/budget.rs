//! Whether the host has room. The allocator cannot say: an overcommitting system, or a container, grants the memory
//! and kills the process when it comes to use it.

use std::fs::read_to_string;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Kept free for the small allocations that nobody checks.
const HEADROOM: usize = 24 << 20;
/// Asking the system takes a tenth of a millisecond, so it is asked again only after this share of what it had free,
/// and this many bytes at most.
const CREDIT_DIVISOR: usize = 32;
const MOST_CREDIT: usize = 256 << 20;

static CREDIT: AtomicUsize = AtomicUsize::new(0);
static LAST_AVAILABLE: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Whether the host could hold this many more bytes.
pub fn fits(bytes: usize) -> bool {
    if CREDIT.fetch_update(Relaxed, Relaxed, |credit| credit.checked_sub(bytes)).is_ok() {
        return true;
    }
    let available = available_memory();
    LAST_AVAILABLE.store(available, Relaxed);
    CREDIT.store((available.saturating_sub(bytes) / CREDIT_DIVISOR).min(MOST_CREDIT), Relaxed);
    bytes <= available
}

/// Touches new memory if it is a fair share of what is free. Until then the system does not count it, and would promise
/// the same room again. A byte of each page is set to zero.
pub(super) fn commit<V>(fresh: &mut [MaybeUninit<V>]) {
    const PAGE: usize = 4096;
    let bytes = size_of_val(fresh);
    if bytes > LAST_AVAILABLE.load(Relaxed) / CREDIT_DIVISOR {
        for offset in (0..bytes).step_by(PAGE) {
            // SAFETY: the byte is inside the slice, whose elements need not be valid.
            unsafe { fresh.as_mut_ptr().cast::<u8>().add(offset).write_volatile(0) };
        }
    }
}

/// The bytes that the machine, the container and the process's own limits all leave. No limit where the system is silent.
pub(crate) fn available_memory() -> usize {
    let read = |path: &str| read_to_string(path).unwrap_or_default();
    let (machine, limits, status) = (read("/proc/meminfo"), read("/proc/self/limits"), read("/proc/self/status"));
    let swap = number(&machine, "SwapFree:").unwrap_or(0).saturating_mul(1024);
    let on_machine = number(&machine, "MemAvailable:").map(|free| free.saturating_mul(1024).saturating_add(swap));
    let under = |limit, used| Some(number(&limits, limit)?.saturating_sub(number(&status, used)?.saturating_mul(1024)));
    let in_container = left_in_cgroups(Path::new("/sys/fs/cgroup"), &read("/proc/self/cgroup"));
    let least = [on_machine, in_container, under("Max address space", "VmSize:"), under("Max data size", "VmData:")];
    let left = |free: usize| (free - free / CREDIT_DIVISOR).saturating_sub(HEADROOM);
    least.into_iter().flatten().min().map_or(isize::MAX as usize, left)
}

/// The number after `key` at the start of a line. Words such as `unlimited` and `max` give none.
fn number(report: &str, key: &str) -> Option<usize> {
    report.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

/// The least room in the process's control group and those above it, of version 2 or 1. Cached files give way to it.
fn left_in_cgroups(mount: &Path, membership: &str) -> Option<usize> {
    let in_hierarchy = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, used, prefix) = match controllers {
            "" => (mount.to_owned(), "memory.max", "memory.current", ""),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
            _ => return None,
        };
        let in_group = |group: &Path| {
            let read = |name| read_to_string(root.join(group).join(name)).ok();
            let (limit, used, parts) = (number(&read(limit)?, "")?, number(&read(used)?, "")?, read("memory.stat")?);
            let cached = ["active_file ", "inactive_file "].map(|key| number(&parts, &format!("{prefix}{key}")));
            Some(limit.saturating_sub(used.saturating_sub(cached.into_iter().flatten().sum())))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(in_group).min()
    };
    membership.lines().filter_map(in_hierarchy).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left(files: &[(&str, &str)], membership: &str) -> std::io::Result<Option<usize>> {
        let mount = tempfile::tempdir()?;
        for (name, text) in files {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(path, text)?;
        }
        Ok(left_in_cgroups(mount.path(), membership))
    }

    #[test]
    fn the_tightest_group_above_the_process_counts_and_cached_files_do_not() -> std::io::Result<()> {
        let job = [
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "900\n"),
            ("job/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.current", "500\n"),
            ("job/step/memory.stat", ""),
        ];
        assert_eq!(left(&job, "0::/job/step\n")?, Some(400));
        assert_eq!(left(&job, "0::/other\n")?, None);
        Ok(())
    }

    #[test]
    fn a_version_1_container_sees_its_group_as_the_root() -> std::io::Result<()> {
        let files = [
            ("memory/memory.limit_in_bytes", "1000\n"),
            ("memory/memory.usage_in_bytes", "700\n"),
            ("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"),
        ];
        assert_eq!(left(&files, "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n")?, Some(350));
        Ok(())
    }
}
