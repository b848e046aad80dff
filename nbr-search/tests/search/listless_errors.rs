//! The nearest, sums and histograms refuse bad input alike on every device, and leave the search usable.

use bytemuck::{Pod, Zeroable};
use nearkin_nbr_search::{
    Buffer, Device, Domain, Error, ErrorKind, Method, NeighborList, Pair, PairData, PairFunction, Query, Result, Rule,
    Search, Targets,
};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::function::{Inputs, Tag, TestFunction};
use crate::common::{Case, assert_matches};

const COUNT: usize = 40;

type Call<'a> = &'a dyn Fn(&mut Search<f32, 3>) -> Result<()>;

fn good() -> Case<f32, 3> {
    Case::nearest(testkit::uniform(COUNT, 1), Domain::periodic([1.0; 3]).unwrap(), 3)
}

fn run(search: &mut Search<f32, 3>, query: Query<f32, 3>) -> Result<()> {
    let mut list = NeighborList::new(search.device());
    search.run(&query, &mut list).inspect_err(|_| assert_eq!((list.rows(), list.pairs()), (0, 0)))
}

fn kth(search: &mut Search<f32, 3>, query: Query<f32, 3>) -> Result<()> {
    let mut out = search.device().zeros(2)?;
    search.kth_distances(&query, &mut out).inspect_err(|_| assert!(out.is_empty()))
}

fn sum(search: &mut Search<f32, 3>, query: Query<f32, 3>, data: PairData<f32>) -> Result<()> {
    let mut out = search.device().zeros(2)?;
    search.sum(&query, &TestFunction::new(1.0), &data, &mut out).inspect_err(|_| assert!(out.is_empty()))
}

/// The message of a call's error, which must be the same on every device. The search must then still be right.
fn refusal(call: Call) -> Result<String> {
    let (case, mut messages) = (good(), Vec::new());
    for device in testkit::devices() {
        let (mut search, mut list) = (case.search(&device, Method::Auto)?, NeighborList::new(&device));
        let error = call(&mut search).expect_err(&format!("on {device}"));
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error} on {device}");
        search.run(&case.query(), &mut list)?;
        assert_matches(&list, &case.expected_rows()?, case.form, &format!("after \"{error}\" on {device}"))?;
        messages.push(error.to_string());
    }
    messages.dedup();
    assert_eq!(messages.len(), 1, "{messages:#?}");
    Ok(messages.remove(0))
}

fn refusals(calls: &[Call]) -> Result<String> {
    Ok(calls.iter().map(|&call| refusal(call)).collect::<Result<Vec<_>>>()?.join("\n"))
}

fn radii_with(index: usize, radius: f32) -> Vec<f32> {
    (0..COUNT).map(|k| if k == index { radius } else { 0.25 }).collect()
}

const BAD_POINTS: [[f32; 3]; 2] = [[0.0; 3], [0.0, f32::NAN, 0.0]];

#[test]
fn refusals_of_the_nearest_name_the_value_and_the_rule() -> Result<()> {
    let messages = refusals(&[
        &|search| run(search, Query::nearest(3).half()),
        &|search| run(search, Query::within_radii(&[0.25; COUNT], Rule::Max).at_most(3)),
        &|search| run(search, Query::nearest(usize::MAX)),
        &|search| run(search, Query::within(-1.0).at_most(3)),
        &|search| run(search, Query::within(f64::NAN).at_most(3)),
        &|search| run(search, Query::within_radii(&radii_with(17, -0.5), Rule::Target).at_most(3)),
        &|search| run(search, Query::within_radii(&[0.25; 7], Rule::Target).at_most(3)),
        &|search| run(search, Query::nearest(3).targets(Targets::indices(&[3, 40]))),
        &|search| run(search, Query::nearest(3).targets(Targets::points(&BAD_POINTS))),
        &|search| run(search, Query::nearest(0).targets(Targets::points(&BAD_POINTS))),
        &|search| kth(search, Query::within(0.25)),
        &|search| kth(search, Query::nearest(3).targets(Targets::range(30..41))),
        &|search| kth(search, Query::within_radii(&radii_with(39, f32::NAN), Rule::Target).at_most(3)),
    ])?;
    insta::assert_snapshot!(messages);
    Ok(())
}

#[test]
fn refusals_of_sums_name_the_value_and_the_rule() -> Result<()> {
    let (tags, two) = ([Tag::default(); COUNT], [[0.5; 3]; 2]);
    let (data, within) = (|| PairData::new().field(&tags), || Query::within(0.25));
    let messages = refusals(&[
        &|search| sum(search, within(), PairData::new().field(&tags[1..])),
        &|search| sum(search, within(), PairData::new().field(&[0_u64; COUNT]).field(&[0_u64; COUNT + 1])),
        &|search| sum(search, within(), PairData::new()),
        &|search| sum(search, within(), data().field(&[0.0_f32; COUNT])),
        &|search| sum(search, within(), data().target_field(&tags)),
        &|search| sum(search, within().targets(Targets::points(&two)), data().target_field(&tags)),
        &|search| sum(search, within().targets(Targets::points(&two)), data().target_field(&[0_u32; 2])),
        &|search| sum(search, within(), (0..5).fold(data(), |data, _| data.table(&[1.0]))),
        &|search| sum(search, Query::nearest(3), data()),
        &|search| sum(search, Query::within(f64::INFINITY), data()),
        &|search| sum(search, Query::within(2000.0), data()),
        &|search| sum(search, Query::within_radii(&radii_with(17, -0.5), Rule::Max), data()),
        &|search| sum(search, Query::within_radii(&radii_with(33, 1e9), Rule::Target), data()),
        &|search| sum(search, within().targets(Targets::indices(&[3, u32::MAX])), data()),
        &|search| sum(search, within().targets(Targets::points(&BAD_POINTS)), data()),
    ])?;
    insta::assert_snapshot!(messages);
    Ok(())
}

#[test]
fn refusals_of_histograms_name_the_value_and_the_rule() -> Result<()> {
    let count = |search: &mut Search<f32, 3>, edges: &[f64]| search.histogram(edges, Targets::all()).map(drop);
    let messages = refusals(&[
        &|search| count(search, &[]),
        &|search| count(search, &[1.0]),
        &|search| count(search, &[0.0, 0.5, 0.25]),
        &|search| count(search, &[0.0, 0.25, 0.25, 0.5]),
        &|search| count(search, &[0.0, f64::NAN, 0.5]),
        &|search| count(search, &[0.0, f64::INFINITY]),
        &|search| count(search, &[0.0, 2000.0]),
        &|search| search.histogram(&[0.0, 0.5], Targets::indices(&[40])).map(drop),
        &|search| search.histogram(&[0.0, 0.5], Targets::points(&BAD_POINTS)).map(drop),
    ])?;
    insta::assert_snapshot!(messages);
    Ok(())
}

#[test]
fn each_call_names_a_particle_that_is_not_finite() -> Result<()> {
    let (tags, case) = ([Tag::default(); COUNT], good());
    let mut bad = case.positions.clone();
    bad[23][1] = f32::NAN;
    let calls: [Call; 6] = [
        &|search| run(search, Query::nearest(3)),
        &|search| run(search, Query::nearest(0)),
        &|search| kth(search, Query::nearest(3)),
        &|search| kth(search, Query::nearest(0)),
        &|search| sum(search, Query::within(0.25), PairData::new().field(&tags)),
        &|search| search.histogram(&[0.0, 0.25], Targets::all()).map(drop),
    ];
    for device in testkit::devices() {
        let mut search = case.search(&device, Method::Auto)?;
        for call in calls {
            let error = search.update(&bad).and_then(|()| call(&mut search)).unwrap_err();
            assert!(error.to_string().contains("particle 23"), "{error} on {device}");
            assert!(call(&mut search).is_err(), "on {device}");
            search.update(&case.positions)?;
            call(&mut search)?;
        }
    }
    Ok(())
}

#[test]
fn fields_tables_and_outputs_on_another_device_are_refused() -> Result<()> {
    let (tags, query) = ([Tag::default(); COUNT], Query::within(0.25));
    for gpu in testkit::gpus() {
        let search = &mut good().search(&Device::cpu(), Method::Auto)?;
        let errors = [
            search.kth_distances(&Query::nearest(3), &mut Buffer::new(&gpu)),
            search.sum(&query, &TestFunction::new(1.0), &PairData::new().field(&tags), &mut Buffer::new(&gpu)),
            sum(search, query.clone(), PairData::new().field(&gpu.upload(&tags)?)),
            sum(search, query.clone(), PairData::new().field(&tags).table(&gpu.zeros(1)?)),
        ];
        for error in errors.map(Result::unwrap_err) {
            assert!(error.to_string().contains("another device"), "{error}");
        }
    }
    Ok(())
}

/// A misspelled name in line 4, and structs that are both too small.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Mistaken([f32; 3]);

// SAFETY: the source does not compile.
unsafe impl PairFunction<f32> for Mistaken {
    type Fields = [f32; 2];
    type Sums = [f32; 1];

    const CUDA: &str = "struct Parameters { float a, b; };
        using Fields = float;
        __device__ void evaluate(const Parameters&, const Pair<Fields>& pair, float* out) {
            out[0] = pair.distanse2;
        }";

    fn evaluate(&self, pair: &Pair<f32, [f32; 2]>) -> [f32; 1] {
        [pair.distance2]
    }
}

#[test]
fn mistakes_in_the_cuda_come_back_with_the_users_line_and_the_right_sizes() -> Result<()> {
    for device in testkit::gpus() {
        let (mut search, mut out) = (good().search(&device, Method::Auto)?, device.zeros(2)?);
        let (query, data) = (Query::within(0.25), PairData::new().field(&[[0.0_f32; 2]; COUNT]));
        let error = search.sum(&query, &Mistaken([0.0; 3]), &data, &mut out).unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == ErrorKind::Compile && out.is_empty(), "{message}");

        // NVRTC and the emulator's compiler each have their way to write a location.
        let is_placed = |line: &str| line.contains("Mistaken::CUDA(4)") || line.contains("Mistaken::CUDA:4:");
        assert!(message.lines().any(|line| is_placed(line) && line.contains("distanse2")), "{message}");
        assert!(message.contains("Parameters must have the 12 bytes"), "{message}");
        assert!(message.contains("Fields must have the 8 bytes"), "{message}");
        sum(&mut search, query, PairData::new().field(&[Tag::default(); COUNT]))?;
    }
    Ok(())
}

#[test]
fn nearest_that_do_not_fit_are_refused_with_their_size() -> Result<()> {
    let device = Emulator::new().with_memory(8 << 20).device();
    let mut search = good().search(&device, Method::Auto)?;
    let error = run(&mut search, Query::nearest(1_000_000)).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("40000000 pairs"), "{error}");
    run(&mut search, Query::nearest(3))
}

#[test]
fn at_most_k_that_do_not_fit_are_refused_after_one_long_row() -> Result<()> {
    let device = Emulator::new().with_memory(64 << 20).device();
    let mut search = Search::builder(&device).domain(good().domains[0]).build(&good().positions)?;
    let error = run(&mut search, Query::within(100.0).at_most(10_000_000)).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("at least"), "{error}");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_kth_distance_whose_ranking_does_not_fit_is_refused_with_its_size() -> Result<()> {
    // Each of 64 threads would hold 144 GB.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(64).build().unwrap();
    let case = Case::nearest(testkit::uniform(64 * 128, 1), Domain::periodic([1.0; 3])?, 3);
    let mut search = case.search(&Device::cpu(), Method::Auto)?;
    let error = threads.install(|| kth(&mut search, Query::nearest(4_000_000_000))).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("(8.4 TiB)"), "{error}");
    kth(&mut search, Query::nearest(3))
}

#[test]
fn a_k_beyond_the_images_in_reach_is_refused() -> Result<()> {
    let mut search = Search::builder(&Device::cpu()).domain(Domain::periodic([1.0; 3])?).build(&[[0.5_f32; 3]])?;
    let error = kth(&mut search, Query::nearest(20_000_000)).unwrap_err().to_string();
    assert!(error.contains("2^24 periodic images") && error.contains("fewer of the nearest"), "{error}");
    Ok(())
}

#[test]
fn every_allocation_of_each_call_may_fail_without_a_leak_or_a_wrong_answer() -> Result<()> {
    let emulator = Emulator::new().start();
    let (device, case, inputs) = (emulator.device(), good(), Inputs::new(COUNT, None, 1));
    let answers = |search: &mut Search<f32, 3>| {
        let (mut list, mut kth, mut sums) = (NeighborList::new(&device), Buffer::new(&device), Buffer::new(&device));
        search.run(&case.query(), &mut list)?;
        search.kth_distances(&case.query(), &mut kth)?;
        search.sum(&Query::within(0.25), &TestFunction::new(0.25), &inputs.data(), &mut sums)?;
        let counts = search.histogram(&[0.0, 0.125, 0.25], Targets::all())?;
        let exact: Vec<_> = sums.to_vec()?.iter().map(|sums| sums[..6].to_vec()).collect();
        Ok::<_, Error>((list.to_rows()?, kth.to_vec()?, exact, counts))
    };
    let expected = answers(&mut case.search(&device, Method::Tree)?)?;
    for skipped in 0.. {
        let mut search = case.search(&device, Method::Tree)?;
        let before = emulator.counts().allocations;
        emulator.fail_allocation(skipped);
        let found = answers(&mut search).or_else(|error| {
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
            answers(&mut search)
        })?;
        assert!(found == expected, "after allocation {skipped} failed");
        if emulator.counts().allocations <= before + skipped {
            break;
        }
    }
    assert_eq!(device.memory_in_use(), 0);
    Ok(())
}
