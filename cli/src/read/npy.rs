//! NumPy's `.npy`: one array of floats or integers with a row for each particle, in any byte and memory order.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use ndarray_npy::npy::header::Header;

use super::{Needs, Visit, read_up_to};
use crate::columns::Columns;
use crate::particles::{AXES, Numbers, Particles};
use crate::property::Property;
use crate::species::Species;

const MAGIC: &[u8] = b"\x93NUMPY";
const RESHAPE: &str = "save one with a row for each particle, such as (N, 3)";
const CONVERT: &str = "save a plain array of float32, float64 or integers";

pub fn read(mut source: impl Read, columns: Option<&Columns>, needs: Needs) -> Result<Particles> {
    let shape = Shape::read(&mut source)?;
    let columns = roles(shape, columns)?;
    particles(shape, &shape.read_data(&mut source)?, &columns, needs)
}

/// Visits the frames along the first of three axes, and those of arrays that were saved one after another.
pub fn each_frame(source: impl Read, columns: Option<&Columns>, needs: Needs, visit: Visit) -> Result<()> {
    let mut source = BufReader::new(source);
    loop {
        let mut header = header(&mut source)?;
        let frames = if header.shape.len() == 3 { header.shape.remove(0) } else { 1 };
        let shape = Shape::new(&header)?.with_axes()?;
        ensure!(
            frames <= 1 || !shape.is_fortran,
            "the array is in Fortran order, which interleaves its frames; save numpy.ascontiguousarray of it"
        );
        let columns = roles(shape, columns)?;
        // Empty frames take no room, so nothing else would bound their number.
        for _ in 0..if shape.rows == 0 { frames.min(1) } else { frames } {
            visit(particles(shape, &shape.read_rows(&mut source)?, &columns, needs)?)?;
        }
        if source.fill_buf().context("cannot read the file")?.is_empty() {
            return Ok(());
        }
    }
}

/// The roles that were given or, without any, those of positions.
fn roles(Shape { rows, width, .. }: Shape, given: Option<&Columns>) -> Result<Columns> {
    match given {
        Some(columns) => {
            let roles = columns.width();
            ensure!(roles == width, "--columns gives {roles} roles, but the array has {width} columns");
            Ok(columns.clone())
        }
        None if (1..=3).contains(&rows) && width > 3 => Columns::unnamed(width)
            .with_context(|| format!("the shape is ({rows}, {width}), so the array may need transposing")),
        None => Columns::unnamed(width),
    }
}

fn particles(shape: Shape, data: &[u8], columns: &Columns, needs: Needs) -> Result<Particles> {
    let position: Vec<_> = columns.position().into_iter().map(Some).collect();
    let mut particles = Particles::new(shape.numbers(data, &position, &AXES)?, position.len())?;
    for (property, columns) in columns.place(needs.properties) {
        particles.properties.insert(property, shape.property(data, property, &columns)?);
    }
    if let Some(column) = columns.species().filter(|_| needs.species) {
        particles.species = Some(shape.species(data, column)?);
    }
    particles.warnings.extend(columns.doubt(needs.properties));
    if needs.history {
        particles.history.unread = columns.unused_by_gravity().map(|column| format!("column {}", column + 1)).collect();
    }
    Ok(particles)
}

/// Reads an array that holds a number for each particle's species.
pub fn read_species(mut source: impl Read) -> Result<Species> {
    let shape = Shape::read(&mut source)?;
    ensure!(shape.width == 1, "it has rows of {} values; save one number for each particle", shape.width);
    shape.species(&shape.read_data(&mut source)?, 0)
}

/// Reads an array that holds only one property of `count` particles. A single mass or softening serves all.
pub fn read_property(mut source: impl Read, property: Property, count: usize, dimensions: usize) -> Result<Numbers> {
    let shape = Shape::read_any(&mut source)?;
    let (Shape { rows, width, .. }, components) = (shape, property.roles().len());
    let serves_all = shape.is_single && matches!(property, Property::Mass | Property::Softening);
    ensure!(
        serves_all || (rows == count && [components, components.min(dimensions)].contains(&width)),
        "it has {rows} rows of {width} values, but there are {count} particles; save one {} for each",
        property.name()
    );
    let data = shape.read_data(&mut source)?;
    if serves_all {
        return Shape { rows: count, ..shape }.property(&data.repeat(count), property, &[Some(0)]);
    }
    let columns: Vec<_> = (0..components).map(|column| (column < width).then_some(column)).collect();
    shape.property(&data, property, &columns)
}

/// Reads an array of `rows` rows of `width` values, which may be any numbers.
pub fn read_table(mut source: impl Read, rows: usize, width: usize) -> Result<Numbers> {
    let shape = Shape::read(&mut source)?;
    ensure!(
        (shape.rows, shape.width) == (rows, width),
        "it has {} rows of {} values, but needs {rows} rows of {width}; correct or remove it",
        shape.rows,
        shape.width
    );
    shape.all(&mut source)
}

/// Reads the number in an array without axes, and nothing from any other array.
pub fn read_single(mut source: impl Read) -> Result<Option<f64>> {
    let shape = Shape::read_any(&mut source)?;
    shape.is_single.then(|| Ok(shape.all(&mut source)?.get(0))).transpose()
}

/// What the header says of the data.
#[derive(Clone, Copy)]
struct Shape {
    element: Element,
    rows: usize,
    width: usize,
    is_fortran: bool,
    /// Whether the array has no axes. It then counts as one row of one value.
    is_single: bool,
}

impl Shape {
    fn read(source: &mut impl Read) -> Result<Self> {
        Self::read_any(source)?.with_axes()
    }

    fn with_axes(self) -> Result<Self> {
        ensure!(!self.is_single, "the array's shape is []; {RESHAPE}");
        Ok(self)
    }

    fn read_any(source: &mut impl Read) -> Result<Self> {
        Self::new(&header(source)?)
    }

    fn new(header: &Header) -> Result<Self> {
        let element = header.type_descriptor.as_string().and_then(|name| Element::parse(name));
        let element = element.with_context(|| format!("the array's type is {}; {CONVERT}", header.type_descriptor))?;
        let (rows, width) = match header.shape[..] {
            [] => (1, 1),
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            _ => bail!("the array's shape is {:?}; {RESHAPE}", header.shape),
        };
        Ok(Self { element, rows, width, is_fortran: header.layout.is_fortran(), is_single: header.shape.is_empty() })
    }

    fn read_rows(&self, source: &mut impl Read) -> Result<Vec<u8>> {
        let Self { element, rows, width, .. } = *self;
        let needed = (rows as u64).saturating_mul(width as u64).saturating_mul(element.size as u64);
        let data = read_up_to(source, needed)?;
        ensure!(
            data.len() as u64 == needed,
            "the file is truncated: its header declares {rows} rows of {width} values, but only {} values follow; \
             get the whole file",
            data.len() / element.size
        );
        Ok(data)
    }

    /// The rows, which nothing but another array may follow.
    fn read_data(&self, source: &mut impl Read) -> Result<Vec<u8>> {
        let (Self { rows, width, .. }, data) = (self, self.read_rows(source)?);
        // Saving repeatedly to one open file appends further arrays.
        ensure!(
            MAGIC.starts_with(&read_up_to(source, MAGIC.len() as u64)?),
            "the file holds more data than the {rows} rows of {width} values that its header declares; save it again"
        );
        Ok(data)
    }

    /// The values in `columns`, one row after another, with zero for `None`. An error calls the columns by `names`.
    fn numbers(&self, data: &[u8], columns: &[Option<usize>], names: &[&str]) -> Result<Numbers> {
        let Self { element, rows, width, is_fortran, .. } = *self;
        let (row_step, column_step) = if is_fortran { (1, rows) } else { (width, 1) };
        let places =
            (0..rows).flat_map(|row| columns.iter().map(move |&column| Some(row * row_step + column? * column_step)));
        let bits = places.map(|at| at.map_or(0, |at| element.bits(&data[at * element.size..][..element.size])));
        let exact = |(at, bits)| {
            let value = element.integer(bits);
            ensure!(
                value as f64 as i128 == value,
                "particle {} has {} = {value}, which f64 cannot hold exactly; subtract an offset first",
                at / columns.len(),
                names[at % columns.len()]
            );
            Ok(value as f64)
        };
        Ok(match (element.kind, element.size) {
            ('f', 4) => Numbers::F32(bits.map(|bits| f32::from_bits(bits as u32)).collect()),
            ('f', _) => Numbers::F64(bits.map(f64::from_bits).collect()),
            _ => Numbers::F64(bits.enumerate().map(exact).collect::<Result<_>>()?),
        })
    }

    fn property(&self, data: &[u8], property: Property, columns: &[Option<usize>]) -> Result<Numbers> {
        let numbers = self.numbers(data, columns, property.roles())?;
        numbers.check(|value, at| property.check(value, at))?;
        Ok(numbers)
    }

    fn species(&self, data: &[u8], column: usize) -> Result<Species> {
        let (numbers, mut species) = (self.numbers(data, &[Some(column)], &["species"])?, Species::default());
        (0..numbers.len()).for_each(|at| species.push(&numbers.get(at).to_string()));
        Ok(species)
    }

    fn all(&self, source: &mut impl Read) -> Result<Numbers> {
        let columns: Vec<_> = (0..self.width).map(Some).collect();
        self.numbers(&self.read_data(source)?, &columns, &vec!["a value"; self.width])
    }
}

/// Reads the header, after bounding it: its parser trusts the declared length, and slows down steeply with nesting.
fn header(source: &mut impl Read) -> Result<Header> {
    /// The longest header that NumPy itself accepts.
    const LONGEST: u64 = 10_000;
    const TRUNCATED: &str = "the file is truncated: it stops inside the header; get the whole file";
    let mut bytes = read_up_to(source, MAGIC.len() as u64 + 2)?;
    ensure!(bytes.iter().zip(MAGIC).all(|(a, b)| a == b), "this is not a .npy file; write it with numpy.save");
    let size = if bytes.get(MAGIC.len()) == Some(&1) { 2 } else { 4 };
    let length_bytes = read_up_to(source, size as u64)?;
    ensure!(length_bytes.len() == size, TRUNCATED);
    let length = Element { kind: 'u', size, big_endian: false }.bits(&length_bytes);
    let text = read_up_to(source, length)?;
    ensure!(text.len() as u64 == length, TRUNCATED);
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(length <= LONGEST && brackets <= 2, "the array has named fields or a damaged header; {CONVERT}");
    bytes.extend(length_bytes.into_iter().chain(text));
    Header::from_reader(&mut &bytes[..]).ok().context("the .npy header is damaged; save the file again")
}

/// A type of number, which NumPy spells like `<f8`.
#[derive(Clone, Copy)]
struct Element {
    kind: char,
    size: usize,
    big_endian: bool,
}

impl Element {
    fn parse(name: &str) -> Option<Self> {
        let big_endian = name.starts_with('>') || (!name.starts_with('<') && cfg!(target_endian = "big"));
        let mut letters = name.trim_start_matches(['<', '>', '|', '=']).chars();
        let (kind, size) = (letters.next()?, letters.as_str().parse().ok()?);
        matches!((kind, size), ('f', 4 | 8) | ('i' | 'u', 1 | 2 | 4 | 8)).then_some(Self { kind, size, big_endian })
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }

    fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size;
        if self.kind == 'i' { i128::from((bits << unused) as i64 >> unused) } else { i128::from(bits) }
    }
}
