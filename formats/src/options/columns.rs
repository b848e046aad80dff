//! The roles of a table's columns, from the caller or from a header.

use std::str::FromStr;

use crate::error::{Cause, Error, Result, bail, ensure, error};
use crate::frame::Frame;
use crate::frame::numbers::AXES;
use crate::frame::property::{Assigned, Property};

/// Every role but `_`, which skips a column.
const ROLES: [&str; 11] = ["x", "y", "z", "vx", "vy", "vz", "mass", "softening", "radius", "species", "id"];

/// The role that `name` spells in any letter case.
pub(crate) fn role(name: &str) -> Option<&'static str> {
    ROLES.into_iter().find(|role| role.eq_ignore_ascii_case(name))
}

/// A role for each column. No role repeats, and the coordinates are x, or x and y, or x, y and z.
///
/// It parses from a list such as `_,mass,x,y,z`, where `_` skips a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    roles: Vec<Option<&'static str>>,
}

impl Columns {
    pub(crate) fn new(roles: Vec<Option<&'static str>>) -> Result<Self> {
        let uses = |role| roles.iter().filter(|&&other| other == Some(role)).count();
        if let Some(role) = ROLES.into_iter().find(|&role| uses(role) > 1) {
            bail!(Cause::Malformed, "more than one column is named {role}");
        }
        ensure!(uses("x") == 1, Cause::Malformed, "no column is named x");
        ensure!(uses("y") >= uses("z"), Cause::Malformed, "a column is named z, but none is named y");
        Ok(Self { roles })
    }

    /// The roles of `width` columns without names: one to three are a position.
    pub(crate) fn unnamed(width: usize) -> Result<Self> {
        ensure!(
            (1..=3).contains(&width),
            error!(
                Cause::Ambiguous,
                "there are {width} columns without names, and only 1 to 3 are taken as positions; "
            )
            .with_columns("give each a role", ", such as _,mass,x,y,z")
        );
        Self::new(AXES[..width].iter().copied().map(Some).collect())
    }

    /// The same after `count` more columns, which are skipped.
    pub(crate) fn after_skipping(self, count: usize) -> Self {
        Self { roles: [vec![None; count], self.roles].concat() }
    }

    /// The columns without a role.
    pub(crate) fn skipped(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|&column| self.roles[column].is_none())
    }

    /// The number of columns.
    pub(crate) fn width(&self) -> usize {
        self.roles.len()
    }

    fn find(&self, role: &str) -> Option<usize> {
        self.roles.iter().position(|&other| other == Some(role))
    }

    /// The column of each coordinate.
    pub(crate) fn position(&self) -> Vec<usize> {
        AXES.into_iter().filter_map(|axis| self.find(axis)).collect()
    }

    /// The column of the species.
    pub(crate) fn species(&self) -> Option<usize> {
        self.find("species")
    }

    /// The column of the ids.
    pub(crate) fn id(&self) -> Option<usize> {
        self.find("id")
    }

    /// Those of `properties` that have a column.
    pub(crate) fn assign(&self, properties: &[Property]) -> Vec<Assigned> {
        let assign = |&property: &Property| (property, property.roles().iter().map(|role| self.find(role)).collect());
        properties.iter().map(assign).filter(|(_, columns): &Assigned| columns.iter().any(Option::is_some)).collect()
    }

    /// The axes that have a coordinate and no velocity.
    pub(crate) fn axes_without_velocity(&self) -> Vec<usize> {
        (0..self.position().len()).filter(|&axis| self.find(Property::Velocity.roles()[axis]).is_none()).collect()
    }

    /// Refuses a velocity that is wanted and lacks a component, unless the particles do not extend along that axis.
    pub(crate) fn check_velocity(&self, particles: &Frame, properties: &[Property]) -> Result<()> {
        let has_velocity = self.assign(properties).iter().any(|assigned| assigned.0 == Property::Velocity);
        match self.axes_without_velocity().into_iter().find(|&axis| has_velocity && !particles.is_flat_along(axis)) {
            Some(axis) => Err(error!(Cause::Ambiguous, "the velocity has no column v{}; add one, or ", AXES[axis])
                .with_columns("give the roles", " to take it as zero")),
            None => Ok(()),
        }
    }

    /// The columns that a simulation has no use for.
    pub(crate) fn unused_by_gravity(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|&column| matches!(self.roles[column], None | Some("radius" | "species")))
    }
}

impl FromStr for Columns {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let parse = |name: &str| match role(name) {
            None if name != "_" => {
                bail!(Cause::Malformed, "{name:?} is not a role; use {}, or _ to skip a column", ROLES.join(", "))
            }
            role => Ok(role),
        };
        Self::new(list.split(',').map(str::trim).map(parse).collect::<Result<_>>()?)
    }
}
