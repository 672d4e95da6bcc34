// One evaluation of the operator, and its gradients. fused.py builds and calls this.
//
// GroupNorm needs a layer's whole output before it can go on, so there is one pass over the grid
// per layer. A pass takes a tile of cells through the norm and GELU of the layer below and then
// through its own matrix product, while that tile is in the cache. `d_x` is the gradient of x.
//
// Layer 0 is the stencil and the lift in one. Odd layers widen, and even ones narrow and add to
// the residual stream. The last is the output layer, which has no norm.

#include "gelu.h"
#include "norm.h"
#include "products.h"
#include "stencil.h"
#include "tape.h"

namespace {

constexpr long LEAST_TILES_PER_THREAD = 4;
constexpr long CELLS_AHEAD = 16;  // How early a loop with little arithmetic asks for its rows.

long smaller(long a, long b) { return a < b ? a : b; }
long larger(long a, long b) { return a > b ? a : b; }

struct Layer {
    long inputs, outputs;
    long weight, bias, scale, shift;  // Their places in θ.
};

// What one thread needs for its share of the tiles.
struct Worker {
    Matrix input, d_input, slope, output, room, boxes, by_channel;
    std::vector<Sums> sums;
    Matrix d_weight{0, 0}, d_bias{0, 0};
    std::vector<Real> d_inputs;

    Worker(long channels, long taps)
        : input(TILE, channels), d_input(TILE, channels), slope(TILE, channels),
          output(TILE, channels), room(TILE + channels, channels), boxes(taps, TILE),
          by_channel(channels, TILE),
          sums(vectors_for(channels) * LANES) {}
};

struct Tile {
    Worker& worker;
    long first, cells;
};

struct Sample {
    const Real *inputs, *theta;
    Tape tape;
};

class Operator {
public:
    explicit Operator(const Plan& plan) : plan(plan), last(2 * plan.blocks + 1) {
        for (long number = 0, inputs = plan.taps, at = 0; number <= last; ++number) {
            const long outputs = number == last ? plan.fields : plan.width * (1 + number % 2);
            const long bias = at + outputs * inputs;
            layers.push_back({inputs, outputs, at, bias, bias + outputs, bias + 2 * outputs});
            inputs = outputs;
            at = bias + 3 * outputs;
        }
        const long threads = smaller(plan.threads, plan.tiles() / LEAST_TILES_PER_THREAD);
        for (long thread = 0; thread < larger(threads, 1); ++thread)
            workers.emplace_back(larger(2 * plan.width, plan.fields), plan.taps);
    }

    // With no `rate` to write, this only fills the tape.
    void forward(const Sample& sample, Real* rate) {
        for (long number = 0; number < last + (rate != nullptr); ++number) {
            const Layer& layer = layers[number];
            const Matrix weight = matrix_of(sample.theta + layer.weight, layer.inputs,
                                            layer.outputs, /*transposed=*/true);
            const Matrix bias = matrix_of(sample.theta + layer.bias, 1, layer.outputs);
            const Matrix affine = number ? norm(sample, number - 1).as_affine() : Matrix(0, 0);
            each_tile([&](const Tile& tile) {
                const Rows input = input_of<false>(sample, number, affine, tile);
                const Rows raw = number < last ? sample.tape.raw(number, tile.first)
                                               : tile.worker.output.as(plan.fields);
                multiply_in(number, tile, {input, number == 0, weight, tile.cells, layer.inputs,
                                           {bias.data, 0}, raw});
                if (number < last) return add_moments(raw, tile.cells, tile.worker.sums.data());
                for (long field = 0; field < plan.fields; ++field)
                    for (long cell = 0; cell < tile.cells; ++cell)
                        rate[field * plan.cells + tile.first + cell] = raw.at(cell, field);
            });
            if (number < last) norm(sample, number).set_moments(take_sums().data());
        }
    }

    // `d_tape` holds the gradients of the stream, and of one norm's output at a time.
    void backward(const Sample& sample, const Real* d_rate, const Tape& d_tape, Real* d_inputs,
                  Real* d_theta) {
        for (long number = last; number >= 0; --number) {
            const Layer& layer = layers[number];
            const Matrix weight =
                matrix_of(sample.theta + layer.weight, layer.outputs, layer.inputs);
            const Matrix affine = number ? norm(sample, number - 1).as_affine() : Matrix(0, 0);
            const Matrix pullback =
                number < last ? finish_norm_gradients(sample, number, d_theta) : Matrix(0, 0);
            for (Worker& worker : workers) {
                worker.d_weight = Matrix(layer.inputs, layer.outputs);
                worker.d_bias = Matrix(1, layer.outputs);
                if (!number) worker.d_inputs.assign(d_inputs ? plan.input_size : 0, 0);
            }
            each_tile([&](const Tile& tile) {
                Worker& worker = tile.worker;
                const Rows d_raw = number < last
                                       ? before_norm(sample, number, pullback, d_tape, tile)
                                       : by_cell(d_rate, tile);
                const Rows input = input_of<true>(sample, number, affine, tile);
                add_rows(d_raw, tile.cells, worker.d_bias);
                multiply_in(number, tile, {input, number > 0, d_raw, layer.inputs, tile.cells,
                                           worker.d_weight, worker.d_weight});
                if (!number) return d_inputs ? before_stencil(weight, d_raw, tile) : void();
                const bool reads_stream = number % 2;
                const Rows d_input =
                    reads_stream ? d_tape.stream(0, tile.first) : worker.d_input.as(layer.inputs);
                const Rows start = reads_stream && number < last ? d_input : Rows{};
                multiply_in(number, tile,
                            {d_raw, false, weight, tile.cells, layer.outputs, start, d_input});
                before_gelu(sample, number - 1, d_input, d_tape, tile);
            });
            for (const Worker& worker : workers)
                for (long out = 0; out < layer.outputs; ++out) {
                    d_theta[layer.bias + out] += worker.d_bias.at(0, out);
                    Real* row = d_theta + layer.weight + out * layer.inputs;
                    for (long in = 0; in < layer.inputs; ++in)
                        row[in] += worker.d_weight.at(in, out);
                }
        }
        for (const Worker& worker : workers)
            for (long at = 0; d_inputs && at < plan.input_size; ++at)
                d_inputs[at] += worker.d_inputs[at];
    }

private:
    const Plan& plan;
    const long last;
    std::vector<Layer> layers;
    std::vector<Worker> workers;

    // Each worker has fixed tiles, so sums come out the same however the threads are scheduled.
    template <class Work>
    void each_tile(Work work) {
        const long count = workers.size(), tiles = plan.tiles();
#pragma omp parallel for if (count > 1)
        for (long w = 0; w < count; ++w)
            for (long tile = tiles * w / count; tile < tiles * (w + 1) / count; ++tile)
                work({workers[w], tile * TILE, smaller(TILE, plan.cells - tile * TILE)});
    }

    // Only the blocks may lose precision: the stencil takes differences of nearly equal numbers.
    void multiply_in(long number, const Tile& tile, const Product& product) const {
        if (number == 0 || number == last) return multiply(product);
        multiply_mixed(product, tile.worker.room.data);
    }

    Norm norm(const Sample& sample, long number) const {
        const Layer& layer = layers[number];
        return {layer.outputs, plan.groups, plan.cells, sample.theta + layer.scale,
                sample.theta + layer.shift, sample.tape.moments(number)};
    }

    std::vector<Sums> take_sums() {
        std::vector<Sums> totals(workers[0].sums.size());
        for (Worker& worker : workers)
            for (unsigned long c = 0; c < totals.size(); ++c) {
                totals[c].first += worker.sums[c].first;
                totals[c].second += worker.sums[c].second;
                worker.sums[c] = {};
            }
        return totals;
    }

    // Layer 0's is transposed: its rows are the stencil's taps.
    template <bool BACKWARD>
    Rows input_of(const Sample& sample, long number, Rows affine, const Tile& tile) const {
        if (number) return activate<BACKWARD>(sample, number - 1, affine, tile);
        gather(plan, tile.first, tile.cells, sample.inputs, tile.worker.boxes);
        return tile.worker.boxes;
    }

    // Each `before_x` takes the gradient of x's output back to its input.
    void before_stencil(Rows weight, Rows d_raw, const Tile& tile) const {
        const Rows by_channel = tile.worker.by_channel, d_boxes = tile.worker.boxes;
        for (long cell = 0, cells = tile.cells, width = plan.width; cell < cells; ++cell)
#pragma GCC unroll 8
            for (long c = 0; c < width; ++c) by_channel.at(c, cell) = d_raw.at(cell, c);
        multiply({weight, true, by_channel, plan.taps, plan.width, {}, d_boxes});
        scatter(plan, tile.first, tile.cells, d_boxes, tile.worker.d_inputs.data());
    }

    // What a layer passes on: GELU of its norm, and the stream if it adds to that.
    template <bool BACKWARD>
    Rows activate(const Sample& sample, long number, Rows affine, const Tile& tile) const {
        const Rows raw = sample.tape.raw(number, tile.first);
        const Rows slope = {tile.worker.slope.data, raw.vectors};
        const bool even = number % 2 == 0, adds = even && number > 0;
        const Rows earlier = adds ? sample.tape.stream(number - 2, tile.first) : Rows{};
        const Rows output = !BACKWARD && even && number + 1 < last
                                ? sample.tape.stream(number, tile.first)
                                : Rows{tile.worker.input.data, raw.vectors};
        for (long cell = 0, cells = tile.cells; cell < cells; ++cell)
            for (long v = 0; v < raw.vectors; ++v) {
                __builtin_prefetch(raw[cell + TILE] + v, 0, 2);
                if (adds) __builtin_prefetch(earlier[cell + TILE] + v, 0, 2);
                const Gelu at = gelu(raw[cell][v] * affine[0][v] + affine[1][v]);
                output[cell][v] = adds ? at.value + earlier[cell][v] : at.value;
                if (BACKWARD) slope[cell][v] = at.slope;
            }
        return output;
    }

    void before_gelu(const Sample& sample, long number, Rows d_output, const Tape& d_tape,
                     const Tile& tile) const {
        const Rows raw = sample.tape.raw(number, tile.first), moments = sample.tape.moments(number);
        const Rows slope = {tile.worker.slope.data, raw.vectors};
        const Rows d_normed = d_tape.raw(number, tile.first);
        const Rows sums = {tile.worker.room.data, raw.vectors};  // As in `Sums`, for this tile.
        for (long v = 0; v < raw.vectors; ++v) sums[0][v] = sums[1][v] = Vector{};
        for (long cell = 0, cells = tile.cells; cell < cells; ++cell)
            for (long v = 0; v < raw.vectors; ++v) {
                const Vector gradient = d_output[cell][v] * slope[cell][v];
                d_normed[cell][v] = gradient;
                sums[0][v] += gradient;
                sums[1][v] += gradient * (raw[cell][v] - moments[0][v]);
            }
        for (long v = 0; v < raw.vectors; ++v) {
            const Vector sum = sums[0][v], products = sums[1][v] * moments[1][v];
            for (long lane = 0; lane < LANES; ++lane) {
                tile.worker.sums[v * LANES + lane].first += sum[lane];
                tile.worker.sums[v * LANES + lane].second += products[lane];
            }
        }
    }

    Matrix finish_norm_gradients(const Sample& sample, long number, Real* d_theta) {
        const Layer& layer = layers[number];
        const std::vector<Sums> totals = take_sums();
        for (long c = 0; c < layer.outputs; ++c) {
            d_theta[layer.shift + c] = totals[c].first;
            d_theta[layer.scale + c] = totals[c].second;
        }
        return norm(sample, number).pullback(totals.data());
    }

    Rows before_norm(const Sample& sample, long number, Rows pullback, const Tape& d_tape,
                     const Tile& tile) const {
        const Rows raw = sample.tape.raw(number, tile.first), moments = sample.tape.moments(number);
        const Rows d_normed = d_tape.raw(number, tile.first);
        const Rows d_raw = {tile.worker.output.data, raw.vectors};
        for (long cell = 0, cells = tile.cells; cell < cells; ++cell)
            for (long v = 0; v < raw.vectors; ++v) {
                __builtin_prefetch(raw[cell + CELLS_AHEAD] + v);
                __builtin_prefetch(d_normed[cell + CELLS_AHEAD] + v);
                d_raw[cell][v] = d_normed[cell][v] * pullback[0][v] +
                                 (raw[cell][v] - moments[0][v]) * pullback[1][v] + pullback[2][v];
            }
        return d_raw;
    }

    Rows by_cell(const Real* by_field, const Tile& tile) const {
        const Rows rows = tile.worker.output.as(plan.fields);
        for (long cell = 0; cell < tile.cells; ++cell) {
            rows[cell][rows.vectors - 1] = Vector{};
            for (long field = 0; field < plan.fields; ++field)
                rows.at(cell, field) = by_field[field * plan.cells + tile.first + cell];
        }
        return rows;
    }
};

Vector* aligned(Real* memory) {
    return (Vector*)(((unsigned long)memory + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES);
}

}  // namespace

// In numbers, with a vector to spare for aligning it.
extern "C" long tape_size(const Plan* plan, long kept) {
    return (Tape{*plan, kept != 0, nullptr}.size() + 1) * LANES;
}

// `tapes` holds one for each sample if they are `kept`, and else one for all.
extern "C" void forward(const Plan* plan, long batch, const Real* inputs, const Real* theta,
                        Real* tapes, long kept, Real* rate) {
    Operator network(*plan);
    for (long n = 0; n < batch; ++n) {
        const Tape tape = {*plan, kept != 0, aligned(tapes + kept * n * tape_size(plan, kept))};
        network.forward({inputs + n * plan->input_size, theta + n * plan->theta_size, tape},
                        rate + n * plan->fields * plan->cells);
    }
}

// If no tapes were `kept`, `tapes` is room to make them again, one at a time. `scratch` has the
// size of a tape that is not kept. The gradients start as zeros, and `d_inputs` may be null.
extern "C" void backward(const Plan* plan, long batch, const Real* inputs, const Real* theta,
                         Real* tapes, long kept, Real* scratch, const Real* d_rate, Real* d_inputs,
                         Real* d_theta) {
    Operator network(*plan);
    for (long n = 0; n < batch; ++n) {
        const Tape tape = {*plan, true, aligned(tapes + kept * n * tape_size(plan, true))};
        const Sample sample = {inputs + n * plan->input_size, theta + n * plan->theta_size, tape};
        if (!kept) network.forward(sample, nullptr);
        network.backward(sample, d_rate + n * plan->fields * plan->cells,
                         {*plan, false, aligned(scratch)},
                         d_inputs ? d_inputs + n * plan->input_size : nullptr,
                         d_theta + n * plan->theta_size);
    }
}
