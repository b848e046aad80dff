//! Numbers the groups of all ranks by falling size, and then by lowest id.

use nearkin_kernels::host::{collect, filled, reserve};
use nearkin_kernels::ranks::{Route, take_rows};
use nearkin_kernels::{Pod, Ranks, Result, Zeroable};

use super::merge::{name, rank_and_piece};
use crate::balance::cuts::{self, Entries};
use crate::balance::sorted_by;

/// The owned particles of a piece, or all of a group.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Members {
    pub size: u64,
    pub lowest_id: u64,
}

impl Members {
    pub const NONE: Self = Self { size: 0, lowest_id: u64::MAX };

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = Self { size: self.size + other.size, lowest_id: self.lowest_id.min(other.lowest_id) };
    }
}

pub(super) struct Numbering {
    /// Of each piece's group, or -1.
    pub numbers: Vec<i64>,
    /// The sizes of this rank's stretch of the numbers, and where that starts.
    pub sizes: Vec<u64>,
    pub first: u64,
    pub count: u64,
}

/// Given each piece's `members` and its group's head. The stretches have about as many members each.
pub(super) fn number(ranks: &Ranks, mut members: Vec<Members>, heads: &[u64], least: u64) -> Result<Numbering> {
    let is_head = |piece: usize| heads[piece] == name(ranks.rank(), piece);
    let to_heads =
        Route::by_destination(ranks, heads.len(), &|piece| (!is_head(piece)).then(|| rank_and_piece(heads[piece]).0))?;
    let asked = collect(to_heads.forward(heads, 1)?.into_iter().map(|head| rank_and_piece(head).1))?;
    asked.iter().zip(to_heads.forward(&members, 1)?).for_each(|(&head, part)| members[head].add(part));

    let kept =
        collect((0..heads.len() as u32).filter(|&at| is_head(at as usize) && members[at as usize].size >= least))?;
    let pieces = in_order(&members, kept)?;
    let sorted = take_rows([&members, &[]], 1, &pieces)?;
    let (id, weight) = (|at: u32| sorted[at as usize].lowest_id, |at: u32| sorted[at as usize].size);
    let (keys, order) = (&collect(sorted.iter().map(|own| !own.size))?, &mut collect(0..sorted.len() as u32)?);
    let cuts = cuts::find(ranks, Entries { keys, order, id: &id, weight: Some(&weight) })?;
    let to_numberers = Route::new(ranks, members.len(), pieces, cuts.counts(sorted.len()))?;

    let groups = to_numberers.send(&sorted, 1)?;
    let arrivals = in_order(&groups, collect(0..groups.len() as u32)?)?;
    let ((own, count), mut answers) = (ranks.number(groups.len())?, filled(0, groups.len())?);
    own.clone().zip(&arrivals).for_each(|(number, &arrival)| answers[arrival as usize] = number as i64);
    let mut sizes =
        collect(arrivals.iter().map(|&arrival| groups[arrival as usize].size).take_while(|&size| size > 1))?;
    let lone = groups.len() - sizes.len();
    reserve(&mut sizes, lone).map(|()| sizes.resize(groups.len(), 1))?;

    let mut numbers = filled(-1, heads.len())?;
    to_numberers
        .picks()
        .iter()
        .zip(to_numberers.backward(&answers, 1)?)
        .for_each(|(&head, number)| numbers[head as usize] = number);
    let answers = to_heads.backward(&collect(asked.iter().map(|&head| numbers[head]))?, 1)?;
    to_heads.picks().iter().zip(answers).for_each(|(&piece, number)| numbers[piece as usize] = number);
    Ok(Numbering { numbers, sizes, first: own.start, count })
}

/// Puts some indices of `groups` in the order of their numbers. Most groups are lone particles, which only their ids order.
fn in_order(groups: &[Members], chosen: Vec<u32>) -> Result<Vec<u32>> {
    let of = |at: u32| groups[at as usize];
    let by_id = |is_lone: bool| {
        let alike = collect(chosen.iter().copied().filter(|&at| (of(at).size == 1) == is_lone))?;
        sorted_by(&alike, |at| of(at).lowest_id)
    };
    let (larger, lone) = (sorted_by(by_id(false)?.1.as_slice()?, |at| !of(at).size)?.1, by_id(true)?.1);
    collect(larger.as_slice()?.iter().chain(lone.as_slice()?).copied())
}
