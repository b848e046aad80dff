//! `--plot`: pictures as SVG or PNG. Jobs describe [`Panel`]s in their own units, and this module draws them.

pub mod axis;
mod draw;
mod encode;
pub mod panel;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use nearkin::formats::shown;

use self::panel::Panel;
use crate::output::destination::Destination;

/// A path that ends in `.svg` or `.png`.
#[derive(Clone)]
pub struct Plot(pub Destination);

impl Plot {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(Self::new)
    }

    fn new(path: PathBuf) -> Result<Self> {
        let file = Destination { path, keeps_old: false };
        ensure!(matches!(&*file.ending(), "svg" | "png"), "the plot must end in .svg or .png");
        Ok(Self(file))
    }

    /// Draws the panels side by side.
    pub fn write(&self, panels: &[Panel]) -> Result<()> {
        let encode = if self.0.ending() == "svg" { encode::svg } else { encode::png };
        self.0.fill(|file| Ok(file.write_all(&encode(panels)?)?))
    }
}

/// What a title calls an input.
pub fn file_name(path: &Path) -> String {
    shown(path.file_name().map_or(path, Path::new))
}
