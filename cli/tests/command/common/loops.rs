//! Frame with ties among their distances, and their pairs by a plain loop.

/// A position, filled up with zeros, and a radius.
pub type Ball = ([f64; 3], f64);
/// i, j, the shift and the distance.
pub type Pair = (usize, usize, [i32; 3], f64);
/// The cell vectors, with zeros for an open axis.
pub type Space = [[f64; 3]; 3];
/// The radius of a pair, from those of its target and its source.
pub type Combine = fn(f64, f64) -> f64;

pub const OPEN: Space = [[0.0; 3]; 3];

/// Coordinates below 4 and radii below 2, in eighths: they are exact in every format, and some pairs are ties.
pub fn balls(count: usize, dimensions: usize, mut state: u64) -> Vec<Ball> {
    let mut eighths = |limit: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) % limit) as f64 / 8.0
    };
    (0..count).map(|_| ([0, 1, 2].map(|axis| if axis < dimensions { eighths(32) } else { 0.0 }), eighths(16))).collect()
}

pub fn table(balls: &[Ball], dimensions: usize) -> String {
    let row = |(position, radius): &Ball| {
        position[..dimensions].iter().map(|x| format!("{x},")).collect::<String>() + &format!("{radius}\n")
    };
    format!("{}radius\n{}", &"x,y,z,"[..2 * dimensions], balls.iter().map(row).collect::<String>())
}

pub fn xyz(balls: &[Ball], keys: &str) -> String {
    let atoms: String = balls.iter().map(|([x, y, z], radius)| format!("Ar {radius} {x} {y} {z}\n")).collect();
    format!("{}\nProperties=species:S:1:radius:R:1:pos:R:3 {keys}\n{atoms}", balls.len())
}

/// The pairs in the order of the output. With no `targets`, the sources are their own.
pub fn brute_force(sources: &[Ball], targets: Option<&[Ball]>, space: Space, radius: Combine) -> Vec<Pair> {
    let [a, b, c] = space.map(|vector| if vector == [0.0; 3] { 0..=0 } else { -5..=5 });
    let mut shifts = Vec::new();
    for a in a {
        for b in b.clone() {
            shifts.extend(c.clone().map(|c| [a, b, c]));
        }
    }
    let mut pairs = Vec::new();
    for (i, (from, ri)) in targets.unwrap_or(sources).iter().enumerate() {
        for (j, (to, rj)) in sources.iter().enumerate() {
            for &shift in &shifts {
                let along = |axis: usize| (0..3).map(|row| f64::from(shift[row]) * space[row][axis]).sum::<f64>();
                let distance = (0..3).map(|axis| (to[axis] - from[axis] + along(axis)).powi(2)).sum::<f64>().sqrt();
                let is_self = targets.is_none() && i == j && shift == [0; 3];
                if distance < radius(*ri, *rj) && !is_self {
                    pairs.push((i, j, shift, distance));
                }
            }
        }
    }
    pairs
}

/// The rows of a CSV file of pairs, in any dimension.
pub fn parse_pairs(csv: &str) -> Vec<Pair> {
    let parse = |line: &str| {
        let fields: Vec<f64> = line.split(',').map(|field| field.parse().unwrap()).collect();
        let (&distance, rest) = fields.split_last().unwrap();
        let shift = [2, 3, 4].map(|column| rest.get(column).map_or(0, |&shift| shift as i32));
        (rest[0] as usize, rest[1] as usize, shift, distance)
    };
    csv.lines().skip(1).map(parse).collect()
}
