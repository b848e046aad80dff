//! A criterion bench for every row, on the first GPU or else the CPU.

use criterion::{Criterion, SamplingMode};
use nearkin_bench_suite::{Inputs, rows, time_once};
use nearkin_kernels::Device;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test` runs each bench once, and does not pass this flag.
    let size = (!arguments.iter().any(|argument| argument == "--bench")).then_some(10);
    let (device, mut inputs) = (Device::auto(), Inputs::default());
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group(if device.is_cpu() { "cpu" } else { "cuda" });
    group.sampling_mode(SamplingMode::Flat);

    for row in rows().iter().filter(|row| row.matches(&[]) || row.matches(&arguments)) {
        // Only the rows that pass criterion's filter are prepared.
        let mut prepared = None;
        group.bench_function(row.name(size), |bencher| {
            let workload = prepared.get_or_insert_with(|| {
                let mut workload = row.prepare(&device, &mut inputs, size).expect("the row has its input");
                time_once(workload.as_mut(), &device).expect("the row runs");
                workload
            });
            bencher
                .iter_custom(|runs| (0..runs).map(|_| time_once(workload.as_mut(), &device).expect("it runs")).sum());
        });
        if let Some(Err(error)) = prepared.map(|workload| workload.check()) {
            panic!("{} is wrong: {error:#}", row.name(size));
        }
    }
    group.finish();
    criterion.final_summary();
}
