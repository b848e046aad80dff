// The step that a particle wants next. leapfrog/criterion.rs explains it.
#pragma once
#include "nearkin-nbody/leapfrog/criterion.rs"
#include "nearkin-sfc/space/vector.cuh"

namespace nearkin {

// What a particle's step did.
struct Taken {
    u32 level;
    double distance;
    Vec3<double> whole[2], external[2];  // its acceleration before and after
};

struct Criterion {
    Criterion_FIELDS;

    __device__ double wanted(const Taken& taken, double own, double before) const {
        const double size = fmax(pair_length(taken.whole[0]), pair_length(taken.whole[1])), pull = size * rate;
        const double softened = (softening + own) * plummer_share, nearest = sqrt(least_gm / size);
        if (double reach = fmax(softened, nearest); length == 0)
            return reach > 0 && size > 0 ? accuracy * sqrt(reach / pull) : infinity<double>();
        const double step = ldexp(length, -int(taken.level));
        auto by = [&](const Vec3<double>(&accelerations)[2], double softened, double nearest) {
            const double change = pair_length(accelerations[1] - accelerations[0]) / size;
            if (!(change > 0)) return infinity<double>();
            const double motion = taken.distance / change;
            const double least = SOFTENED_FLOOR * sqrt(fmin(softened, motion) / pull);
            const double floor =
                fmax(least, fmax(MASS_FLOOR * sqrt(nearest / pull), MOTION_FLOOR * sqrt(motion / pull)));
            const double seen = before > 0 ? change : fmax(change, fmin(sqrt(change), accuracy));
            const double plain = accuracy * fmax(step / seen, floor),
                         ahead = fmin(0.5 + 0.5 * plain / step, MOST_GROWTH);
            const double growth = (pair_length(accelerations[1]) - pair_length(accelerations[0])) / size;
            return fmax(fmax(plain * exp(-TREND * growth * ahead), accuracy * least),
                        change < LEAST_CHANGE * accuracy ? before : 0);
        };
        const double most = before > 0 ? MOST_GROWTH * before : MOST_TRIALS * step;
        return fmin(fmin(by(taken.whole, softened, nearest), by(taken.external, 0, 0)), most);
    }
};

}  // namespace nearkin
