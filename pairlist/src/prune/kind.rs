//! Which tiles a prune retests.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Prune {
    /// Retests the tiles of `outer`. Those with two atoms within the outer radius stay, and `inner` becomes those with
    /// two within the inner radius.
    Fresh,
    /// Retests the tiles of `outer & !inner` in one part, and adds to `inner` those with two atoms within its radius.
    Rolling(ListPart),
}

impl Prune {
    pub fn part(self) -> ListPart {
        if let Self::Rolling(part) = self { part } else { ListPart::ALL }
    }
}

/// One of `count` interleaved parts of the list: the entries whose number leaves the remainder `index`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListPart {
    pub index: usize,
    pub count: usize,
}

impl ListPart {
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// How many of `entries` are in this part.
    pub fn len(&self, entries: usize) -> usize {
        entries.saturating_sub(self.index).div_ceil(self.count)
    }
}
