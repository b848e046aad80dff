//! When a list is rebuilt and pruned.

use nearkin_kernels::{Cause, Result};

use crate::state::layout::Prune;

/// When [`PairList::update`](crate::PairList::update) rebuilds and prunes the list.
///
/// Under every schedule it rebuilds if the number of atoms or the periodic axes change, or after a failure. In a cell
/// narrower than twice the outer radius, it also waits to see if an excluded pair has a new nearest image, and rebuilds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule(pub(crate) ScheduleKind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ScheduleKind {
    #[default]
    Automatic,
    Fixed {
        build_every: usize,
        prune_every: usize,
        parts: usize,
    },
    Manual,
}

impl Schedule {
    /// The default: whenever the atoms' moves and the cell's change could otherwise hide a pair, so that none is ever
    /// missed. A GPU decides for itself in a cell that is periodic on all axes and not mostly empty. Then only one
    /// update in 64 waits, and a [graph](crate::Device::capture) can hold a step. Elsewhere each waits once.
    pub fn automatic() -> Self {
        Self(ScheduleKind::Automatic)
    }

    /// A build at every `build_every`-th update. In between, every `prune_every`-th update prunes the next of `parts`
    /// parts. It misses pairs if atoms outrun it, which [`PairList::audit`](crate::PairList::audit) counts.
    /// On a GPU only the builds wait.
    pub fn fixed(build_every: usize, prune_every: usize, parts: usize) -> Self {
        Self(ScheduleKind::Fixed { build_every, prune_every, parts })
    }

    /// Never: you call [`rebuild`](crate::PairList::rebuild), [`prune_fresh`](crate::PairList::prune_fresh) and
    /// [`prune_rolling`](crate::PairList::prune_rolling) yourself.
    pub fn manual() -> Self {
        Self(ScheduleKind::Manual)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ScheduleKind::Fixed { build_every, prune_every, parts } = self.0 else { return Ok(()) };
        let named = [("build_every", build_every), ("prune_every", prune_every), ("parts", parts)];
        let Some((name, _)) = named.iter().find(|(_, value)| *value == 0) else { return Ok(()) };
        Err(Cause::OutOfRange.error("schedule", format!("the schedule's `{name}` is 0; it must be at least 1")))
    }
}

/// What a fixed schedule does at an update. `age` counts those since the build, this one included.
impl ScheduleKind {
    pub fn builds_at(self, age: usize) -> bool {
        matches!(self, Self::Fixed { build_every, .. } if age >= build_every)
    }

    pub fn prune_at(self, age: usize) -> Option<Prune> {
        let Self::Fixed { prune_every, parts, .. } = self else { return None };
        age.is_multiple_of(prune_every).then(|| Prune::rolling((age / prune_every - 1) % parts, parts))
    }
}
