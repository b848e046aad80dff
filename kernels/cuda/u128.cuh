// An unsigned integer of 128 bits, laid out as Rust's. NVRTC has one of its own only on Linux.
#pragma once

namespace nearkin {

struct alignas(16) u128 {
    using Half = unsigned long long;
    Half low, high;

    u128() = default;
    __device__ constexpr u128(Half high, Half low) : low(low), high(high) {}

    // From any integer, with the sign extended.
    template <class Integer, class = decltype(Integer() % 1)>
    __device__ constexpr u128(Integer value) : low(Half(value)), high(value < Integer(1) && value ? ~0ull : 0) {}

    // Rounds toward zero. The value is from 0 to below 2^128.
    __device__ explicit u128(double value) : high(Half(value * 0x1p-64)) { low = Half(value - double(high) * 0x1p64); }

    __device__ constexpr explicit operator bool() const { return (low | high) != 0; }
    __device__ constexpr explicit operator unsigned() const { return unsigned(low); }
    __device__ constexpr explicit operator Half() const { return low; }

    __device__ friend constexpr u128 operator~(u128 a) { return {~a.high, ~a.low}; }
    __device__ friend constexpr u128 operator&(u128 a, u128 b) { return {a.high & b.high, a.low & b.low}; }
    __device__ friend constexpr u128 operator|(u128 a, u128 b) { return {a.high | b.high, a.low | b.low}; }
    __device__ friend constexpr u128 operator^(u128 a, u128 b) { return {a.high ^ b.high, a.low ^ b.low}; }
    __device__ friend constexpr u128 operator+(u128 a, u128 b) {
        return {a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
    }
    __device__ friend constexpr u128 operator-(u128 a, u128 b) {
        return {a.high - b.high - (a.low < b.low), a.low - b.low};
    }

    // By fewer than 128 bits.
    __device__ constexpr u128 operator<<(unsigned bits) const {
        return bits < 64 ? u128(high << bits | low >> 1 >> (63 - bits), low << bits) : u128(low << (bits - 64), 0);
    }
    __device__ constexpr u128 operator>>(unsigned bits) const {
        return bits < 64 ? u128(high >> bits, low >> bits | high << 1 << (63 - bits)) : u128(0, high >> (bits - 64));
    }

    __device__ constexpr u128& operator&=(u128 other) { return *this = *this & other; }
    __device__ constexpr u128& operator|=(u128 other) { return *this = *this | other; }
    __device__ constexpr u128& operator^=(u128 other) { return *this = *this ^ other; }
    __device__ constexpr u128& operator+=(u128 other) { return *this = *this + other; }
    __device__ constexpr u128& operator-=(u128 other) { return *this = *this - other; }
    __device__ constexpr u128& operator<<=(unsigned bits) { return *this = *this << bits; }
    __device__ constexpr u128& operator>>=(unsigned bits) { return *this = *this >> bits; }

    __device__ friend constexpr bool operator==(u128 a, u128 b) { return !(a ^ b); }
    __device__ friend constexpr bool operator!=(u128 a, u128 b) { return !(a == b); }
    __device__ friend constexpr bool operator<(u128 a, u128 b) {
        return a.high == b.high ? a.low < b.low : a.high < b.high;
    }
    __device__ friend constexpr bool operator>(u128 a, u128 b) { return b < a; }
    __device__ friend constexpr bool operator<=(u128 a, u128 b) { return !(b < a); }
    __device__ friend constexpr bool operator>=(u128 a, u128 b) { return !(a < b); }
};

}  // namespace nearkin
