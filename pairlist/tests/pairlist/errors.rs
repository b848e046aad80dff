//! Bad input gets the same clear error from every device, and leaves the list usable.

use bytemuck::{Pod, Zeroable};
use nearkin_pairlist::oracle;
use nearkin_pairlist::{Buffer, Coulomb, Device, Domain, ErrorKind, ForceField, LennardJones, Mixing, Pair, PairData};
use nearkin_pairlist::{Cause, PairFunction, PairList, Pairs, Real, Result, Schedule};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::functions::{Echo, Mirrored};
use crate::common::liquid::{Parameters, assert_close, computed, variants};
use crate::common::{Case, Found, agreed};

const COUNT: usize = 125;

fn good() -> Case<f32> {
    let case = Case::new(testkit::lattice(5, 0.25), Domain::periodic([1.25; 3]).unwrap(), 0.4);
    Case { exclusions: vec![[0, 1], [99, 94]], ..case }
}

fn changed(change: impl FnOnce(&mut Case<f32>)) -> Case<f32> {
    let mut case = good();
    change(&mut case);
    case
}

/// A list of [`good`] with a force field.
fn ready(device: &Device, schedule: Schedule) -> Result<PairList<f32>> {
    let mut list = good().list(device, schedule)?;
    list.set_force_field(&Parameters::new(COUNT, 1).field(variants::<f32>()[0]))?;
    Ok(list)
}

/// Checks that the list has the pairs and forces of [`ready`].
fn assert_usable(list: &mut PairList<f32>) -> Result<()> {
    let (case, context) = (good(), format!("after an error on {}", list.device()));
    let (parameters, variant) = (Parameters::new(COUNT, 1), variants::<f32>()[0]);
    Found::exported(list)?.assert_is(&case.expected(), &context);
    assert_close::<f32>(
        &computed(list, variant)?,
        &oracle::forces(&case.system(), &parameters.field(variant)),
        &context,
    );
    Ok(())
}

#[track_caller]
fn refusal<V>(result: Result<V>) -> String {
    let Err(error) = result else { panic!("it was not refused") };
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    error.to_string()
}

#[test]
fn a_refused_build_names_the_value_and_the_rule() {
    let cases = [
        changed(|case| case.cutoff = -1.0),
        changed(|case| case.cutoff = f64::NAN),
        changed(|case| case.outer = f64::INFINITY),
        changed(|case| case.inner = 0.375),
        changed(|case| (case.inner, case.outer) = (0.75, 0.5)),
        changed(|case| case.outer = 2000.0),
        changed(|case| case.exclusions.push([3, 125])),
        changed(|case| case.exclusions.insert(0, [u32::MAX, 0])),
        changed(|case| case.positions.clear()),
        changed(|case| (case.positions[71][1], case.positions[93][0]) = (f32::NAN, f32::INFINITY)),
        changed(|case| (case.positions[5][2], case.domain) = (f32::NEG_INFINITY, Domain::open())),
        changed(|case| case.positions[8][0] = 1e30),
        changed(|case| case.domain = Domain::periodic([1.0, 1.0, 1e39]).unwrap()),
    ];
    let schedules = [Schedule::fixed(0, 1, 1), Schedule::fixed(1, 0, 1), Schedule::fixed(1, 1, 0)];
    let messages = agreed(|device| {
        let of_cases = cases.iter().map(|case| refusal(case.list(device, Schedule::automatic())));
        Ok(of_cases
            .chain(schedules.map(|schedule| refusal(good().list(device, schedule))))
            .collect::<Vec<_>>()
            .join("\n"))
    });
    insta::assert_snapshot!(messages);
}

#[test]
fn an_error_has_its_cause_its_argument_and_its_index() -> Result<()> {
    fn values<V>(result: Result<V>) -> Option<(Cause, &'static str, Option<u64>)> {
        let error = result.err()?;
        Some((error.cause()?, error.argument()?, error.index()))
    }
    let builds = [
        (changed(|case| case.cutoff = -1.0), (Cause::OutOfRange, "cutoff", None)),
        (changed(|case| case.inner = 0.375), (Cause::Inconsistent, "radii", None)),
        (changed(|case| case.outer = 2000.0), (Cause::OverLimit, "radii", None)),
        (changed(|case| case.exclusions.push([3, 125])), (Cause::OutOfRange, "exclusions", Some(2))),
        (changed(|case| case.positions[71][1] = f32::NAN), (Cause::NotFinite, "positions", Some(71))),
        (changed(|case| case.positions[8][0] = 1e30), (Cause::OverLimit, "positions", Some(8))),
    ];
    let charges: Vec<_> = (0..COUNT).map(|atom| if atom == 7 { f64::NAN } else { 1.0 }).collect();
    let ewald = |charges| ForceField::new().coulomb(Coulomb::ewald(charges, 1.0, 1.0));
    let coincident = changed(|case| case.positions[40] = case.positions[3]);
    for device in testkit::devices() {
        let (mut list, mut out) = (ready(&device, Schedule::automatic())?, Buffer::new(&device));
        let calls = [
            (values(list.set_force_field(&ewald(&charges))), (Cause::OutOfRange, "charges", Some(7))),
            (values(list.set_force_field(&ewald(&charges[8..]))), (Cause::WrongLength, "charges", None)),
            (values(list.prune_rolling(3, 3)), (Cause::OutOfRange, "part", None)),
            (values(good().list(&device, Schedule::manual())?.forces(&mut out)), (Cause::NotReady, "self", None)),
            (
                values(list.update(&coincident.positions).and_then(|()| computed(&mut list, variants::<f32>()[0]))),
                (Cause::Coincident, "positions", Some(3)),
            ),
        ];
        let built = builds.iter().map(|(case, expected)| (values(case.list(&device, Schedule::manual())), *expected));
        for (found, expected) in built.chain(calls) {
            assert_eq!(found, Some(expected), "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_refused_force_field_names_the_value_and_leaves_the_one_before() {
    let with =
        |index: usize, value: f64| -> Vec<f64> { (0..COUNT).map(|k| if k == index { value } else { 0.25 }).collect() };
    let (fine, negative, nan, huge) = (with(0, 0.25), with(7, -0.5), with(124, f64::NAN), with(30, 1e39));
    let (zeros, with_a_two): (_, Vec<u32>) = ([0; COUNT], (0..COUNT).map(|k| 2 * u32::from(k == 42)).collect());
    let mixed =
        |sigmas, epsilons| ForceField::new().lennard_jones(LennardJones::mixed(Mixing::Geometric, sigmas, epsilons));
    let by_type = |types, table| ForceField::new().lennard_jones(LennardJones::by_type(types, table));
    let coulomb = |term| ForceField::new().coulomb(term);
    let fields = [
        mixed(&fine[1..], &fine),
        mixed(&fine, &[]),
        mixed(&negative, &fine),
        mixed(&fine, &nan),
        mixed(&fine, &huge),
        by_type(&zeros[1..], &[[0.25, 1.0]]),
        by_type(&with_a_two, &[[0.25, 1.0]; 4]),
        by_type(&zeros, &[]),
        by_type(&zeros, &[[0.25, 1.0]; 3]),
        by_type(&zeros, &[[0.25, 1.0], [0.25, 2.0], [0.25, 3.0], [0.25, 1.0]]),
        by_type(&zeros, &[[f64::INFINITY, 1.0]]),
        by_type(&zeros, &[[0.25, -1.0]]),
        coulomb(Coulomb::ewald(&fine[1..], 1.0, 1.0)),
        coulomb(Coulomb::ewald(&nan, 1.0, 1.0)),
        coulomb(Coulomb::ewald(&fine, -1.0, 1.0)),
        coulomb(Coulomb::ewald(&fine, 1.0, -3.0)),
        coulomb(Coulomb::reaction_field(&fine, 1.0, 0.0)),
        coulomb(Coulomb::reaction_field(&fine, 1.0, f64::NAN)),
    ];
    let messages = agreed(|device| {
        let mut list = ready(device, Schedule::automatic())?;
        let mut messages = fields.map(|field| refusal(list.set_force_field(&field))).to_vec();
        assert_usable(&mut list)?;
        let mut tiny = changed(|case| case.cutoff = 1e-12).list(device, Schedule::automatic())?;
        messages.push(refusal(tiny.set_force_field(&mixed(&fine, &fine))));
        Ok(messages.join("\n"))
    });
    insta::assert_snapshot!(messages);
}

#[test]
fn a_refused_call_says_what_to_do_and_empties_its_output() {
    let messages = agreed(|device| {
        let (case, mut forces, mut sums) = (good(), device.zeros(2)?, device.zeros(2)?);
        let mut messages = vec![refusal(case.list(device, Schedule::automatic())?.forces(&mut forces))];
        let mut list = ready(device, Schedule::automatic())?;
        messages.extend([refusal(list.prune_rolling(3, 3)), refusal(list.prune_rolling(0, 0))]);
        for data in [PairData::new(), PairData::new().field(&[[0_u32; 3]; COUNT - 1])] {
            messages.push(refusal(list.sum(&Echo { modulus: 1 }, &data, &mut sums)));
        }
        assert!(forces.is_empty() && sums.is_empty());
        list.update(&case.positions)?;
        messages.push(refusal(list.prune_fresh()));
        assert_usable(&mut list)?;

        list.update(&case.positions[..100])?;
        messages.extend([refusal(list.forces(&mut forces)), refusal(list.update(&case.positions[..99]))]);
        let mut after_failure = vec![
            refusal(list.check()),
            refusal(list.stats()),
            refusal(list.audit()),
            refusal(list.prune_fresh()),
            refusal(list.prune_rolling(0, 1)),
            refusal(list.export(&mut Pairs::new(device))),
            refusal(list.set_force_field(&ForceField::new())),
            refusal(list.forces(&mut forces)),
            refusal(list.forces_and_energies(&mut forces)),
            refusal(list.sum(&Mirrored, &PairData::new(), &mut forces)),
        ];
        after_failure.dedup();
        list.update(&case.positions)?;
        assert_usable(&mut list)?;
        Ok([messages, after_failure].concat().join("\n"))
    });
    insta::assert_snapshot!(messages);
}

#[test]
fn a_bad_position_after_a_step_is_named_under_every_schedule() {
    let cases = [
        changed(|case| (case.positions[71][1], case.positions[93][0]) = (f32::NAN, f32::INFINITY)),
        changed(|case| case.positions[124][2] = f32::NEG_INFINITY),
        changed(|case| case.positions[0][0] = -1e30),
    ];
    let schedules = [Schedule::automatic(), Schedule::fixed(1, 1, 1), Schedule::fixed(9, 1, 2), Schedule::manual()];
    let messages = agreed(|device| {
        let mut messages = Vec::new();
        for (case, schedule) in cases.iter().flat_map(|case| schedules.map(|schedule| (case, schedule))) {
            let (mut list, mut out) = (ready(device, schedule)?, Buffer::new(device));
            let update = list.update(&case.positions);
            // An update that does not wait leaves the fault to whatever is read next.
            if update.is_ok() {
                assert!(!device.is_cpu() && schedule != schedules[1], "under {schedule:?}");
                messages.push(refusal(list.forces(&mut out).and_then(|()| out.to_vec())));
                messages.push(refusal(list.sum(&Mirrored, &PairData::new(), &mut out).and_then(|()| out.to_vec())));
            }
            messages.push(refusal(update.and_then(|()| list.check())));
            assert!(refusal(list.stats()).contains("update it again"));
            list.update(&good().positions)?;
            assert_usable(&mut list)?;
        }
        messages.dedup();
        Ok(messages.join("\n"))
    });
    insta::assert_snapshot!(messages);
}

#[test]
fn a_bad_position_is_not_forgotten_by_the_steps_up_to_the_next_build() -> Result<()> {
    let bad = changed(|case| case.positions[71][1] = f32::NAN);
    for device in testkit::devices() {
        let mut list = ready(&device, Schedule::fixed(3, 1, 1))?;
        let message = refusal([bad.clone(), good(), good()].iter().try_for_each(|case| list.update(&case.positions)));
        assert!(message.contains("atom 71"), "{message} on {device}");
        list.update(&good().positions)?;
        assert_usable(&mut list)?;
    }
    Ok(())
}

#[test]
fn a_force_that_is_not_finite_names_its_atom() {
    // The first pair coincides, and the second is so near that its force overflows.
    let cases = [
        changed(|case| case.positions[40] = case.positions[3]),
        changed(|case| case.positions[90] = [1e-6, case.positions[10][1], case.positions[10][2]]),
    ];
    let parameters = Parameters { sigmas: vec![0.2; COUNT], epsilons: vec![1.0; COUNT], ..Parameters::new(COUNT, 1) };
    let messages = agreed(|device| {
        let mut messages = Vec::new();
        for (case, variant) in
            cases.iter().flat_map(|case| variants::<f32>().into_iter().map(move |variant| (case, variant)))
        {
            let mut list = case.list(device, Schedule::automatic())?;
            list.set_force_field(&parameters.field(variant))?;
            messages.push(refusal(computed(&mut list, variant)));
            // A call that does not wait leaves the fault with the list too.
            if !variant.with_energies && !device.is_cpu() {
                messages.push(refusal(list.check()));
            }
            Found::exported(&mut list)?.assert_is(&case.expected(), &format!("on {device}"));
            list.update(&good().positions)?;
            list.set_force_field(&Parameters::new(COUNT, 1).field(variants::<f32>()[0]))?;
            assert_usable(&mut list)?;
        }
        messages.dedup();
        Ok(messages.join("\n"))
    });
    insta::assert_snapshot!(messages);
}

#[test]
fn energies_that_overflow_are_refused() -> Result<()> {
    // One atom has no force, but it has a self energy.
    let (case, variant) = (Case::new(vec![[0.0_f64; 3]], Domain::open(), 1.0), variants::<f64>()[0]);
    let parameters = Parameters { charges: vec![1e200], beta: 1.0, has_excluded_terms: true, ..Parameters::new(1, 1) };
    for device in testkit::devices() {
        let mut list = case.list(&device, Schedule::automatic())?;
        list.set_force_field(&parameters.field(variant))?;
        let message = refusal(computed(&mut list, variant));
        assert!(
            message.contains("the energies overflow") && message.contains("coulomb_self: -inf"),
            "{message} on {device}"
        );
    }
    Ok(())
}

#[test]
fn buffers_of_another_device_are_refused() -> Result<()> {
    let other = Emulator::new().device();
    for device in testkit::devices() {
        let mut list = ready(&device, Schedule::automatic())?;
        assert!(refusal(list.forces(&mut Buffer::new(&other))).contains("`out`"));
        assert!(refusal(list.sum(&Mirrored, &PairData::new(), &mut Buffer::new(&other))).contains("`out`"));
        assert!(refusal(list.export(&mut Pairs::new(&other))).contains("`out`"));
        assert!(refusal(list.update(&other.upload(&good().positions)?)).contains("positions"));
        list.update(&good().positions)?;
        assert_usable(&mut list)?;
    }
    Ok(())
}

#[test]
fn forces_whose_terms_underflow_in_f32_are_refused_and_right_in_f64() -> Result<()> {
    fn force<T: Real>(device: &Device, [r, cutoff]: [f64; 2], field: &ForceField) -> Result<f64> {
        let positions = [[0.0; 3], [r, 0.0, 0.0]].map(|position| position.map(T::from_f64));
        let (mut list, mut forces) = (PairList::builder(device, cutoff).build(&positions)?, Buffer::new(device));
        list.set_force_field(field)?;
        list.forces(&mut forces)?;
        Ok(forces.to_vec()?[1][0].into())
    }
    let dispersion = |term| ForceField::new().lennard_jones(term);
    let coulomb = |charges| ForceField::new().coulomb(Coulomb::reaction_field(charges, 1.0, 1.0));
    let device = Device::cpu();
    for (r, field, expected) in [
        (1e-10, dispersion(LennardJones::mixed(Mixing::Geometric, &[1e-10; 2], &[1e-46; 2])), 24e-36),
        (1e-10, dispersion(LennardJones::by_type(&[0; 2], &[[1e-10, 1e-46]])), 24e-36),
        (1e15, dispersion(LennardJones::mixed(Mixing::Geometric, &[1e15; 2], &[1e-15; 2])), 24e-30),
        (1e-10, coulomb(&[1e-24; 2]), 1e-28),
        (1e15, coulomb(&[1e15; 2]), 1.0),
    ] {
        assert_eq!(force::<f32>(&device, [r, 2.0 * r], &field).unwrap_err().cause(), Some(Cause::Precision));
        assert!((force::<f64>(&device, [r, 2.0 * r], &field)? / expected - 1.0).abs() < 1e-12);
    }
    // Neither SI units nor a cutoff that only stands for all pairs underflow.
    let argon = dispersion(LennardJones::mixed(Mixing::Geometric, &[3e-10; 2], &[1e-21; 2]));
    assert!((force::<f32>(&device, [3e-10, 1e-9], &argon)? / 8e-11 - 1.0).abs() < 1e-5);
    assert!((force::<f32>(&device, [1.0, 1e16], &coulomb(&[1.0; 2]))? - 1.0).abs() < 1e-5);
    Ok(())
}

#[test]
fn a_list_that_does_not_fit_is_refused_with_its_size() -> Result<()> {
    let device = Emulator::new().with_memory(256 << 10).device();
    let mut list = ready(&device, Schedule::automatic())?;
    let error = list.update_in(&good().positions, Domain::periodic([0.08; 3])?).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("iB"), "{error}");
    list.update_in(&good().positions, good().domain)?;
    assert_usable(&mut list)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mistaken;

// SAFETY: the source does not compile.
unsafe impl PairFunction<f32> for Mistaken {
    type Fields = ();
    type Sums = [f32; 1];

    const CUDA: &str = "struct Parameters {};
        struct Fields {};
        __device__ void evaluate(const Parameters&, const Pair<Fields>& pair, float* out) {
            out[0] = pair.distanse2;
        }";

    fn evaluate(&self, pair: &Pair<f32, ()>) -> [f32; 1] {
        [pair.distance2]
    }
}

#[test]
fn a_mistake_in_the_cuda_comes_back_with_the_users_line() -> Result<()> {
    for device in testkit::gpus() {
        let (mut list, mut out) = (ready(&device, Schedule::automatic())?, device.zeros(2)?);
        let error = list.sum(&Mistaken, &PairData::new(), &mut out).unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == ErrorKind::Compile && out.is_empty(), "{message}");
        // NVRTC and the emulator's compiler each have their way to name a line.
        let names_the_line = |line: &str| line.contains("Mistaken::CUDA(4)") || line.contains("Mistaken::CUDA:4:");
        assert!(message.lines().any(|line| names_the_line(line) && line.contains("distanse2")), "{message}");
        assert_usable(&mut list)?;
        good().check_mirrored(&mut list)?;
    }
    Ok(())
}
