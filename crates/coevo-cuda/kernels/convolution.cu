// The dilated 3×3 convolution of a pair map, on tensor cores. The map is never unfolded or padded.
#include "tiles.cuh"

constexpr int THREADS = 128;
constexpr int TAPS = 9;

// The row of the pair that a tap of (i, j) meets, or −1 if that is off the map.
DEVICE int tapped(int i, int j, int tap, int side, int dilation) {
    i += (tap / 3 - 1) * dilation, j += (tap % 3 - 1) * dilation;
    return unsigned(i) < unsigned(side) && unsigned(j) < unsigned(side) ? i * side + j : -1;
}

// A warp makes N tiles of outputs for two tiles of pairs. The addends may be null.
template <int N, bool ALIGNED>
DEVICE void convolve(OUT(float) y, IN(float) x, IN(Fragment) weight, IN(float) bias,
                     IN(float) residual, int side, int inputs, int outputs, int dilation) {
    const int first = thread_number() / WARP * 2 * TILE + lane() / 4, depth = pieces(inputs, TILE);
    int i[4], j[4];
    UNROLLED(r, 4) i[r] = (first + 8 * r) / side, j[r] = (first + 8 * r) % side;
    weight += blockIdx.y * N * WARP + lane();

    Tile sums[2][N] = {};
#pragma unroll 1
    for (int tap = 0; tap < TAPS; tap++) {
        const float* rows[4];
        int widths[4];  // A row off the map is empty, and so reads as zeros.
        UNROLLED(r, 4) {
            const int source = tapped(i[r], j[r], tap, side, dilation);
            rows[r] = x + Size(max(source, 0)) * inputs, widths[r] = source < 0 ? 0 : inputs;
        }
#pragma unroll(ALIGNED ? N : 1)
        for (int k = 0; k < depth; k++, weight += gridDim.y * N * WARP) {
            auto row = [&](int r) { return load(rows[r], k * TILE + quad_column(), widths[r], ALIGNED); };
            const Fragment pairs[2] = {fragment(row(0), row(1)), fragment(row(2), row(3))};
            UNROLLED(n, N) UNROLLED(m, 2) sums[m][n].add(pairs[m], weight[n * WARP]);
        }
    }

    UNROLLED(r, 4) if (i[r] < side) UNROLLED(n, N) {
        const Size start = Size(first + 8 * r) * outputs;
        const int column = (blockIdx.y * N + n) * TILE + quad_column();
        Quad sum = sums[r / 2][n].quad(r % 2);
        if (bias) sum = sum + load(bias, column, outputs, ALIGNED);
        if (residual) sum = sum + load(residual + start, column, outputs, ALIGNED);
        store(y + start, column, outputs, sum);
    }
}

#define CONVOLVE(name, N, ALIGNED)                                                            \
    KERNEL(THREADS) name(OUT(float) y, IN(float) x, IN(Fragment) weight, IN(float) bias,      \
                         IN(float) residual, int side, int inputs, int outputs, int dilation) { \
        convolve<N, ALIGNED>(y, x, weight, bias, residual, side, inputs, outputs, dilation);  \
    }
CONVOLVE(convolve_48, 3, true)
CONVOLVE(convolve_64, 4, true)
CONVOLVE(convolve_unaligned, 1, false)

// A warp takes one tap, 32 inputs and 32 outputs through a share of the map's lines.
//
// The sum runs over pairs, so a lane reads four channels of each of four pairs. That gives it the
// rows 4g + 2m and 4g + 2m + 1 of two tiles m, in place of the rows g and g + 8.
KERNEL(TAPS * WARP) convolution_weight_gradient(OUT(float) shares, IN(float) x, IN(float) dy,
                                                int side, int inputs, int outputs, int dilation) {
    const int tap = warp(), input = blockIdx.y * 2 * TILE, output = blockIdx.z * 2 * TILE;
    Tile sums[2][2] = {};
    for (int i = blockIdx.x; i < side; i += gridDim.x) {
        for (int first = 0; first < side; first += TILE) {
            Quad left[4] = {}, right[4] = {};
            UNROLLED(p, 4) {
                const int j = first + quad_column() + p, source = tapped(i, j, tap, side, dilation);
                if (j >= side || source < 0) continue;
                left[p] = load(x + Size(source) * inputs, input + lane() / 4 * 4, inputs);
                right[p] = load(dy + (Size(i) * side + j) * outputs, output + lane() / 4 * 4, outputs);
            }
            auto turned = [](Quad(&pairs)[4], int m) {
                return fragment(quad_of([&](int p) { return pairs[p][2 * m]; }),
                                quad_of([&](int p) { return pairs[p][2 * m + 1]; }));
            };
            UNROLLED(m, 2) UNROLLED(n, 2) sums[m][n].add(turned(left, m), turned(right, n));
        }
    }

    shares += (Size(blockIdx.x) * TAPS + tap) * inputs * outputs;
    auto channel = [](int tile, int at) { return at % 8 * 4 + 2 * tile + at / 8; };
    UNROLLED(m, 2) UNROLLED(n, 2) UNROLLED(e, 8) {
        const int row = input + channel(m, tile_row(e)), column = output + channel(n, tile_column(e));
        if (row < inputs && column < outputs) shares[row * outputs + column] = sums[m][n][e];
    }
}
