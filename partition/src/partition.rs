//! The public object, and its calls that move particles.

use std::sync::{Arc, Mutex};

use nearkin_kernels::ranks::Route;
use nearkin_kernels::{Cause, Device, Positions, Ranks, Real, Result, Values};
use nearkin_nbody::GravityBuilder;
use nearkin_nbr_search::Rule;
use nearkin_sfc::{Curve, CurveOrder, Domain};

use crate::balance::{Regions, balance};
use crate::gravity::Trees;
use crate::halo::Halo;
use crate::halo::reach::Reach;
use crate::halo::select::{Radii, Receivers, select};
use crate::migration::Migration;
use crate::pieces::PieceFinder;
use crate::space::chart::Chart;
use crate::space::places::Places;

/// What gives a [`Partition`] its ranks: [`Ranks`] or, with the feature `mpi`, a communicator of the crate `mpi`.
pub trait IntoRanks {
    /// The ranks. For a communicator it is collective, and they use a duplicate of it.
    fn into_ranks(self) -> Ranks;
}

impl IntoRanks for Ranks {
    fn into_ranks(self) -> Ranks {
        self
    }
}

impl IntoRanks for &Ranks {
    fn into_ranks(self) -> Ranks {
        self.clone()
    }
}

/// One rank's part in a set of particles that is spread over several. All its calls that can fail are collective.
///
/// Each call takes the particles that this rank has, which may be none. Its result does not depend on how they are
/// spread, and its cost is least after a [balance](Partition::balance).
#[derive(Debug)]
pub struct Partition<const D: usize> {
    pub(crate) device: Device,
    pub(crate) ranks: Ranks,
    pub(crate) domain: Domain<D>,
    chart: Chart,
    regions: Option<Regions>,
    sorter: CurveOrder<u64, D>,
    pub(crate) piece_finder: Mutex<PieceFinder<D>>,
}

/// The settings of a [`Partition`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PartitionBuilder<const D: usize> {
    device: Device,
    ranks: Ranks,
    domain: Domain<D>,
}

impl<const D: usize> PartitionBuilder<D> {
    /// The space that the particles are in; open by default.
    pub fn domain(self, domain: Domain<D>) -> Self {
        Self { domain, ..self }
    }

    /// It is collective.
    ///
    /// # Errors
    ///
    /// If the ranks differ in their domains.
    pub fn build(&self) -> Result<Partition<D>> {
        let Self { device, ranks, domain } = self.clone();
        ranks.together(|| {
            ranks.expect_same("dimensions", D as u64).and_then(|()| ranks.expect_same("cell", domain.lattice().cell))
        })?;
        let (sorter, piece_finder) = (CurveOrder::new(&device, Curve::Hilbert), Mutex::default());
        Ok(Partition { sorter, piece_finder, device, ranks, domain, chart: Chart::new(&domain), regions: None })
    }
}

impl<const D: usize> Partition<D> {
    /// Starts the settings for this rank's `device`, which [`Device::auto_for`] chooses.
    pub fn builder(device: &Device, ranks: impl IntoRanks) -> PartitionBuilder<D> {
        PartitionBuilder { device: device.clone(), ranks: ranks.into_ranks(), domain: Domain::open() }
    }

    /// Its ranks, for sums of your own and for [`Ranks::together`].
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Gives each rank one stretch of the Hilbert curve, with an equal share of the particles or of their `weights`, to
    /// within one particle. Where particles share a key, their `ids` part them. It moves nothing itself.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite, a weight is negative or not finite, or the arrays differ in length.
    pub fn balance<'a, T: Real>(
        &mut self,
        positions: impl Into<Positions<'a, T, D>>,
        ids: impl Into<Values<'a, u64>>,
        weights: Option<Values<f64>>,
    ) -> Result<Migration> {
        let (positions, ids) = (positions.into(), ids.into());
        let (shuffle, regions) = self.ranks.together(|| {
            expect_one_each("ids", ids.len(), positions.len())?;
            let (on_host, ids) = (positions.to_host()?, ids.to_host()?);
            let (places, weights) =
                (Places::new(&self.chart, "particle", &on_host)?, weights.map(|all| all.to_host()).transpose()?);
            balance((&self.ranks, &mut self.sorter), (positions, &places), &|at| ids[at as usize], weights.as_deref())
        })?;
        self.regions = Some(regions);
        Ok(Migration::new(shuffle))
    }

    /// Takes other `points`, such as separate targets, to the ranks that own their places since the last balance.
    ///
    /// # Errors
    ///
    /// If there has been no balance, or a coordinate is not finite.
    pub fn place<'a, T: Real>(&mut self, points: impl Into<Positions<'a, T, D>>) -> Result<Migration> {
        let points = points.into();
        self.ranks.together(|| {
            let not_ready = || Cause::NotReady.error("self", "no rank owns any place yet; balance the particles first");
            let (regions, on_host) = (self.regions.as_ref().ok_or_else(not_ready)?, points.to_host()?);
            let places = Places::new(&self.chart, "target", &on_host)?;
            regions.place((&self.ranks, &mut self.sorter), (points, &places)).map(Migration::new)
        })
    }

    /// Finds the particles of other ranks that are within `reach` of the owned `positions`. It sends none yet.
    ///
    /// # Errors
    ///
    /// If a coordinate or a radius is not finite, a radius is negative, or the ranks differ in their reach.
    pub fn halo<'a, T: Real>(&self, positions: impl Into<Positions<'a, T, D>>, reach: Reach<T, D>) -> Result<Halo> {
        let positions = positions.into();
        self.ranks.together(|| {
            let (sources, points) = (positions.to_host()?, reach.points.map(|points| points.to_host()).transpose()?);
            let places = Places::new(&self.chart, "particle", &sources)?;
            let separate = points.as_ref().map(|points| Places::new(&self.chart, "target", points)).transpose()?;
            let radii = reach
                .resolve((&self.ranks, &self.device, &self.domain), [points.as_ref().unwrap_or(&sources), &sources])?;
            select((&self.ranks, &self.chart), (&places, separate.as_ref()), &radii, Receivers::Others).map(Halo::new)
        })
    }

    /// The route on which ranks get what is within `radius` of their `particles`: all such separate `points`, or else
    /// the particles of one of each two ranks.
    pub(crate) fn visitors<T: Real>(
        &self,
        particles: &[[T; D]],
        points: Option<&[[T; D]]>,
        radius: f64,
    ) -> Result<Route> {
        self.ranks.expect_same("radius", [radius, points.is_some().into()])?;
        let (places, radii) =
            (Places::new(&self.chart, "particle", particles)?, (Rule::Target, [radius, 0.0].map(Radii::All)));
        match points.map(|points| Places::new(&self.chart, "target", points)).transpose()? {
            Some(points) => select((&self.ranks, &self.chart), (&points, Some(&places)), &radii, Receivers::All),
            None => select((&self.ranks, &self.chart), (&places, None), &radii, Receivers::OneOfTwo),
        }
    }
}

impl Partition<3> {
    /// Starts the settings for gravity among the bodies of all ranks, in this domain. Its solver's `run`, and the calls of
    /// a `Leapfrog` under it that step or sum, are collective. Each rank gets the rows of the targets that it gave.
    ///
    /// Every call balances by its own work, and one audit of all targets holds it to the tolerance. Up to 4,096 masses,
    /// and under `Method::Direct`, each rank gets all of them. An error in a step ends a run on all ranks.
    pub fn gravity<T: Real>(&self) -> GravityBuilder<T> {
        let peers = Trees { device: self.device.clone(), ranks: self.ranks.clone() };
        nearkin_nbody::Gravity::builder(&self.device).domain(self.domain).peers(Arc::new(peers))
    }
}

pub(crate) fn expect_one_each(argument: &'static str, len: usize, count: usize) -> Result<()> {
    if len == count {
        return Ok(());
    }
    Err(Cause::WrongLength
        .error(argument, format!("there are {len} {argument} and {count} positions; give one for each")))
}
