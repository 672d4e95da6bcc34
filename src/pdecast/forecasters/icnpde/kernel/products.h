// Products of matrices that are small enough to stay in the cache.
#pragma once

#include "vectors.h"

#ifdef __AVX512BF16__
#include <immintrin.h>
#endif

// result = start + left × right. `start` may be null, the result, or one row of zero `vectors`.
struct Product {
    Rows left;
    bool left_transposed;
    Rows right;
    long rows, depth;
    Rows start, result;
};

struct Exact {
    static Vector add_product(Vector sum, Real left, Vector right) { return sum + left * right; }
};

// A block of the result, which stays in registers until it is complete.
template <class Arithmetic, int ROWS, int VECTORS>
inline void multiply_block(const Product& product, long row, long column) {
    const long stride = product.left.vectors * LANES, right_stride = product.right.vectors;
    const long per_row = product.left_transposed ? 1 : stride;
    const long per_step = product.left_transposed ? stride : 1;
    const Real* left = (const Real*)product.left.data + row * per_row;
    const Vector* right = product.right.data + column;
    Vector sums[ROWS][VECTORS] = {};
    long steps = product.depth;
    do {
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r)
#pragma GCC unroll 8
            for (int v = 0; v < VECTORS; ++v)
                sums[r][v] = Arithmetic::add_product(sums[r][v], left[r * per_row], right[v]);
        left += per_step;
        right += right_stride;
    } while (--steps);
    const Rows start = product.start, result = product.result;
#pragma GCC unroll 8
    for (int r = 0; r < ROWS; ++r)
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v)
            result[row + r][column + v] =
                start.data ? sums[r][v] + start[row + r][column + v] : sums[r][v];
}

template <class Arithmetic, int VECTORS>
void multiply_panel(const Product& product, long column) {
    long row = 0;
    for (; row + 6 <= product.rows; row += 6)
        multiply_block<Arithmetic, 6, VECTORS>(product, row, column);
    for (; row + 4 <= product.rows; row += 4)
        multiply_block<Arithmetic, 4, VECTORS>(product, row, column);
    for (; row + 2 <= product.rows; row += 2)
        multiply_block<Arithmetic, 2, VECTORS>(product, row, column);
    if (row < product.rows) multiply_block<Arithmetic, 1, VECTORS>(product, row, column);
}

template <class Arithmetic = Exact>
void multiply(const Product& product) {
    const long vectors = product.result.vectors;
    long column = 0;
    if constexpr (VECTOR_BYTES == 64)  // Narrower instruction sets have too few registers.
        for (; column + 4 <= vectors; column += 4) multiply_panel<Arithmetic, 4>(product, column);
    for (; column + 2 <= vectors; column += 2) multiply_panel<Arithmetic, 2>(product, column);
    if (column < vectors) multiply_panel<Arithmetic, 1>(product, column);
}

#ifdef __AVX512BF16__

// Each lane holds two bfloat16 numbers, for consecutive steps of the sum.
struct Paired {
    static Vector add_product(Vector sum, Real left, Vector right) {
        return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(left), (__m512bh)right);
    }
};

inline Rows pair_rows(Rows matrix, long rows, Vector* room) {
    typedef unsigned short Halves __attribute__((vector_size(VECTOR_BYTES)));
    const Halves in_turn = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                            8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    const Rows paired = {room, matrix.vectors};
    for (long row = 0; row < rows; row += 2)
        for (long v = 0; v < matrix.vectors; ++v) {
            Vector next = row + 1 < rows ? matrix[row + 1][v] : Vector{};
            __m512i both = (__m512i)_mm512_cvtne2ps_pbh(next, matrix[row][v]);
            paired[row / 2][v] = (Vector)_mm512_permutexvar_epi16((__m512i)in_turn, both);
        }
    return paired;
}

inline Rows pair_columns(Rows matrix, long rows, Vector* room) {
    const Rows paired = {room, (matrix.vectors + 1) / 2};
    for (long row = 0; row < rows; ++row)
        for (long v = 0; v < matrix.vectors; v += 2) {
            Vector next = v + 1 < matrix.vectors ? matrix[row][v + 1] : Vector{};
            paired[row][v / 2] = (Vector)_mm512_cvtne2ps_pbh(next, matrix[row][v]);
        }
    return paired;
}

// Rounds both factors to bfloat16, into `room`, and sums in float32.
inline void multiply_mixed(Product product, Vector* room) {
    const long pairs = (product.depth + 1) / 2;
    product.right = pair_rows(product.right, product.depth, room);
    product.left = product.left_transposed
                       ? pair_rows(product.left, product.depth, product.right[pairs])
                       : pair_columns(product.left, product.rows, product.right[pairs]);
    product.depth = pairs;
    multiply<Paired>(product);
}

#else

inline void multiply_mixed(const Product& product, Vector*) { multiply(product); }

#endif
