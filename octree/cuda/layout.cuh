// The records of a tree. src/layout.rs explains their fields.
// Users reach them only through the methods that walk.cuh documents.
#pragma once
#include "nearkin-octree/layout.rs"

namespace nearkin {

struct alignas(16) Link {
    Link_FIELDS;

    __device__ u32 count() const { return end - begin; }
};

template <class T>
using PointTag = u32;

template <class T>
struct alignas(16) Point {
    Point_FIELDS;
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
    NodeBox_FIELDS;

    __device__ static NodeBox of(Box<T> box, Link link) {
        return {{box.lo, link.first_child ? link.first_child : link.begin},
                {box.hi, link.first_child ? INTERNAL_NODE : link.count()}};
    }

    __device__ Box<T> box() const { return {lo.position, hi.position}; }
    __device__ u32 first() const { return lo.tag; }  // child or particle
    __device__ u32 count() const { return hi.tag; }  // of particles, or INTERNAL_NODE
};

template <class T>
struct Tree {
    Tree_FIELDS;
};

static_assert(sizeof(Point<float>) == 16 && sizeof(Point<double>) == 32, "a point has the size of four coordinates");

}  // namespace nearkin
