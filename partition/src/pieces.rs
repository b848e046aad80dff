//! A rank's *pieces*: the friends-of-friends groups among its owned and its halo particles.

use nearkin_kernels::source::PerReal;
use nearkin_kernels::{Device, Real, Result};
use nearkin_nbr_search::{Groups, Search};
use nearkin_sfc::Domain;

pub(crate) struct Pieces {
    /// Each is below `count`.
    pub of_particles: Vec<i32>,
    pub count: usize,
}

/// The searches whose scratch later calls reuse.
#[derive(Debug, Default)]
pub(crate) struct PieceFinder<const D: usize> {
    single: Option<Search<f32, D>>,
    double: Option<Search<f64, D>>,
}

impl<'a, const D: usize> PerReal for &'a mut PieceFinder<D> {
    type Of<T: Real> = &'a mut Option<Search<T, D>>;
}

impl<const D: usize> PieceFinder<D> {
    /// Every call is for the same device and domain.
    pub fn find<T: Real>(
        &mut self,
        (device, domain): (&Device, Domain<D>),
        positions: Vec<[T; D]>,
        cutoff: f64,
    ) -> Result<Pieces> {
        let kept = T::select::<&mut Self>(&mut self.single, &mut self.double);
        let search = match kept {
            Some(search) => search.update(&positions).map(|()| search)?,
            None => kept.insert(Search::builder(device).domain(domain).build(&positions)?),
        };
        drop(positions);

        // Most pieces are lone particles. They follow the others in the order given, so the search need not sort them.
        let mut found = Groups::new(device);
        search.groups(cutoff, 2, &mut found)?;
        let (mut of_particles, mut count) = (found.labels().to_vec()?, found.sizes().len());
        for piece in &mut of_particles {
            let is_lone = *piece < 0;
            (*piece, count) = (if is_lone { count as i32 } else { *piece }, count + usize::from(is_lone));
        }
        Ok(Pieces { of_particles, count })
    }
}
