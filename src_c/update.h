/* One step of gradient ascent. */
#include "simd.h"

enum { PLAIN, MOMENTUM, ADAM };

INLINE void update_rows(const Optimizer o, const Update u, const int rule, const int centred) {
    for (ptrdiff_t row = 0; row < u.n_rows; row++) {
        if (u.counts && !u.counts[row]) continue;
        vec drift = splat(0);
        const vec visible_mean = splat(centred ? u.visible_mean[row] : 0);
        const vec visible_gradient = splat(centred ? u.visible_gradient[row] : 0);
        for (int i = 0; i < u.width; i += LANES) {
            const ptrdiff_t at = row * u.stride + i;
            vec direction = load(u.gradient + at);
            if (centred) { /* sum (v - m)(h - l) = sum vh - m sum h - l sum v */
                direction = multiply_add(-visible_mean, load(u.hidden_gradient + i), direction);
                direction = multiply_add(-visible_gradient, load(u.hidden_mean + i), direction);
            }
            if (rule == MOMENTUM) {
                direction = multiply_add(splat(o.momentum), load(u.velocity + at), direction);
                store(u.velocity + at, direction);
            } else if (rule == ADAM) {
                vec square = direction * direction;
                square = multiply_add(splat(o.square_momentum), load(u.square + at) - square, square);
                direction = multiply_add(splat(o.momentum), load(u.velocity + at) - direction, direction);
                store(u.square + at, square);
                store(u.velocity + at, direction);
                direction *= rough_inverse_root(square + 1e-16f);
            }
            const vec value = load(u.value + at);
            const vec step = multiply_add(splat(o.rate), direction, value * -o.shrink);
            store(u.value + at, value + step);
            if (centred) {
                drift = multiply_add(step, load(u.hidden_mean + i), drift);
                store(u.hidden_drift + i, multiply_add(step, visible_mean, load(u.hidden_drift + i)));
            }
        }
        if (centred) u.visible_drift[row] = lane_sum(drift);
    }
}

static void update(const Optimizer *o, const Update *u) {
#define RULE(rule) (u->visible_mean ? update_rows(*o, *u, rule, 1) : update_rows(*o, *u, rule, 0))
    if (o->adam) RULE(ADAM);
    else if (o->momentum) RULE(MOMENTUM);
    else RULE(PLAIN);
#undef RULE
}
