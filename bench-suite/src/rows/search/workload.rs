//! The timed calls of a search row.

use anyhow::Result;
use nearkin_nbr_search::{Device, Edges, Graph, NeighborList, Query, Real};

use super::check::{self, Found};
use super::input::SearchInput;
use super::setup::Setup;
use crate::{Details, Peer, Settings, Workload};

/// The replays of a graph between two waits.
const REPLAYS: u32 = 20;

/// What a row asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Counts,
    /// Indices alone.
    List,
    /// Indices and shifts.
    Shifts,
    /// Dense i, j and shift, in ascending order of i.
    Edges,
    /// The same in any order.
    AnyEdges,
}

type TimePeers<T> = fn(&SearchInput<T>, u64, &Settings) -> Result<Vec<Peer>>;

/// An update from unsorted positions, and a query of every particle's full row.
pub struct Neighbors<T> {
    setup: Setup<T>,
    form: Form,
    list: NeighborList<T, 3>,
    edges: Edges<T, 3>,
    capacity: Option<usize>,
    graph: Option<Graph>,
    time_peers: Option<TimePeers<T>>,
}

impl<T: Real> Neighbors<T> {
    pub fn new(device: &Device, input: SearchInput<T>, form: Form) -> Result<Self> {
        let (list, edges) = (NeighborList::new(device), Edges::new(device));
        Ok(Self { setup: Setup::new(device, input)?, form, list, edges, capacity: None, graph: None, time_peers: None })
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

impl<T: Real> Neighbors<T> {
    fn step(&mut self) -> nearkin_nbr_search::Result<()> {
        self.setup.update()?;
        let (search, query) = self.setup.search_and_query();
        let query = self.capacity.into_iter().fold(query, Query::fixed_n_pairs);
        match self.form {
            Form::Counts => search.run(&query.counts_only(), &mut self.list),
            Form::List => search.run(&query, &mut self.list),
            Form::Shifts => search.run(&query.with_shifts(), &mut self.list),
            Form::Edges => search.edges(&query.with_shifts(), &mut self.edges),
            Form::AnyEdges => search.edges(&query.with_shifts().ordered(false), &mut self.edges),
        }
    }

    fn pairs(&self) -> u64 {
        let edges = self.edges.needed().read_one(0).map_or(self.edges.i().len() as u64, |needed| needed as u64);
        self.list.pairs().max(edges)
    }

    /// Fixes the capacity at a twentieth more than the pairs. A GPU then replays a graph of the step.
    pub fn in_graph(mut self) -> Result<Self> {
        self.step()?;
        let device = self.list.device().clone();
        self.capacity = Some(self.pairs() as usize * 21 / 20);
        (self.list, self.edges) = (NeighborList::new(&device), Edges::new(&device));
        self.step()?;
        if !device.is_cpu() {
            // SAFETY: the row never changes a size.
            self.graph = Some(unsafe { device.capture(|| self.step())? });
        }
        Ok(self)
    }
}

impl<T: Real> Workload for Neighbors<T> {
    fn run(&mut self) -> Result<()> {
        for _ in 0..self.steps() {
            self.graph.as_ref().map(Graph::replay).unwrap_or_else(|| self.step())?;
        }
        Ok(())
    }

    fn steps(&self) -> u32 {
        if self.graph.is_some() && !nearkin_testkit::is_emulated(self.list.device()) { REPLAYS } else { 1 }
    }

    fn check(&self) -> Result<()> {
        let found = match self.form {
            Form::Edges | Form::AnyEdges => Found::of_edges(&self.edges, self.setup.positions.len(), self.form)?,
            _ => Found::of_list(&self.list, self.form)?,
        };
        check::compare(&self.setup.input, &found)
    }

    fn peers(&self, settings: &Settings) -> Result<Vec<Peer>> {
        self.time_peers.map_or(Ok(Vec::new()), |time| time(&self.setup.input, self.list.pairs(), settings))
    }

    fn into_details(self: Box<Self>) -> Details {
        match (self.pairs(), self.form) {
            (pairs, Form::Edges | Form::AnyEdges) => Details { pairs: Some(pairs), ..self.setup.into_details() },
            _ => self.setup.into_details_with(self.list),
        }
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
        for form in [Form::Counts, Form::List, Form::Shifts, Form::Edges, Form::AnyEdges] {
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
