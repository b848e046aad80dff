//! Edges from the search itself, in every layout and with every capacity.

use nearkin_nbr_search::{Cause, Device, Domain, EdgeIndex, Edges, Method, Real, Result, Rule};
use nearkin_testkit::{self as testkit, Rng};
use proptest::prelude::*;

use crate::common::edges::{Layout, assert_edges, is_poisoned, read};
use crate::common::{Case, Form, METHODS, Radius, devices_for, random};

/// Checks a layout at its own size or, with some `spare` room, under a fixed capacity and under one that is too small.
fn check<T: Real, const D: usize, I: EdgeIndex + Into<i64>>(
    case: &Case<T, D>,
    (device, method): (&Device, Method),
    (layout, spare): (Layout, Option<usize>),
    mut edges: Edges<T, D, I>,
) -> Result<()> {
    let (expected, mut search) = (case.expected_rows()?, case.search(device, method)?);
    let (lengths, is_by_row) = (expected.iter().map(Vec::len), matches!(layout, Layout::Rows(_)));
    let needed = if is_by_row { lengths.max().unwrap_or(0) } else { lengths.sum() };
    let query = |capacity: usize| match layout {
        Layout::Rows(_) => case.query().padded_to(capacity),
        _ if spare.is_some() => case.query().fixed_n_pairs(capacity),
        _ => case.query(),
    };
    let query = |capacity| if layout == Layout::AnyOrder { query(capacity).ordered(false) } else { query(capacity) };
    let (context, rows) = (format!("as {layout:?} with {spare:?} by {method:?} on {device}"), expected.len());
    let len = |capacity: usize| if is_by_row { capacity * rows } else { capacity };

    if spare.is_some() && needed > 0 {
        search.edges(&query(needed - 1), &mut edges)?;
        let found = read(&edges, case.form)?;
        assert!(found.len() == len(needed - 1) && is_poisoned(&found, case.form), "{context}");
        assert_eq!(edges.needed().to_vec()?, [needed as i64], "{context}");
        assert_eq!(edges.check().unwrap_err().cause(), Some(Cause::OverLimit), "{context}");
    }
    let capacity = needed + spare.unwrap_or(0);
    search.edges(&query(capacity), &mut edges)?;
    edges.check()?;
    assert_eq!(edges.needed().to_vec()?, Vec::from_iter(spare.map(|_| needed as i64)), "{context}");
    let layout = if is_by_row { Layout::Rows(capacity) } else { layout };
    assert_edges::<T, D>(read(&edges, case.form)?, &expected, (case.form, layout, len(capacity)), &context);
    Ok(())
}

/// Any order has kernels of its own, so each method gets it with one type of index.
fn check_drawn<T: Real, const D: usize>(mut case: Case<T, D>, seed: u64, is_spare: bool) -> Result<()> {
    let rng = &mut Rng::new(seed.rotate_left(7));
    let layout = random::pick(rng, &[Layout::Ascending, Layout::AnyOrder, Layout::AnyOrder, Layout::Rows(0)]);
    let spare = random::pick(rng, &[Some(0), Some(5), None, None][..if layout == Layout::Rows(0) { 2 } else { 4 }]);
    case.form = Form { counts_only: false, curve_order: case.form.curve_order && spare.is_none(), ..case.form };
    for device in devices_for(is_spare) {
        for method in METHODS {
            let (how, edges) = ((&device, method), Edges::new(&device));
            let has_grid = method == Method::Grid && case.systems.is_none() && matches!(case.radius, Radius::ForAll(_));
            match has_grid || (method == Method::BruteForce && seed.is_multiple_of(2)) {
                true => check(&case, how, (layout, spare), edges)?,
                false => check(&case, how, (layout, spare), edges.narrow())?,
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(64))]

    #[test]
    fn edges_match_the_oracle(seed: u64) {
        check_drawn(random::case::<f32, 3>(seed), seed, false)?;
        check_drawn(random::case::<f64, 2>(!seed), seed, true)?;
    }
}

proptest! {
    #![proptest_config(testkit::proptest_config(24))]

    #[test]
    fn edges_to_the_nearest_match_the_oracle(seed: u64) {
        let case = random::nearest::<f32, 3>(seed);
        // A fixed capacity gives each row room for k, so that has to fit.
        prop_assume!(case.form.most < Some(1000));
        check_drawn(case, seed, false)?;
    }
}

#[test]
fn rows_that_outgrow_a_warps_tiles_or_are_deferred_become_edges() -> Result<()> {
    let mut crowded = Case::<f32, 3>::new(testkit::uniform(1000, 1), Domain::periodic([1.0; 3])?, 0.55);
    crowded.targets = crate::common::Of::Range(0..70);
    let mut radii = vec![0.05; 1000];
    radii[17] = 1.5;
    let with_outlier =
        Case { radius: Radius::ForEach(radii, Rule::Target), targets: crate::common::Of::All, ..crowded.clone() };
    for device in testkit::devices() {
        for how in [(Layout::AnyOrder, None), (Layout::AnyOrder, Some(1)), (Layout::Ascending, Some(1))] {
            check(&crowded, (&device, Method::Grid), how, Edges::new(&device))?;
            check(&with_outlier, (&device, Method::Tree), how, Edges::new(&device).narrow())?;
        }
    }
    Ok(())
}

#[test]
fn counts_make_no_edges_and_curve_order_takes_no_fixed_capacity() -> Result<()> {
    let (case, device) = (Case::<f32, 3>::new(testkit::uniform(9, 1), Domain::open(), 0.5), Device::cpu());
    let (mut search, mut edges) = (case.search(&device, Method::Auto)?, Edges::new(&device));
    for query in [case.query().counts_only(), case.query().in_curve_order().fixed_n_pairs(99)] {
        search.edges(&case.query(), &mut edges)?;
        assert_eq!(search.edges(&query, &mut edges).unwrap_err().cause(), Some(Cause::Conflict));
        assert!(edges.i().is_empty());
    }
    Ok(())
}
