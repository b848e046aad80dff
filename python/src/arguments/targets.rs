//! The targets of a search or of gravity.

use nearkin::{Result, dynamic};
use pyo3::prelude::*;

use super::array::Array;
use crate::running::runner::Runner;

#[derive(Default, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Targets {
    points: Option<Array>,
    indices: Option<Array>,
    radii: Option<Array>,
    batch: Option<Array>,
}

impl Targets {
    /// The number of points or indices.
    pub fn count(&self) -> usize {
        self.points.as_ref().or(self.indices.as_ref()).map_or(0, Array::rows)
    }

    pub fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::Targets<'a>> {
        let view = |array: &'a Option<Array>| array.as_ref().map(|array| array.view(runner)).transpose();
        let targets = dynamic::Targets::new().points(view(&self.points)?).indices(view(&self.indices)?);
        Ok(targets.radii(view(&self.radii)?).batch(view(&self.batch)?))
    }
}
