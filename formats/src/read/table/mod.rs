//! Tables with a row for each particle: CSV in its dialects, and columns set apart by spaces.

mod blocks;
mod comments;
mod header;
mod layout;
mod marks;
mod rows;
mod top;

use std::io::Read;

use self::blocks::Blocks;
use self::comments::RowLikeComments;
use self::layout::Layout;
use self::marks::DecimalMarks;
use self::rows::{filled, is_comment, is_frame_size};
use crate::error::{Cause, Error, Result, Setting, bail, error, quoted};
use crate::frame::Frame;
use crate::frame::numbers::Numbers;
use crate::frame::species::Species;
use crate::options::Needs;
use crate::options::columns::Columns;
use crate::text::ending::{LastColumn, doubt};
use crate::text::ids::Ids;
use crate::text::lines::{Location, PropertyColumns, number};

/// Names of rows that sum up the others. Read as particles, they would go unnoticed.
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

pub fn read(source: impl Read, columns: Option<&Columns>, needs: Needs) -> Result<Frame> {
    let mut blocks = Blocks::new(source)?;
    while !blocks.is_last && !top::is_long_enough(&blocks.text) {
        blocks.extend()?;
    }
    let Some(layout) = Layout::find(&blocks.text, columns, needs)? else { return Ok(Frame::none()) };
    let position = layout.columns.position();
    let mut properties = PropertyColumns::new(layout.columns.assign(needs.properties));
    let (mut coordinates, mut warnings) = (Vec::new(), layout.warnings.clone());
    let mut species = layout.columns.species().filter(|_| needs.species).map(|column| (column, Species::default()));
    let (mut marks, mut comments) = (DecimalMarks::default(), RowLikeComments::default());
    let mut last_column = LastColumn::default();
    let mut ids = layout.columns.id().filter(|_| needs.history).map(|column| (column, Ids::new()));

    let mut read_row = |fields: &[&str], location: Location| {
        let Some(&first) = fields.iter().find(|field| !field.is_empty()) else { return Ok(()) };
        if is_comment(fields[0]) {
            let is_row = layout.fits(fields) && position.iter().all(|&column| number(fields[column]).is_some());
            if is_row {
                comments.see_comment(fields[0], location);
            }
            warnings.extend((!location.ended).then(|| doubt(&fields.join(" "), location)));
            return Ok(());
        }
        if SUMMARIES.iter().any(|name| name.eq_ignore_ascii_case(first.trim_end_matches(':'))) {
            bail!(
                Cause::Ambiguous.in_line(location.number),
                "a row labeled {} is not a particle; remove it, or start it with #",
                quoted(first)
            );
        }
        if is_frame_size(fields) {
            return Ok(());
        }
        if !layout.fits(fields) {
            return Err(wrong_width(&layout, fields, location, columns.is_some() && coordinates.is_empty()));
        }
        if coordinates.is_empty() && !fields.iter().any(|field| number(field).is_some()) {
            let row = quoted(&layout.separator.join(fields));
            return Err(location.malformed(format!("{row} holds no number; if it gives units, start it with #")));
        }
        let mut values = [""; 3];
        for (value, &column) in values.iter_mut().zip(&position) {
            *value = fields[column];
        }
        location.push_position(&values[..position.len()], &mut coordinates)?;
        comments.see_row(fields[0]);
        marks.see(&values, location)?;
        properties.push(fields, location)?;
        properties.columns().try_for_each(|column| marks.see(&[fields[column]], location))?;
        if let Some((column, species)) = &mut species {
            species.push(fields[*column])?;
        }
        ids.iter_mut().try_for_each(|(column, ids)| ids.push(fields[*column]))?;
        warnings.extend(last_column.check(fields, location)?);
        Ok(())
    };
    let (mut used, mut line) = (layout.start, layout.first_line);
    loop {
        blocks.text.drain(..used);
        used = layout.separator.for_each_row(&blocks.text, line, blocks.is_last, &mut read_row)?;
        if blocks.is_last {
            break;
        }
        line += blocks.text.drain(..std::mem::take(&mut used)).as_str().matches('\n').count();
        blocks.extend()?;
    }

    comments.verdict()?;
    warnings.extend(marks.verdict(layout.separator)?);
    let mut particles = Frame::new(Numbers::F64(coordinates), position.len())?;
    if columns.is_none() {
        layout.columns.check_velocity(&particles, needs.properties)?;
    }
    if needs.history {
        particles.history.unread = layout.unused_by_gravity();
    }
    ids.into_iter().for_each(|(_, ids)| ids.finish(&mut particles.history));
    let species = species.map(|(_, species)| species);
    Ok(Frame { properties: properties.finish(), species, warnings, ..particles })
}

fn wrong_width(layout: &Layout, fields: &[&str], location: Location, blame_option: bool) -> Error {
    let too_many = filled(fields) > layout.columns.width();
    let advice = if blame_option {
        "give a role for each column, with _ for those to skip"
    } else if too_many && layout.separator == rows::Separator::Byte(b',') {
        "a comma inside a number, decimal or between thousands, splits it in two"
    } else {
        "give every row a value for each column, and start other lines with #"
    };
    let subject = match &layout.source {
        Some(source) => error!(Cause::Malformed, "{source}"),
        None => Cause::Conflict.naming(Setting::Columns, ""),
    };
    location.locate(error!(
        subject,
        " has {} columns, but {} has {}; {advice}",
        layout.columns.width(),
        quoted(&layout.separator.join(fields)),
        if too_many { filled(fields) } else { fields.len() }
    ))
}
