// The interaction lists of a pass, which the walk writes and the far and near fields read. Mirrors gpu/lists.rs.
//
// One pool holds the rows of all inner target cells, and after them those of one batch of groups at a time.
#pragma once
#include "nearkin/cells.cuh"

namespace nearkin {

// The top bits of an entry say what to do with its cell.
constexpr u32 CELL_BITS = (1u << 30) - 1;
// In a group's near list. With neither, the cell is a leaf whose particles act one by one.
constexpr u32 AS_QUADRUPOLE = 1u << 31, MAY_HOLD_TARGET = 1u << 30;

// `far` sources that enter the target's series, and then the `rest`: a group's near list, or the sources that an
// inner cell leaves to its children.
struct alignas(16) Row {
    // Before the walk, every byte is that of PENDING. A cell that takes no part in it gets NO_ROW.
    static constexpr u32 PENDING = 0xfefefefe, NO_ROW = PENDING - 1;

    u32 start, far, rest;
    u32 above;  // the parent's inner index, or NONE if the walk started from the root
};

struct Lists {
    u32* pool;
    Row *of_inner, *of_groups;  // the second starts at the batch's first group
    // The entries that were asked for, whether or not they fit. Both count from minus one.
    u64 *inner_entries, *batch_entries;
    u32 capacity;
    u32 top_count;  // a target cell with more particles has no row, and its children start from the root
    u32 first_group, group_count;
};

}  // namespace nearkin
