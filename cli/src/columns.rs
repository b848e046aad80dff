//! The roles of a table's columns, from `--columns` or from a header.

use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use crate::particles::AXES;

/// Every role but `_`, which skips a column.
const ROLES: [&str; 10] = ["x", "y", "z", "vx", "vy", "vz", "mass", "softening", "radius", "species"];

/// The role that `name` spells in any letter case.
pub(crate) fn role(name: &str) -> Option<&'static str> {
    ROLES.into_iter().find(|role| role.eq_ignore_ascii_case(name))
}

/// A role for each column. No role repeats, and the coordinates are x, or x and y, or x, y and z.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    roles: Vec<Option<&'static str>>,
}

impl Columns {
    pub(crate) fn new(roles: Vec<Option<&'static str>>) -> Result<Self> {
        let uses = |role| roles.iter().filter(|&&other| other == Some(role)).count();
        if let Some(role) = ROLES.into_iter().find(|&role| uses(role) > 1) {
            bail!("more than one column is named {role}");
        }
        ensure!(uses("x") == 1, "no column is named x");
        ensure!(uses("y") >= uses("z"), "a column is named z, but none is named y");
        Ok(Self { roles })
    }

    /// The roles of `width` columns without names: one to three are a position.
    pub(crate) fn unnamed(width: usize) -> Result<Self> {
        ensure!(
            (1..=3).contains(&width),
            "there are {width} columns without names, and only 1 to 3 are taken as positions; \
             give each a role with --columns, such as _,mass,x,y,z"
        );
        Self::new(AXES[..width].iter().copied().map(Some).collect())
    }

    /// The number of columns.
    pub(crate) fn width(&self) -> usize {
        self.roles.len()
    }

    /// The column of each coordinate.
    pub(crate) fn position(&self) -> Vec<usize> {
        AXES.into_iter().filter_map(|axis| self.roles.iter().position(|&role| role == Some(axis))).collect()
    }

    /// The column of the radius.
    pub(crate) fn radius(&self) -> Option<usize> {
        self.roles.iter().position(|&role| role == Some("radius"))
    }
}

impl FromStr for Columns {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let parse = |name: &str| match role(name) {
            None if name != "_" => bail!("{name:?} is not a role; use {}, or _ to skip a column", ROLES.join(", ")),
            role => Ok(role),
        };
        Self::new(list.split(',').map(str::trim).map(parse).collect::<Result<_>>()?)
    }
}
