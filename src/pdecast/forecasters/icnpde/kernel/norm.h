// GroupNorm, split into sums over each tile and the few numbers that follow from their totals.
#pragma once

#include "vectors.h"

constexpr double NORM_EPSILON = 1e-5;

// Per channel, over cells. Forwards: of the values, and of their squares. Backwards: of the
// gradients, and of their products with the standardised values.
struct Sums {
    double first, second;
};

inline void add_moments(Rows raw, long cells, Sums* totals) {
    for (long v = 0; v < raw.vectors; ++v) {
        // Measured from one of the values, a small variance survives a large mean.
        const Vector origin = raw[0][v];
        Vector sum = {}, squares = {};
        for (long cell = 0; cell < cells; ++cell) {
            const Vector away = raw[cell][v] - origin;
            sum += away;
            squares += away * away;
        }
        for (long lane = 0; lane < LANES; ++lane) {
            const double from = origin[lane], whole = sum[lane] + cells * from;
            totals[v * LANES + lane].first += whole;
            totals[v * LANES + lane].second += squares[lane] + from * (whole + sum[lane]);
        }
    }
}

struct Norm {
    long channels, groups, cells;
    const Real *scale, *shift;
    Rows moments;

    Real& mean(long channel) const { return moments.at(0, channel); }
    Real& inverse_deviation(long channel) const { return moments.at(1, channel); }

    void set_moments(const Sums* totals) const {
        for (long v = 0; v < moments.vectors; ++v) moments[0][v] = moments[1][v] = Vector{};
        each_group([&](long c) { return totals[c]; }, [&](long c, Sums means) {
            const double variance = means.second - means.first * means.first;
            mean(c) = means.first;
            inverse_deviation(c) = 1 / __builtin_sqrt(variance + NORM_EPSILON);
        });
    }

    // The norm's output is raw × row 0 + row 1.
    Matrix as_affine() const {
        Matrix affine(2, channels);
        for (long c = 0; c < channels; ++c) {
            affine.at(0, c) = inverse_deviation(c) * scale[c];
            affine.at(1, c) = shift[c] - mean(c) * affine.at(0, c);
        }
        return affine;
    }

    // The gradient of raw is that of the norm's output × row 0 + (raw - mean) × row 1 + row 2.
    Matrix pullback(const Sums* totals) const {
        Matrix factors(3, channels);
        each_group(
            [&](long c) { return Sums{scale[c] * totals[c].first, scale[c] * totals[c].second}; },
            [&](long c, Sums means) {
                const double inverse = inverse_deviation(c);
                factors.at(0, c) = inverse * scale[c];
                factors.at(1, c) = -inverse * inverse * means.second;
                factors.at(2, c) = -inverse * means.first;
            });
        return factors;
    }

private:
    // Tells `use` each channel's means of `term`, over its group and all cells.
    template <class Term, class Use>
    void each_group(Term term, Use use) const {
        const long size = channels / groups;
        for (long start = 0; start < channels; start += size) {
            Sums means = {};
            for (long c = start; c < start + size; ++c) {
                means.first += term(c).first / (size * cells);
                means.second += term(c).second / (size * cells);
            }
            for (long c = start; c < start + size; ++c) use(c, means);
        }
    }
};
