//! Histograms, g(r) and groups, against those of one rank.

use nearkin_nbr_search::{Groups, Histogram, Labels, Rdf, Search, Targets};
use nearkin_partition::{Device, Domain, Partition, Real, Result};
use nearkin_testkit::Rng;

use crate::common::{Case, by_id, in_any_dimensions, of, pick, succeed};

/// Whole weights, so that their sums are exact.
struct Arrays {
    weights: Option<Vec<f64>>,
    types: Option<Vec<u32>>,
    molecules: Option<Vec<u32>>,
}

impl Arrays {
    fn random(rng: &mut Rng, count: usize, [has_weights, has_types, has_molecules]: [bool; 3]) -> Self {
        let mut below = |most: usize| Vec::from_iter((0..count).map(|_| rng.below(most) as u32));
        let weights = has_weights.then(|| below(4).into_iter().map(f64::from).collect());
        Self { weights, types: has_types.then(|| below(3)), molecules: has_molecules.then(|| below(11)) }
    }

    fn of(&self, ids: &[u64]) -> Self {
        let [types, molecules] = [&self.types, &self.molecules].map(|all| all.as_ref().map(|all| of(all, ids)));
        Self { weights: self.weights.as_ref().map(|all| of(all, ids)), types, molecules }
    }

    fn labels(&self) -> Labels<'_> {
        let labels = self.types.iter().fold(self.weights.iter().fold(Labels::new(), Labels::weights), Labels::types);
        self.molecules.iter().fold(labels, Labels::molecules)
    }
}

fn check_histogram<T: Real, const D: usize>(seed: u64) {
    let (rng, device) = (&mut Rng::new(seed), &Device::cpu());
    let case = Case::<T, D>::random(rng);
    let [has_points, has_weights, has_types, has_molecules, has_pi] = [(); 5].map(|()| rng.below(3) == 0);
    let kinds = [has_weights, has_types, has_molecules];
    let arrays = Arrays::random(rng, case.positions.len(), kinds);
    let of_points = Arrays::random(rng, case.points.len(), kinds.map(|has| has && has_points));
    let edges = [0.0, 0.25, 0.5, 1.0].map(|share| share * case.radius);
    let empty = || {
        let builder = Histogram::builder(device, &edges);
        let builder = if has_pi { builder.pi_edges(&edges, D - 1) } else { builder };
        let builder = if has_types { builder.by_types(3) } else { builder };
        if has_weights { builder.weighted() } else { builder }.build()
    };
    let (mut right, targets) =
        (empty().unwrap(), if has_points { Targets::points(&case.points) } else { Targets::all() });
    let mut search = Search::builder(device).domain(case.domain).build(&case.positions).unwrap();
    search.add_labeled_to_histogram(targets, &arrays.labels(), &of_points.labels(), &mut right).unwrap();
    let twice = Vec::from_iter(right.weights().unwrap().into_iter().map(|sum| 2.0 * sum));

    let found = succeed(case.ranks, |ranks| {
        let ((mut partition, ids), mut histogram) = (case.start(device, ranks)?, empty()?);
        let point_ids = case.place_points(&mut partition)?;
        let (points, own, theirs) = (of(&case.points, &point_ids), arrays.of(&ids), of_points.of(&point_ids));
        for _frame in 0..2 {
            let (points, labels) = (has_points.then(|| (&points).into()), [&own.labels(), &theirs.labels()]);
            partition.add_to_histogram(&of(&case.positions, &ids), points, labels, &mut histogram)?;
        }
        histogram.weights()
    });
    assert_eq!(found, vec![twice; case.ranks]);
}

in_any_dimensions!(every_rank_gets_the_histogram_of_one, 160, check_histogram);

fn check_rdf<T: Real, const D: usize>(seed: u64) {
    let (rng, device) = (&mut Rng::new(seed), &Device::cpu());
    let is_closed = |case: &Case<T, D>| case.domain.periodic_axes() == [true; D] && case.positions.len() >= 40;
    let case = std::iter::repeat_with(|| Case::random(rng)).find(is_closed).unwrap();
    let [has_centers, has_types, has_molecules] = [(); 3].map(|()| rng.below(2) == 0);
    let arrays = Arrays::random(rng, case.positions.len(), [false, has_types, has_molecules]);
    let of_points =
        Arrays::random(rng, case.points.len(), [false, has_types && has_centers, has_molecules && has_centers]);
    let edges = [0.0, 0.5 * case.radius, case.radius];
    let curves = |mut rdf: Rdf| Result::<_>::Ok(format!("{:?}", [rdf.curve()?, rdf.partial(0, rdf.type_count() - 1)?]));
    let (mut right, centers) = (Rdf::new(&edges).unwrap(), has_centers.then(|| (&case.points).into()));
    let mut search = Search::builder(device).domain(case.domain).build(&case.positions).unwrap();
    search.add_to_rdf(centers, &arrays.labels(), &of_points.labels(), &mut right).unwrap();

    let found = succeed(case.ranks, |ranks| {
        let ((mut partition, ids), mut rdf) = (case.start(device, ranks)?, Rdf::new(&edges)?);
        let point_ids = case.place_points(&mut partition)?;
        let (points, own, theirs) = (of(&case.points, &point_ids), arrays.of(&ids), of_points.of(&point_ids));
        let (centers, labels) = (has_centers.then(|| (&points).into()), [&own.labels(), &theirs.labels()]);
        partition.add_to_rdf(&of(&case.positions, &ids), centers, labels, &mut rdf)?;
        curves(rdf)
    });
    assert_eq!(found, vec![curves(right).unwrap(); case.ranks]);
}

in_any_dimensions!(every_rank_gets_the_curves_of_one, 60, check_rdf);

fn compare_groups<T: Real, const D: usize>(case: &Case<T, D>, min_size: usize) {
    let (device, mut right) = (&Device::cpu(), Groups::new(&Device::cpu()));
    let masses = Vec::from_iter((0..case.positions.len()).map(|id| T::from_f64((id % 3) as f64)));
    let mut search = Search::builder(device).domain(case.domain).build(&case.positions).unwrap();
    search.groups(case.radius, min_size, &mut right).unwrap();

    let (labels, stretches): (Vec<_>, Vec<_>) = succeed(case.ranks, |ranks| {
        let (partition, ids) = case.start(device, ranks)?;
        let positions = of(&case.positions, &ids);
        let groups = partition.groups(&positions, &ids, case.radius, min_size)?;
        let catalog = partition.catalog(&groups, (&positions, &ids), Some(&of(&masses, &ids)))?;
        assert_eq!(groups.count, right.sizes().len() as u64);
        assert!(catalog.iter().map(|entry| u64::from(entry.size)).eq(groups.sizes));
        Ok(((ids, groups.labels), catalog))
    })
    .into_iter()
    .unzip();
    assert!(by_id(labels).into_iter().eq(right.labels().to_vec().unwrap().into_iter().map(i64::from)));
    assert_eq!(stretches.concat(), right.catalog(&case.domain, &case.positions, Some(&masses)).unwrap());
}

fn check_groups<T: Real, const D: usize>(seed: u64) {
    let rng = &mut Rng::new(seed);
    compare_groups(&Case::<T, D>::random(rng), pick(rng, &[0, 1, 2, 5]));
}

in_any_dimensions!(the_labels_and_the_catalog_are_those_of_one_rank, 200, check_groups);

#[test]
fn a_chain_that_changes_rank_at_every_link_is_one_group() {
    let positions = Vec::from_iter((0..3000).map(|link| [f64::from(link + link / 1000)]));
    let homes = (0..3000).map(|link| link % 3).collect();
    compare_groups(
        &Case { ranks: 3, domain: Domain::open(), positions, homes, is_balanced: false, radius: 1.5, points: vec![] },
        1,
    );
}

#[test]
fn groups_do_not_depend_on_earlier_calls() {
    let found = succeed(2, |ranks| {
        let (partition, own) = (Partition::builder(&Device::cpu(), ranks).build()?, ranks.rank());
        let (ids, mut labels) = ([[0, 1], [2, 3]][own], Vec::new());
        labels.push(partition.groups(&[[[0.0_f32], [5.0]], [[9.0], [5.5]]][own], &ids, 1.0, 1)?.labels);
        assert!(partition.groups(&[[0.0], [f32::NAN]], &ids, 1.0, 1).is_err());
        labels.push(partition.groups(&[[[0.0_f64], [5.0]], [[0.5], [1.0]]][own], &ids, 1.0, 1)?.labels);
        labels.push(partition.groups(&[[[3.0_f32]], [[7.0]]][own], &ids[..1], 1.0, 1)?.labels);
        Ok(labels)
    });
    assert_eq!(found, [[vec![1, 0], vec![0, 1], vec![0]], [vec![2, 0], vec![0, 0], vec![1]]]);
}

#[test]
fn the_plain_histogram_counts_each_pair_once() {
    let found = succeed(3, |ranks| {
        Partition::builder(&Device::cpu(), ranks)
            .build()?
            .histogram(&[[[0.0], [1.0], [3.0]][ranks.rank()]], &[0.0, 2.0, 4.0])
    });
    assert_eq!(found, [[1, 2]; 3]);
}
