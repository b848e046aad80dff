//! Tipsy snapshots give their numbers in the precision that they hold them in.

use nearkin::formats::Numbers;
use nearkin::formats::Property::{Mass, Softening, Velocity};
use nearkin::formats::Reader;

use crate::common::folder::Folder;
use crate::common::*;

/// Added to each number that is saved in double precision. Single precision would lose it.
const FINE: f64 = 1.0 / (1_u64 << 40) as f64;

/// [`RECORDS`], in which the `doubles` numbers after the mass have double precision.
fn snapshot(is_big_endian: bool, doubles: usize) -> Vec<u8> {
    let mut words = vec![0.5_f64.to_be_bytes().to_vec()];
    words.extend([3_u32, 3, 1, 1, 1, 0].map(|count| count.to_be_bytes().to_vec()));
    for (index, &value) in RECORDS.iter().flat_map(|record| record.iter().enumerate()) {
        let is_double = (1..=doubles).contains(&index);
        words.push(if is_double { (f64::from(value) + FINE).to_be_bytes().into() } else { value.to_be_bytes().into() });
    }
    words.iter_mut().filter(|_| !is_big_endian).for_each(|word| word.reverse());
    words.concat()
}

#[test]
fn positions_and_velocities_may_be_doubles_in_any_frame() {
    let numbers = |start: usize, width: usize, is_double: bool| {
        let values = RECORDS.iter().flat_map(|record| &record[start..][..width]).copied();
        if is_double {
            Numbers::F64(values.map(|value| f64::from(value) + FINE).collect())
        } else {
            Numbers::F32(values.collect())
        }
    };
    let reader = Reader::new().properties(&[Mass, Softening, Velocity]);
    for is_big_endian in [true, false] {
        let frames = [0, 3, 6].map(|doubles| snapshot(is_big_endian, doubles));
        for (index, alone) in frames.iter().enumerate() {
            let particles = try_read_with("run.00128", alone, reader.clone()).unwrap();
            assert_eq!(particles.coordinates, numbers(1, 3, index > 0));
            assert_eq!(particles.properties[&Velocity], numbers(4, 3, index > 1));
            assert_eq!(particles.properties[&Mass], numbers(0, 1, false));
            assert_eq!(particles.properties[&Softening], Numbers::F32(vec![0.5, 0.25, 0.125]));
            let reader = reader.clone().frame(index.to_string().parse().ok());
            assert_eq!(try_read_with("all.std.gz", gzip(frames.concat()), reader), Ok(particles));
        }
    }
}

#[test]
fn cut_doubles_are_truncated_unless_they_have_the_size_of_another_layout() {
    let (whole, sizes) = (snapshot(true, 6), [0, 3].map(|doubles| snapshot(true, doubles).len()));
    for length in (0..whole.len()).filter(|length| !sizes.contains(length)) {
        let message = try_read("a.tipsy", &whole[..length], None).unwrap_err();
        assert!(message.contains("truncated"), "{length}: {message}");
    }
}

#[test]
fn impossible_masses_show_a_cut_that_has_the_size_of_another_layout() {
    let words = [0, 0, 4, 3, 0, 4, 0, 0].map(u32::to_be_bytes).concat();
    let record =
        [&1_f32.to_be_bytes()[..], &(-1_f64).to_be_bytes().repeat(3), &(-1_f32).to_be_bytes().repeat(3), &[0; 8]];
    let whole = [words, record.concat().repeat(4)].concat();
    assert!(try_read("a.tipsy", &whole[..32 + 4 * 36], None).unwrap_err().contains("truncated"));
}

/// Dark particles, each with a position and a velocity. One of the two is saved in double precision.
fn mixed(rows: &[[f64; 6]], has_double_positions: bool, is_big_endian: bool) -> Vec<u8> {
    let count = rows.len() as u32;
    let mut words: Vec<Vec<u8>> = [0, 0, count, 3, 0, count, 0, 0].map(|word| word.to_be_bytes().into()).into();
    for row in rows {
        words.push(1_f32.to_be_bytes().into());
        for (at, &value) in row.iter().enumerate() {
            let is_double = (at < 3) == has_double_positions;
            words.push(if is_double { value.to_be_bytes().into() } else { (value as f32).to_be_bytes().into() });
        }
        words.extend([vec![0; 4], vec![0; 4]]);
    }
    words.iter_mut().filter(|_| !is_big_endian).for_each(|word| word.reverse());
    words.concat()
}

#[test]
fn the_numbers_tell_double_velocities_from_double_positions() {
    for (scale, speed, is_rounded) in [(1.0, 1.0, false), (1e4, 200.0, true), (1e-3, 0.0, false), (1e20, 1e6, true)] {
        let number = |k: usize| ((k * k + 1) as f64).sin() * if k % 6 < 3 { scale } else { speed };
        let number = |k| if is_rounded { f64::from(number(k) as f32) } else { number(k) };
        let rows: Vec<[f64; 6]> = (0..20).map(|i| std::array::from_fn(|k| number(6 * i + k))).collect();
        for (has_double_positions, is_big_endian) in [(true, true), (true, false), (false, true), (false, false)] {
            let found = values(&read("a.tipsy", mixed(&rows, has_double_positions, is_big_endian)));
            let positions = rows.iter().flat_map(|row| &row[..3]);
            assert!(positions.map(|&x| x as f32).eq(found.into_iter().map(|x| x as f32)), "{scale}");
        }
    }
}

#[test]
fn a_parameter_file_settles_what_the_numbers_do_not() {
    let file = mixed(&[[1.0, 0.0, 0.0, 0.0, 0.0, 0.0], [4.0, 0.0, 0.0, 0.0, 0.0, 0.0]], true, true);
    assert!(try_read("a.tipsy", &file, None).unwrap_err().contains("bDoublePos"));
    let folder = Folder::with([("a.tipsy", file), ("run.param", "bDoublePos = 1 # yes\nbDoubleVel = 0\n".into())]);
    assert_eq!(folder.json("nearest a.tipsy -k 1")["max_kth_distance"], 3.0);
}

#[test]
fn eps_is_half_the_support_of_a_spline_unless_a_law_is_given() {
    let (mut gas, mut dark) = (RECORDS[0].to_vec(), RECORDS[1].to_vec());
    (gas[9], dark[7]) = (3.0, 1.0);
    let folder = Folder::with([("a.tipsy", tipsy_of(0.0, [&gas, &dark, RECORDS[2]]))]);
    let energy =
        |words: &str| folder.json(&format!("gravity {words} --precision f64"))["potential_energy"].as_f64().unwrap();
    // The masses 8 and 4 are half a support of 4 apart, where the spline's potential is 28 / 15 of 1 / support.
    assert!((energy("a.tipsy") + 32.0 * 28.0 / 15.0 / 4.0).abs() < 1e-12);
    assert!((energy("a.tipsy --law plummer") + 32.0 / 13_f64.sqrt()).abs() < 1e-12);
    assert_eq!(energy("a.tipsy --law spline"), energy("a.tipsy --law spline --softening 3"));

    folder.json("simulate a.tipsy --law spline --softening 4 --dt 1 --steps 0 -o out.tipsy");
    assert_eq!(energy("out.tipsy --law spline"), energy("a.tipsy"));
    std::fs::remove_file(folder.path("out.tipsy.nearkin.json")).unwrap();
    assert_eq!(energy("out.tipsy"), energy("a.tipsy"));
}

#[test]
fn doubles_are_written_only_on_request_and_with_their_parameters() {
    let folder = Folder::with([("a.csv", BODIES.replace("\n8,0,", "\n8,0.1,")), ("own.param", "dDelta = 1\n".into())]);
    let x = |options: &str| {
        folder.json(&format!("simulate a.csv --dt 1 --steps 0 --overwrite -o run.tipsy {options}"));
        values(&read("a.tipsy", std::fs::read(folder.path("run.tipsy")).unwrap()))[0]
    };
    assert_eq!((x("--precision f64"), folder.text("run.param")), (0.1, "bDoublePos = 1\nbDoubleVel = 1\n".into()));
    assert_eq!((x(""), folder.path("run.param").exists()), (0.1_f32.into(), false));
    assert!(
        folder.error("simulate a.csv --dt 1 --steps 0 --overwrite --precision f64 -o own.tipsy").contains("own.param")
    );
    assert_eq!(folder.text("own.param"), "dDelta = 1\n");
}
