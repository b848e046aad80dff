//! A pair function as CUDA source, for a kernel to be compiled around.

use nearkin_kernels::source::{ConstPtr, shared};
use nearkin_kernels::{Arg, Header, Real, Values, header};
use nearkin_octree::WALK_HEADER;

use super::pair::PairFunction;

shared! {
    header TABLES = "nearkin-nbr-search/function/source.rs", [];

    /// The most tables that a call takes.
    pub(crate) const MAX_TABLES: usize = 4;

    /// A call's tables, as a kernel takes them.
    pub struct Tables<T> {
        entries: [ConstPtr<T>; MAX_TABLES],
        /// Zero for a table that was not given.
        lengths: [u64; MAX_TABLES],
    }
}

/// `nearkin-nbr-search/function/pair.cuh`, which a program needs for [`cuda_source`].
pub const FUNCTION_HEADER: Header = header!("function/pair.cuh", WALK_HEADER, TABLES);

/// Stops the build of a function that is past a limit. Parameters share the 4 KiB of a kernel's arguments, and a
/// warp keeps a tile of fields in shared memory.
pub const fn check_sizes<T: Real, F: PairFunction<T>>() {
    let outputs = size_of::<F::Sums>() / size_of::<T>();
    assert!(size_of::<F>() <= 2048, "a pair function's parameters may have 2048 bytes; put more in a table");
    assert!(size_of::<F::Fields>() <= 256, "a pair function's `Fields` may have 256 bytes");
    assert!(outputs >= 1 && outputs <= 64, "a pair function has 1 to 64 outputs");
    assert!(F::PARITY.is_empty() || F::PARITY.len() == outputs, "give a parity for each output, or none");
}

/// Text that defines `user::Function`, as `pair.cuh` describes it. In compiler messages the user's lines keep their
/// numbers, under the name of the Rust type.
pub fn cuda_source<T: Real, F: PairFunction<T>>() -> String {
    let (name, real, text) = (std::any::type_name::<F>(), T::CUDA_NAME, F::CUDA);
    let (parameters, fields, outputs) = (size_of::<F>(), size_of::<F::Fields>(), size_of::<F::Sums>() / size_of::<T>());
    // An empty struct has one byte in C++.
    let (cuda_parameters, cuda_fields) = (parameters.max(1), fields.max(1));
    format!(
        r#"#include "nearkin-nbr-search/function/pair.cuh"
namespace user {{
using real = {real};
using nearkin::Vec3;
template <class Fields>
using Pair = nearkin::Pair<real, Fields>;
#line 1 "{name}::CUDA"
{text}
#line 1 "the checks of {name}::CUDA"
static_assert(sizeof(Parameters) == {cuda_parameters}, "Parameters must have the {parameters} bytes of the Rust type");
static_assert(sizeof(Fields) == {cuda_fields}, "Fields must have the {fields} bytes of the Rust type");
struct Function {{
    using Parameters = user::Parameters;
    using Fields = user::Fields;
    static constexpr int OUTPUTS = {outputs};
    static constexpr bool HAS_FIELDS = {fields} > 0;
    __device__ static void call(const Parameters& parameters, const Pair<Fields>& pair, real* out) {{
        evaluate(parameters, pair, out);
    }}
}};
}}
"#
    )
}

/// The kernel argument for `user::Parameters`.
pub fn parameters_arg<T: Real, F: PairFunction<T>>(function: &F) -> &dyn Arg {
    if size_of::<F>() == 0 { &0_u8 } else { function }
}

impl<T: Real> Tables<T> {
    /// Points to these tables, which are on the kernel's device.
    pub fn new(tables: &[Values<T>]) -> Self {
        let entries = std::array::from_fn(|number| tables.get(number).map_or(ConstPtr::NULL, Values::const_ptr));
        Self { entries, lengths: std::array::from_fn(|number| tables.get(number).map_or(0, Values::len) as u64) }
    }
}
