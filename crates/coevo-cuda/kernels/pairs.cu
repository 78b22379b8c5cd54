// Kernels on pair maps, whose row i·side + j is about the pair (i, j).
#include "quads.cuh"

// y may be x.
KERNEL(BLOCK) add_outer(float* y, const float* x, IN(float) first, IN(float) second, int side,
                        int width) {
    const Place place(thread_number(), width);
    if (place.row >= side * side) return;
    place.set(y, place.in(x) + place.in(first, place.row / side) + place.in(second, place.row % side));
}

// factor·(x[i, j] + x[j, i]) + shift.
KERNEL(BLOCK) symmetrise(OUT(float) y, IN(float) x, int side, int width, float factor, float shift) {
    const Place place(thread_number(), width);
    if (place.row >= side * side) return;
    const Quad sum = place.in(x) + place.in(x, place.row % side * side + place.row / side);
    place.set(y, quad_of([&](int i) { return factor * sum[i] + shift; }));
}

// A block turns a 32×32 square in shared memory, so that it both reads and writes along rows.
KERNEL(BLOCK) transpose(OUT(float) y, IN(float) x, int rows, int columns) {
    constexpr int WARPS = BLOCK / WARP;
    SHARED(float, square, [WARP][WARP + 1]);
    const int across = pieces(columns, WARP);
    const int top = blockIdx.x / across * WARP, left = blockIdx.x % across * WARP;
    UNROLLED(step, WARP / WARPS) {
        const int at = step * WARPS + warp(), row = top + at, column = left + lane();
        if (row < rows && column < columns) square[at][lane()] = x[Size(row) * columns + column];
    }
    __syncthreads();
    UNROLLED(step, WARP / WARPS) {
        const int at = step * WARPS + warp(), row = top + lane(), column = left + at;
        if (row < rows && column < columns) y[Size(column) * rows + row] = square[lane()][at];
    }
}
