//! The cell of an archive, from its arrays `cell` and `pbc`.

use std::array::from_fn;

use super::archive::Archive;
use crate::bytes::grow;
use crate::error::{Cause, Result, bail, ensure};
use crate::frame::{Cell, lattice};
use crate::read::npy::Array;
use crate::text::names;

const CELL: [&str; 4] = ["cell", "cells", "box", "lattice"];

/// The shape of an array, and all its values in C order.
type Whole = (Vec<usize>, Vec<f64>);

/// Either array may have a first axis for the frames.
pub struct Cells {
    cell: Option<Whole>,
    pbc: Option<Whole>,
    frames: u64,
}

impl Cells {
    pub fn read(archive: &mut Archive, frames: u64) -> Result<Self> {
        let mut read = |spellings| archive.read(&archive.name_among(spellings)?, |shape| shape.len() == 3, whole);
        Ok(Self { cell: read(&CELL)?, pbc: read(&["pbc", "periodic"])?, frames })
    }

    /// Whether neither array is there, and another that holds few numbers for each frame is named like a cell.
    pub fn may_be_unread(&self, archive: &Archive) -> bool {
        let is_cell = |name: &String| {
            let holds = |fewest| (fewest..=self.frames.saturating_mul(9)).contains(&archive.size(name));
            // MDAnalysis calls a cell its dimensions, but a single number of that name counts them.
            ((names::resembles_cell(name) || name == "L") && holds(1)) || (name.ends_with("dimensions") && holds(2))
        };
        self.cell.is_none() && self.pbc.is_none() && archive.unread.iter().any(is_cell)
    }

    /// The cell of one frame. Without `pbc`, it is periodic on every axis unless it is zero.
    pub fn of(&self, index: u64, dimensions: usize) -> Result<Option<Cell>> {
        let vectors = self.cell.as_ref().map(|cell| self.vectors(cell, index, dimensions)).transpose()?;
        let vectors = vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]);
        let flags = match &self.pbc {
            None => [vectors.is_some(); 3],
            Some(pbc @ (shape, _)) => match self.of_frame(pbc, index, shape.len() == 2) {
                (_, &[all]) if [0.0, 1.0].contains(&all) => [all == 1.0; 3],
                (&[count], flags) if count == dimensions && flags.iter().all(|flag| [0.0, 1.0].contains(flag)) => {
                    from_fn(|axis| flags.get(axis) == Some(&1.0))
                }
                _ => bail!(
                    Cause::Malformed,
                    "pbc has the shape {shape:?}; save one True or False, or {dimensions} of them"
                ),
            },
        };
        let periodic = from_fn(|axis| axis < dimensions && flags[axis]);
        ensure!(
            vectors.is_some() || !periodic.contains(&true),
            Cause::Malformed,
            "pbc marks an axis as periodic, but there is no cell, or it is zero; save one as the array cell"
        );
        Ok(vectors.map(|vectors| Cell { vectors, periodic }))
    }

    /// The shape and the values for one frame, of an array that `may_stack` frames.
    fn of_frame<'a>(&self, (shape, values): &'a Whole, index: u64, may_stack: bool) -> (&'a [usize], &'a [f64]) {
        match &shape[..] {
            [frames, rest @ ..] if may_stack && *frames as u64 == self.frames => {
                let size: usize = rest.iter().product();
                (rest, &values[index as usize * size..][..size])
            }
            shape => (shape, values),
        }
    }

    fn vectors(&self, cell @ (shape, values): &Whole, index: u64, dimensions: usize) -> Result<[[f64; 3]; 3]> {
        let is_square = *shape == [dimensions; 2];
        ensure!(
            !is_square
                || dimensions == 1
                || self.frames != dimensions as u64
                || values.iter().any(|&value| value <= 0.0),
            Cause::Ambiguous,
            "the cell may be {dimensions} vectors, or the lengths in each of {dimensions} frames; \
             save vectors for each frame"
        );
        let matrix = |entry: &dyn Fn(usize, usize) -> f64| {
            from_fn(|row| from_fn(|axis| if row.max(axis) < dimensions { entry(row, axis) } else { 0.0 }))
        };
        let vectors = match self.of_frame(cell, index, !is_square && *shape != [dimensions]) {
            (own, lengths) if lengths.len() == 1 || own == [dimensions] => {
                matrix(&|row, axis| if row == axis { lengths[axis % lengths.len()] } else { 0.0 })
            }
            (&[6], &[a, b, c, alpha, beta, gamma]) if dimensions == 3 => {
                lattice::vectors([a, b, c], [alpha, beta, gamma])?
            }
            (own, values) if own == [dimensions; 2] => matrix(&|row, axis| values[row * dimensions + axis]),
            _ => bail!(
                Cause::Malformed,
                "the cell has the shape {shape:?}; save {dimensions} lengths, or {dimensions} vectors as rows"
            ),
        };
        lattice::scaled(vectors, 1.0)
    }
}

fn whole(array: &mut Array) -> Result<Whole> {
    // No cell has wider rows.
    ensure!((1..=6).contains(&array.width), Cause::Malformed, "its shape is {:?}; correct or remove it", array.shape);
    let mut values = Vec::new();
    while array.has_more() {
        array.load(array.passed)?.all()?.iter().try_for_each(|value| grow::push(&mut values, value))?;
    }
    Ok((array.shape.clone(), values))
}
