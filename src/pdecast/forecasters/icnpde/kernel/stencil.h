// Copying the box of neighbours around each of a tile's cells. Rows are taps, and columns cells.
#pragma once

#include "tape.h"

typedef Real Unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));

// Calls `whole` for each vector of cells that lie side by side in memory, and `single` for others.
template <class Whole, class Single>
inline void each_run(const long* corners, long cells, Whole whole, Single single) {
    for (long cell = 0; cell < cells;) {
        const long end = cell + LANES - 1;
        const bool adjacent = end < cells && corners[end] - corners[cell] == LANES - 1;
        adjacent ? whole(cell, corners[cell]) : single(cell, corners[cell]);
        cell += adjacent ? LANES : 1;
    }
}

inline void gather(const Plan& plan, long first, long cells, const Real* inputs, Rows boxes) {
    const long taps = plan.taps, *offsets = plan.offsets;
    each_run(
        plan.corners + first, cells,
        [=](long cell, long corner) {
            for (long tap = 0; tap < taps; ++tap)
                *(Unaligned*)&boxes.at(tap, cell) = *(Unaligned*)&inputs[corner + offsets[tap]];
        },
        [=](long cell, long corner) {
            for (long tap = 0; tap < taps; ++tap)
                boxes.at(tap, cell) = inputs[corner + offsets[tap]];
        });
}

// The adjoint of `gather`, which adds to `inputs`. A tap at a time, since the next one overlaps it
// and would wait for each store.
inline void scatter(const Plan& plan, long first, long cells, Rows boxes, Real* inputs) {
    for (long tap = 0; tap < plan.taps; ++tap) {
        Real *to = inputs + plan.offsets[tap], *from = &boxes.at(tap, 0);
        each_run(
            plan.corners + first, cells,
            [=](long cell, long corner) { *(Unaligned*)&to[corner] += *(Unaligned*)&from[cell]; },
            [=](long cell, long corner) { to[corner] += from[cell]; });
    }
}
