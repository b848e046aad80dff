// Which targets one warp searches together, and which are deferred so that many warps can share their search.
#pragma once
#include "nearkin/group.cuh"

namespace nearkin {

// A group is deferred after this many rounds of 32 particles, so that no warp runs for long alone.
constexpr u32 MAX_ROUNDS = 1024;
// Up to this many deferred targets of a group are searched one by one. Mirrors gpu/schedule.rs.
constexpr u32 MAX_LONERS = 3;
// So few targets are deferred at once if their radii are this many times the group's size and its least radius.
constexpr float GIANT_RATIO = 8;
// A group is cut where the curve jumps this many radii, if most of its steps are under TIGHT_STEP radii...
constexpr float JUMP = 256, TIGHT_STEP = 16;
// ...into at most this many pieces, which are deferred. Mirrors gpu/schedule.rs.
constexpr u32 MAX_PIECES = 3;

template <class T>
__device__ inline void defer(const Job<T>& job, Members members, bool may_separate) {
    bool are_loners = may_separate && __popc(members.lanes) <= MAX_LONERS;
    if (job.watch.words && lane_index() == 0) job.tally->deferred_targets.add(__popc(members.lanes));
    if (!(are_loners ? members.is_active() : lane_index() == 0)) return;
    job.deferred[job.tally->deferred.add(1)] = {members.first_place, are_loners ? 1u << lane_index() : members.lanes, 0,
                                                0};
}

// The few of `lanes`, if any, whose search would dwarf that of the others.
template <class T>
__device__ inline u32 find_giants(const Job<T>& job, u32 lanes, Member<T> member) {
    if (!job.radii && !job.target_radii) return 0;
    float reach = job.rule == Rule::SOURCE ? 0 : member.target.radius, least = warp_min(reach);
    u32 giants = warp_ballot(reach > GIANT_RATIO * least) & lanes;
    if (!giants) return 0;
    Box<T> box = group_box(member.position);
    Vec3<T> size = box.hi - box.lo;
    giants &= warp_ballot(reach > GIANT_RATIO * fmax(fmax(size.x, size.y), size.z));
    return __popc(giants) <= MAX_LONERS ? giants : 0;
}

// The lanes that the curve jumps to, as to an outlier. Float32 can settle no pair of a group that spans a jump.
template <class T>
__device__ inline u32 find_jumps(Members members, const Member<T>& member) {
    Vec3<T> apart = absolute(member.position - shuffle_up(member.position, 1));
    float step = fmax(fmax(apart.x, apart.y), apart.z), radius = warp_max(float(member.target.radius));
    u32 steps = members.lanes & members.lanes << 1, jumps = warp_ballot(step > JUMP * radius) & steps;
    return jumps && 2 * __popc(warp_ballot(step < TIGHT_STEP * radius) & steps) >= __popc(steps) ? jumps : 0;
}

template <class T>
__device__ inline void defer_pieces(const Job<T>& job, Members members, u32 jumps) {
    for (u32 piece = 1; members.lanes; piece++, jumps &= jumps - 1) {
        u32 lanes = members.lanes & (piece < MAX_PIECES ? (jumps & -jumps) - 1 : FULL_WARP);
        defer(job, {members.first_place, lanes}, false);
        members.lanes &= ~lanes;
    }
}

// Keeps some of the members. The other lanes then repeat the first of those.
template <class T>
__device__ inline void narrow(Members& members, Member<T>& member, u32 lanes) {
    members.lanes &= lanes;
    member = shuffle(member, members.is_active() ? lane_index() : __ffs(members.lanes) - 1);
}

// Calls visit(members, member) for the targets of each system among the 32 from `first_place`. All lanes call it.
template <class V, class Visit, class T = typename V::Real>
__device__ inline void for_each_system(const Job<T>& job, u32 first_place, Visit visit) {
    u32 left = warp_ballot(first_place + lane_index() < job.targets.count);
    do {
        Members members = {first_place, left};
        Member<T> member = members.load(job);
        if (V::GENERAL && job.targets.systems)
            narrow(members, member,
                   warp_ballot(member.target.system == shuffle(member.target.system, __ffs(left) - 1)));
        left &= ~members.lanes;
        visit(members, member);
    } while (V::GENERAL && left);
}

// As for_each_system, but giants and groups that span a jump are deferred instead.
template <class V, class Visit, class T = typename V::Real>
__device__ inline void for_each_ordinary(const Job<T>& job, u32 first_place, Visit visit) {
    for_each_system<V>(job, first_place, [&](Members members, Member<T> member) {
        if (u32 giants = find_giants(job, members.lanes, member))
            defer(job, {first_place, giants}, true), narrow(members, member, ~giants);
        if (u32 jumps = find_jumps(members, member)) {
            defer_pieces(job, members, jumps);
        } else {
            visit(members, member);
        }
    });
}

}  // namespace nearkin
