// The sizes of a problem, and where its activations lie in memory.
#pragma once

#include "vectors.h"

// Cells that go through a layer together. Six rows of a product are worked out at a time.
constexpr long TILE = 96;

// fused.py has the same fields, and explains them.
struct Plan {
    long fields, width, blocks, groups, cells, taps, input_size, theta_size, threads;
    const long *corners, *offsets;

    long narrow() const { return vectors_for(width); }
    long wide() const { return vectors_for(2 * width); }
    long tiles() const { return (cells + TILE - 1) / TILE; }
};

// What a forward pass leaves of one sample. Unless that is `kept` for a backward pass, each layer
// overwrites the last one's output. Rows are cells, from `first` on, and columns are channels.
struct Tape {
    const Plan& plan;
    bool kept;
    Vector* data;

    // A layer's output before its norm.
    Rows raw(long layer, long first) const {
        const long vectors = layer % 2 ? plan.wide() : plan.narrow();
        if (!kept) return {data + plane(plan.narrow()) + first * plan.wide(), vectors};
        const long before = layer / 2 * per_block() + layer % 2 * 2 * plan.narrow();
        return {data + plane(before) + first * vectors, vectors};
    }

    // The residual stream after an even layer that a block follows.
    Rows stream(long layer, long first) const {
        const long before = kept ? layer / 2 * per_block() + plan.narrow() : 0;
        return {data + plane(before) + first * plan.narrow(), plan.narrow()};
    }

    // For each channel: its group's mean in row 0, and the inverse of its deviation in row 1.
    Rows moments(long layer) const { return {data + layer * 2 * plan.wide(), plan.wide()}; }

    long size() const {
        return plane(plan.narrow() + (kept ? plan.blocks * per_block() : plan.wide()));
    }

private:
    long per_block() const { return 2 * plan.narrow() + plan.wide(); }
    long plane(long before) const {
        return (2 * plan.blocks + 1) * 2 * plan.wide() + plan.tiles() * TILE * before;
    }
};
