// Sums down columns, in a fixed order and with no atomics.
#pragma once
#include "common.cuh"

// Sums term(band, row, column) over the rows, for each band and column.
//
// A block takes a strip of blockDim.x columns of one band, and one of gridDim.y shares of its rows.
// `out` gets a row for each band and share, which a second launch adds up.
template <class Term> DEVICE void sum_columns(OUT(float) out, int rows, int columns, Term term) {
    SHARED(float, partial, [BLOCK]);
    const int strips = pieces(columns, blockDim.x), band = blockIdx.x / strips;
    const int column = blockIdx.x % strips * blockDim.x + threadIdx.x;
    const int own = threadIdx.y * blockDim.x + threadIdx.x, step = gridDim.y * blockDim.y;

    float sum = 0;
    if (column < columns) {
#pragma unroll 8
        for (int row = blockIdx.y * blockDim.y + threadIdx.y; row < rows; row += step)
            sum += term(band, row, column);
    }
    partial[own] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && column < columns) {
        for (int other = own + blockDim.x; other < BLOCK; other += blockDim.x) sum += partial[other];
        out[(Size(band) * gridDim.y + blockIdx.y) * columns + column] = sum;
    }
}
