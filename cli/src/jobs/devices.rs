//! `nearkin devices`: what this machine has, and how to mend what it lacks.

use clap::Args;
use nearkin::kernels::Inventory;
use nearkin::kernels::backend::{CacheState, Card};
use nearkin::kernels::host::human_bytes;
use serde_json::json;

use crate::output::{Summary, counted};
use crate::progress;

const EXAMPLES: &str = "Examples:
  nearkin devices
  nearkin devices --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Devices {
    /// Print the findings as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Devices {
    pub fn run(&self) -> Summary {
        progress::stage("looking for GPUs");
        summary(rayon::current_num_threads(), &Inventory::take())
    }
}

fn summary(threads: usize, found: &Inventory) -> Summary {
    let mut summary = Summary::default();
    summary
        .line("cpu", format!("{}, {}", counted(threads, "thread"), found.simd))
        .key("cpu", json!({ "threads": threads, "simd": found.simd }));
    add_cards(&mut summary, found.cards.as_deref().unwrap_or_default());

    let dotted = |(major, minor): (i32, i32)| format!("{major}.{minor}");
    let driver = found.driver.map(dotted);
    summary
        .line("driver", driver.as_ref().map_or("none".into(), |version| format!("for CUDA {version}")))
        .key("driver", driver.map(|version| json!({ "cuda_version": version })));
    let nvrtc = found.nvrtc.as_ref().ok().map(|(version, path)| (dotted(*version), path.display().to_string()));
    summary
        .line("nvrtc", nvrtc.as_ref().map_or("none".into(), |(version, path)| format!("{version}, {path}")))
        .key("nvrtc", nvrtc.map(|(version, path)| json!({ "version": version, "path": path })));
    add_cache(&mut summary, &found.cache);

    let is_ready = found.why_cpu.is_none();
    summary.line("jobs run", if is_ready { "on cuda:0, and small ones on the CPU" } else { "on the CPU" });
    let problems = problems(found);
    for problem in &problems {
        summary.line("problem", problem);
    }
    summary.key("gpu_ready", is_ready).key("problems", problems);
    summary
}

fn add_cards(summary: &mut Summary, cards: &[Card]) {
    let mut objects = Vec::new();
    for (index, Card { name, architecture, memory, problem }) in cards.iter().enumerate() {
        let (capability, size) = (format!("{}.{}", architecture / 10, architecture % 10), human_bytes(*memory as u128));
        summary.line("gpu", format!("cuda:{index} ({name}), compute capability {capability}, {size}"));
        objects.push(
            json!({ "name": name, "compute_capability": capability, "bytes": memory, "supported": problem.is_none() }),
        );
    }
    if cards.is_empty() {
        summary.line("gpu", "none");
    }
    summary.key("gpus", objects);
}

fn add_cache(summary: &mut Summary, CacheState { folder, kernels, bytes, write_error }: &CacheState) {
    let (folder, is_writable) = (folder.as_ref().map(|folder| folder.display().to_string()), write_error.is_none());
    let text = folder.as_ref().map_or("none".into(), |folder| {
        let access = if is_writable { "writable" } else { "not writable" };
        format!("{folder}, {}, {}, {access}", counted(*kernels, "kernel"), human_bytes((*bytes).into()))
    });
    let object = |folder| json!({ "path": folder, "kernels": kernels, "bytes": bytes, "writable": is_writable });
    summary.line("cache", text).key("cache", folder.map(object));
}

/// Each ends with its way out.
fn problems(found: &Inventory) -> Vec<String> {
    let cards = found.cards.as_deref().unwrap_or_default();
    let parts = found.cards.as_ref().err().into_iter().chain(cards.iter().flat_map(|card| &card.problem));
    let mut errors: Vec<_> = parts.chain(found.nvrtc.as_ref().err()).collect();
    // A card with all its parts may still not open, as when another process holds it.
    errors.extend(found.why_cpu.as_ref().filter(|error| !errors.contains(error)));
    let mut problems: Vec<String> = errors.iter().map(ToString::to_string).collect();

    if let Some(index) = cards.iter().position(|card| card.problem.is_none()).filter(|&index| index > 0) {
        let name = &cards[index].name;
        problems.push(format!("jobs take only the first GPU; set CUDA_VISIBLE_DEVICES={index} to use the {name}"));
    }
    let cache = match (&found.cache.folder, found.cache.write_error) {
        (None, _) => Some("there is no home folder for the kernel cache".into()),
        (_, error) => error.map(|error| format!("the kernel cache cannot be written ({error})")),
    };
    problems.extend(cache.map(|cause| {
        format!("{cause}, so each run on a GPU compiles its kernels again; set NEARKIN_CACHE_DIR to a writable folder")
    }));
    problems
}

#[cfg(test)]
mod tests {
    use std::io;

    use nearkin::{Error, ErrorKind};

    use super::*;

    #[test]
    fn findings() {
        let error = |message: &str| Error::new(ErrorKind::Unavailable, message);
        let new = Card { name: "NVIDIA H100".into(), architecture: 90, memory: 80 << 30, problem: None };
        let old =
            Card { name: "Tesla V100".into(), architecture: 70, memory: 16 << 30, problem: Some(error("too old")) };
        let cache = CacheState { folder: Some("/cache".into()), kernels: 12, bytes: 3 << 19, write_error: None };
        let good = Inventory {
            simd: "AVX-512",
            driver: Some((13, 0)),
            cards: Ok(vec![new.clone()]),
            nvrtc: Ok(((12, 9), "/lib/libnvrtc.so.12".into())),
            cache: cache.clone(),
            why_cpu: None,
        };
        let bare = Inventory {
            simd: "Neon",
            driver: None,
            cards: Err(error("no driver")),
            nvrtc: Err(error("no NVRTC")),
            cache: CacheState { folder: None, ..cache },
            why_cpu: Some(error("no driver")),
        };
        let mixed = Inventory {
            why_cpu: old.problem.clone(),
            cards: Ok(vec![old, new]),
            cache: CacheState { write_error: Some(io::ErrorKind::PermissionDenied), ..cache },
            ..good.clone()
        };
        let busy = Inventory { why_cpu: Some(error("the card is busy")), ..good.clone() };
        let summaries = [(16, good), (1, bare), (2, mixed), (2, busy)].map(|(threads, found)| summary(threads, &found));
        insta::assert_snapshot!(summaries.map(|summary| summary.text() + &summary.json()).join("\n"));
    }
}
