use nearkin::nbr_search::{self, NeighborList, Query, Search};
use nearkin::{Device, Domain};

use super::*;
use crate::arguments::Flag;
use crate::arguments::cell::nearkin_box;
use crate::jobs::curve::*;
use crate::jobs::force_field::*;
use crate::jobs::gravity::*;
use crate::jobs::pair_list::*;
use crate::jobs::query::*;

pub(super) fn zeros<V>() -> V {
    // SAFETY: the tests ask only for C's structs, which have numbers and raw pointers.
    unsafe { std::mem::zeroed() }
}

/// Four points on a line, each with a number beside its coordinates.
const LINE: [[f32; 4]; 4] = [[0.5, 1.0, 1.0, 8.0], [7.5, 1.0, 1.0, 4.0], [2.0, 1.0, 1.0, 0.0], [5.0, 1.0, 1.0, 0.0]];

#[test]
fn pairs_in_members_of_structs_are_those_of_rust() -> nearkin::Result<()> {
    let points = nearkin_testkit::uniform::<f32, 3>(300, 5);
    let mut list = NeighborList::new(&Device::cpu());
    let mut typed: Search<f32, 3> =
        nbr_search::Search::builder(&Device::cpu()).domain(Domain::periodic([1.0; 3])?).build(&points)?;
    typed.run(&Query::within(0.2).sorted(), &mut list)?;
    let rows = list.to_rows()?;

    for (device, side, base) in setups() {
        let from = |index: i64| index + i64::from(base);
        let pairs = (0..).zip(&rows).flat_map(|(i, row)| row.iter().map(move |&j| [from(i), -7, from(j.into())]));
        let expected = Vec::from_iter(pairs);
        let padded = Memory::new(&side, &Vec::from_iter(points.iter().map(|&[x, y, z]| [f32::NAN, x, y, z])));
        let (mut search, query) = (search_on(&device), nearkin_query { sorted: Flag(255), ..nearkin_within(0.2) });
        ok(nearkin_search_update(Some(&mut search), padded.columns(1..4), Some(&nearkin_box(1.0, 1.0, 1.0))));
        let ends =
            |memory: &Memory<i64, 3>| nearkin_pairs { i: memory.columns(0..1), j: memory.columns(2..3), ..zeros() };

        let exact = Memory::new(
            &side,
            &vec![[-7; 3]; got(|n| nearkin_search_run(Some(&mut search), Some(&query), n)) as usize],
        );
        ok(nearkin_search_export(Some(&mut search), Some(&ends(&exact))));
        assert_eq!(exact.rows(), expected);

        let roomy = Memory::new(&side, &vec![[-7; 3]; expected.len() + 9]);
        let found = got(|n| nearkin_search_edges(Some(&mut search), Some(&query), Some(&ends(&roomy)), n));
        assert_eq!((found as usize, roomy.rows()), (expected.len(), [&expected[..], &[[-7; 3]; 9]].concat()));

        for (room, unordered) in [(0, 0), (5, 0), (0, 1), (5, 1)] {
            let (short, mut needed) = (Memory::new(&side, &vec![[-7; 3]; room]), MaybeUninit::new(0));
            let query = nearkin_query { unordered: Flag(unordered), ..nearkin_within(0.2) };
            let status = nearkin_search_edges(Some(&mut search), Some(&query), Some(&ends(&short)), Some(&mut needed));
            // SAFETY: it has had a value from the start.
            assert_eq!((status, unsafe { needed.assume_init() }), (nearkin_status::NEARKIN_INVALID_INPUT, found));
        }
    }
    Ok(())
}

#[test]
fn indices_of_either_width_count_from_the_base() {
    for (device, side, base) in setups() {
        let (line, mut search) = (Memory::new(&side, &LINE), search_on(&device));
        let mut axes = nearkin_array { columns: 3, ..line.columns(0..1) };
        axes.other_columns = [line.columns(1..2).data, line.columns(2..3).data];
        ok(nearkin_search_update(Some(&mut search), axes, Some(&nearkin_box(8.0, 8.0, 8.0))));

        let some = Memory::new(&side, &[[i64::from(base) + 2], [base.into()]]);
        let (j, distances) = (Memory::new(&side, &[[0; 2]; 2]), Memory::new(&side, &[[0.0_f32; 2]; 2]));
        let query = nearkin_query { target_indices: some.all(), cutoff: 2.0, ..nearkin_nearest(2) };
        ok(nearkin_search_run(Some(&mut search), Some(&query), None));
        ok(nearkin_search_export(
            Some(&mut search),
            Some(&nearkin_pairs { j: j.all(), distances: distances.all(), width: 2, ..zeros() }),
        ));
        assert_eq!(j.rows(), [[base, base - 1], [base + 1, base + 2]]);
        assert_eq!(distances.rows(), [[1.5, f32::INFINITY], [1.0, 1.5]]);

        let group = Memory::new(&side, &[[0_i64]; 4]);
        assert_eq!(got(|n| nearkin_search_groups(Some(&mut search), 2.0, 2, group.all(), n)), 1);
        assert_eq!(group.rows(), [0, 0, 0, -1].map(|label| [i64::from(label + base)]));

        let order = Memory::new(&side, &[[0]; 4]);
        ok(nearkin_curve_order(Some(&device), NEARKIN_MORTON, line.columns(0..1), order.all()));
        assert_eq!(order.rows(), [0, 2, 3, 1].map(|index| [index + base]));

        // Its low 32 bits would be a valid index.
        let wide = Memory::new(&side, &[[(1_i64 << 32) + 1]]);
        let query = nearkin_query { target_indices: wide.all(), ..nearkin_within(2.0) };
        assert_eq!(nearkin_search_run(Some(&mut search), Some(&query), None), nearkin_status::NEARKIN_INVALID_INPUT);
    }
}

#[test]
fn keys_are_those_of_the_curve() -> nearkin::Result<()> {
    let bounds = nearkin::sfc::Bounds::new([0.0; 3], [8.0; 3])?;
    for (device, side, _) in setups() {
        let (line, corners, keys) =
            (Memory::new(&side, &LINE), Memory::new(&side, &[[0.0; 3], [8.0; 3]]), Memory::new(&side, &[[0_u64]; 4]));
        ok(nearkin_curve_keys(Some(&device), NEARKIN_HILBERT, line.columns(0..3), corners.all(), keys.all()));
        assert_eq!(
            keys.rows(),
            LINE.map(|[x, y, z, _]| [nearkin::sfc::Curve::Hilbert.key::<u64, f32, 3>([x, y, z], &bounds).unwrap()])
        );
    }
    Ok(())
}

#[test]
fn forces_go_to_members_of_the_structs_that_have_the_input() {
    for (device, side, base) in setups() {
        // A position, a mass or a charge, and room for a force and a potential.
        let rows = [[0.0, 0.0, 0.0, 8.0, 9.0, 9.0, 9.0, 9.0], [2.0, 0.0, 0.0, 4.0, 9.0, 9.0, 9.0, 9.0_f32]];
        let two = Memory::new(&side, &rows);
        let assert_results = |expected: [[f32; 4]; 2]| {
            for ((found, given), expected) in two.rows().iter().zip(rows).zip(expected) {
                assert_eq!(found[..4], given[..4]);
                assert!(found[4..].iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?}");
            }
        };
        let mut gravity = made(|out| nearkin_gravity_new(Some(&device), None, None, None, out));
        let bodies =
            nearkin_bodies { positions: two.columns(0..3), masses: two.columns(3..4), law: NEARKIN_PLUMMER, ..zeros() };
        ok(nearkin_gravity_run(Some(&mut gravity), Some(&bodies), two.columns(4..7), two.columns(7..8), None));
        assert_results([[1.0, 0.0, 0.0, -2.0], [-2.0, 0.0, 0.0, -4.0]]);

        let (types, table) = (Memory::new(&side, &[[base], [base + 1]]), Memory::new(&side, &[[0.0, 2.0], [2.0, 0.0]]));
        let dispersion =
            nearkin_lennard_jones { sigma: table.all(), epsilon: table.all(), types: types.all(), ..zeros() };
        let coulomb = nearkin_coulomb {
            charges: two.columns(3..4),
            constant: 1.0,
            permittivity: 1.0,
            law: NEARKIN_REACTION_FIELD,
            ..zeros()
        };
        let mut list = made(|out| nearkin_pair_list_new(Some(&device), two.columns(0..3), 3.0, None, None, out));
        ok(nearkin_pair_list_set_force_field(Some(&mut list), Some(&dispersion), Some(&coulomb), None));
        ok(nearkin_pair_list_forces(Some(&mut list), two.columns(4..7)));
        assert_results([[-32.0, 0.0, 0.0, -2.0], [32.0, 0.0, 0.0, -4.0]]);
    }
}
