// Products of 16×16 tiles on tensor cores.
//
// A factor is a "fragment": a tile in bf16, spread over a warp as mma's left operand. A matrix that
// is read many times is stored as fragments, so that a warp reads a tile in one instruction and
// needs neither shared memory nor barriers. The first-level cache does the sharing.
#pragma once
#include "quads.cuh"

constexpr int TILE = 16;
typedef uint4 Fragment;

// Where the element e of a lane's eight lies in a tile or a fragment.
DEVICE int tile_row(int e) { return lane() / 4 + e / 2 % 2 * 8; }
DEVICE int tile_column(int e) { return lane() % 4 * 2 + e % 2 + e / 4 * 8; }
// Which of a lane's two rows, and which of its four columns, that is.
DEVICE constexpr int own_row(int e) { return e / 2 % 2; }
DEVICE constexpr int own_column(int e) { return e % 2 + e / 4 * 2; }
DEVICE constexpr int element(int row, int column) { return 2 * row + column % 2 + column / 2 * 4; }

// Sums in f32.
struct Tile {
    float halves[2][4];

    DEVICE float& operator[](int e) { return halves[e / 4][e % 4]; }
    // Adds a·bᵀ.
    DEVICE void add(Fragment a, Fragment b) {
        mma(halves[0], a, b.x, b.z);
        mma(halves[1], a, b.y, b.w);
    }
    // One of the lane's two rows.
    DEVICE Quad quad(int row) {
        return quad_of([&](int column) { return (*this)[element(row, column)]; });
    }
};

// The fragment with the lane's two rows.
DEVICE Fragment fragment(Quad upper, Quad lower) {
    return make_uint4(pack(upper[0], upper[1]), pack(lower[0], lower[1]), pack(upper[2], upper[3]),
                      pack(lower[2], lower[3]));
}

DEVICE Fragment fragment(Tile tile) { return fragment(tile.quad(0), tile.quad(1)); }

// The fragment of value(row, column).
template <class Value> DEVICE Fragment fragment_of(Value value) {
    Tile tile;
    UNROLLED(e, 8) tile[e] = value(tile_row(e), tile_column(e));
    return fragment(tile);
}

DEVICE float element_of(Fragment a, int e) {
    const Bf16x2 pair = e < 2 ? a.x : e < 4 ? a.y : e < 6 ? a.z : a.w;
    return e % 2 ? high_half(pair) : low_half(pair);
}

// A lane's four columns are not neighbours. But a product does not mind the order of its terms, and
// its outputs follow the order of the weight's. So a lane can read and write the four neighbours
// from `quad_column` on, if the weight's rows and columns are taken in `quad_order`.
DEVICE int quad_column() { return lane() % 4 * 4; }
DEVICE int quad_order(int at) { return at % 8 / 2 * 4 + at % 2 + at / 8 * 2; }
