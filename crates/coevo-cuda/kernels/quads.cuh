// Rows of any width, four values at a time. A width that is a multiple of 4 gets 16-byte accesses.
#pragma once
#include "common.cuh"

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

struct Quad {
    float at[4];
    DEVICE float& operator[](int i) { return at[i]; }
    DEVICE float operator[](int i) const { return at[i]; }
};

// The values of a row from `column` on, with zeros past its `width`. In a hot loop, `aligned`
// should be a constant.
DEVICE Quad load(const float* row, Size column, Size width, bool aligned) {
    Quad quad = {};
    if (!aligned) {
        UNROLLED(i, 4) if (column + i < width) quad[i] = row[column + i];
    } else if (column < width) {
        const float4 x = *reinterpret_cast<const float4*>(row + column);
        quad = {{x.x, x.y, x.z, x.w}};
    }
    return quad;
}

DEVICE Quad load(const float* row, Size column, Size width) {
    return load(row, column, width, width % 4 == 0);
}

DEVICE void store(float* row, Size column, Size width, Quad x) {
    if (width % 4 != 0) {
        UNROLLED(i, 4) if (column + i < width) row[column + i] = x[i];
    } else if (column < width) {
        *reinterpret_cast<float4*>(row + column) = make_float4(x[0], x[1], x[2], x[3]);
    }
}

// The same, rounded to bf16.
DEVICE void store(unsigned short* row, Size column, Size width, Quad x) {
    if (width % 4 != 0) {
        UNROLLED(i, 4) if (column + i < width) row[column + i] = pack(x[i], 0.f);
    } else if (column < width) {
        *reinterpret_cast<uint2*>(row + column) = make_uint2(pack(x[0], x[1]), pack(x[2], x[3]));
    }
}

// The quad of value(0) to value(3).
template <class Value> DEVICE Quad quad_of(Value value) {
    return {{value(0), value(1), value(2), value(3)}};
}

DEVICE Quad operator+(Quad x, Quad y) {
    return quad_of([&](int i) { return x[i] + y[i]; });
}

// Where the quad of a `number` lies in a matrix.
struct Place {
    int row, column, width;

    DEVICE Place(unsigned number, int width) : width(width) {
        const unsigned quads = pieces(width, 4);
        row = number / quads, column = number % quads * 4;
    }
    DEVICE Quad in(const float* matrix) const { return in(matrix, row); }
    // The same columns of another row.
    DEVICE Quad in(const float* matrix, int other) const {
        return load(matrix + Size(other) * width, column, width);
    }
    template <class T> DEVICE void set(T* matrix, Quad x) const {
        store(matrix + Size(row) * width, column, width, x);
    }
};

// x where `sign` is positive, and slope·x elsewhere.
DEVICE float leak(float x, float sign, float slope) { return sign > 0 ? x : slope * x; }
DEVICE float sigmoid(float x) { return 1 / (1 + __expf(-x)); }
