//! The summary of a search.

use nearkin::nbr_search;

use super::options::{Input, Neighbors, Reach};
use super::search::Found;
use crate::compute::device::Chosen;
use crate::compute::search::MethodChoice;
use crate::input::flags::name;
use crate::output::summary::Summary;

pub fn summary(job: &Neighbors, device: &Chosen, input: &Input, found: &Found) -> Summary {
    let mut summary = input.particles.summary();
    match input.reach {
        Reach::Cutoff(cutoff) => summary.key("cutoff", cutoff),
        Reach::Radii(rule) => summary.key("rule", name(rule)),
    };
    let reach = input.reach.in_words();
    let counting = match (&input.particles.targets, job.half) {
        (Some(_), _) => "from a target to a particle",
        (None, true) => "counting each once",
        (None, false) => "counting both directions",
    };
    summary
        .line("pairs", format!("{} {reach}, {counting}", found.pairs))
        .key("pairs", found.pairs)
        .key("half", job.half);

    let least = found.counts.iter().min().copied().unwrap_or(0);
    let most = found.counts.iter().max().copied().unwrap_or(0);
    let mean = found.pairs as f64 / found.counts.len().max(1) as f64;
    let of_half = if job.half { ", in the half list" } else { "" };
    summary
        .line("neighbors", format!("least {least}, mean {mean:.2}, most {most}{of_half}"))
        .key("min_neighbors", least)
        .key("mean_neighbors", mean)
        .key("max_neighbors", most);
    if let Some(stats) = &found.stats {
        add_stats(&mut summary, stats);
    }
    summary.device(device).time(found.seconds).written(job.options.output.as_ref()).plotted(job.plot.as_ref());
    summary
}

fn add_stats(summary: &mut Summary, stats: &nbr_search::Stats) {
    let method =
        name(if stats.method == nbr_search::Method::Tree { MethodChoice::Tree } else { MethodChoice::BruteForce });
    summary.line("method", &method).key("method", method);
    summary
        .line("candidates", format!("mean {:.2}, most {}", stats.mean_candidates, stats.max_candidates))
        .key("mean_candidates", stats.mean_candidates)
        .key("max_candidates", stats.max_candidates);
    summary
        .line("nodes", format!("mean {:.2}, most {}", stats.mean_nodes, stats.max_nodes))
        .key("mean_nodes", stats.mean_nodes)
        .key("max_nodes", stats.max_nodes);
}
