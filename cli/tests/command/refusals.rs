//! Bad files are refused with a message that names the cause.

use crate::common::*;
use zip::CompressionMethod;

#[test]
fn xyz() {
    insta::assert_snapshot!(messages([
        ("nan.xyz", XYZ.replace("2.0000", "nan")),
        ("word.xyz", XYZ.replace("2.0000", "two")),
        ("commas.xyz", XYZ.replace("Ar 0.5000 1.2500 ", "Ar,0.5,1.25,")),
        ("no-count.xyz", "0.5 1.5 2.5\n".into()),
        ("no-comment.xyz", "2\nH 0 0 0\nH 1 1 1\n".into()),
        ("huge-count.xyz", XYZ.replacen('3', "18446744073709551615", 1)),
        ("high-count.xyz", XYZ.replacen('3', "2000000000", 1)),
        ("low-count.xyz", XYZ.replacen('3', "2", 1)),
        ("short-frame.xyz", XYZ.replacen('3', "4", 1) + XYZ),
        ("lost-column.xyz", "2\n\nH 0 0 0 7\nH 1 1 1".into()),
        ("lost-digits.xyz", XYZ[..XYZ.len() - 3].into()),
        ("eight-numbers.xyz", XYZ.replace(" 2 6", " 6")),
        ("infinite-cell.xyz", XYZ.replace(" 2 6", " 2 inf")),
        ("two-flags.xyz", XYZ.replace("T T F", "T T")),
        ("no-lattice.xyz", XYZ.replace("Lattice", "Box")),
        ("no-pos.xyz", XYZ.replace("pos", "force")),
        ("broken-properties.xyz", XYZ.replace(":R:3", ":R")),
    ]));
}

#[test]
fn gro() {
    insta::assert_snapshot!(messages([
        ("nan.gro", GRO.replace("1.250", "  nan")),
        ("shifted.gro", GRO.replace("    2AR", "   2AR")),
        ("no-title.gro", GRO.replace("argon\n", "")),
        ("huge-count.gro", GRO.replace("    3\n", "99999999999999\n")),
        ("high-count.gro", GRO.replace("    3\n", "2000000000\n")),
        ("low-count.gro", GRO.replace("    3\n", "2\n")),
        ("no-box.gro", GRO.replace("   4.00000   5.00000   6.12500\n", "")),
        ("short-box.gro", GRO.replace("   6.12500", "")),
        ("infinite-box.gro", GRO.replace("6.12500", "inf")),
    ]));
}

#[test]
fn pdb() {
    let bare = PDB.replace("MODEL        1\n", "").replace("ENDMDL\nEND\n", "");
    insta::assert_snapshot!(messages([
        ("infinite.pdb", PDB.replace("0.250", " -inf")),
        ("collapsed.pdb", PDB.replace("    ", " ")),
        ("flat.pdb", PDB.replace("  90.00", " 120.00")),
        ("no-angles.pdb", PDB.replace("  90.00", "")),
        ("open-model.pdb", PDB.replace("ENDMDL\nEND\n", "")),
        ("open-entry.pdb", format!("EXPDTA    X-RAY DIFFRACTION\n{bare}")),
        ("cut-after-z.pdb", bare[..bare.len() - 5].into()),
        ("cut-in-name.pdb", format!("{bare}HET")),
        ("colored.pdb", PDB.replace("HETATM", "\x1b[1mHETATM")),
        ("other.pdb", CSV.into()),
    ]));
}

#[test]
fn tables() {
    insta::assert_snapshot!(messages([
        ("infinite.csv", "x,y\n\n1,2\n\n\n3,inf\n"),
        ("empty-value.csv", "x,y,z\n1,,3\n"),
        ("spreadsheet-error.csv", "x,y\n1,2\n#N/A,3\n"),
        ("units.csv", "x,y\nm,m\n1,2\n"),
        ("total.csv", "id,x\n1,2\nTotal,2\n"),
        ("short-row.txt", "1 2 3\n4 5\n6 7 8\n"),
        ("cut-row.csv", "x,y,z\n1,2,3\n4,5"),
        ("split-numbers.csv", "x,y\n1,5,2,5\n"),
        ("open-quote.csv", "x,name\n1,\"a\n2,b\n"),
        ("thousands.tsv", "x\ty\n1,234\t12\n"),
        ("both-marks.csv", "x;y\n1.234;0,5\n"),
        ("grouped.csv", "x;y\n1.234,5;0,5\n"),
        ("four-columns.txt", "1 2 3 4\n"),
        ("other-names.csv", "lon,lat\n1,2\n"),
        ("twice.csv", "x,y,X\n1,2,3\n"),
        ("no-y.csv", "x,z\n1,2\n"),
        ("prose.txt", "Dear reader\n"),
        ("packed.csv", "\x1f\x08\0\0"),
        ("unknown.cif", "1 2 3\n"),
    ]));
}

#[test]
fn binary_files() {
    let mut with_nan = POINTS;
    with_nan[5] = f64::NAN;
    let mut flipped = npz("position", &doubles("(1,)", &[1.0]), CompressionMethod::Stored);
    let exponent = flipped.windows(8).position(|bytes| bytes == 1.0_f64.to_le_bytes()).unwrap();
    flipped[exponent] = 1;
    insta::assert_snapshot!(messages([
        ("nan.tipsy", tipsy(u32::to_be_bytes, [1; 3], with_nan)),
        ("huge-count.tipsy", tipsy(u32::to_le_bytes, [1, 4_000_000_000, 1], POINTS)),
        ("high-count.tipsy", tipsy(u32::to_le_bytes, [1, 2_000_000_000, 1], POINTS)),
        ("low-count.tipsy", tipsy(u32::to_le_bytes, [1, 1, 0], POINTS)),
        ("text.tipsy", CSV.into()),
        ("nan.npy", doubles("(3, 3)", &with_nan)),
        ("huge-shape.npy", doubles("(1000000000000000, 3)", &POINTS)),
        ("high-shape.npy", doubles("(2000000000, 3)", &POINTS)),
        ("low-shape.npy", doubles("(2, 3)", &POINTS)),
        ("transposed.npy", doubles("(1, 9)", &POINTS)),
        ("no-columns.npy", doubles("(5, 0)", &[])),
        ("three-axes.npy", doubles("(1, 3, 3)", &POINTS)),
        ("complex.npy", npy("'<c16'", false, "(1,)", &[0; 16])),
        ("control-code.npy", npy("'<f\x1b'", false, "(1,)", &[0; 8])),
        ("fields.npy", npy("[('x', '<f8')]", false, "(1,)", &[0; 8])),
        ("inexact.npy", npy("'<u8'", false, "(1,)", &[0xff; 8])),
        ("huge-header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into()),
        ("text.npy", CSV.into()),
        ("other-name.npz", npz("points", &doubles("(3, 3)", &POINTS), CompressionMethod::Stored)),
        ("huge-shape.npz", npz("position", &doubles("(1000000000000000, 3)", &POINTS), CompressionMethod::Deflated)),
        ("flipped-bit.npz", flipped),
        ("text.npz", CSV.into()),
    ]));
}

#[test]
fn columns_must_fit_the_file() {
    let files = [("a.csv", CSV.into()), ("a.npy", doubles("(3, 3)", &POINTS)), ("a.xyz", XYZ.into())];
    let report =
        files.map(|(name, content)| format!("{name}\n  {}\n", try_read(name, content, Some("x,y")).unwrap_err()));
    insta::assert_snapshot!(report.concat());
}

#[test]
fn a_small_gzip_file_cannot_fill_the_memory_with_one_line() {
    let message = try_read("a.xyz.gz", gzip(vec![b'1'; 1 << 20]).repeat(1 << 7), None).unwrap_err();
    assert!(message.starts_with("line 1 has over 67108864 bytes"), "{message}");
}
