//! Every format reads the same from gzip and from standard input.

use std::fs::File;
use std::io::Write;
use std::process::{Output, Stdio};

use nearkin::formats::Reader;
use serde_json::Value;

use crate::common::folder::Folder;
use crate::common::*;

/// Runs the program with `content` in a pipe, whose buffer must hold it.
fn pipe(folder: &Folder, words: &str, content: impl AsRef<[u8]>) -> Output {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(content.as_ref()).unwrap();
    drop(writer);
    folder.command(words).args(["--device", "cpu", "--json"]).stdin(reader).output().unwrap()
}

#[track_caller]
fn json(done: Output) -> Value {
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    serde_json::from_slice(&done.stdout).unwrap()
}

#[test]
fn gzip_of_any_number_of_members_gives_the_same_particles() {
    for (name, content) in every_format() {
        let members: Vec<u8> = content.chunks(25).chain([&[][..]]).flat_map(gzip).collect();
        assert_eq!(read(&format!("{name}.gz"), gzip(&content)), read(name, &content), "{name}");
        assert_eq!(read(&format!("{name}.GZ"), members), read(name, &content), "{name}");
    }
    assert_eq!(values(&read("dump.100.gz", gzip(LAMMPS))), POINTS);
}

#[test]
fn every_cut_of_gzip_is_truncated_and_a_wrong_checksum_is_found() {
    for (name, content) in every_format() {
        let (name, mut packed) = (format!("{name}.gz"), gzip(content));
        for length in (0..packed.len()).rev().step_by(3) {
            let message = try_read(&name, &packed[..length], None).unwrap_err();
            assert!(message.contains("truncated"), "{name}, {length}: {message}");
        }
        *packed.iter_mut().nth_back(4).unwrap() ^= 1;
        assert!(try_read(&name, packed, None).unwrap_err().contains("damaged"), "{name}");
    }
    // The checksum lies far beyond the frame that is read.
    let mut packed = gzip(GRO.repeat(1000));
    *packed.iter_mut().nth_back(4).unwrap() ^= 1;
    assert!(try_read("a.gro.gz", packed, None).unwrap_err().contains("damaged"));
}

#[test]
fn format_takes_the_place_of_the_ending() {
    for (name, format, content) in
        [("a.csv", "XYZ", XYZ.into()), ("a.xyz.gz", ".txt", gzip(CSV)), ("a", "gro.gz", gzip(GRO))]
    {
        let reader = Reader::new().format(Some(format.parse().unwrap()));
        assert_eq!(values(&try_read_with(name, content, reader).unwrap()), POINTS, "{name}");
    }
}

#[test]
fn standard_input_takes_every_format() {
    let folder = Folder::with(every_format());
    for (name, content) in every_format() {
        let format = name.split_once('.').unwrap().1;
        let found = json(pipe(&folder, &format!("neighbors - --format {format} --cutoff 1.75"), content));
        assert_eq!([&found["particles"], &found["pairs"]], [3, 2], "{name}");
    }
    for (words, content, key, value) in [
        ("neighbors - --frame -2", LAMMPS.replace("1.5000", "1.0000").replace("0.7500", "0.0000") + LAMMPS, "pairs", 2),
        ("neighbors - --columns _,x,y,z", CSV.into(), "particles", 3),
        ("neighbors a.csv --targets - --target-format xyz", "1\n\nH 3 0 2\n".into(), "pairs", 1),
        ("rdf - --format gro", GRO.repeat(5), "frames", 5),
    ] {
        assert_eq!(json(pipe(&folder, &format!("{words} --cutoff 1.3"), content))[key], value, "{words}");
    }
    assert_eq!(json(pipe(&folder, "rdf - --format gro.gz --cutoff 1", gzip(GRO).repeat(4)))["frames"], 4);
}

#[test]
fn what_cannot_be_read_is_named() {
    let folder = Folder::with([("a.csv", CSV), ("plain.xyz.gz", XYZ)]);
    let refusal = |(words, content): (&str, Vec<u8>)| {
        let done = pipe(&folder, &format!("neighbors --cutoff 1 {words}"), content);
        format!("{words}\n{}[{}]\n\n", String::from_utf8(done.stderr).unwrap(), done.status.code().unwrap())
    };
    let runs = [
        ("-", XYZ.into()),
        ("- --format xyz", XYZ[..90].into()),
        ("- --format xyz", gzip(XYZ)),
        ("- --format xyz.gz", gzip(XYZ)[..40].into()),
        ("- --format xyz --box 1,1,1", XYZ.into()),
        ("- --format xyz --frame -3", XYZ.repeat(2).into()),
        ("- --format cif", vec![]),
        ("- --format xyz --targets -", XYZ.into()),
        ("a.csv --targets -", XYZ.into()),
        ("plain.xyz.gz", vec![]),
    ];
    insta::assert_snapshot!(runs.map(refusal).concat());
}

#[test]
fn a_file_on_standard_input_is_not_replaced() {
    let folder = Folder::with([("a.csv", CSV)]);
    let input = Stdio::from(File::open(folder.path("a.csv")).unwrap());
    let done = folder.command("neighbors - --format csv --cutoff 1 -o a.csv").stdin(input).output().unwrap();
    assert!(String::from_utf8_lossy(&done.stderr).contains("it is the input"));
    assert_eq!(folder.text("a.csv"), CSV);
}
