// Vectors as wide as the processor's, and matrices whose rows are made of them.
#pragma once

#include <vector>

using Real = REAL;

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif
constexpr long LANES = VECTOR_BYTES / sizeof(Real);

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));

constexpr long vectors_for(long count) { return (count + LANES - 1) / LANES; }

// A view of a matrix. Its rows are padded with zeros to `vectors` whole vectors.
struct Rows {
    Vector* data;
    long vectors;

    Vector* operator[](long row) const { return data + row * vectors; }
    Real& at(long row, long column) const { return ((Real*)(*this)[row])[column]; }
};

// A matrix that owns its memory, and starts as zeros.
struct Matrix : Rows {
    Matrix(long rows, long columns) : storage(rows * vectors_for(columns)) {
        data = storage.data();
        vectors = vectors_for(columns);
    }
    Matrix(Matrix&&) = default;
    Matrix& operator=(Matrix&&) = default;

    // The same memory as scratch space for narrower rows.
    Rows as(long columns) const { return {data, vectors_for(columns)}; }

private:
    std::vector<Vector> storage;
};

// From numbers that are stored row by row, or column by column if `transposed`.
inline Matrix matrix_of(const Real* values, long rows, long columns, bool transposed = false) {
    Matrix matrix(rows, columns);
    for (long r = 0; r < rows; ++r)
        for (long c = 0; c < columns; ++c)
            matrix.at(r, c) = values[transposed ? c * rows + r : r * columns + c];
    return matrix;
}

inline void add_rows(Rows matrix, long rows, Rows total) {
    for (long v = 0; v < matrix.vectors; ++v) {
        Vector sum = {};
        for (long row = 0; row < rows; ++row) sum += matrix[row][v];
        total[0][v] += sum;
    }
}
