//! From the bytes of an array to its numbers.

use std::io::Read;

use ndarray_npy::npy::header::Header;

use super::header::header;
use super::header::{CONVERT, Element, MAGIC};
use crate::bytes::{grow, read_up_to, skip};
use crate::error::{Cause, Result, Setting, bail, ensure, error, quoted};
use crate::frame::check_count;
use crate::frame::numbers::{AXES, EXACT_INTEGERS, Numbers, is_inexact_integer};
use crate::frame::property::Property;
use crate::frame::species::Species;

const RESHAPE: &str = "save one with a row for each particle, such as (N, 3)";

/// What the header says of the data.
#[derive(Clone, Copy)]
pub struct Shape {
    element: Element,
    /// One, unless the array is a stack of frames. The rest describes each of them.
    pub frames: u64,
    pub rows: usize,
    pub width: usize,
    is_fortran: bool,
    /// Whether the array has no axes. It then counts as one row of one value.
    pub is_single: bool,
}

impl Shape {
    pub fn read(source: &mut impl Read) -> Result<Self> {
        Self::new(&header(source)?, false)?.with_axes()
    }

    pub fn with_axes(self) -> Result<Self> {
        ensure!(!self.is_single, Cause::Malformed, "the array's shape is []; {RESHAPE}");
        Ok(self)
    }

    /// If the array `is_stack`, its first axis counts frames.
    pub fn new(header: &Header, is_stack: bool) -> Result<Self> {
        let name = header.type_descriptor.as_string().cloned().unwrap_or_else(|| header.type_descriptor.to_string());
        let element = Element::parse(&name)
            .ok_or_else(|| error!(Cause::Malformed, "the array's type is {}; {CONVERT}", quoted(&name)))?;
        let (frames, axes) = match &header.shape[..] {
            [frames, axes @ ..] if is_stack => (*frames as u64, axes),
            axes => (1, axes),
        };
        let (rows, width) = match *axes {
            [] => (1, 1),
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            [_, _, _] => {
                let error = error!(Cause::Ambiguous, "the array's shape is {axes:?}; {RESHAPE}");
                return Err(error.and(", or choose one of its frames with ").naming(Setting::Frame, ""));
            }
            _ => bail!(Cause::Malformed, "the array's shape is {:?}; {RESHAPE}", header.shape),
        };
        check_count(rows as u64)?;
        let is_fortran = header.layout.is_fortran();
        ensure!(
            frames <= 1 || !is_fortran,
            Cause::Malformed,
            "the array is in Fortran order, which interleaves its frames; save numpy.ascontiguousarray of it"
        );
        Ok(Self { element, frames, rows, width, is_fortran, is_single: axes.is_empty() })
    }

    /// The bytes in one frame.
    pub fn size(&self) -> u64 {
        (self.rows as u64).saturating_mul(self.width as u64).saturating_mul(self.element.size as u64)
    }

    /// The data of the next frame.
    pub fn read_rows(&self, source: &mut impl Read) -> Result<Vec<u8>> {
        let (Self { element, rows, width, .. }, data) = (self, read_up_to(source, self.size())?);
        ensure!(
            data.len() as u64 == self.size(),
            Cause::Truncated,
            "the file is truncated: its header declares {rows} rows of {width} values, but only {} values follow; \
             get the whole file",
            data.len() / element.size
        );
        Ok(data)
    }

    /// Reads the whole array, and returns the data of the frame `index`.
    pub fn read_data(&self, source: &mut impl Read, index: u64) -> Result<Vec<u8>> {
        let skip_frames = |mut source: &mut dyn Read, count: u64| {
            let bytes = count.saturating_mul(self.size());
            ensure!(
                skip(&mut source, bytes)? == bytes,
                Cause::Truncated,
                "the file is truncated: it holds fewer than the {} frames that it declares; get the whole file",
                self.frames
            );
            Ok(())
        };
        skip_frames(source, index)?;
        let data = self.read_rows(source)?;
        skip_frames(source, self.frames - index - 1)?;
        self.check_end(&read_up_to(source, MAGIC.len() as u64)?)?;
        Ok(data)
    }

    /// Refuses what follows the data, unless it is another array. Saving repeatedly to one open file appends them.
    pub fn check_end(&self, next: &[u8]) -> Result<()> {
        let Self { rows, width, .. } = self;
        ensure!(
            next.iter().zip(MAGIC).all(|(a, b)| a == b),
            Cause::Malformed,
            "the file holds more data than the {rows} rows of {width} values that its header declares; save it again"
        );
        Ok(())
    }

    /// The bits in `columns`, one row after another, with zero for `None`.
    fn bits(&self, data: &[u8], columns: &[Option<usize>]) -> impl Iterator<Item = u64> {
        let Self { element, rows, width, is_fortran, .. } = *self;
        let (row_step, column_step) = if is_fortran { (1, rows) } else { (width, 1) };
        let indices = (0..rows)
            .flat_map(move |row| columns.iter().map(move |&column| Some(row * row_step + column? * column_step)));
        indices.map(move |at| at.map_or(0, |at| element.bits(&data[at * element.size..][..element.size])))
    }

    /// The values in `columns`, as [`Shape::bits`] has them. An error calls the columns by `names`.
    pub fn numbers(&self, data: &[u8], columns: &[Option<usize>], names: &[&str]) -> Result<Numbers> {
        let (element, bits) = (self.element, self.bits(data, columns));
        let exact = |(at, bits)| {
            let value = element.integer(bits);
            ensure!(
                !is_inexact_integer(value.unsigned_abs())
                    || (value as f64 as i128 == value && !AXES.contains(&names[0])),
                Cause::Inexact.particle(at / columns.len()),
                "particle {} has {} = {value}, an integer over 2^53, which f64 may not hold exactly; \
                 subtract an offset first",
                at / columns.len(),
                names[at % columns.len()]
            );
            Ok(value as f64)
        };
        Ok(match (element.kind, element.size) {
            ('f', 4) => Numbers::F32(grow::collect(bits.map(|bits| f32::from_bits(bits as u32)))?),
            ('f', _) => Numbers::F64(grow::collect(bits.map(f64::from_bits))?),
            _ => Numbers::F64(grow::try_collect(bits.enumerate().map(exact))?),
        })
    }

    pub fn property(&self, data: &[u8], property: Property, columns: &[Option<usize>]) -> Result<Numbers> {
        let numbers = self.numbers(data, columns, property.roles())?;
        numbers.check(|value, at| property.check(value, at))?;
        Ok(numbers)
    }

    pub fn species(&self, data: &[u8], column: usize) -> Result<Species> {
        let (numbers, mut species) = (self.numbers(data, &[Some(column)], &["species"])?, Species::default());
        (0..numbers.len()).try_for_each(|at| species.push(&numbers.get(at).to_string()))?;
        Ok(species)
    }

    /// The ids in `column`, if all are whole numbers that `i64` holds.
    pub fn ids(&self, data: &[u8], column: usize) -> Result<Option<Vec<i64>>> {
        let ids = if self.element.kind == 'f' {
            let numbers = self.numbers(data, &[Some(column)], &["id"])?;
            let is_whole = |id: &f64| id.fract() == 0.0 && id.abs() <= EXACT_INTEGERS as f64;
            grow::collect((0..self.rows).map(|at| numbers.get(at)).take_while(is_whole).map(|id| id as i64))?
        } else {
            grow::collect(
                self.bits(data, &[Some(column)]).map_while(|bits| self.element.integer(bits).try_into().ok()),
            )?
        };
        Ok((ids.len() == self.rows).then_some(ids))
    }

    pub fn all(&self, source: &mut impl Read) -> Result<Numbers> {
        let columns: Vec<_> = (0..self.width).map(Some).collect();
        self.numbers(&self.read_data(source, 0)?, &columns, &vec!["a value"; self.width])
    }
}
