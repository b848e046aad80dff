//! A distance whose square overflows or underflows is refused where the answer depends on it, and nowhere else.

use nearkin_nbr_search::{Buffer, Device, Domain, ErrorKind, Method, NeighborList, Real, Result, Rule};
use nearkin_testkit::{self as testkit, devices};

use crate::common::function::{Inputs, TestFunction};
use crate::common::{Case, Form, Radius, scaled};
use crate::{histogram, nearest};

#[track_caller]
fn assert_refused<V>(word: &str, call: impl Fn(&Device) -> Result<V>) {
    for device in devices() {
        let Err(error) = call(&device) else { panic!("it was not refused on {device}") };
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(word), "{error} on {device}");
    }
}

#[track_caller]
fn assert_list_refused<T: Real>(word: &str, case: &Case<T, 3>) {
    for method in [Method::Tree, Method::BruteForce] {
        assert_refused(word, |device| case.search(device, method)?.run(&case.query(), &mut NeighborList::new(device)));
    }
}

fn kth<T: Real>(case: &Case<T, 3>, device: &Device) -> Result<()> {
    case.search(device, Method::Auto)?.kth_distances(&case.query(), &mut Buffer::new(device))
}

fn sum<T: Real>(case: &Case<T, 3>, device: &Device) -> Result<()> {
    let inputs = Inputs::new(case.positions.len(), None, 0);
    case.search(device, Method::Auto)?.sum(
        &case.query(),
        &TestFunction::new(1.0),
        &inputs.data(),
        &mut Buffer::new(device),
    )
}

fn scattered<T: Real>(size: f64) -> Vec<[T; 3]> {
    scaled(&testkit::uniform(40, 1), size, -size / 2.0)
}

#[test]
fn every_call_refuses_units_that_float64_cannot_square() {
    let sizes = [
        (1e-320, "underflow"),
        (1e-170, "underflow"),
        (1e-158, "underflow"),
        (1e156, "overflow"),
        (1.7e308, "overflow"),
    ];
    for (size, word) in sizes {
        let mut case = Case::<f64, 3>::new(scattered(size), Domain::open(), 0.5 * size);
        assert_list_refused(word, &case);
        assert_refused(word, |device| sum(&case, device));
        assert_refused(word, |device| case.search(device, Method::Auto)?.histogram(&[0.0, 0.5 * size], case.targets()));
        case.radius = Radius::ForEach(vec![0.6 * size; 40], Rule::Sum);
        assert_list_refused(word, &case);
        let case = Case::<f64, 3>::nearest(scattered(size), Domain::open(), 3);
        assert_list_refused(word, &case);
        assert_refused(word, |device| kth(&case, device));
    }
}

#[test]
fn a_cell_is_refused_if_it_is_too_small_or_its_images_too_far() -> Result<()> {
    assert_list_refused("underflow", &Case::new(vec![[0.0_f32; 3]], Domain::periodic([1e-170; 3])?, 2e-170));
    let huge = Domain::periodic([1e200; 3])?;
    assert_list_refused("overflow", &Case::new(vec![[1.0_f64; 3]], huge, 1.5e200));
    assert_list_refused("overflow", &Case::nearest(vec![[1.0_f64; 3]], huge, 1));
    assert_eq!(Case::new(vec![[1.0_f64; 3], [2.0; 3]], huge, 2.0).check()?, 2);
    Ok(())
}

#[test]
fn one_pair_that_is_too_near_is_refused_only_where_its_distance_matters() -> Result<()> {
    let positions = [scattered::<f64>(1.0), vec![[0.0; 3], [1e-170, 0.0, 0.0]]].concat();
    let mut case = Case::new(positions.clone(), Domain::open(), 0.5);
    case.form.vectors = true;
    case.check()?;
    histogram::check_on(&case, &[0.0, 0.25, 0.5], &devices())?;
    assert_refused("underflow", |device| {
        case.search(device, Method::Auto)?.histogram(&[0.0, 1e-180, 0.5], case.targets())
    });
    assert_refused("underflow", |device| sum(&case, device));
    assert_list_refused("underflow", &Case::nearest(positions, Domain::open(), 2));
    case.form.distances = true;
    assert_list_refused("underflow", &case);
    case.radius = Radius::ForAll(0.0);
    assert_eq!(case.check()?, 0);
    Ok(())
}

#[test]
fn extreme_values_that_change_no_answer_are_accepted() -> Result<()> {
    let odd = vec![[1e-200, 0.25, 0.0], [1e-200, 0.25, 0.0], [0.0, 0.0, 1e300]];
    let mut case = Case::new([scattered::<f64>(1.0), odd].concat(), Domain::open(), 0.5);
    case.form.distances = true;
    case.check()?;
    case.check_sums(&devices(), 1)?;
    case.radius = Radius::ForAll(1e-300);
    assert_eq!(case.check()?, 2);
    case.radius = Radius::ForAll(1e200);
    assert_eq!(case.check()?, 42 * 41);
    (case.radius, case.form.most) = (Radius::ForAll(1e100), Some(50));
    nearest::check_on(&case, &devices())?;
    case.radius = Radius::ForAll(f64::INFINITY);
    assert_list_refused("overflow", &case);
    case.positions.pop();
    nearest::check_on(&case, &devices()).map(drop)
}

#[test]
fn float32_results_are_refused_where_they_would_overflow_or_underflow() -> Result<()> {
    let mut case = Case::new(vec![[-3e38_f32, 0.0, 0.0], [3e38, 0.0, 0.0]], Domain::open(), 1e39);
    assert_eq!(case.check()?, 2);
    case.form = Form { distances: true, ..Form::default() };
    assert_list_refused("over 3.4e38", &case);
    case.form.most = Some(1);
    assert_list_refused("over 3.4e38", &case);
    case.form.distances = false;
    case.check()?;
    assert_refused("over 3.4e38", |device| kth(&case, device));

    for (size, word) in [(1e21, "over 1.8e19"), (1e-19, "under 1.1e-19"), (1e-23, "under 1e-22")] {
        assert_refused(word, |device| sum(&Case::<f32, 3>::new(scattered(size), Domain::open(), 0.5 * size), device));
    }
    assert_refused("under 1e-22", |device| sum(&Case::<f32, 3>::new(scattered(1e-23), Domain::open(), 1.0), device));
    let mut adjacent = Case::new(vec![[5e-13_f32, 0.0, 0.0], [5e-13_f32.next_up(), 0.0, 0.0]], Domain::open(), 1e-13);
    assert_eq!(adjacent.check_sums(&devices(), 2)?, 2);
    adjacent.radius = Radius::ForEach(vec![1e-19; 2], Rule::Target);
    assert_refused("under 1.1e-19", |device| sum(&adjacent, device));
    for (size, radius) in [(1e-15, 5e-16), (1e18, 1e19), (1e18, 1e25)] {
        assert!(Case::<f32, 3>::new(scattered(size), Domain::open(), radius).check_sums(&devices(), 2)? > 0);
    }
    Ok(())
}
