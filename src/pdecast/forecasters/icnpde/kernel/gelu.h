// GELU, x Φ(x), and its slope.
#pragma once

#include "vectors.h"

struct Gelu {
    Vector value, slope;
};

constexpr Real SQRT_HALF = 0.70710678118654752440, NORMAL_PEAK = 0.39894228040143267794;

template <int COUNT>
inline Vector polynomial(Vector x, const Real (&falling)[COUNT]) {
    Vector sum = x * falling[0] + falling[1];
#pragma GCC unroll 8
    for (int power = 2; power < COUNT; ++power) sum = sum * x + falling[power];
    return sum;
}

// 2^x for x <= 0 in float32. It stops at 2^-60, since denormal numbers are slow.
inline Vector power_of_two(Vector x) {
    typedef unsigned Bits __attribute__((vector_size(VECTOR_BYTES)));
    constexpr Real ROUNDER = 3 << 22;  // Adding this leaves the nearest integer in the low bits.
    x = x > -60 ? x : -60;
    Vector whole = x + ROUNDER;
    Vector of_fraction = polynomial(
        x - (whole - ROUNDER),
        {1.53533619e-4, 1.33988744e-3, 9.61843736e-3, 5.55033247e-2, 0.240226479, 0.693147203, 1});
    return (Vector)((Bits)of_fraction + ((Bits)whole << 23));
}

inline Gelu gelu(Vector x) {
    Vector below = {}, bell = {};  // Φ(x) and exp(-x²/2)
    if constexpr (sizeof(Real) == sizeof(float)) {
        // Abramowitz and Stegun 7.1.26, which puts Φ within 1e-7.
        bell = power_of_two(x * x * Real(-0.72134752044448170368));
        Vector t = 1 / (1 + (x > -x ? x : -x) * (Real(0.3275911) * SQRT_HALF));
        Vector tail = bell * t * polynomial(
            t, {0.5307027145, -0.7265760135, 0.7107068705, -0.142248368, 0.127414796});
        below = x > 0 ? 1 - tail : tail;
    } else {
        for (int lane = 0; lane < LANES; ++lane) {
            below[lane] = __builtin_erfc(-x[lane] * SQRT_HALF) / 2;
            bell[lane] = __builtin_exp(-x[lane] * x[lane] / 2);
        }
    }
    return {x * below, below + x * NORMAL_PEAK * bell};
}
