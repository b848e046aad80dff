//! The inputs of `search/uniform-100`, `groups/halos-16m` and `gravity/tree-8m`, and their calls on one rank and on many.
//!
//! Each call gives a few words on its answer, which are the same on any ranks but for gravity's error.

use std::f64::consts::PI;

use anyhow::Result;
use nearkin_kernels::host::tasks::share;
use nearkin_nbody::{Bodies, Field, Gravity, Method, Softening};
use nearkin_nbr_search::{Groups, NeighborList, Query, Search};
use nearkin_partition::{Buffer, Device, Domain, Partition, Ranks, Reach};
use nearkin_testkit::{self as testkit, Distribution};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Row {
    Search,
    Groups,
    Gravity,
    /// An early universe, whose count is the nearest cube.
    Periodic,
}

impl Row {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Search, Self::Groups, Self::Gravity, Self::Periodic]
            .into_iter()
            .find(|row| format!("{row:?}").eq_ignore_ascii_case(name))
    }

    pub fn particles(self, count: usize) -> Vec<[f32; 3]> {
        match self {
            Self::Search => testkit::uniform(count, 1),
            Self::Groups => testkit::halos(count, 1),
            Self::Gravity => Distribution::Plummer.generate(count, 1).positions,
            Self::Periodic => testkit::early_universe((count as f64).cbrt().round() as usize, 0.1, 1),
        }
    }
}

/// Positions and ids.
type Particles = (Buffer<[f32; 3]>, Vec<u64>);

/// One rank's particles, and the objects that a user would keep between calls.
pub struct Input {
    row: Row,
    total: f64,
    positions: Buffer<[f32; 3]>,
    ids: Vec<u64>,
    partition: Partition<3>,
    search: Search<f32, 3>,
    list: NeighborList<f32, 3>,
    groups: Groups,
    gravity: Gravity<f32>,
    field: Field<f32>,
}

impl Input {
    /// With an even stretch of `all`.
    pub fn share(row: Row, all: &[[f32; 3]], ranks: &Ranks, device: &Device) -> Result<Self> {
        let domain =
            if matches!(row, Row::Groups | Row::Periodic) { Domain::periodic([1.0; 3])? } else { Domain::open() };
        let (own, partition) =
            (share(all.len(), ranks.rank(), ranks.size()), Partition::builder(device, ranks).domain(domain).build()?);
        let gravity = if ranks.size() == 1 { Gravity::builder(device).domain(domain) } else { partition.gravity() };
        Ok(Self {
            row,
            total: all.len() as f64,
            positions: device.upload(&all[own.clone()])?,
            ids: own.map(|id| id as u64).collect(),
            partition,
            search: Search::builder(device).domain(domain).build(&all[..0])?,
            list: NeighborList::new(device),
            groups: Groups::new(device),
            gravity: gravity.method(Method::Tree).build()?,
            field: Field::new(device),
        })
    }

    pub fn balance(&mut self) -> Result<()> {
        let moved = self.partition.balance(&self.positions, &self.ids, None)?;
        Ok(moved.apply(&mut self.positions).and_then(|()| moved.apply(&mut self.ids))?)
    }

    fn radius(&self) -> f64 {
        if self.row == Row::Groups { 0.2 / self.total.cbrt() } else { (100.0 * 0.75 / PI / self.total).cbrt() }
    }

    pub fn alone(&mut self) -> Result<String> {
        let radius = self.radius();
        match self.row {
            Row::Search => self
                .search
                .update(&self.positions)
                .and_then(|()| self.search.run(&Query::within(radius), &mut self.list))?,
            Row::Groups => {
                self.search.update(&self.positions).and_then(|()| self.search.groups(radius, 1, &mut self.groups))?
            }
            Row::Gravity | Row::Periodic => return self.solve(),
        }
        Ok(self.counted(self.list.pairs() + self.groups.sizes().len() as u64))
    }

    /// What [`Input::across`] moves and uses up.
    pub fn copy(&self) -> Result<Particles> {
        Ok((self.positions.try_clone()?, self.ids.clone()))
    }

    /// A search that `only_counts` leaves out the list, which does not depend on the ranks.
    pub fn across(&mut self, (mut positions, mut ids): Particles, only_counts: bool) -> Result<String> {
        if matches!(self.row, Row::Gravity | Row::Periodic) {
            return self.solve();
        }
        let (moved, radius) = (self.partition.balance(&positions, &ids, None)?, self.radius());
        moved.apply(&mut positions).and_then(|()| moved.apply(&mut ids))?;
        if self.row == Row::Groups {
            return Ok(self.counted(self.partition.groups(&positions, &ids, radius, 1)?.count));
        }
        let halo = self.partition.halo(&positions, Reach::within(radius))?;
        halo.fill(&mut positions).and_then(|()| halo.fill(&mut ids)).and_then(|()| self.search.update(&positions))?;
        let query = Query::within(radius).targets(halo.targets());
        self.search.run(&if only_counts { query.counts_only() } else { query }, &mut self.list)?;
        Ok(self.counted(self.partition.ranks().total(self.list.pairs())?))
    }

    fn counted(&self, count: u64) -> String {
        format!("{count} {}", if self.row == Row::Groups { "groups" } else { "pairs" })
    }

    fn solve(&mut self) -> Result<String> {
        let softening = match self.row {
            Row::Periodic => Softening::spline(0.1 / self.total.cbrt()),
            _ => Softening::plummer(Distribution::Plummer.generate::<f32>(0, 1).softening),
        };
        let masses = self.positions.device().upload(&vec![self.total.recip() as f32; self.ids.len()])?;
        let report = self.gravity.run(
            &Bodies::new(&self.positions, &masses, softening),
            &nearkin_nbody::Query::all(),
            &mut self.field,
        )?;
        Ok(format!("an error of {:.1e} after {} passes", report.error().unwrap_or(0.0), report.passes()))
    }
}
