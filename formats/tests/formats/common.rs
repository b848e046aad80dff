//! Files that the tests write, and short ways to read them. The command's tests share this file, so the crate's root
//! gives it the library as `formats`, and the `message` of an error.

use std::fs;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::formats::{Frame, Numbers, Reader};
use crate::message;

/// The coordinates of the three particles in every file below.
pub const POINTS: [f64; 9] = [0.5, 1.25, -0.125, 1.5, 2.0, 0.75, 3.0, 0.25, 1.625];

pub const XYZ: &str = "3
Lattice=\"4 0 0 1 5 0 0 2 6\" Properties=species:S:1:pos:R:3 pbc=\"T T F\"
Ar 0.5000 1.2500 -0.1250
Ar 1.5000 2.0000 0.7500
Ne 3.0000 0.2500 1.6250
";

pub const GRO: &str = "argon
    3
    1AR      AR    1   0.500   1.250  -0.125
    2AR      AR    2   1.500   2.000   0.750
    3AR      AR    3   3.000   0.250   1.625
   4.00000   5.00000   6.12500
";

pub const PDB: &str = "CRYST1    4.000    5.000    6.000  90.00  90.00  90.00 P 1
MODEL        1
ATOM      1 AR    AR A   1       0.500   1.250  -0.125  1.00  0.00
ATOM      2 AR    AR A   2       1.500   2.000   0.750  1.00  0.00
HETATM    3 NE    NE A   3       3.000   0.250   1.625  1.00  0.00
ENDMDL
END
";

pub const LAMMPS: &str = "ITEM: TIMESTEP
100
ITEM: NUMBER OF ATOMS
3
ITEM: BOX BOUNDS pp pp fs
-1.0 3.0
0.0 4.0
-2.0 6.0
ITEM: ATOMS id type x y z
2 1 1.5000 2.0000 0.7500
3 2 3.0000 0.2500 1.6250
1 1 0.5000 1.2500 -0.1250
";

pub const CSV: &str = "id,x,y,z
1,0.5000,1.2500,-0.1250
2,1.5000,2.0000,0.7500
3,3.0000,0.2500,1.6250
";

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// A `.npy` file with any header and data.
pub fn npy(element: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {element}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// A `.npy` file of doubles.
pub fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("'<f8'", false, shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

pub fn npz(name: &str, array: &[u8], method: CompressionMethod) -> Vec<u8> {
    npz_of(&[(name, array)], method)
}

pub fn npz_of(arrays: &[(&str, &[u8])], method: CompressionMethod) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        zip.start_file(format!("{name}.npy"), SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(array).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A Tipsy file that declares `counts`, and holds one gas, one dark and one star particle.
pub fn tipsy(bytes: fn(u32) -> [u8; 4], counts: [u32; 3], points: [f64; 9]) -> Vec<u8> {
    let [gas, dark, stars] = counts;
    let mut words = vec![0, 0, gas + dark + stars, 3, gas, dark, stars, 0x7f26];
    for (point, floats) in points.chunks(3).zip([12, 9, 11]) {
        let mut record = vec![1.0, point[0] as f32, point[1] as f32, point[2] as f32];
        record.resize(floats, f32::NAN);
        words.extend(record.into_iter().map(f32::to_bits));
    }
    words.into_iter().flat_map(bytes).collect()
}

/// [`POINTS`] in every format.
pub fn every_format() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("a.xyz", XYZ.into()),
        ("a.gro", GRO.into()),
        ("a.pdb", PDB.into()),
        ("a.lammpstrj", LAMMPS.into()),
        ("a.csv", CSV.into()),
        ("a.txt", CSV.replace(',', "  ").into()),
        ("big.tipsy", tipsy(u32::to_be_bytes, [1; 3], POINTS)),
        ("little.tipsy", tipsy(u32::to_le_bytes, [1; 3], POINTS)),
        ("a.npy", doubles("(3, 3)", &POINTS)),
        ("stored.npz", npz("position", &doubles("(3, 3)", &POINTS), CompressionMethod::Stored)),
        ("packed.npz", npz("position", &doubles("(3, 3)", &POINTS), CompressionMethod::Deflated)),
    ]
}

/// Writes a file and reads it. An error comes without the file's path.
pub fn try_read(name: &str, content: impl AsRef<[u8]>, columns: Option<&str>) -> Result<Frame, String> {
    let columns = columns.map(|list| list.parse().unwrap());
    try_read_with(name, content, Reader::new().columns(columns))
}

pub fn try_read_with(name: &str, content: impl AsRef<[u8]>, reader: Reader) -> Result<Frame, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    reader.read(&path).map_err(|error| message(error).replace(&format!("{}: ", path.display()), ""))
}

#[track_caller]
pub fn read(name: &str, content: impl AsRef<[u8]>) -> Frame {
    let content = content.as_ref();
    match try_read(name, content, None) {
        Ok(particles) => particles,
        Err(error) => panic!("{name}: {error}\n{}", String::from_utf8_lossy(content)),
    }
}

pub fn values(particles: &Frame) -> Vec<f64> {
    match &particles.coordinates {
        Numbers::F32(values) => values.iter().map(|&value| value.into()).collect(),
        Numbers::F64(values) => values.clone(),
    }
}

/// A gas, a dark and a star particle on a line, with a value of its own in each field.
pub const RECORDS: [&[f32]; 3] = [
    &[8.0, 0.0, 0.0, 0.0, 0.25, 0.5, 0.75, 11.0, 12.0, 0.5, 13.0, -1.0],
    &[4.0, 2.0, 0.0, 0.0, -0.25, 0.0, 0.0, 0.25, -2.0],
    &[0.0, 4.0, 0.0, 0.0, 0.0, 1.0, 0.0, 14.0, 15.0, 0.125, -3.0],
];

/// A big-endian Tipsy file of one record of each kind.
pub fn tipsy_of(time: f64, records: [&[f32]; 3]) -> Vec<u8> {
    let words = [3, 3, 1, 1, 1, 0].into_iter().chain(records.concat().into_iter().map(f32::to_bits));
    time.to_be_bytes().into_iter().chain(words.flat_map(u32::to_be_bytes)).collect()
}

/// The masses, positions, velocities and softenings of [`RECORDS`].
pub const BODIES: &str = "mass,x,y,z,vx,vy,vz,softening
8,0,0,0,0.25,0.5,0.75,0.5
4,2,0,0,-0.25,0,0,0.25
0,4,0,0,0,1,0,0.125
";

/// An `.npz` file of doubles, from names, shapes and values.
pub fn archive(arrays: &[(&str, &str, &[f64])]) -> Vec<u8> {
    let files: Vec<_> = arrays.iter().map(|&(name, shape, values)| (name, doubles(shape, values))).collect();
    npz_of(&files.iter().map(|(name, file)| (*name, &file[..])).collect::<Vec<_>>(), CompressionMethod::Stored)
}

/// A file of the repository, by its path from this crate.
pub fn own_file(path: &str) -> Vec<u8> {
    fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}
