//! The check of a pair function's Rust against its CUDA. Each distinct source is compiled, so one function has its
//! mistakes chosen by a parameter.

use bytemuck::{Pod, Zeroable};
use nearkin_nbr_search::{
    Device, Domain, ErrorKind, Pair, PairData, PairFunction, Parity, Query, Result, Rule, Search, Targets,
};
use nearkin_testkit::{gpus, is_emulated, uniform};

const TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy)]
enum Mistake {
    None,
    /// The CUDA's output 1 is 1% too large.
    Factor,
    /// The CUDA treats excluded pairs like the others.
    Exclusion,
    /// The CUDA's output 0 is NaN.
    Nan,
    /// Output 0 is not even, in both.
    Parity,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spring {
    mistake: u32,
    stiffness: f32,
}

fn spring(mistake: Mistake) -> Spring {
    Spring { mistake: mistake as u32, stiffness: 2.0 }
}

// SAFETY: the source has no loop, and writes its two outputs.
unsafe impl PairFunction<f32> for Spring {
    type Fields = f32;
    type Sums = [f32; 2];
    const PARITY: &[Parity] = &[Parity::Even, Parity::Odd];

    const CUDA: &str = "
        struct Parameters { unsigned mistake; float stiffness; };
        using Fields = float;
        __device__ void evaluate(const Parameters& self, const Pair<Fields>& pair, float* out) {
            if (pair.is_excluded && self.mistake != 2) return;
            float strength = self.stiffness * (pair.target + pair.source) * pair.table(1, (pair.i + pair.j) % 2);
            out[0] = strength * pair.distance2 + (self.mistake == 4 ? pair.target : 0);
            out[1] = strength * (pair.vector.x + 2 * pair.vector.y + 3 * pair.vector.z);
            if (self.mistake == 1) out[1] *= 1.01f;
            if (self.mistake == 3) out[0] = pair.table(3, 0);
        }";

    fn evaluate(&self, pair: &Pair<f32, f32>) -> [f32; 2] {
        if pair.is_excluded {
            return [0.0; 2];
        }
        let strength = self.stiffness * (pair.target + pair.source) * pair.table(1, (pair.i + pair.j) as usize % 2);
        let bias = if self.mistake == Mistake::Parity as u32 { *pair.target } else { 0.0 };
        let [x, y, z] = pair.vector;
        [strength * pair.distance2 + bias, strength * (x + 2.0 * y + 3.0 * z)]
    }
}

/// It has no parameters, and the members of its CUDA's `Fields` are in the wrong order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Swapped;

// SAFETY: the source has no loop, and writes its one output.
unsafe impl PairFunction<f64> for Swapped {
    type Fields = [f64; 2];
    type Sums = [f64; 1];

    const CUDA: &str = "
        struct Parameters {};
        struct Fields { double density, mass; };
        __device__ void evaluate(const Parameters&, const Pair<Fields>& pair, double* out) {
            out[0] = pair.source.mass / pair.source.density;
        }";

    fn evaluate(&self, pair: &Pair<f64, [f64; 2]>) -> [f64; 1] {
        let [mass, density] = *pair.source;
        [mass / density]
    }
}

/// Within a radius of 1, only the last two are a pair.
const POINTS: [[f32; 3]; 4] = [[9.0, 0.0, 0.0], [5.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.5, 0.0, 0.0]];

fn with_tables(data: PairData<f32>) -> PairData<f32> {
    data.table(&[0.0]).table(&[3.0, 1.0])
}

fn data() -> PairData<'static, f32> {
    with_tables(PairData::new().field(&[8.0_f32, 4.0, 1.0, 2.0]))
}

fn check(device: &Device, query: &Query<f32, 3>, mistake: Mistake, data: &PairData<f32>) -> Result<()> {
    Search::builder(device).build(&POINTS)?.check_function(query, &spring(mistake), data, TOLERANCE)
}

#[track_caller]
fn assert_refused(result: Result<()>, part: &str) {
    let error = result.expect_err(part);
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(part), "{error:?} lacks {part:?}");
}

#[test]
fn a_function_passes_under_each_kind_of_query_only_if_it_agrees() -> Result<()> {
    let points = uniform::<f32, 3>(300, 1);
    let radii: Vec<f32> = points.iter().map(|point| 0.1 + 0.1 * point[0]).collect();
    for device in gpus() {
        let mut search = Search::builder(&device).domain(Domain::periodic([1.0; 3])?).build(&points)?;
        let radii = device.upload(&radii)?;
        let data = with_tables(PairData::new().field(&radii));
        for query in [
            Query::within(0.25).with_self(),
            Query::within_radii(&radii, Rule::Max).half(),
            Query::within_radii(&radii, Rule::Source).targets(Targets::range(7..30)).in_curve_order(),
        ] {
            assert_eq!(search.check_function(&query, &spring(Mistake::None), &data, TOLERANCE), Ok(()), "on {device}");
            assert_refused(search.check_function(&query, &spring(Mistake::Factor), &data, TOLERANCE), "output 1 is");
        }
    }
    Ok(())
}

#[test]
fn a_mistake_is_named_with_its_pair_and_both_values() {
    let pair = "pair i = 2, j = 3 with the vector [0.5, 0.0, 0.0]";
    for device in gpus() {
        for (mistake, text) in [
            (Mistake::Factor, format!("the {pair}, output 1 is 3.0 in Rust and 3.03 in CUDA")),
            (Mistake::Exclusion, format!("the excluded {pair}, output 0 is 0.0 in Rust and 1.5 in CUDA")),
            (Mistake::Nan, format!("the {pair}, output 0 is 1.5 in Rust and NaN in CUDA")),
            (Mistake::Parity, format!("declared Even, but for the {pair} it is 2.5, and 3.5 with the two swapped")),
        ] {
            assert_refused(check(&device, &Query::within(1.0), mistake, &data()), &text);
        }
    }
}

#[test]
fn targets_keep_their_own_indices_and_fields() -> Result<()> {
    for device in gpus() {
        for targets in [Targets::range(3..4), Targets::indices(&[0, 3, 1])] {
            let result = check(&device, &Query::within(1.0).targets(targets), Mistake::Nan, &data());
            assert_refused(result, "i = 3, j = 2 with the vector [-0.5, 0.0, 0.0], output 0 is 1.5 in Rust");
        }

        let mut batch = Search::builder(&device).build_batch(&POINTS, &[0, 0, 0, 1], &[Domain::open(); 2])?;
        let points = Targets::points(&[[20.0, 0.0, 0.0], [0.5, 1.0, 0.0]]).with_radii(&[1.0, 2.0]).in_systems(&[0, 1]);
        let query = Query::within_radii(&[], Rule::Target).targets(points);
        for (data, value) in [(data(), "12.0"), (data().target_field(&[0.0_f32, 5.0]), "42.0")] {
            let text = format!("i = 1, j = 3 with the vector [0.0, -1.0, 0.0], output 0 is {value} in Rust");
            assert_refused(batch.check_function(&query, &spring(Mistake::Nan), &data, TOLERANCE), &text);
        }
    }
    Ok(())
}

#[test]
fn swapped_members_are_found() -> Result<()> {
    let data = PairData::new().field(&[1.0_f64, 2.0]).field(&[4.0_f64, 8.0]);
    for device in gpus() {
        let mut search = Search::builder(&device).build(&[[0.0_f64; 3], [0.5; 3]])?;
        let result = search.check_function(&Query::within(1.0), &Swapped, &data, 1e-12);
        assert_refused(result, "output 0 is 0.25 in Rust and 4.0 in CUDA");
    }
    Ok(())
}

#[test]
fn values_that_are_huge_or_not_finite_agree_and_hide_no_others() {
    for device in gpus() {
        for odd in [f32::NAN, f32::INFINITY, 1e20] {
            let fields = [odd, 4.0, 1.0, 2.0];
            let (query, data) = (Query::within(5.5), with_tables(PairData::new().field(&fields)));
            assert_eq!(check(&device, &query, Mistake::None, &data), Ok(()), "{odd} on {device}");
            assert_refused(check(&device, &query, Mistake::Parity, &data), "declared Even");
        }
    }
}

#[test]
fn it_does_not_pass_without_comparing() {
    let query = Query::within(1.0);
    let error = check(&Device::cpu(), &query, Mistake::None, &data()).unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("cannot run on the CPU"), "{error}");

    for device in gpus() {
        let refuses = |query, data, text| assert_refused(check(&device, &query, Mistake::None, &data), text);
        refuses(Query::within(0.5), data(), "no pairs");
        refuses(query.clone().targets(Targets::range(0..0)), data(), "no pairs");
        refuses(query.clone(), PairData::new().field(&[1.0_f32; 4]), "NaN or infinite for all 2 sampled pairs");
        refuses(query.clone(), with_tables(PairData::new().field(&[0.0_f32; 4])), "zero for all 2 sampled pairs");
        refuses(query.clone(), PairData::new().field(&[1.0_f32; 3]), "field 0 has 3 values");
        refuses(Query::nearest(1), data(), "for the nearest");
    }
}

#[test]
fn a_tolerance_that_means_nothing_is_refused() -> Result<()> {
    let mut search = Search::builder(&Device::cpu()).build(&POINTS)?;
    for tolerance in [-1e-4, 1.0, f64::INFINITY, f64::NAN] {
        let result = search.check_function(&Query::within(1.0), &spring(Mistake::None), &data(), tolerance);
        assert_refused(result, &format!("the tolerance is {tolerance:?}"));
    }
    Ok(())
}

#[test]
fn the_whole_list_is_never_made() -> Result<()> {
    for shared in gpus() {
        // A device of its own, so that other tests' memory does not count.
        let (device, count) = match is_emulated(&shared) {
            true => (nearkin_testkit::Emulator::new().device(), 1200),
            false => (Device::cuda(0)?, 1 << 14),
        };
        let (points, fields) = (uniform::<f32, 3>(count, 2), vec![1.0_f32; count]);
        let mut search = Search::builder(&device).build(&points)?;
        let data = with_tables(PairData::new().field(&fields));
        search.check_function(&Query::within(2.0), &spring(Mistake::None), &data, TOLERANCE)?;
        let (peak, whole) = (device.take_peak_memory(), count * count * size_of::<(u32, [f32; 3])>());
        assert!(peak < whole / 2 && peak < 1 << 27, "{peak} bytes on {device}");
    }
    Ok(())
}
