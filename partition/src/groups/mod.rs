//! Friends-of-friends groups among the particles of all ranks.

mod merge;
mod number;

use nearkin_kernels::host::{collect, filled, lock};
use nearkin_kernels::ranks::{Route, take_rows};
use nearkin_kernels::{Cause, Positions, Real, Result, Values};
use nearkin_nbr_search::CatalogEntry;

use self::number::{Members, Numbering, number};
use crate::partition::{Partition, expect_one_each};
use crate::pieces::Pieces;

/// The groups that [`Partition::groups`] finds, on the host. They are numbered from 0 by falling size and then by lowest
/// id, so the labels do not depend on the ranks.
///
/// Each rank has the labels of its own particles, and the sizes of one stretch of the numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Groups {
    /// The group of each particle, or -1 if that is under the least size.
    pub labels: Vec<i64>,
    /// The groups of all ranks.
    pub count: u64,
    /// The first number of this rank's stretch. The stretches ascend with the ranks.
    pub first: u64,
    /// The particles in each group of that.
    pub sizes: Vec<u64>,
}

impl<const D: usize> Partition<D> {
    /// As [`Search::groups`](nearkin_nbr_search::Search::groups). If the `ids` number the particles as one rank would have them, so are the labels the same.
    pub fn groups<'a, T: Real>(
        &self,
        positions: impl Into<Positions<'a, T, D>>,
        ids: impl Into<Values<'a, u64>>,
        cutoff: f64,
        min_size: usize,
    ) -> Result<Groups> {
        let (positions, ids, ranks) = (positions.into(), ids.into(), &self.ranks);
        ranks.together(|| {
            expect_one_each("ids", ids.len(), positions.len())?;
            if !(cutoff >= 0.0 && cutoff.is_finite()) {
                return Err(Cause::OutOfRange
                    .error("radius", format!("the radius is {cutoff:?}; it must be finite, and not negative")));
            }
            ranks.expect_same("min_size", min_size as u64)?;
            let owned = positions.to_host()?;
            let halo = self.visitors(&owned, None, cutoff)?;
            let all = collect(owned.iter().copied().chain(halo.forward(&owned, 1)?))?;
            let pieces = lock(&self.piece_finder).find((&self.device, self.domain), all, cutoff)?;
            join_pieces(&halo, pieces, &ids.to_host()?, min_size)
        })
    }

    /// As [`catalog`](nearkin_nbr_search::Groups::catalog), for this rank's stretch of the `groups`. It takes the arrays
    /// that those were found from.
    ///
    /// All members of a group meet on one rank, so the largest must fit there.
    pub fn catalog<T: Real>(
        &self,
        groups: &Groups,
        (positions, ids): (&[[T; D]], &[u64]),
        masses: Option<&[T]>,
    ) -> Result<Vec<CatalogEntry<D>>> {
        let (ranks, labels) = (&self.ranks, &groups.labels);
        ranks.together(|| {
            ranks.expect_same("masses", u8::from(masses.is_some()))?;
            let firsts = ranks.all_gather(groups.first as i64)?;
            let holder = |at: usize| firsts.partition_point(|&first| first <= labels[at]).checked_sub(1);
            let route = Route::by_destination(ranks, labels.len(), &holder)?;
            let mut by_id = collect(route.forward(ids, 1)?.into_iter().zip(0..))?;
            by_id.sort_unstable();
            let order = collect(by_id.into_iter().map(|(_, arrival)| arrival))?;

            let labels = take_rows([&route.forward(labels, 1)?, &[]], 1, &order)?;
            let labels = collect(labels.into_iter().map(|label| (label - groups.first as i64) as i32))?;
            let positions = take_rows([&route.forward(positions, 1)?, &[]], 1, &order)?;
            let masses = masses.map(|masses| take_rows([&route.forward(masses, 1)?, &[]], 1, &order)).transpose()?;
            nearkin_nbr_search::Groups::from_labels(&labels, groups.sizes.len())?.catalog(
                &self.domain,
                &positions,
                masses.as_deref(),
            )
        })
    }
}

/// The `pieces` are those of the owned particles, which have these `ids`, and of the `halo`.
fn join_pieces(halo: &Route, pieces: Pieces, ids: &[u64], min_size: usize) -> Result<Groups> {
    let (ranks, Pieces { of_particles: pieces, count }) = (halo.ranks(), pieces);
    let heads = merge::find_heads(ranks, halo, &pieces, count)?;
    let mut members = filled(Members::NONE, count)?;
    pieces.iter().zip(ids).for_each(|(&piece, &id)| members[piece as usize].add(Members { size: 1, lowest_id: id }));
    let Numbering { numbers, sizes, first, count } = number(ranks, members, &heads, min_size.max(1) as u64)?;
    Ok(Groups {
        labels: collect(pieces[..ids.len()].iter().map(|&piece| numbers[piece as usize]))?,
        count,
        first,
        sizes,
    })
}
