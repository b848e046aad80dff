// The convolution. Oracle: convolve/cpu.rs, matched to within rounding.
//
// A block transforms some lines in shared memory. Going forward it splits by frequency, and leaves each wave in the
// slot with the digits of its index reversed. Going back undoes those stages in turn, so nothing is ever reordered.
#include "nearkin-mesh/convolve/gpu.rs"
#include "nearkin-mesh/split.cuh"
#include "nearkin-mesh/transfer/sums.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

template <class T>
struct alignas(2 * sizeof(T)) Complex {
    T re, im;

    __device__ Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
    __device__ Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
    __device__ Complex operator*(T b) const { return {re * b, im * b}; }
    __device__ Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
    __device__ Complex conjugate() const { return {re, -im}; }
    __device__ Complex times_i() const { return {-im, re}; }
};

// The transform of a few values, with roots that turn by `sign`.
template <int RADIX, class T>
__device__ inline void butterfly(Complex<T> (&v)[RADIX], T sign) {
    if constexpr (RADIX == 2) {
        Complex<T> difference = v[0] - v[1];
        v[0] = v[0] + v[1], v[1] = difference;
    } else if constexpr (RADIX == 3) {
        Complex<T> sum = v[1] + v[2], middle = v[0] - sum * T(0.5);
        Complex<T> turn = (v[1] - v[2]).times_i() * (sign * T(0.8660254037844386));
        v[0] = v[0] + sum, v[1] = middle + turn, v[2] = middle - turn;
    } else if constexpr (RADIX == 4) {
        Complex<T> even = v[0] + v[2], odd = v[1] + v[3], middle = v[0] - v[2], turn = (v[1] - v[3]).times_i() * sign;
        v[0] = even + odd, v[1] = middle + turn, v[2] = even - odd, v[3] = middle - turn;
    } else {
        constexpr T COS[2] = {0.30901699437494745, -0.8090169943749475},
                    SIN[2] = {0.9510565162951535, 0.5877852522924731};
        Complex<T> outer = v[1] + v[4], inner = v[2] + v[3];
        Complex<T> outer_turn = (v[1] - v[4]).times_i() * sign, inner_turn = (v[2] - v[3]).times_i() * sign;
        Complex<T> first = v[0] + outer * COS[0] + inner * COS[1], second = v[0] + outer * COS[1] + inner * COS[0];
        Complex<T> first_turn = outer_turn * SIN[0] + inner_turn * SIN[1];
        Complex<T> second_turn = outer_turn * SIN[1] - inner_turn * SIN[0];
        v[0] = v[0] + outer + inner;
        v[1] = first + first_turn, v[4] = first - first_turn, v[2] = second + second_turn, v[3] = second - second_turn;
    }
}

// A block's lines in shared memory. All threads make each call of a transform, which starts and ends with a barrier.
template <class T>
struct Lines {
    const AxisArgs<T>& axis;

    __device__ Complex<T>& at(u32 line, u32 k) const { return dynamic_shared<Complex<T>>()[k * axis.pitch + line]; }

    // Adjacent threads take adjacent lines, and each of them every `step`-th value from `first` on.
    __device__ u32 own() const { return threadIdx.x & ((1u << axis.line_bits) - 1); }
    __device__ u32 first() const { return threadIdx.x >> axis.line_bits; }
    __device__ u32 step() const { return blockDim.x >> axis.line_bits; }

    __device__ void forward() const {
        for (u32 radices = axis.radices, span = axis.side; radices; span /= radices & 15, radices >>= 4)
            stage<false>(radices & 15, span);
        __syncthreads();
    }

    __device__ void back() const {
        for (u32 bits = (35 - __clz(axis.radices)) & ~3u, span = 1; bits > 0; bits -= 4) {
            u32 radix = axis.radices >> (bits - 4) & 15;
            stage<true>(radix, span *= radix);
        }
        __syncthreads();
    }

  private:
    template <bool BACK>
    __device__ void stage(u32 radix, u32 span) const {
        __syncthreads();
        if (radix == 4) butterflies<4, BACK>(span);
        if (radix == 2) butterflies<2, BACK>(span);
        if (radix == 3) butterflies<3, BACK>(span);
        if (radix == 5) butterflies<5, BACK>(span);
    }

    // Splits each run of `span` values into RADIX runs, or joins those.
    template <int RADIX, bool BACK>
    __device__ void butterflies(u32 span) const {
        u32 part = span / RADIX, runs = axis.side / span;
        float per_part = 1.0f / part;
#pragma unroll 1
        for (u32 index = first(); index < axis.side / RADIX; index += step()) {
            u32 run = (index + 0.5f) * per_part, within = index - run * part;
            auto root = [&](int r) {
                const T* parts = axis.table[within * r * runs].root;
                return Complex<T>{__ldg(parts), BACK ? -__ldg(parts + 1) : __ldg(parts + 1)};
            };
            Complex<T> v[RADIX];
#pragma unroll
            for (int r = 0; r < RADIX; r++) {
                v[r] = at(own(), run * span + r * part + within);
                if (BACK && r > 0) v[r] = v[r] * root(r);
            }
            butterfly(v, T(BACK ? 1 : -1));
#pragma unroll
            for (int r = 0; r < RADIX; r++)
                at(own(), run * span + r * part + within) = !BACK && r > 0 ? v[r] * root(r) : v[r];
        }
    }
};

// Between real rows along z and the first half of their waves, in order. Two rows travel as one complex line.
//
// Launch: a block for each 2^line_bits pairs of rows, with a multiple of that many threads.
// Writes: the rows. Going forward, they come from the `sums`, less `mean`.
template <class T>
__global__ void transform_rows(const __grid_constant__ AxisArgs<T> axis, Direction direction, SumsArgs<T> sums,
                               double mean, Complex<T>* nodes) {
    Lines<T> lines = {axis};
    // Here adjacent threads take adjacent values.
    u32 half = axis.side / 2, line = threadIdx.x / lines.step(), first = threadIdx.x % lines.step();
    Complex<T>*upper = nodes + ((u64(blockIdx.x) << axis.line_bits) + line) * axis.side, *lower = upper + half;
    auto wave = [&](u32 k) -> Complex<T>& { return lines.at(line, axis.table[k].slot); };
    if (direction == Direction::Forward) {
        const NodeSum<T>* row = sums.nodes() + 2 * (upper - nodes);
        double unit = sums.status->unit;
#pragma unroll 8
        for (u32 k = first; k < axis.side; k += lines.step()) {
            NodeSum<T> a = row[k], b = row[axis.side + k];
            lines.at(line, k) = {T(fma(a.units(), unit, -mean)), T(fma(b.units(), unit, -mean))};
        }
        lines.forward();
        for (u32 k = first; k < half; k += lines.step()) {
            Complex<T> own = wave(k), mirrored = wave(k ? axis.side - k : 0).conjugate();
            upper[k] = (own + mirrored) * T(0.5), lower[k] = (mirrored - own).times_i() * T(0.5);
        }
    } else {
#pragma unroll 4
        for (u32 k = first; k < half; k += lines.step()) {
            Complex<T> a = upper[k], b = lower[k];
            wave(k) = k ? a + b.times_i() : Complex<T>{a.re, b.re};
            wave(k ? axis.side - k : half) = k ? a.conjugate() + b.conjugate().times_i() : Complex<T>{};
        }
        lines.back();
        for (u32 k = first; k < half; k += lines.step()) {
            Complex<T> even = lines.at(line, 2 * k), odd = lines.at(line, 2 * k + 1);
            upper[k] = {even.re, odd.re}, lower[k] = {even.im, odd.im};
        }
    }
}

// What becomes of each wave under `Part::Sum`.
template <class T>
struct PlainInfluence {
    __device__ T of(const Split& split, Vec3<T>, T wave2, T, Complex<T>) { return split.transform(wave2); }
    __device__ void finish() {}
};

// The same under the other parts. It works in float64.
template <class T>
struct StrainedInfluence {
    StrainArgs args;
    double sums[7];

    // The wave's `value` counts `weight` times in the totals.
    __device__ T of(const Split& split, Vec3<T> wave, T wave2, T weight, Complex<T> value) {
        double plain = split.transform(double(wave2)), slope = 2 * split.transform_slope(wave2, plain);
        Vec3<double> k = convert<double>(wave);
        double parts[7] = {plain,
                           plain + slope * k.x * k.x,
                           plain + slope * k.y * k.y,
                           plain + slope * k.z * k.z,
                           slope * k.x * k.y,
                           slope * k.x * k.z,
                           slope * k.y * k.z};
        double power = weight * (double(value.re) * value.re + double(value.im) * value.im), chosen = 0;
#pragma unroll
        for (u32 part = 0; part < 7; part++) {
            sums[part] += power * parts[part];
            if (part == args.chosen) chosen = parts[part];
        }
        return T(chosen);
    }

    // All lanes call it.
    __device__ void finish() {
        if (!args.totals) return;
#pragma unroll
        for (u32 part = 0; part < 7; part++) {
            double total = warp_sum(sums[part]);
            if (lane_index() == 0) atomicAdd(args.totals + part, total);
        }
    }
};

// Multiplies a transformed line along x by the influence function. It is in this slot along y, and this wave along z.
template <class T, class Kind>
__device__ inline void apply_influence(const Lines<T>& lines, const TableEntry<T>& y, const TableEntry<T>& z,
                                       const Cell& cell, const Split& split, Kind influence) {
    Vec3<T> across = convert<T>(combine({0, y.number, z.number}, cell.duals) * (2 * PI));
    Vec3<T> along = convert<T>(cell.duals[0] * (2 * PI));
    T factor = y.sharpening * z.sharpening * T(1 / fabs(cell.turned[0].x * cell.turned[1].y * cell.turned[2].z));
    for (u32 k = lines.first(); k < lines.axis.side; k += lines.step()) {
        const TableEntry<T>& x = lines.axis.table[k];
        Complex<T>& value = lines.at(lines.own(), k);
        Vec3<T> wave = across + along * x.number;
        // Unless it has no part along z, a wave stands for its mirror image too.
        T wave2 = dot(wave, wave), own = factor * x.sharpening, weight = z.number == 0 ? own / 2 : own;
        value = value * (wave2 > 0 ? influence.of(split, wave, wave2, weight, value) * own : 0);
    }
    influence.finish();
}

// Transforms the lines along y, or takes those along x through the influence function.
//
// Launch: a block of whole warps for each 2^line_bits lines, with a multiple of that many threads.
// Writes: the lines of `from` to `to`, which may be the same; if IS_STRAINED, it also adds to the totals.
template <class T, bool IS_STRAINED>
__global__ void transform_lines(const __grid_constant__ AxisArgs<T> x, const __grid_constant__ AxisArgs<T> y,
                                const __grid_constant__ AxisArgs<T> z, Direction direction,
                                const __grid_constant__ Influence given, const Complex<T>* from, Complex<T>* to) {
    bool is_through = direction == Direction::Through;
    Lines<T> lines = {is_through ? x : y};
    u32 half = z.side / 2, line = (blockIdx.x << lines.axis.line_bits) + lines.own();
    u32 stride = is_through ? y.side * half : half;
    u64 start = is_through ? line : u64(line / half) * y.side * half + line % half;
#pragma unroll 4
    for (u32 k = lines.first(); k < lines.axis.side; k += lines.step())
        lines.at(lines.own(), k) = from[start + u64(k) * stride];
    if (direction != Direction::Back) lines.forward();
    if (is_through) {
        const TableEntry<T>&of_y = y.table[line / half], &of_z = z.table[z.table[line % half].slot];
        if constexpr (IS_STRAINED) {
            apply_influence(lines, of_y, of_z, given.cell, given.split, StrainedInfluence<T>{given.strain, {}});
        } else {
            apply_influence(lines, of_y, of_z, given.cell, given.split, PlainInfluence<T>{});
        }
    }
    if (direction != Direction::Forward) lines.back();
    for (u32 k = lines.first(); k < lines.axis.side; k += lines.step())
        to[start + u64(k) * stride] = lines.at(lines.own(), k);
}
