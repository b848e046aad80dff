// A pair function on pairs that the host has written out. It follows the text that defines user::Function.

// Launch:   one thread per pair, any block size, no shared memory.
// Requires: for each of `count` pairs, i and j in `indices`, the vector and its squared length in `geometry`, and the
//           target's and then the source's entry in `fields`, unless the function has no fields.
// Writes:   the F::OUTPUTS outputs of each pair, one pair after another.
// Oracle:   the function's Rust method, within the caller's tolerance.
template <class T, class F>
__global__ void evaluate_pairs(const __grid_constant__ typename F::Parameters parameters,
                               const __grid_constant__ nearkin::Tables<T> tables, nearkin::u32 count,
                               const nearkin::u32* indices, const T* geometry, const typename F::Fields* fields,
                               nearkin::u32 is_excluded, T* outputs) {
    using Fields = typename F::Fields;
    nearkin::u64 at = nearkin::thread_in_grid();
    if (at >= count) return;

    Fields target{}, source{};
    if constexpr (F::HAS_FIELDS) target = fields[2 * at], source = fields[2 * at + 1];
    const T* own = geometry + 4 * at;
    nearkin::Vec3<T> vector{own[0], own[1], own[2]};
    nearkin::u32 i = indices[2 * at], j = indices[2 * at + 1];
    nearkin::Pair<T, Fields> pair{i, j, vector, own[3], target, source, is_excluded != 0, tables};

    T out[F::OUTPUTS];
    for (int k = 0; k < F::OUTPUTS; k++) out[k] = 0;
    F::call(parameters, pair, out);
    for (int k = 0; k < F::OUTPUTS; k++) outputs[at * F::OUTPUTS + k] = out[k];
}
