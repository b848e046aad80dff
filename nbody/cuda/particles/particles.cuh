// Reads the sources and the targets.
#pragma once
#include "nearkin-nbody/law/law.cuh"
#include "nearkin-nbody/particles/arrays.rs"

namespace nearkin {

// Fills a tile without effect: it has no mass, and is outside the scaled span, so that no distance to it is zero.
template <class T>
__device__ inline Body<T> padding_body() {
    return {{T(1 << 22), 0, 0}, 0};
}

// The stored softening of a particle.
template <Law LAW, class T>
__device__ inline T softening_at(const ParticleArgs<T>& particles, u32 index, T for_all) {
    return LAW == Law::Plummer ? for_all : __ldg(particles.softenings + index);
}

}  // namespace nearkin
