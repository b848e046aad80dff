// Clears a buffer's fault, and passes one from the buffer that has it to one computed from that.
#include "nearkin-kernels/data/record.rs"

using namespace nearkin;

// Launch:   one thread, starting early. A memset would leave a gap before and after it.
// Writes:   no fault into `slots->own`.
__global__ void arm(Slots* slots) {
    await_earlier_kernels();
    slots->own = NO_FAULT;
}

// Launch:   one thread.
// Requires: `wording` numbers the words for `from->own`, or is UNUSED. `to` may be `from`.
// Writes:   into `to->inherited`, the earliest of: what it holds if `keeps`, what `from` inherited if `from_inherits`,
//           and the own fault of `from`.
__global__ void inherit(Slots* to, u32 keeps, const Slots* from, u32 from_inherits, u64 wording) {
    if (keeps && to->inherited != NO_FAULT) return;
    if (from_inherits && from->inherited != NO_FAULT) {
        to->inherited = from->inherited, to->inherited_wording = from->inherited_wording;
    } else {
        to->inherited = wording == UNUSED ? NO_FAULT : from->own, to->inherited_wording = wording;
    }
}
