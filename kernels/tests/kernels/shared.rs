//! What Rust declares, a kernel sees.

use nearkin_kernels::data::{FaultSlot, Status, StatusRecord};
use nearkin_kernels::source::{ConstPtr, Ptr, precompiled, shared};
use nearkin_kernels::{Cause, Grid, Header, Program, Result};
use nearkin_testkit::gpus;

shared! {
    header DECLARED = "tests/shared.rs", [];

    const ROWS: usize = 2;
    const STEPS: [f32; ROWS] = [0.5, 1e3];
    const LARGE: u64 = u64::MAX - 1;

    enum Sign {
        Plus = 1,
        Minus = -1,
    }

    #[repr(align(16))]
    struct Found {
        fault: FaultSlot,
        huge: u64,
    }

    struct Work<T> {
        rows: ConstPtr<[T; ROWS]>,
        found: Ptr<Found>,
        table: [[T; 3]; ROWS],
    }

    fields Output<T> {
        sum: Ptr<T>,
    }
}

impl StatusRecord for Found {
    const FRESH: Self = Self { fault: FaultSlot::EMPTY, huge: 0 };

    fn fault(&self) -> FaultSlot {
        self.fault
    }
}

static PROGRAM: Program = Program::new(
    "shared.cu",
    r#"#include "tests/shared.rs"
    using namespace nearkin;
    template <class T> struct Output {
        Output_FIELDS;
        __device__ void write(T value) const { *sum = value; }
    };
    template <class T, Sign SIGN> __global__ void add(Work<T> work, Output<T> out) {
        constexpr float STEP = STEPS[1];
        out.write(int(SIGN) * (work.rows[1][ROWS - 1] + work.table[1][2] + STEP));
        work.found->huge = LARGE;
        if (work.rows[0][0] < 0) record_fault(&work.found->fault, 2, 7);
    }"#,
    &[DECLARED],
);

#[test]
fn constants_structs_and_a_status_reach_a_kernel() -> Result<()> {
    for device in gpus() {
        let (sum, mut status) = (device.zeros::<f64>(1)?, Status::<Found>::new(&device));
        for first in [-1.0, 1.0] {
            let rows = device.upload(&[[first, 2.0], [3.0, 4.0]])?;
            let work = Work { rows: rows.const_ptr(), found: status.reset()?, table: [[0.0; 3], [0.0, 0.0, 20.0]] };
            let entry = format!("add<double, Sign::{:?}>", if first < 0.0 { Sign::Plus } else { Sign::Minus });
            // SAFETY: the arguments match, and each pointer has the values that the kernel uses.
            unsafe { device.launch(&PROGRAM, &entry, Grid::new(1, 1), &[&work, &Output { sum: sum.ptr() }]) }?;
            let found = status.read(|fault| Cause::OutOfRange.error("rows", "negative").at(fault.index));
            let expected = if first < 0.0 { Err(Some(7)) } else { Ok(LARGE) };
            assert_eq!(found.map(|found| found.huge).map_err(|error| error.index()), expected, "on {device}");
            assert_eq!(sum.to_vec()?, [-first * 1024.0], "on {device}");
        }
    }
    Ok(())
}

#[test]
fn two_headers_of_one_name_are_an_error() {
    const TWINS: &[Header] = &[Header::new("a.cuh", "// one", &[]), Header::new("a.cuh", "// another", &[])];
    static TORN: Program = Program::new("torn.cu", "__global__ void k() {}", TWINS);
    for device in gpus() {
        // SAFETY: the kernel does nothing.
        let error = unsafe { device.launch(&TORN, "k", Grid::new(1, 1), &[]) }.unwrap_err();
        assert_eq!(error.to_string(), "torn.cu has two different headers named a.cuh; rename one");
    }
}

#[test]
fn a_precompiled_function_has_the_body_of_its_own_precision() {
    precompiled! {
        fn next_up<T>(values: &[T]) -> T {
            values[0].next_up()
        }
    }
    assert_eq!((next_up(&[1.0_f32]), next_up(&[1.0_f64])), (1.0 + f32::EPSILON, 1.0 + f64::EPSILON));
}
