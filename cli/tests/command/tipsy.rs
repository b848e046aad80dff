//! Tipsy snapshots give their numbers in the precision that they hold them in.

use nearkin_cli::particles::Numbers;
use nearkin_cli::property::Property::{Mass, Softening, Velocity};
use nearkin_cli::read::{Choices, Needs};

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
    let needs = Needs { properties: &[Mass, Softening, Velocity], ..Needs::default() };
    for is_big_endian in [true, false] {
        let frames = [0, 3, 6].map(|doubles| snapshot(is_big_endian, doubles));
        for (index, alone) in frames.iter().enumerate() {
            let particles = try_read_with("run.00128", alone, &Choices::default(), needs).unwrap();
            assert_eq!(particles.coordinates, numbers(1, 3, index > 0));
            assert_eq!(particles.properties[&Velocity], numbers(4, 3, index > 1));
            assert_eq!(particles.properties[&Mass], numbers(0, 1, false));
            assert_eq!(particles.properties[&Softening], Numbers::F32(vec![0.5, 0.25, 0.125]));
            let choices = Choices { frame: index.to_string().parse().ok(), ..Choices::default() };
            assert_eq!(try_read_with("all.std.gz", gzip(frames.concat()), &choices, needs), Ok(particles));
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
    assert_eq!(read("a.tipsy", &whole).warnings, [""; 0]);
    assert!(read("a.tipsy", &whole[..32 + 4 * 36]).warnings[0].contains("may be truncated"));
}
