//! Plain and extended XYZ: a count, a comment that may hold `key=value` pairs, and a line for each atom.

mod comment;
mod words;

use std::io::Read;

use self::comment::Comment;
use self::words::words;
use crate::error::{Cause, Result, Setting, bail, ensure, error, quoted};
use crate::frame::numbers::Numbers;
use crate::frame::property::Property;
use crate::frame::species::Species;
use crate::frame::{Cell, Frame, check_count};
use crate::options::Needs;
use crate::text::ending::LastColumn;
use crate::text::ids::Ids;
use crate::text::lines::{Line, Lines, PropertyColumns, frame_starts_early, number, too_few_atoms, too_many_atoms};

/// The next frame, or `None` at the end of the file.
pub fn next_frame(lines: &mut Lines<impl Read>, needs: Needs) -> Result<Option<Frame>> {
    let Some(count) = atom_count(lines)? else { return Ok(None) };
    check_count(count)?;
    let Some(comment) = lines.next_line()? else {
        return if count == 0 { Ok(Some(Frame::none())) } else { Err(too_few_atoms(count, 0)) };
    };
    let frame = Comment::parse(&comment.text).map_err(|error| comment.location.locate(error))?;
    if let Some(name) = frame.possible_velocity.as_ref().filter(|_| needs.has(Property::Velocity)) {
        let error =
            error!(Cause::Ambiguous, "{name} may or may not hold velocities; declare them as vel:R:3, or rename it");
        return Err(comment.location.locate(error));
    }

    let mut properties = PropertyColumns::new(frame.assigned.iter().filter(|assigned| needs.has(assigned.0)).cloned());
    let (mut coordinates, mut warnings) = (Vec::new(), Vec::new());
    let mut species = frame.species.filter(|_| needs.species).map(|column| (column, Species::default()));
    let mut last_column = LastColumn::default();
    let mut ids = frame.id.filter(|_| needs.history).map(|column| (column, Ids::new()));
    let (mut narrowest, mut vectors) = (None, Vec::new());
    for found in 0..count {
        let Some(line) = lines.next_filled()? else {
            ensure!(
                found + 1 < count || !is_atom(&comment, frame.x),
                Cause::Malformed.line(comment.location.number),
                "line {} holds an atom in place of the comment; add a comment line, or else the file is truncated",
                comment.location.number
            );
            return Err(too_few_atoms(count, found));
        };
        let fields: Vec<&str> = words(&line.text).collect();
        if fields.len() == 1 && line.location.ended && fields[0].parse::<u64>().is_ok() {
            return Err(frame_starts_early(count, found, line.location));
        }
        if is_vector(&fields) {
            vectors.push(vector(&fields, &line, vectors.len())?);
            continue;
        }
        // Columns that nothing declares are optional, but losing one at the very end shows a cut.
        let width = narrowest.filter(|_| !line.location.ended).unwrap_or(frame.width);
        if fields.len() < width {
            return Err(line.location.malformed(format!(
                "an atom needs {width} values with spaces between them, but {} has {}",
                quoted(&line.text),
                fields.len()
            )));
        }
        narrowest = Some(fields.len().min(narrowest.unwrap_or(usize::MAX)));
        line.location.push_position(&fields[frame.x..][..3], &mut coordinates)?;
        properties.push(&fields, line.location)?;
        if let Some((column, species)) = &mut species {
            species.push(fields[*column])?;
        }
        ids.iter_mut().try_for_each(|(column, ids)| ids.push(fields[*column]))?;
        warnings.extend(last_column.check(&fields, line.location)?);
    }
    while let Some(line) = lines.next_filled()? {
        let fields: Vec<&str> = words(&line.text).collect();
        if !is_vector(&fields) {
            ensure!(!is_atom(&line, frame.x), too_many_atoms(count, line.location));
            lines.put_back(line);
            break;
        }
        vectors.push(vector(&fields, &line, vectors.len())?);
        warnings.extend(last_column.check(&fields, line.location)?);
    }

    let mut particles = Frame::new(Numbers::F64(coordinates), 3)?;
    if needs.history && narrowest > Some(3 + properties.columns().count() + usize::from(ids.is_some())) {
        particles.history.unread.push("other columns, such as the species".into());
    }
    ids.into_iter().for_each(|(_, ids)| ids.finish(&mut particles.history));
    particles.properties = properties.finish();
    if frame.has_momenta {
        divide_by_masses(&mut particles)?;
    }
    let (cell, species) = (cell_of(frame.cell, &vectors)?, species.map(|(_, species)| species));
    Ok(Some(Frame { cell, species, warnings, ..particles }))
}

/// Reads the line that starts a frame. Remarks may follow the frame before, as in QM9, but no atom may.
fn atom_count(lines: &mut Lines<impl Read>) -> Result<Option<u64>> {
    let (is_first, mut first_remark) = (lines.is_at_start(), None);
    while let Some(line) = lines.next_filled()? {
        if let Ok(count) = line.text.trim().parse() {
            return Ok(Some(count));
        }
        // QM9's first remark lists frequencies.
        let numbers = words(&line.text).filter_map(number).count();
        let is_spectrum = numbers == words(&line.text).count() && starts_with_fraction(&line) && first_remark.is_none();
        if is_first || (numbers >= 3 && !is_spectrum && !line.text.starts_with('#')) {
            let Line { text, location } = first_remark.unwrap_or(line);
            let (whole, text) = (if is_first { "file" } else { "frame" }, quoted(&text));
            let error = error!(Cause::Malformed, "an XYZ {whole} starts with the number of atoms, not {text}; ");
            return Err(location.locate(match is_first {
                true => error.and("if it is a plain table, pass ").naming(Setting::Format, " txt"),
                false => error.and("correct or remove the line"),
            }));
        }
        first_remark.get_or_insert(line);
    }
    Ok(None)
}

/// Whether a line has a position from the column `x` on, and no fraction where a species would be.
fn is_atom(line: &Line, x: usize) -> bool {
    let has_position = words(&line.text).skip(x).take(3).filter_map(number).count() == 3;
    has_position && !line.text.starts_with('#') && !(x == 1 && starts_with_fraction(line))
}

fn starts_with_fraction(line: &Line) -> bool {
    words(&line.text).next().is_some_and(|word| number(word).is_some() && word.parse::<i64>().is_err())
}

/// Whether the words give a cell vector, as ASE's and ADF's `VEC1` and Gaussian's `Tv` do.
fn is_vector(fields: &[&str]) -> bool {
    let names = ["VEC1", "VEC2", "VEC3", "Tv"];
    fields.first().is_some_and(|first| names.iter().any(|name| name.eq_ignore_ascii_case(first)))
}

/// The vector in a line that follows `index` others.
fn vector(fields: &[&str], line: &Line, index: usize) -> Result<[f64; 3]> {
    let values: Vec<f64> =
        fields[1..].iter().map_while(|field| number(field).filter(|value| value.is_finite())).collect();
    match values[..] {
        [x, y, z, ..] if index < 3 => Ok([x, y, z]),
        _ => Err(line.location.malformed(format!(
            "a cell has up to three vectors of three finite numbers, and {} is not one of those",
            quoted(&line.text)
        ))),
    }
}

/// The cell of the comment, or the one that is periodic along these `vectors`.
fn cell_of(of_comment: Option<Cell>, vectors: &[[f64; 3]]) -> Result<Option<Cell>> {
    let own = Cell {
        vectors: std::array::from_fn(|row| vectors.get(row).copied().unwrap_or_default()),
        periodic: std::array::from_fn(|row| row < vectors.len()),
    };
    let Some(cell) = of_comment else { return Ok((!vectors.is_empty()).then_some(own)) };
    // The two may be written with different numbers of digits.
    let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
    let periodic: Vec<_> = (0..3).filter(|&row| cell.periodic[row]).map(|row| cell.vectors[row]).collect();
    ensure!(
        vectors.is_empty()
            || (periodic.len() == vectors.len()
                && periodic.as_flattened().iter().zip(vectors.as_flattened()).all(agree)),
        Cause::Ambiguous,
        "the comment and the VEC lines give different cells; remove one of them"
    );
    Ok(Some(cell))
}

/// Turns the momenta that stand instead of the velocities into those.
fn divide_by_masses(particles: &mut Frame) -> Result<()> {
    let Some(Numbers::F64(mut values)) = particles.properties.remove(&Property::Velocity) else { return Ok(()) };
    let Some(masses) = particles.properties.get(&Property::Mass) else { return Ok(()) };
    for (at, value) in values.iter_mut().enumerate().filter(|(_, momentum)| **momentum != 0.0) {
        let (momentum, mass) = (*value, masses.get(at / 3));
        *value = momentum / mass;
        if !value.is_finite() {
            bail!(
                Cause::OutOfRange.particle(at / 3),
                "particle {} has the momentum {momentum:?} and the mass {mass:?}, so no velocity; correct it",
                at / 3
            );
        }
    }
    particles.properties.insert(Property::Velocity, Numbers::F64(values));
    Ok(())
}
