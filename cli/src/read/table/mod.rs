//! Tables with a row for each particle: CSV in its dialects, and columns set apart by spaces.

mod layout;
mod marks;
mod rows;

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

use self::layout::Layout;
use self::marks::DecimalMarks;
use self::rows::{filled, is_comment};
use super::Needs;
use super::ending::{LastColumn, doubt};
use super::text::{NOT_TEXT, Place, PropertyColumns, number, quoted};
use crate::columns::Columns;
use crate::particles::{Numbers, Particles};
use crate::species::Species;

/// Labels of rows that sum up the others. Read as particles, they would go unnoticed.
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

pub fn read(source: impl Read, columns: Option<&Columns>, needs: Needs) -> Result<Particles> {
    let text = whole_text(source)?;
    let Some(layout) = Layout::find(&text, columns)? else { return Ok(Particles::none()) };
    let position = layout.columns.position();
    let mut properties = PropertyColumns::new(layout.columns.place(needs.properties));
    let (mut coordinates, mut warnings) = (Vec::new(), layout.warnings.clone());
    let mut species = layout.columns.species().filter(|_| needs.species).map(|column| (column, Species::default()));
    let mut marks = DecimalMarks::default();
    let mut last_column = LastColumn::default();
    let mut commented_row = None;

    layout.separator.for_each_row(layout.body, layout.first_line, |fields, place| {
        let Some(&first) = fields.iter().find(|field| !field.is_empty()) else { return Ok(()) };
        if is_comment(fields[0]) {
            let is_row = layout.fits(fields) && position.iter().all(|&column| number(fields[column]).is_some());
            commented_row = commented_row.or(is_row.then_some(place.number));
            warnings.extend((!place.ended).then(|| doubt(&fields.join(" "), place)));
            return Ok(());
        }
        if SUMMARIES.iter().any(|label| label.eq_ignore_ascii_case(first.trim_end_matches(':'))) {
            bail!(
                "line {}: a row labeled {} is not a particle; remove it, or start it with #",
                place.number,
                quoted(first)
            );
        }
        if !layout.fits(fields) {
            return Err(wrong_width(&layout, fields, place, columns.is_some() && coordinates.is_empty()));
        }
        if coordinates.is_empty() && !fields.iter().any(|field| number(field).is_some()) {
            let row = quoted(&layout.separator.join(fields));
            return Err(place.malformed(format!("{row} holds no number; if it gives units, start it with #")));
        }
        let mut values = [""; 3];
        for (value, &column) in values.iter_mut().zip(&position) {
            *value = fields[column];
        }
        place.push_position(&values[..position.len()], &mut coordinates)?;
        marks.see(&values, place)?;
        properties.push(fields, place)?;
        properties.columns().try_for_each(|column| marks.see(&[fields[column]], place))?;
        if let Some((column, species)) = &mut species {
            species.push(fields[*column]);
        }
        warnings.extend(last_column.check(fields, place)?);
        Ok(())
    })?;

    warnings.extend(marks.verdict(layout.separator)?);
    warnings.extend(
        commented_row.map(|line| format!("line {line} looks like a row, but is skipped because it starts with #")),
    );
    warnings.extend(layout.columns.doubt(needs.properties));
    let mut particles = Particles::new(Numbers::F64(coordinates), position.len())?;
    if needs.history {
        particles.history.unread = layout.unused_by_gravity();
    }
    let species = species.map(|(_, species)| species);
    Ok(Particles { properties: properties.finish(), species, warnings, ..particles })
}

/// The file's text, with LF for every line end.
fn whole_text(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    DecodeReaderBytes::new(source).read_to_end(&mut bytes).context("cannot read the file")?;
    let text = String::from_utf8_lossy(&bytes);
    ensure!(!text.lines().next().is_some_and(|line| line.contains('\0')), "{NOT_TEXT}");
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

fn wrong_width(layout: &Layout, fields: &[&str], place: Place, blame_option: bool) -> anyhow::Error {
    let too_many = filled(fields) > layout.columns.width();
    let advice = if blame_option {
        "give a role for each column, with _ for those to skip"
    } else if too_many && layout.separator == rows::Separator::Byte(b',') {
        "a comma inside a number, decimal or between thousands, splits it in two"
    } else {
        "give every row a value for each column, and start other lines with #"
    };
    place.malformed(format!(
        "{} has {} columns, but {} has {}; {advice}",
        layout.source,
        layout.columns.width(),
        quoted(&layout.separator.join(fields)),
        if too_many { filled(fields) } else { fields.len() }
    ))
}
