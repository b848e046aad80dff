//! Plain and extended XYZ: a count, a comment that may hold `key=value` pairs, and a line for each atom.

mod comment;

use std::num::NonZeroU64;
use std::ops::Range;

use self::comment::Comment;
use crate::error::{Cause, FORMAT, Result, bail, ensure};
use crate::frame::{Cell, CellDoubt, Frame, Numbers, Property, check_count};
use crate::options::Options;
use crate::text::ending::LastColumn;
use crate::text::words::words;
use crate::text::{
    Line, Lines, Particles, finite_number, frame_starts_early, is_float, number, too_few_atoms, too_many_atoms,
    whole_number,
};

/// The next frame, or `None` at the end of the file.
pub fn next_frame(lines: &mut Lines, options: &Options) -> Result<Option<Frame>> {
    let Some(count) = atom_count(lines)?.map(check_count).transpose()? else { return Ok(None) };
    let Some(comment) = lines.next_line()? else {
        return if count == 0 { Ok(Some(Frame::none())) } else { Err(too_few_atoms(count, 0)) };
    };
    let Comment { cell, may_have_cell, columns, is_declared, x, has_momenta, possible_velocity } =
        Comment::parse(&comment.text).map_err(|error| comment.location.locate(error))?;
    if let Some(name) = possible_velocity.filter(|_| options.wants(Property::Velocity)) {
        let start = comment.location.locate(Cause::Ambiguous);
        bail!(start, "{name} may or may not hold velocities; declare them as vel:R:3, or rename it");
    }

    let (mut particles, mut last_column) = (Particles::new(&columns, options), LastColumn::default());
    let (mut narrowest, mut vectors, mut warnings) = (None, Vec::new(), Vec::new());
    let mut may_be_shifted = !is_declared;
    for found in 0..count {
        let Some(line) = lines.next_filled()? else {
            let number = comment.location.number;
            ensure!(
                found + 1 < count || !is_atom(&comment, x),
                Cause::Malformed.line(number),
                "line {number} holds an atom in place of the comment; add a comment line, or else the file is truncated"
            );
            bail!(too_few_atoms(count, found));
        };
        let (fields, location) = (words(&line.text).collect::<Vec<_>>(), line.location);
        if fields.len() == 1 && location.ended && fields[0].parse::<u64>().is_ok() {
            bail!(frame_starts_early(count, found, location));
        }
        if is_vector(&fields) {
            vectors.push(vector(&fields, &line, vectors.len())?);
            continue;
        }
        // Columns that nothing declares are optional, but losing one at the very end shows a cut.
        let (width, has) = (narrowest.filter(|_| !location.ended).unwrap_or(columns.width), fields.len());
        if has < width {
            bail!(location, "an atom needs {width} values with spaces between them, but {} has {has}", line.quoted());
        }
        narrowest = Some(has.min(narrowest.unwrap_or(has)));
        may_be_shifted = may_be_shifted && is_shifted(&fields);
        particles.push(&fields, location)?;
        warnings.extend(last_column.check(&fields, location)?);
    }
    while let Some(line) = lines.next_filled()? {
        let fields: Vec<&str> = words(&line.text).collect();
        if !is_vector(&fields) {
            ensure!(!is_atom(&line, x), too_many_atoms(count, line.location));
            lines.put_back(line);
            break;
        }
        vectors.push(vector(&fields, &line, vectors.len())?);
        warnings.extend(last_column.check(&fields, line.location)?);
    }

    ensure!(
        !may_be_shifted || narrowest.is_none(),
        Cause::Ambiguous.in_line(comment.location.number),
        "the atoms' columns do not look like a species and then x, y and z; declare them in this comment, as in \
         Properties=id:I:1:species:S:1:pos:R:3"
    );
    let used = particles.columns().chain(columns.find("id")).count();
    let mut frame = particles.finish()?;
    if options.history && narrowest > Some(used) {
        frame.history.unread.insert(0, "other columns, such as the species".into());
    }
    if has_momenta {
        divide_by_masses(&mut frame)?;
    }
    let cell_doubt = (may_have_cell && vectors.is_empty()).then_some(CellDoubt::Unread);
    Ok(Some(Frame { cell: cell_of(cell, &vectors)?, cell_doubt, warnings, ..frame }))
}

/// Reads the line that starts a frame. Remarks may follow the frame before, as in QM9, but no atom may.
fn atom_count(lines: &mut Lines) -> Result<Option<u64>> {
    let (is_first, mut first_remark) = (lines.is_at_start(), None);
    while let Some(line) = lines.next_filled()? {
        if let Ok(count) = line.text.trim().parse() {
            return Ok(Some(count));
        }
        // QM9's first remark lists frequencies.
        let numbers = words(&line.text).filter_map(number).count();
        let is_spectrum = numbers == words(&line.text).count() && starts_with_fraction(&line) && first_remark.is_none();
        if is_first {
            let advice = format!("if it is a plain table, pass {FORMAT} txt");
            bail!(line.location, "an XYZ file starts with the number of atoms, not {}; {advice}", line.quoted());
        }
        if numbers >= 3 && !is_spectrum && !line.text.starts_with('#') {
            let (line, advice) = (first_remark.unwrap_or(line), "correct or remove the line");
            bail!(line.location, "an XYZ frame starts with the number of atoms, not {}; {advice}", line.quoted());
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

/// Whether a position starts in the first column, or in the third after an id, a type or an atomic number.
fn is_shifted(fields: &[&str]) -> bool {
    let are_floats =
        |columns: Range<usize>| fields.get(columns).is_some_and(|fields| fields.iter().all(|field| is_float(field)));
    (whole_number(fields[0]).is_none() && are_floats(0..3))
        || (fields[1].parse::<NonZeroU64>().is_ok() && are_floats(2..5))
}

fn starts_with_fraction(line: &Line) -> bool {
    words(&line.text).next().is_some_and(is_float)
}

/// Whether the words give a cell vector, as ASE's and ADF's `VEC1` and Gaussian's `Tv` do.
fn is_vector(fields: &[&str]) -> bool {
    let names = ["VEC1", "VEC2", "VEC3", "Tv"];
    fields.first().is_some_and(|first| names.iter().any(|name| name.eq_ignore_ascii_case(first)))
}

/// The vector in a line that follows `index` others.
fn vector(fields: &[&str], line: &Line, index: usize) -> Result<[f64; 3]> {
    match fields[1..].iter().copied().map_while(finite_number).collect::<Vec<_>>()[..] {
        [x, y, z, ..] if index < 3 => Ok([x, y, z]),
        _ => bail!(
            line.location,
            "a cell has up to three vectors of three finite numbers, and {} is not one of those",
            line.quoted()
        ),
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
        let (particle, momentum, mass) = (at / 3, *value, masses.get(at / 3));
        *value = momentum / mass;
        ensure!(
            value.is_finite(),
            Cause::OutOfRange.particle(particle),
            "particle {particle} has the momentum {momentum:?} and the mass {mass:?}, so no velocity; correct it"
        );
    }
    particles.properties.insert(Property::Velocity, Numbers::F64(values));
    Ok(())
}
