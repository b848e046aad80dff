//! A call's arrays on the device in use, checked in length.

use nearkin_kernels::data::{Describe, Fault, Resident};
use nearkin_kernels::{Buffer, Cause, Pod, Real, Result, Values};
use nearkin_octree::build::check_particle_count;

use super::status::InputStatus;
use crate::bodies::{Bodies, Combine, Softening};
use crate::fault::{AMOUNT_RULE, BAD_MASS, BAD_SOFTENING, NO_SUCH_PARTICLE, describe, describe_particle};
use crate::law::Law;
use crate::query::Query;

scratch! {
    /// Where host arrays are copied for a GPU.
    #[derive(Debug)]
    pub(crate) struct StagedInput<T> {
        positions: Buffer<T>,
        masses: Buffer<T>,
        softenings: Buffer<T>,
        indices: Buffer<u32>,
        points: Buffer<T>,
    }
}

impl<T: Real> StagedInput<T> {
    fn reals(&mut self) -> impl Iterator<Item = &mut Buffer<T>> {
        [&mut self.positions, &mut self.masses, &mut self.softenings, &mut self.points].into_iter()
    }

    /// Returns any fault of the calls that made the last input's arrays. It waits only if there may be one.
    pub fn check(&mut self) -> Result<()> {
        self.reals().try_for_each(|array| array.check())?;
        self.indices.check()
    }

    /// Makes `out` report that fault instead. It does not wait.
    pub fn pass_faults_to<V: Pod>(&mut self, out: &mut Buffer<V>) -> Result<()> {
        self.reals().try_for_each(|array| out.inherit_fault(array))?;
        out.inherit_fault(&self.indices)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Input<'a, T> {
    pub positions: Resident<'a, T>,
    pub masses: Values<'a, T>,
    pub law: Law,
    /// These four are as in a [`Softening`] and a [`Query`].
    pub softening: f64,
    pub softenings: Option<Values<'a, T>>,
    pub indices: Option<Values<'a, u32>>,
    pub points: Option<Resident<'a, T>>,
}

impl<'a, T: Real> Input<'a, T> {
    pub fn new(bodies: &Bodies<'a, T>, query: &Query<'a, T>, staging: &'a mut StagedInput<T>) -> Result<Self> {
        staging.reals().try_for_each(|array| array.resize_for_overwrite(0))?;
        staging.indices.resize_for_overwrite(0)?;
        let count = bodies.positions.len();
        check_particle_count(count)?;
        expect_one_each("masses", bodies.masses.len(), "masses", count)?;
        let Softening { is_spline, length: softening, each, combine } = bodies.softening;
        if !(softening >= 0.0 && softening.is_finite()) {
            return Err(Cause::OutOfRange.error("softening", format!("the softening is {softening}; {AMOUNT_RULE}")));
        }
        expect_one_each("softening", each.map_or(count, |each| each.len()), "softenings", count)?;
        let softenings = each.map(|each| each.resident(&mut staging.softenings, "softening")).transpose()?;
        // A separate point is stored with no length, so taking the larger gives it the particle's.
        let law = match (each, query.points) {
            (Some(_), None) => Law::for_each(is_spline, combine),
            (None, _) if !is_spline || softening == 0.0 => Law::Plummer,
            _ => Law::for_each(is_spline, Combine::Larger),
        };
        let indices = query.indices.map(|all| all.resident(&mut staging.indices, "target_indices")).transpose()?;
        let points = query.points.map(|points| Resident::new(points, &mut staging.points));
        let points = points.transpose().map_err(|error| error.in_argument("targets"))?;
        let positions = Resident::new(bodies.positions, &mut staging.positions)?;
        let masses = bodies.masses.resident(&mut staging.masses, "masses")?;
        let input = Self { positions, masses, law, softening, softenings, indices, points };
        check_particle_count(input.target_count()).map_err(|error| error.in_argument(input.target_argument()))?;
        Ok(input)
    }

    fn target_argument(&self) -> &'static str {
        if self.indices.is_some() { "target_indices" } else { "targets" }
    }

    pub fn target_count(&self) -> usize {
        let separate = self.indices.map(|indices| indices.len()).or(self.points.map(|points| points.len()));
        separate.unwrap_or(self.positions.len())
    }

    /// Fails if the arrays of the particles have a fault, or else the targets' indices or points. On a GPU that waits.
    pub fn check(&self, status: &InputStatus) -> Result<()> {
        let value = |Fault { index, code }| match code {
            BAD_MASS => self.masses.fetch(index as usize).map(|mass| format!("{mass:?}")),
            BAD_SOFTENING => self.softenings?.fetch(index as usize).map(|length| format!("{length:?}")),
            NO_SUCH_PARTICLE => self.indices?.fetch(index as usize).map(|index| index.to_string()),
            _ => None,
        };
        status.particle_fault.check(|fault| describe("positions", fault, value(fault)))?;
        status.target_fault.check(|fault| describe(self.target_argument(), fault, value(fault)))
    }

    /// What makes the error for a fault in a row of the result.
    pub fn describe_result(&self) -> Describe {
        match (self.indices, self.points) {
            (None, None) => describe_particle,
            (Some(_), _) => |fault| describe("target_indices", fault, None),
            _ => |fault| describe("targets", fault, None),
        }
    }
}

pub(crate) fn expect_one_each(argument: &'static str, len: usize, what: &str, count: usize) -> Result<()> {
    if len == count {
        return Ok(());
    }
    Err(Cause::WrongLength
        .error(argument, format!("there are {len} {what} and {count} positions; give one for each particle")))
}
