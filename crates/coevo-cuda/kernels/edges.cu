// The edge update (PCP-GC-LM, eq. 4 and 5), in one pass over the pair map:
//
//   hidden = leak(x·into_hidden + hidden_bias + first[i] + second[j])
//   y = x·direct + hidden·from_hidden + bias
//
// The hidden layer goes from one product to the next in registers. The backward pass has the same
// form, with transposed weights, no addends, and the forward pass's hidden layer for the `signs`.
#include "tiles.cuh"

constexpr int THREADS = 128;

// x is up to four matrices side by side. Only the last may have a width that 4 does not divide.
struct Parts {
    const float *a, *b, *c, *d;
    int a_end, b_end, c_end, d_end;

    DEVICE Quad load_at(int row, int column) const {
        const bool late = column >= b_end, odd = column >= (late ? c_end : a_end);
        const int start = late ? (odd ? c_end : b_end) : (odd ? a_end : 0);
        const int width = (late ? (odd ? d_end : c_end) : (odd ? b_end : a_end)) - start;
        const float* part = late ? (odd ? d : c) : (odd ? b : a);
        return load(part + Size(row) * width, column - start, width);
    }
};

// A warp takes a tile of pairs, the whole hidden layer of at most N tiles, and N tiles of y.
template <int N>
DEVICE void update_edges(OUT(float) y, OUT(float) hidden, Parts x, IN(Fragment) into_hidden,
                         IN(Fragment) direct, IN(Fragment) from_hidden, IN(float) hidden_bias,
                         IN(float) first, IN(float) second, IN(float) bias, IN(float) signs,
                         int side, int width, int outputs, float slope) {
    const int top = thread_number() / WARP * TILE + lane() / 4, pairs = side * side;
    const int rows[2] = {min(top, pairs - 1), min(top + 8, pairs - 1)};
    const int own = blockIdx.y * N * WARP + lane(), step = gridDim.y * N * WARP;

    Tile layer[N] = {}, sums[N] = {};
#pragma unroll(N == 1 ? 4 : 1)
    for (int k = 0; k < pieces(x.d_end, TILE); k++) {
        const int column = k * TILE + quad_column();
        const Fragment edges = fragment(x.load_at(rows[0], column), x.load_at(rows[1], column));
        UNROLLED(n, N) {
            layer[n].add(edges, into_hidden[(k * N + n) * WARP + lane()]);
            sums[n].add(edges, direct[k * step + n * WARP + own]);
        }
    }

    UNROLLED(k, N) if (k * TILE < width) {
        const int column = k * TILE + quad_column();
        auto in = [&](const float* matrix, int row) {
            return load(matrix + Size(row) * width, column, width);
        };
        Quad active[2];
        UNROLLED(r, 2) {
            Quad z = layer[k].quad(r);
            if (!signs) z = z + in(hidden_bias, 0) + in(first, rows[r] / side) + in(second, rows[r] % side);
            const Quad sign = signs ? in(signs, rows[r]) : z;
            active[r] = quad_of([&](int i) { return leak(z[i], sign[i], slope); });
            if (blockIdx.y == 0 && top + 8 * r < pairs)
                store(hidden + Size(rows[r]) * width, column, width, active[r]);
        }
        const Fragment activated = fragment(active[0], active[1]);
        UNROLLED(n, N) sums[n].add(activated, from_hidden[k * step + n * WARP + own]);
    }

    UNROLLED(r, 2) if (top + 8 * r < pairs) UNROLLED(n, N) {
        const int column = (blockIdx.y * N + n) * TILE + quad_column();
        const Quad shift = bias ? load(bias, column, outputs) : Quad{};
        store(y + Size(rows[r]) * outputs, column, outputs, sums[n].quad(r) + shift);
    }
}

#define UPDATE_EDGES(name, N)                                                                      \
    KERNEL(THREADS) name(OUT(float) y, OUT(float) hidden, IN(float) a, IN(float) b, IN(float) c,   \
                         IN(float) d, int a_end, int b_end, int c_end, int d_end,                  \
                         IN(Fragment) into_hidden, IN(Fragment) direct, IN(Fragment) from_hidden,  \
                         IN(float) hidden_bias, IN(float) first, IN(float) second, IN(float) bias, \
                         IN(float) signs, int side, int width, int outputs, float slope) {         \
        update_edges<N>(y, hidden, {a, b, c, d, a_end, b_end, c_end, d_end}, into_hidden, direct,  \
                        from_hidden, hidden_bias, first, second, bias, signs, side, width,         \
                        outputs, slope);                                                           \
    }
UPDATE_EDGES(update_edges_16, 1)
UPDATE_EDGES(update_edges_128, 8)
