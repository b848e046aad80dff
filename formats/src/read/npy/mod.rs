//! NumPy's `.npy`: an array of floats or integers with a row for each particle, in any byte and memory order.

mod header;
mod shape;

use std::io::{BufRead, BufReader, Read};

use ndarray_npy::npy::header::Header;

use self::header::header;
use self::shape::Shape;
use crate::bytes::{grow, read_up_to};
use crate::error::{Cause, Context, Result, Setting, ensure};
use crate::frame::Frame;
use crate::frame::numbers::{AXES, Numbers};
use crate::frame::property::Property;
use crate::frame::species::Species;
use crate::options::Needs;
use crate::options::columns::Columns;
use crate::options::index::FrameIndex;

/// Reads the frames along the first of three axes, and those of arrays that were saved one after another.
pub struct Frames<R> {
    source: BufReader<R>,
    /// Whether to take three axes for frames, or to refuse them.
    may_stack: bool,
    /// The latest array.
    shape: Option<Shape>,
    /// Its frames that have not been read.
    left: u64,
}

impl<R: Read> Frames<R> {
    pub fn new(source: R, may_stack: bool) -> Self {
        Self { source: BufReader::new(source), may_stack, shape: None, left: 0 }
    }

    /// The next frame, or `None` at the end of the file.
    pub fn next_frame(&mut self, columns: Option<&Columns>, needs: Needs) -> Result<Option<Frame>> {
        let shape = loop {
            if let Some(shape) = self.shape.filter(|_| self.left > 0) {
                break shape;
            }
            if self.shape.is_some() && self.peek()?.is_empty() {
                return Ok(None);
            }
            let shape = shape_of_positions(&mut self.source, self.may_stack)?;
            // Empty frames take no room, so nothing else would bound their number.
            self.left = if shape.rows == 0 { shape.frames.min(1) } else { shape.frames };
            self.shape = Some(shape);
        };
        let columns = roles(shape, columns)?;
        let data = shape.read_rows(&mut self.source)?;
        self.left -= 1;
        if self.left == 0 {
            shape.check_end(self.peek()?)?;
        }
        particles(shape, &data, &columns, needs).map(Some)
    }

    /// Where the latest frame is in its array.
    pub fn slice(&self) -> StackIndex {
        let frames = self.shape.map_or(1, |shape| shape.frames);
        StackIndex { index: frames - self.left - 1, frames }
    }

    fn peek(&mut self) -> Result<&[u8]> {
        self.source.fill_buf().context("cannot read the file")
    }
}

/// A frame's index among those of an array.
#[derive(Clone, Copy)]
pub struct StackIndex {
    pub index: u64,
    pub frames: u64,
}

/// Reads a whole array of positions, which may have frames if one of them is chosen.
pub fn read_positions(mut source: impl Read, frame: Option<FrameIndex>) -> Result<(Frame, StackIndex)> {
    let shape = shape_of_positions(&mut source, frame.is_some())?;
    let (columns, index) = (roles(shape, None)?, frame.unwrap_or(FrameIndex::FIRST).index(shape.frames)?);
    let particles = particles(shape, &shape.read_data(&mut source, index)?, &columns, Needs::default())?;
    Ok((particles, StackIndex { index, frames: shape.frames }))
}

fn shape_of_positions(source: &mut impl Read, may_stack: bool) -> Result<Shape> {
    let header = header(source)?;
    Shape::new(&header, may_stack && header.shape.len() == 3)?.with_axes()
}

/// The roles that were given or, without any, those of positions.
fn roles(Shape { rows, width, .. }: Shape, given: Option<&Columns>) -> Result<Columns> {
    match given {
        Some(columns) => {
            let roles = columns.width();
            ensure!(
                roles == width,
                Cause::Conflict.naming(Setting::Columns, ""),
                " gives {roles} roles, but the array has {width} columns"
            );
            Ok(columns.clone())
        }
        None if (1..=3).contains(&rows) && width > 3 => Columns::unnamed(width)
            .with_context(|| format!("the shape is ({rows}, {width}), so the array may need transposing")),
        None => Columns::unnamed(width),
    }
}

fn particles(shape: Shape, data: &[u8], columns: &Columns, needs: Needs) -> Result<Frame> {
    let position: Vec<_> = columns.position().into_iter().map(Some).collect();
    let mut particles = Frame::new(shape.numbers(data, &position, &AXES)?, position.len())?;
    for (property, columns) in columns.assign(needs.properties) {
        particles.properties.insert(property, shape.property(data, property, &columns)?);
    }
    if let Some(column) = columns.species().filter(|_| needs.species) {
        particles.species = Some(shape.species(data, column)?);
    }
    if needs.history {
        particles.history.unread = columns.unused_by_gravity().map(|column| format!("column {}", column + 1)).collect();
        if let Some(column) = columns.id() {
            particles.history.set_ids(shape.ids(data, column)?);
        }
    }
    Ok(particles)
}

/// Reads an array that holds a number for each particle's species.
pub fn read_species(mut source: impl Read) -> Result<Species> {
    let shape = Shape::read(&mut source)?;
    ensure!(
        shape.width == 1,
        Cause::Malformed,
        "it has rows of {} values; save one number for each particle",
        shape.width
    );
    shape.species(&shape.read_data(&mut source, 0)?, 0)
}

/// Reads an array of ids. It gives none unless it has a whole number for each of `count` particles.
pub fn read_ids(mut source: impl Read, count: usize) -> Result<Option<Vec<i64>>> {
    match Shape::read(&mut source) {
        Ok(shape) if (shape.rows, shape.width) == (count, 1) => shape.ids(&shape.read_data(&mut source, 0)?, 0),
        _ => Ok(None),
    }
}

/// An array of up to three axes, in C order.
pub struct Whole {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

pub fn read_whole(mut source: impl Read) -> Result<Whole> {
    let header = header(&mut source)?;
    let (shape, mut values) = (Shape::new(&header, header.shape.len() == 3)?, Vec::new());
    // No cell or set of vectors has wider rows.
    ensure!((1..=6).contains(&shape.width), Cause::Malformed, "its shape is {:?}; correct or remove it", header.shape);
    let (columns, names): (Vec<_>, Vec<_>) = (0..shape.width).map(|column| (Some(column), "a value")).unzip();
    for _ in 0..if shape.rows == 0 { 0 } else { shape.frames } {
        let numbers = shape.numbers(&shape.read_rows(&mut source)?, &columns, &names)?;
        (0..numbers.len()).try_for_each(|at| grow::push(&mut values, numbers.get(at)))?;
    }
    shape.check_end(&read_up_to(&mut source, 1)?)?;
    Ok(Whole { shape: header.shape, values })
}

/// Reads an array that holds only one property of `frame`, which is the one at `slice`.
pub fn read_property(mut source: impl Read, property: Property, frame: &Frame, slice: StackIndex) -> Result<Numbers> {
    property_of(header(&mut source)?, property, frame, slice, |shape, index| shape.read_data(&mut source, index))
}

/// The same for an array in memory, where other frames need not be passed over.
pub fn property_in(mut bytes: &[u8], property: Property, frame: &Frame, slice: StackIndex) -> Result<Numbers> {
    property_of(header(&mut bytes)?, property, frame, slice, |shape, index| {
        shape.read_rows(&mut bytes.get(shape.size().saturating_mul(index) as usize..).unwrap_or_default())
    })
}

/// A single mass or softening serves all particles, and any array but that of the velocities may serve all frames.
/// `data_of` gives the data of one of the array's frames.
fn property_of(
    header: Header,
    property: Property,
    frame: &Frame,
    slice: StackIndex,
    data_of: impl FnOnce(Shape, u64) -> Result<Vec<u8>>,
) -> Result<Numbers> {
    let (count, dimensions) = (frame.count(), frame.dimensions);
    let axes = if property == Property::Velocity { 3 } else { 2 };
    let is_stack = header.shape.len() == axes && header.shape[1] == count;
    let mut shape = Shape::new(&header, is_stack)?;
    ensure!(
        shape.frames == slice.frames || (!is_stack && property != Property::Velocity),
        Cause::Malformed,
        "its shape is {:?}, but the positions have {} frames of {count} particles; save a {} for each in every frame",
        header.shape,
        slice.frames,
        property.name()
    );
    let (Shape { rows, width, .. }, components) = (shape, property.roles().len());
    let serves_all = shape.is_single && matches!(property, Property::Mass | Property::Softening);
    ensure!(
        serves_all || (rows == count && [components, components.min(dimensions)].contains(&width)),
        Cause::Malformed,
        "it has {rows} rows of {width} values, but there are {count} particles; save one {} for each",
        property.name()
    );
    let data = data_of(shape, if is_stack { slice.index } else { 0 })?;
    if serves_all {
        shape.rows = count;
        return shape.property(
            &grow::collect(std::iter::repeat_n(&data, count).flatten().copied())?,
            property,
            &[Some(0)],
        );
    }
    let columns: Vec<_> = (0..components).map(|column| (column < width).then_some(column)).collect();
    shape.property(&data, property, &columns)
}

/// Reads an array of `rows` rows of `width` values, which may be any numbers.
pub fn read_table(mut source: impl Read, rows: usize, width: usize) -> Result<Numbers> {
    let shape = Shape::read(&mut source)?;
    ensure!(
        (shape.rows, shape.width) == (rows, width),
        Cause::Malformed,
        "it has {} rows of {} values, but needs {rows} rows of {width}; correct or remove it",
        shape.rows,
        shape.width
    );
    shape.all(&mut source)
}

/// Reads the number in an array without axes, and nothing from any other array.
pub fn read_single(mut source: impl Read) -> Result<Option<f64>> {
    let header = header(&mut source)?;
    header.shape.is_empty().then(|| Ok(Shape::new(&header, false)?.all(&mut source)?.get(0))).transpose()
}
