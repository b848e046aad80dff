//! What the name of a column or an array says of its role.
//!
//! A name is taken apart into words, so `v_x`, `Vel.X [m/s]` and `xVelocity` are alike. Some spellings give a role.
//! Others only resemble one, and a file that has such a name and nothing else for that role is refused.

use crate::error::{Cause, Error, Result, ensure, error, quoted};
use crate::frame::numbers::AXES;
use crate::frame::property::Property;
use crate::options::Needs;
use crate::options::columns::{Columns, role};

const POSITION: [&str; 10] =
    ["pos", "position", "positions", "point", "points", "coord", "coords", "coordinate", "coordinates", "r"];
pub const VELOCITY: [&str; 5] = ["velocity", "velocities", "vel", "velo", "v"];
pub const ID: [&str; 7] = ["id", "ids", "idp", "iord", "pid", "particleid", "particleids"];
const SYNONYMS: [(&str, &str); 7] = [
    ("easting", "x"),
    ("northing", "y"),
    ("elevation", "z"),
    ("elev", "z"),
    ("altitude", "z"),
    ("m", "mass"),
    ("masses", "mass"),
];
/// The words of a unit that is not in brackets, as in `z_m` or `vx_km_s`.
const UNITS: &str = "m km cm mm um µm μm nm pm micron microns meter meters metre metres å ang angstrom bohr au pc \
                     kpc mpc ft px s ms ps fs yr myr gyr kms mps per h kg g amu msun msol";

struct Name {
    /// In lower case, without the unit.
    words: Vec<String>,
    unit: String,
}

impl Name {
    fn new(text: &str) -> Self {
        let (text, bracketed) = without_brackets(text);
        let mut words = words(text);
        let is_unit = |word: &&String| UNITS.split(' ').any(|unit| unit == *word);
        let unit_words = words.iter().skip(1).rev().take_while(is_unit).count();
        let unit = words.split_off(words.len() - unit_words).concat() + &bracketed.trim().to_lowercase();
        Self { words, unit }
    }

    /// Whether it names a component of a vector with one of these `stems`, and by which letter or digit.
    fn component(&self, stems: &[&str]) -> Option<char> {
        let joined = self.words.concat();
        stems.iter().find_map(|stem| match *joined.strip_prefix(stem).or(joined.strip_suffix(stem))?.as_bytes() {
            [axis @ b'x'..=b'z'] => Some(axis.into()),
            // `v1` and `r2` may be anything.
            [digit @ b'0'..=b'3'] if stem.len() > 1 => Some(digit.into()),
            _ => None,
        })
    }

    /// The role that it gives among `all` names, which tell whether components are numbered from 0 or from 1.
    fn role(&self, all: &[Self]) -> Option<&'static str> {
        let of_vector = |stems: &[&str], roles: &[&'static str]| {
            let has = |digit| all.iter().any(|name| name.component(stems) == Some(digit));
            let own = self.component(stems)?;
            let first = if own.is_alphabetic() { 'x' } else { ['0', '1'].into_iter().find(|&digit| has(digit))? };
            roles.get(own as usize - first as usize).copied()
        };
        let joined = self.words.concat();
        role(&joined)
            .or_else(|| SYNONYMS.into_iter().find_map(|(word, role)| (word == joined).then_some(role)))
            .or_else(|| ID.contains(&&*joined).then_some("id"))
            .or_else(|| of_vector(&POSITION, &AXES))
            .or_else(|| of_vector(&VELOCITY, Property::Velocity.roles()))
    }

    fn has_word(&self, test: impl Fn(&str) -> bool) -> bool {
        self.words.iter().any(|word| test(word))
    }

    fn resembles_coordinate(&self, axis: &str, all: &[Self]) -> bool {
        let is_axis = |word: &str| word.starts_with(axis) && word.len() <= 2;
        let is_height = |word: &str| ["elev", "alt", "height", "depth"].iter().any(|start| word.starts_with(start));
        // `force_z` beside `force_x` belongs to another vector, unless that is the position.
        let sibling: Vec<&str> = self.words.iter().map(|word| if word == axis { "x" } else { word }).collect();
        let is_sibling = |other: &Self| other.words == sibling && other.words != self.words;
        let is_other_vector = all.iter().any(|other| is_sibling(other) && other.role(all) != Some("x"));
        self.role(all) == Some(axis)
            || (self.has_word(is_axis) && !is_other_vector && !self.resembles_velocity(all))
            || (axis == "z" && self.has_word(is_height))
    }

    fn resembles_velocity(&self, all: &[Self]) -> bool {
        let joined = self.words.concat();
        let is_there = |word: &str| all.iter().any(|name| name.words == [word]);
        let is_derivative = |axis: &&str| [format!("{axis}dot"), format!("d{axis}dt")].contains(&joined);
        joined.contains("veloc")
            || self.has_word(|word| ["vel", "vels", "velo", "vx", "vy", "vz", "speed", "momenta"].contains(&word))
            || self.words.first().is_some_and(|word| word == "momentum")
            || self.component(&VELOCITY).or(self.component(&["u", "p", "mom"])).is_some()
            || matches!(joined.as_bytes(), [b'u' | b'v', b'0'..=b'3'])
            // Alone, u is an energy and v a volume.
            || (["u", "v", "w"].contains(&&*joined) && is_there("u") && is_there("v"))
            || AXES.iter().any(is_derivative)
    }
}

/// A name without a unit in brackets at its end, as in `x (nm)` or `x[m]`, and that unit. `v[0]` has none.
fn without_brackets(name: &str) -> (&str, &str) {
    let split = name.strip_suffix([')', ']']).and_then(|name| name.split_once(['(', '[']));
    let is_unit = |unit: &str| !unit.contains([')', ']']) && !matches!(unit.as_bytes(), [b'0'..=b'3' | b'x'..=b'z']);
    match split {
        Some((start, unit)) if is_unit(unit) || role(start.trim_end()).is_some() => (start.trim_end(), unit),
        _ => (name, ""),
    }
}

/// The runs of letters and of digits, in lower case.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    let runs = letters.chunk_by(|a, b| (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric()));
    runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
}

fn parse(names: &[impl AsRef<str>]) -> Vec<Name> {
    names.iter().map(|name| Name::new(name.as_ref())).collect()
}

/// The role of each column. A role's own name wins over other spellings, and two of those cancel each other.
pub fn roles(names: &[String]) -> Vec<Option<&'static str>> {
    let parsed = parse(names);
    let spelled: Vec<_> = parsed.iter().map(|name| name.role(&parsed)).collect();
    let exact: Vec<_> = names.iter().map(|name| role(without_brackets(name).0)).collect();
    let is_alone = |role: &&'static str| spelled.iter().filter(|&&other| other == Some(role)).count() == 1;
    exact.iter().zip(&spelled).map(|(exact, spelled)| exact.or(spelled.filter(is_alone))).collect()
}

/// The first of `names` that may hold velocities.
pub fn velocity_among(names: &[impl AsRef<str>]) -> Option<&str> {
    let parsed = parse(names);
    parsed.iter().position(|name| name.resembles_velocity(&parsed)).map(|at| names[at].as_ref())
}

/// Refuses `columns` if they skip one that may hold what is wanted and lacking, or mix units of length.
pub fn check(names: &[impl AsRef<str>], columns: &Columns, needs: Needs) -> Result<()> {
    let way_out = |error: Error| error.with_columns("; give each column a role", ", with _ for those to skip");
    let (parsed, position) = (parse(names), columns.position());
    let skipped = |resembles: &dyn Fn(&Name) -> bool| {
        columns.skipped().find(|&at| parsed.get(at).is_some_and(resembles)).map(|at| quoted(names[at].as_ref()))
    };
    for axis in &AXES[position.len()..] {
        if let Some(name) = skipped(&|name| name.resembles_coordinate(axis, &parsed)) {
            return Err(way_out(error!(
                Cause::Ambiguous,
                "no column is named {axis}, and {name} may or may not be that coordinate"
            )));
        }
    }
    if let Some(&axis) = columns.axes_without_velocity().first().filter(|_| needs.has(Property::Velocity))
        && let Some(name) = skipped(&|name| name.resembles_velocity(&parsed))
    {
        let axis = AXES[axis];
        return Err(way_out(error!(
            Cause::Ambiguous,
            "no column is named v{axis}, and {name} may or may not hold a velocity"
        )));
    }
    let with_unit: Vec<usize> = position.into_iter().filter(|&at| !parsed[at].unit.is_empty()).collect();
    for pair in with_unit.windows(2) {
        let [first, second] = [pair[0], pair[1]].map(|at| quoted(names[at].as_ref()));
        ensure!(
            parsed[pair[0]].unit == parsed[pair[1]].unit,
            error!(Cause::Ambiguous, "{first} and {second} differ in their unit; convert one, or ")
                .with_columns("give the roles", " to take them as they are")
        );
    }
    Ok(())
}
