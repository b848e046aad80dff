//! Gather, scatter and inversion match the oracle on every device, and refuse the same indices.

use std::fmt::Debug;

use nearkin_testkit::{Rng, devices, proptest_config};
use nearkin_warp_prims::oracle;
use nearkin_warp_prims::permute::gather_in_place;
use nearkin_warp_prims::{Buffer, Device, Pod, Result, Scanner, Sorter, gather, invert_permutation, scatter};
use proptest::prelude::*;

use crate::support::assert_same;

fn shuffled(len: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..len as u32).collect();
    Rng::new(len as u64).shuffle(&mut order);
    order
}

/// The output of a call, or the error that it gave at once or later.
fn outcome<V: Pod>(device: &Device, call: impl FnOnce(&mut Buffer<V>) -> Result<()>) -> Result<Vec<V>> {
    let mut out = Buffer::new(device);
    call(&mut out)?;
    out.to_vec()
}

fn check_moves<V: Pod + PartialEq + Debug>(len: usize, value: impl Fn(usize) -> V) -> Result<()> {
    let (values, order): (Vec<V>, _) = ((0..len).map(value).collect(), shuffled(len));
    let (gathered, scattered) = (oracle::gather(&values, &order).unwrap(), oracle::scatter(&values, &order).unwrap());
    for device in devices() {
        let (mut source, indices, context) = (device.upload(&values)?, device.upload(&order)?, format!("on {device}"));
        assert_same(&outcome(&device, |out| gather(&source, &indices, out))?, &gathered, &context);
        assert_same(&outcome(&device, |out| scatter(&source, &indices, out))?, &scattered, &context);
        let address = source.as_ptr();
        gather_in_place(&mut source, &indices, &mut Buffer::new(&device))?;
        assert_same(&source.to_vec()?, &gathered, &context);
        assert_eq!(source.as_ptr(), address, "{context}");
    }
    Ok(())
}

#[test]
fn lengths_around_every_block_boundary_move() -> Result<()> {
    for len in [1, 32, 341, 1024, 16_384].into_iter().flat_map(|boundary| [boundary - 1, boundary, boundary + 1]) {
        check_moves(len, |i| i as u32)?;
        check_moves(len, |i| [i as f32, 1.0, 2.0])?;
    }
    Ok(())
}

#[test]
fn values_of_any_size_move() -> Result<()> {
    check_moves(700, |i| [i as u8, (i >> 8) as u8, 3])?;
    check_moves(700, |i| i as u16)?;
    check_moves(700, |i| [i as f64, 1.0, 2.0])?;
    check_moves(700, |i| [i as f32; 4])?;
    check_moves(5, |i| std::array::from_fn::<u32, 1501, _>(|k| (i * k) as u32))?;
    check_moves(5, |_| ())
}

#[test]
fn an_output_forgets_its_fault_when_it_is_filled_again() -> Result<()> {
    for device in devices() {
        let (source, mut out) = (device.upload(&[10_u32, 20])?, Buffer::new(&device));
        assert!(gather(&source, &device.upload(&[2])?, &mut out).and_then(|()| out.check()).is_err(), "on {device}");
        gather(&source, &device.upload(&[1, 1, 0])?, &mut out)?;
        assert_eq!(out.to_vec()?, [20, 20, 10], "on {device}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn damaged_permutations_get_the_same_answer_everywhere(
        len in 1..3000_usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..3000_u32, any::<u32>()]), 0..3),
    ) {
        let (numbers, mut order): (Vec<u32>, _) = ((0..len as u32).collect(), shuffled(len));
        damage.iter().for_each(|&(position, index)| order[position.index(len)] = index);
        let outcomes = |device: &Device| -> Result<_> {
            let (source, indices) = (device.upload(&numbers)?, device.upload(&order)?);
            Ok([
                outcome(device, |out| gather(&source, &indices, out)),
                outcome(device, |out| scatter(&source, &indices, out)),
                outcome(device, |out| invert_permutation(&indices, out)),
            ])
        };
        let inverse = oracle::scatter(&numbers, &order);
        let on_cpu = outcomes(&Device::cpu())?;
        prop_assert_eq!(on_cpu.clone().map(Result::ok), [oracle::gather(&numbers, &order), inverse.clone(), inverse]);
        for device in devices() {
            prop_assert_eq!(&outcomes(&device)?, &on_cpu, "on {}", device);
        }
    }
}

#[test]
fn a_bad_index_fails_whatever_is_computed_from_the_gather() -> Result<()> {
    type Step = fn(&mut Buffer<u32>, &Buffer<u32>, &mut Buffer<u32>) -> Result<()>;
    let steps: [Step; 9] = [
        |bad, good, out| gather(bad, good, out),
        |bad, good, out| gather(good, bad, out),
        |bad, good, out| scatter(bad, good, out),
        |bad, good, out| scatter(good, bad, out),
        |bad, _, out| invert_permutation(bad, out),
        |bad, _, out| Scanner::new(bad.device()).inclusive_sum(bad, out),
        |bad, _, out| Sorter::new(bad.device()).sort_with_order(bad, out, 0..32),
        |bad, _, out| out.write(&[0; 3]).and_then(|()| Sorter::new(bad.device()).sort_pairs(bad, out, 0..32)),
        |bad, good, out| {
            gather_in_place(bad, good, &mut Buffer::new(good.device()))?;
            bad.try_clone().map(|copy| *out = copy)
        },
    ];
    for device in devices() {
        let (good, indices) = (device.upload(&[2, 0, 1])?, device.upload(&[0, 7, 2])?);
        for (number, step) in steps.iter().enumerate() {
            let (mut bad, mut next) = (Buffer::new(&device), Buffer::new(&device));
            let chain = |out: &mut _| {
                gather(&good, &indices, &mut bad)?;
                step(&mut bad, &good, &mut next)?;
                gather(&next, &good, out)
            };
            let message = outcome(&device, chain).unwrap_err().to_string();
            assert!(message.contains("position 1 is out of range; every index"), "{number} on {device}: {message}");
            gather(&good, &good, &mut bad).and_then(|()| step(&mut bad, &good, &mut next))?;
            next.check()?;
        }
    }
    Ok(())
}
