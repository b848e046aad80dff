//! Long runs, and threads that share a device, through every kind of long-lived object.

use nearkin_kernels::{Buffer, Device, Result};
use nearkin_nbody::{self as nbody, Bodies, Field, Gravity, Softening};
use nearkin_nbr_search::{Domain, Edges, NeighborList, Query, Search};
use nearkin_pairlist::{Coulomb, ForceField, PairList};
use nearkin_testkit::{Rng, devices, is_emulated, uniform};

struct Code {
    search: Search<f32, 3>,
    list: NeighborList<f32, 3>,
    edges: Edges<f32, 3>,
    pairs: PairList<f32>,
    forces: Buffer<[f32; 3]>,
    gravity: Gravity<f32>,
    field: Field<f32>,
    cutoff: f64,
}

impl Code {
    /// At `most` particles, each has about 30 neighbors.
    fn new(device: &Device, most: usize) -> Result<Self> {
        let (domain, cutoff, none) = (Domain::periodic([1.0; 3])?, (7.0 / most as f64).cbrt(), &[[0.0; 3]; 0]);
        Ok(Self {
            search: Search::builder(device).domain(domain).build(none)?,
            list: NeighborList::new(device),
            edges: Edges::new(device),
            pairs: PairList::builder(device, cutoff).domain(domain).build(none)?,
            forces: Buffer::new(device),
            gravity: Gravity::builder(device).method(nbody::Method::Tree).build()?,
            field: Field::new(device),
            cutoff,
        })
    }

    /// Gives the results that are the same on every run: the edges' `j`, and the potentials.
    fn step(&mut self, count: usize, seed: u64) -> Result<(Vec<i64>, Vec<f32>)> {
        let positions = uniform::<f32, 3>(count, seed);
        self.search.update(&positions)?;
        self.search.run(&Query::within(self.cutoff).with_shifts(), &mut self.list)?;
        self.list.to_edges(&mut self.edges)?;

        self.pairs.update(&positions)?;
        self.pairs.set_force_field(&ForceField::new().coulomb(Coulomb::reaction_field(&vec![1.0; count], 1.0, 1.0)))?;
        self.pairs.forces(&mut self.forces)?;
        assert_eq!(2 * self.pairs.stats()?.pairs, self.list.pairs());

        let masses = vec![1.0; count];
        let bodies = Bodies::new(&positions, &masses, Softening::plummer(0.01));
        self.gravity.run(&bodies, &nbody::Query::all(), &mut self.field)?;
        Ok((self.edges.j().to_vec()?, self.field.potentials().to_vec()?))
    }
}

#[test]
fn memory_stays_flat_while_sizes_change() -> Result<()> {
    for shared in devices().iter().filter(|device| !is_emulated(device)) {
        // A device of its own, so that other tests' memory does not count.
        let (device, steps, most) =
            if shared.is_cpu() { (Device::cpu(), 60, 500) } else { (Device::cuda(0)?, 10_000, 20_000) };
        let (mut code, mut rng, mut settled) = (Code::new(&device, most)?, Rng::new(1), 0);
        for step in 0..steps {
            code.step(if step % 10 == 0 { most } else { rng.below(most) }, step)?;
            if step < 20 {
                settled = device.memory_in_use();
            }
            assert!(device.memory_in_use() <= settled + settled / 8, "at step {step} on {device}");
        }
        drop(code);
        assert_eq!(device.memory_in_use(), 0, "on {device}");
    }
    Ok(())
}

#[test]
fn threads_that_share_a_device_get_the_results_of_one_alone() -> Result<()> {
    for device in devices() {
        let (most, steps) = if is_emulated(&device) { (40, 1) } else { (600, 4) };
        let run = |thread: usize| {
            let mut code = Code::new(&device, most)?;
            (0..steps).map(|step| code.step(most - thread - step, thread as u64)).collect::<Result<Vec<_>>>()
        };
        let together = std::thread::scope(|scope| {
            [0, 1, 2].map(|thread| scope.spawn(move || run(thread))).map(|thread| thread.join().unwrap())
        });
        for (thread, results) in together.into_iter().enumerate() {
            assert!(results? == run(thread)?, "thread {thread} on {device}");
        }
    }
    Ok(())
}
