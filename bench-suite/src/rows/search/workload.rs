//! The timed calls of a search row.

use anyhow::Result;
use nearkin_nbr_search::{Device, Edges, NeighborList, Real};

use super::check::{self, Found};
use super::input::SearchInput;
use super::setup::Setup;
use crate::{Details, Peer, Settings, Workload};

/// What a row asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Counts,
    /// Indices alone.
    List,
    /// Indices and shifts.
    Shifts,
    /// Dense i, j and shift.
    Edges,
}

type TimePeers<T> = fn(&SearchInput<T>, u64, &Settings) -> Result<Vec<Peer>>;

/// An update from unsorted positions, and a query of every particle's full row.
pub struct Neighbors<T> {
    setup: Setup<T>,
    form: Form,
    list: NeighborList<T, 3>,
    edges: Edges<T, 3>,
    time_peers: Option<TimePeers<T>>,
}

impl<T: Real> Neighbors<T> {
    pub fn new(device: &Device, input: SearchInput<T>, form: Form) -> Result<Self> {
        let (list, edges) = (NeighborList::new(device), Edges::new(device));
        Ok(Self { setup: Setup::new(device, input)?, form, list, edges, time_peers: None })
    }
}

impl Neighbors<f32> {
    /// Also times kiddo, where it is built in. The input is open, with one radius for all.
    pub fn with_peers(self) -> Self {
        let time_peers: TimePeers<f32> = |input, _pairs, _settings| match input.reach {
            #[cfg(feature = "peers")]
            super::input::Reach::Radius(radius) if _settings.cpu_peers => {
                Ok(vec![crate::peers::kiddo::time(&input.points, radius, _pairs, _settings.runs)?])
            }
            _ => Ok(Vec::new()),
        };
        Self { time_peers: Some(time_peers), ..self }
    }
}

impl<T: Real> Workload for Neighbors<T> {
    fn run(&mut self) -> Result<()> {
        self.setup.update()?;
        let (search, query) = self.setup.search_and_query();
        let query = match self.form {
            Form::Counts => query.counts_only(),
            Form::List => query,
            Form::Shifts | Form::Edges => query.with_shifts(),
        };
        search.run(&query, &mut self.list)?;
        if self.form == Form::Edges {
            self.list.to_edges(&mut self.edges)?;
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        check::compare(&self.setup.input, &Found::new(&self.list, &self.edges, self.form)?)
    }

    fn peers(&self, settings: &Settings) -> Result<Vec<Peer>> {
        self.time_peers.map_or(Ok(Vec::new()), |time| time(&self.setup.input, self.list.pairs(), settings))
    }

    fn into_details(self: Box<Self>) -> Details {
        self.setup.into_details_with(self.list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;
    use crate::rows::search::input;
    use crate::rows::{corrupt, failure_after};

    /// Searches again after `change` has spoiled the positions on the device.
    fn failure_with(form: Form, change: fn(&mut [[f32; 3]])) -> String {
        let input = input::periodic(&mut Inputs::default(), 256, 32.0).unwrap();
        failure_after(Neighbors::new(&Device::cpu(), input, form).unwrap(), |row| {
            corrupt(&mut row.setup.positions, change);
            row.run().unwrap();
        })
    }

    #[test]
    fn wrong_pairs_fail_the_check_in_every_form() {
        for form in [Form::Counts, Form::List, Form::Shifts, Form::Edges] {
            let failure = failure_with(form, |positions| positions[7][0] += 0.5);
            assert!(failure.contains("the oracle"), "{failure}");
        }
    }

    #[test]
    fn wrong_shifts_alone_fail_the_check() {
        for form in [Form::Shifts, Form::Edges] {
            let failure = failure_with(form, |positions| positions[7][0] -= 1.0);
            assert!(failure.contains("where the oracle has"), "{failure}");
        }
    }
}
