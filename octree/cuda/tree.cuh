// The records of a tree. Mirrors layout.rs. Users reach them only through the methods that walk.cuh documents.
#pragma once
#include "nearkin/lattice.cuh"

namespace nearkin {

struct alignas(16) Link {
    u32 begin, end;   // the node's particles, in curve order
    u32 first_child;  // zero for a leaf
    u32 level;

    __device__ u32 count() const { return end - begin; }
};

template <class T>
struct alignas(16) Point {
    Vec3<T> position;
    u32 tag;
};

// Loads a record that the kernel never writes, 16 bytes at a time.
template <class Record>
__device__ inline Record load_record(const Record* from) {
    uint4 words[sizeof(Record) / 16];
#pragma unroll
    for (u32 k = 0; k < sizeof(Record) / 16; k++) words[k] = __ldg(reinterpret_cast<const uint4*>(from) + k);
    Record record;
    memcpy(&record, words, sizeof(Record));
    return record;
}

// An axis-aligned box. One around nothing has `lo` at infinity and `hi` at minus infinity.
template <class T>
struct Box {
    Vec3<T> lo, hi;

    __device__ static Box empty() {
        T far = infinity<T>();
        return {{far, far, far}, {-far, -far, -far}};
    }

    __device__ Box joined(const Box& other) const {
        return {{fmin(lo.x, other.lo.x), fmin(lo.y, other.lo.y), fmin(lo.z, other.lo.z)},
                {fmax(hi.x, other.hi.x), fmax(hi.y, other.hi.y), fmax(hi.z, other.hi.z)}};
    }

    // The distance to `other` along each axis, or zero where they overlap.
    __device__ Vec3<T> gap(const Box& other) const {
        auto along = [&](int k) { return fmax(fmax(lo[k] - other.hi[k], other.lo[k] - hi[k]), T(0)); };
        return {along(0), along(1), along(2)};
    }
};

template <class T>
struct NodeBox {
    static constexpr u32 INTERNAL = ~0u;

    Point<T> lo, hi;

    __device__ static NodeBox of(Box<T> box, Link link) {
        return {{box.lo, link.first_child ? link.first_child : link.begin},
                {box.hi, link.first_child ? INTERNAL : link.count()}};
    }

    __device__ Box<T> box() const { return {lo.position, hi.position}; }
    __device__ u32 first() const { return lo.tag; }  // child or particle
    __device__ u32 count() const { return hi.tag; }  // of particles, or INTERNAL
};

template <class T>
struct Tree {
    const NodeBox<T>* boxes;
    const Link* links;
    u32 node_count, particle_count, dims, depth;
};

static_assert(sizeof(Point<float>) == 16 && sizeof(NodeBox<double>) == 64 && sizeof(Tree<float>) == 32, "layout.rs");

}  // namespace nearkin
