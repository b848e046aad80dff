//! Searches on owned and halo particles, against those of one rank.

use nearkin_nbr_search::{NeighborList, Query, Rule, Search, Targets, oracle};
use nearkin_pairlist::{ForceField, LennardJones, Mixing, PairList};
use nearkin_partition::{Buffer, Device, Domain, Partition, Reach, Real, Result};
use nearkin_testkit::{self as testkit, Rng};

use crate::common::{Case, by_id, in_any_dimensions, of, pick, share, succeed};

type Row<const D: usize> = Vec<(u64, [i32; D])>;

/// The rows of a query, by the `ids` of the neighbors.
fn rows<T: Real, const D: usize>(
    domain: Domain<D>,
    positions: &[[T; D]],
    ids: &[u64],
    query: Query<T, D>,
) -> Result<Vec<Row<D>>> {
    let mut list = NeighborList::new(&Device::cpu());
    Search::builder(list.device()).domain(domain).build(positions)?.run(&query.with_shifts(), &mut list)?;
    let (starts, shifts) = (list.starts().to_vec()?, list.shifts().unwrap().to_vec()?);
    let row = |(row, start): (Vec<u32>, u64)| {
        row.iter().map(|&j| ids[j as usize]).zip(shifts[start as usize..].iter().copied()).collect()
    };
    Ok(list.to_rows()?.into_iter().zip(starts).map(row).collect())
}

fn check_pairs<T: Real, const D: usize>(seed: u64) {
    let rng = &mut Rng::new(seed);
    let case = Case::<T, D>::random(rng);
    let rule = pick(
        rng,
        &[None, None, Some(Rule::Target), Some(Rule::Source), Some(Rule::Mean), Some(Rule::Max), Some(Rule::Sum)],
    );
    let mut radius =
        |_| T::from_f64(case.radius * if rng.below(50) == 0 { 3.0 } else { pick(rng, &[1.0, 0.5, 0.25, 0.0]) });
    let [radii, point_radii]: [Vec<T>; 2] =
        [case.positions.len(), case.points.len()].map(|count| (0..count).map(&mut radius).collect());
    let has_points = rng.below(3) == 0;

    let parts = succeed(case.ranks, |ranks| {
        let (mut partition, mut ids) = case.start(&Device::cpu(), ranks)?;
        let point_ids = case.place_points(&mut partition)?;
        let (points, of_points) = (of(&case.points, &point_ids), of(&point_radii, &point_ids));
        let (mut positions, mut own) = (of(&case.positions, &ids), of(&radii, &ids));
        let reach = rule.map_or(Reach::within(case.radius), |rule| Reach::within_radii(&own, rule));
        let halo = partition
            .halo(&positions, if has_points { reach.around(&points).with_target_radii(&of_points) } else { reach })?;
        let targets = if has_points { point_ids } else { ids.clone() };
        halo.fill(&mut positions).and_then(|()| halo.fill(&mut own)).and_then(|()| halo.fill(&mut ids))?;

        let query = rule.map_or(Query::within(case.radius), |rule| Query::within_radii(&own, rule));
        let separate = Targets::points(&points);
        let separate =
            if rule.is_some_and(|rule| rule != Rule::Source) { separate.with_radii(&of_points) } else { separate };
        let mut rows =
            rows(case.domain, &positions, &ids, query.targets(if has_points { separate } else { halo.targets() }))?;
        rows.iter_mut().for_each(|row| row.sort());
        Ok((targets, rows))
    });

    let (targets, of_targets) = if has_points { (&case.points, &point_radii) } else { (&case.positions, &radii) };
    // The oracle tries every image of every pair, so it gets only some of many rows.
    for (i, found) in by_id(parts).into_iter().enumerate().step_by(targets.len() / 100 + 1) {
        let radius = |j: usize| {
            rule.map_or(case.radius, |rule| oracle::pair_radius(rule, of_targets[i].into(), radii[j].into()))
        };
        let mut row = oracle::row(&case.domain, targets[i], &case.positions, radius);
        row.retain(|neighbor| has_points || oracle::keeps(i as u32, neighbor, false, false));
        assert_eq!(found, Vec::from_iter(row.iter().map(|own| (own.index.into(), own.shift))), "row {i}");
    }
}

in_any_dimensions!(the_pairs_are_the_oracles_under_every_rule, 240, check_pairs);

fn check_nearest<T: Real, const D: usize>(seed: u64) {
    let rng = &mut Rng::new(seed);
    let case = Case::<T, D>::random(rng);
    let (k, cutoff) = (pick(rng, &[0, 1, 4, 6, 13, 50]), pick(rng, &[f64::INFINITY, f64::INFINITY, case.radius]));
    let (margin, has_points) = (pick(rng, &[None, None, Some(0.0), Some(0.1 * case.radius)]), rng.below(3) == 0);
    let query = || margin.into_iter().fold(Query::within(cutoff).at_most(k), Query::keep_ties);
    // Beside a far point, everything ties.
    let case = Case { points: case.points[..case.points.len() - usize::from(margin.is_some())].to_vec(), ..case };

    let parts = succeed(case.ranks, |ranks| {
        let (mut partition, mut ids) = case.start(&Device::cpu(), ranks)?;
        let point_ids = case.place_points(&mut partition)?;
        let (points, mut positions) = (of(&case.points, &point_ids), of(&case.positions, &ids));
        let reach = Reach::within(cutoff).at_most(k).keep_ties(margin.unwrap_or(0.0));
        let halo = partition.halo(&positions, if has_points { reach.around(&points) } else { reach })?;
        let targets = if has_points { point_ids } else { ids.clone() };
        halo.fill(&mut positions).and_then(|()| halo.fill(&mut ids))?;
        let order = halo.id_order(&ids)?;
        order.apply(&mut positions).and_then(|()| order.apply(&mut ids))?;
        let query = query().targets(if has_points { Targets::points(&points) } else { order.targets() });
        Ok((targets, rows(case.domain, &positions, &ids, query)?))
    });
    let ids = Vec::from_iter(0..case.positions.len() as u64);
    let query = query().targets(if has_points { Targets::points(&case.points) } else { Targets::all() });
    assert!(by_id(parts) == rows(case.domain, &case.positions, &ids, query).unwrap());
}

in_any_dimensions!(the_nearest_are_those_of_one_rank_with_ties_by_id, 160, check_nearest);

#[test]
fn a_pair_list_gives_the_owned_their_whole_forces() -> Result<()> {
    let (device, domain, mut rng) = (Device::cpu(), Domain::periodic([16.0; 3])?, Rng::new(4));
    let shaken = |site: [f64; 3]| site.map(|x| x + 0.2 * rng.uniform());
    let positions: Vec<_> = testkit::lattice::<f64, 3>(16, 1.0).into_iter().map(shaken).collect();
    let forces = |positions: &[[f64; 3]]| {
        let (mut list, mut forces) =
            (PairList::builder(&device, 2.5).domain(domain).build(positions)?, Buffer::new(&device));
        let ones = vec![1.0; positions.len()];
        list.set_force_field(&ForceField::new().lennard_jones(LennardJones::mixed(
            Mixing::LorentzBerthelot,
            &ones,
            &ones,
        )))?;
        list.forces(&mut forces).and_then(|_| forces.to_vec())
    };
    let parts = succeed(5, |ranks| {
        let (mut partition, mut ids) =
            (Partition::builder(&device, ranks).domain(domain).build()?, share(ranks, positions.len()));
        partition.balance(&of(&positions, &ids), &ids, None)?.apply(&mut ids)?;
        let mut own = of(&positions, &ids);
        let halo = partition.halo(&own, Reach::within(2.5))?;
        halo.fill(&mut own)?;
        Ok((ids, forces(&own)?[..halo.owned()].to_vec()))
    });
    let (found, right) = (by_id(parts), forces(&positions)?);
    assert!(found.as_flattened().iter().zip(right.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-9 && *b != 0.0));
    Ok(())
}

#[test]
fn what_a_rank_scatters_to_its_halo_reaches_the_owners() {
    let case = (0..)
        .map(|seed| Case::<f32, 3>::random(&mut Rng::new(seed)))
        .find(|case| case.ranks > 4 && case.positions.len() == 900);
    let case = case.unwrap();
    let parts = succeed(case.ranks, |ranks| {
        let (partition, ids) = case.start(&Device::cpu(), ranks)?;
        let mut positions = of(&case.positions, &ids);
        let halo = partition.halo(&positions, Reach::within(2.0 * case.radius))?;
        halo.fill(&mut positions)?;
        let (indices, mut sums) = (Vec::from_iter(0..halo.total() as u64), vec![[0_u64; 2]; halo.total()]);
        for (row, id) in
            rows(case.domain, &positions, &indices, Query::within(2.0 * case.radius).targets(halo.targets()))?
                .iter()
                .zip(&ids)
        {
            row.iter().for_each(|&(j, _)| sums[j as usize] = [sums[j as usize][0] + 1, sums[j as usize][1] + id]);
        }
        halo.add_back(&mut sums).map(|()| (ids, sums))
    });
    let sum = |row: &Vec<oracle::Neighbor<3>>| [row.len() as u64, row.iter().map(|own| u64::from(own.index)).sum()];
    let right = Vec::from_iter(oracle::rows(&case.domain, &case.positions, 2.0 * case.radius).iter().map(sum));
    assert!(right.iter().any(|sums| sums[0] > 0) && by_id(parts) == right);
}

#[test]
fn a_rank_with_a_wide_outskirt_gets_only_the_edge_of_the_core() {
    let rng = &mut Rng::new(1);
    let positions = Vec::from_iter((0..200_000).map(|k| {
        let (scale, center) = if k % 2 == 0 { (1.0, 7.0) } else { (100.0, 0.0) };
        [(); 3].map(|()| (center + scale * rng.normal()) as f32)
    }));
    let halos = succeed(3, |ranks| {
        let ids = share(ranks, positions.len());
        let (mut partition, mut own) = (Partition::builder(&Device::cpu(), ranks).build()?, of(&positions, &ids));
        partition.balance(&own, &ids, None)?.apply(&mut own)?;
        partition.halo(&own, Reach::within(0.01)).map(|halo| halo.total() - halo.owned())
    });
    assert!(halos.iter().all(|&halo| halo < 8000), "{halos:?}");
}
