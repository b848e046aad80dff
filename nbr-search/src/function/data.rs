//! The arrays that a pair function reads.

use nearkin_kernels::{Buffer, Cause, Device, Pod, Real, Result, Values};

use super::source::MAX_TABLES;

/// One array of fields, with `width` words for each particle.
#[derive(Clone, Copy, Debug)]
pub struct FieldArray<'a> {
    /// The entries, end to end.
    pub words: Values<'a, u32>,
    /// The words of one entry.
    pub width: usize,
}

impl<'a> FieldArray<'a> {
    /// The array of these entries.
    pub fn new<V: Pod>(values: Values<'a, V>) -> Self {
        const { assert!(size_of::<V>() > 0, "a field has no size") };
        Self { words: values.words(), width: size_of::<V>() / 4 }
    }
}

/// The borrowed arrays that a [`PairFunction`](crate::PairFunction) reads: its fields, and any tables.
///
/// A particle's entries in the [field](PairData::field) arrays, laid end to end, make its `Fields`. So give one array
/// of that struct, or an array for each member in the struct's order. They are made of numbers of 32 or 64 bits.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PairData<'a, T> {
    fields: Vec<FieldArray<'a>>,
    target_fields: Vec<FieldArray<'a>>,
    tables: Vec<Values<'a, T>>,
}

impl<'a, T: Real> PairData<'a, T> {
    /// No arrays yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The next array with an entry for each particle, numbered as the query numbers them.
    pub fn field<V: Pod>(mut self, values: impl Into<Values<'a, V>>) -> Self {
        self.fields.push(FieldArray::new(values.into()));
        self
    }

    /// The next array with an entry for each [separate point](crate::Targets::points). With none, their fields are
    /// zeros.
    pub fn target_field<V: Pod>(mut self, values: impl Into<Values<'a, V>>) -> Self {
        self.target_fields.push(FieldArray::new(values.into()));
        self
    }

    /// The next of up to four arrays of any length, for [`Pair::table`](crate::Pair::table). The first is table 0.
    pub fn table(mut self, values: impl Into<Values<'a, T>>) -> Self {
        self.tables.push(values.into());
        self
    }
}

fn check_fields(arrays: &[FieldArray], bytes: usize, count: usize, what: &str, owners: &str) -> Result<()> {
    let argument = if what == "field" { "fields" } else { "target_fields" };
    if let Some((number, array)) = (0..).zip(arrays).find(|(_, array)| array.words.len() != count * array.width) {
        let len = array.words.len() / array.width;
        let message = format!("{what} {number} has {len} values, and there are {count} {owners}; give one for each");
        return Err(Cause::WrongLength.error(argument, message).at(number));
    }
    let given: usize = arrays.iter().map(|array| 4 * array.width).sum();
    if given != bytes {
        return Err(Cause::WrongLength.error(argument, format!(
            "the {what}s have {given} bytes for each of the {owners}, and the function's `Fields` has {bytes}; give an \
             array for each of its members, of that member's type"
        )));
    }
    Ok(())
}

/// [`PairData`] on the device in use, with the right lengths. `target_fields` may be empty, which means zeros.
#[derive(Debug)]
pub struct ResidentData<'a, T> {
    /// The particles' arrays.
    pub fields: Vec<FieldArray<'a>>,
    /// Those of separate points.
    pub target_fields: Vec<FieldArray<'a>>,
    /// The tables, in order.
    pub tables: Vec<Values<'a, T>>,
    pub(crate) has_points: bool,
}

/// Where host arrays are copied for a GPU.
#[derive(Debug)]
pub struct Staging<T> {
    device: Device,
    arrays: Vec<Buffer<u32>>,
    tables: [Buffer<T>; MAX_TABLES],
}

impl<T: Real> Staging<T> {
    /// It allocates on first use.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), arrays: Vec::new(), tables: std::array::from_fn(|_| Buffer::new(device)) }
    }

    /// Forgets the arrays and their faults, and keeps the memory.
    pub(crate) fn clear(&mut self) {
        self.arrays.iter_mut().for_each(Buffer::clear);
        self.tables.iter_mut().for_each(Buffer::clear);
    }

    /// Returns the fault, if any, of an array that was last staged. It waits only if there may be one.
    pub fn check(&self) -> Result<()> {
        self.arrays.iter().try_for_each(Buffer::check)?;
        self.tables.iter().try_for_each(Buffer::check)
    }

    /// Makes `out` report those faults. It does not wait.
    pub fn pass_faults_to<V: Pod>(&self, out: &mut Buffer<V>) -> Result<()> {
        self.arrays.iter().try_for_each(|array| out.inherit_fault(array))?;
        self.tables.iter().try_for_each(|table| out.inherit_fault(table))
    }

    /// Checks `data` against `Fields` of `bytes`, the particles and the separate `points` if there are any, and
    /// makes it readable on this device.
    pub fn stage<'a>(
        &'a mut self,
        data: &'a PairData<T>,
        bytes: usize,
        particles: usize,
        points: Option<usize>,
    ) -> Result<ResidentData<'a, T>> {
        check_fields(&data.fields, bytes, particles, "field", "particles")?;
        match points {
            _ if data.target_fields.is_empty() => {}
            Some(points) => check_fields(&data.target_fields, bytes, points, "target field", "separate targets")?,
            None => {
                let message = "only separate points take target fields; particles keep theirs as targets";
                return Err(Cause::Conflict.error("target_fields", message));
            }
        }
        if data.tables.len() > MAX_TABLES {
            let message = format!("there are {} tables, and the limit is {MAX_TABLES}; join some", data.tables.len());
            return Err(Cause::OverLimit.error("table", message));
        }

        self.clear();
        let Staging { device, arrays, tables } = self;
        arrays.resize_with(arrays.len().max(data.fields.len() + data.target_fields.len()), || Buffer::new(device));
        let all = data.fields.iter().chain(&data.target_fields).zip(arrays);
        let mut fields = all
            .map(|(array, staging)| Ok(FieldArray { words: array.words.resident(staging, "fields")?, ..*array }))
            .collect::<Result<Vec<_>>>()?;
        let target_fields = fields.split_off(data.fields.len());
        let tables = data.tables.iter().zip(tables).map(|(table, staging)| table.resident(staging, "table"));
        Ok(ResidentData { fields, target_fields, tables: tables.collect::<Result<_>>()?, has_points: points.is_some() })
    }
}
