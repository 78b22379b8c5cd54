// Global attention (CoGANPPIS, eq. 1 to 3), for proteins of any lengths in one launch:
//
//   scoreᵢⱼ = keyⱼ + leak(zᵢⱼ)·q + r·priorᵢⱼ, with zᵢⱼ = (hᵢ ⊙ hⱼ)·W
//
// Since zᵢⱼ = hⱼ·(diag(hᵢ)·W), a warp keeps that small matrix in registers and streams the items
// through the tensor cores. No pair's hidden layer leaves the registers.
//
// Channels come in chunks of 64. With more than one (WIDE), the small matrix is made again as needed.
#include "tiles.cuh"

constexpr int WARPS = 4;
constexpr int CHUNK = 64;
constexpr int DEEP = CHUNK / TILE;
// A protein's fragments are filled up with zeros to a multiple of so many items.
constexpr int PADDING = 2 * TILE;

struct Protein {
    Size first_item, length, first_tile, first_pair;
};

// The third dimension of every grid is the protein. A lone one needs no table.
DEVICE Protein own_protein(const Protein* table, int items) {
    return table ? table[blockIdx.z] : Protein{0, items, 0, 0};
}

// Where a lane finds one of the DEEP fragments of a tile of items and a chunk of channels.
DEVICE Size fragment_at(Size tile, int chunk, int k, int chunks) {
    return ((tile * chunks + chunk) * DEEP + k) * WARP + lane();
}

// A tile of (diag(own)·W)ᵀ: hidden units × channels.
DEVICE Fragment scaled_weight(const float* own, const float* weight, int width, int unit, int channel) {
    return fragment_of([&](int row, int column) {
        const int n = unit + row, k = channel + column;
        return n < width && k < width ? own[k] * weight[k * width + n] : 0.f;
    });
}

// The items as fragments of items × channels and, unless `turned` is null, of channels × items.
KERNEL(DEEP * WARP) item_fragments(OUT(Fragment) plain, OUT(Fragment) turned, IN(float) items,
                                   IN(Protein) table, int count, int width) {
    const Protein protein = own_protein(table, count);
    if (blockIdx.x * TILE >= pieces(protein.length, PADDING) * PADDING) return;
    auto value = [&](int row, int column) {
        const int j = blockIdx.x * TILE + row, k = blockIdx.y * CHUNK + warp() * TILE + column;
        return j < protein.length && k < width ? items[(protein.first_item + j) * width + k] : 0.f;
    };
    const Size at = fragment_at(protein.first_tile + blockIdx.x, blockIdx.y, warp(), gridDim.y);
    plain[at] = fragment_of(value);
    if (turned) turned[at] = fragment_of([&](int row, int column) { return value(column, row); });
}

// A block makes one chunk of the output of one item i, and its warps share out the tiles of j. Each
// lane keeps an online softmax over its own rows, and these are joined at the end.
template <bool WIDE>
DEVICE void attend(OUT(float) output, float* weights, IN(float) items, IN(Fragment) fragments,
                   IN(float) keys, IN(float) weight, IN(float) readout, IN(float) prior_readout,
                   IN(float) prior, Protein protein, int width, float slope) {
    const int i = blockIdx.x, length = protein.length, chunks = WIDE ? gridDim.y : 1;
    if (i >= length) return;
    const float* own = items + (protein.first_item + i) * width;
    const float prior_factor = *prior_readout;
    const Size line = protein.first_pair + Size(i) * length;
    keys += protein.first_item, prior += line, weights += line;

    Fragment scaled[DEEP][DEEP];
    Quad q[DEEP];
    auto prepare = [&](int units, int chunk) {
        UNROLLED(n, DEEP) {
            const int unit = units * CHUNK + n * TILE;
            UNROLLED(k, DEEP) scaled[n][k] = scaled_weight(own, weight, width, unit, chunk * CHUNK + k * TILE);
            q[n] = quad_of([&](int c) {
                const int at = unit + tile_column(element(0, c));
                return at < width ? readout[at] : 0.f;
            });
        }
    };
    if (!WIDE) prepare(0, 0);

    float largest = LOWEST, total = 0;
    Quad mixed[DEEP] = {};
    for (int tile = warp(); tile * TILE < length; tile += WARPS) {
        Fragment others[DEEP];
        auto fetch = [&](int chunk) {
            UNROLLED(k, DEEP) others[k] = fragments[fragment_at(protein.first_tile + tile, chunk, k, chunks)];
        };
        const int j[2] = {tile * TILE + tile_row(0), tile * TILE + tile_row(2)};
        float scores[2], plain[2] = {}, absolute[2] = {};
        UNROLLED(r, 2) scores[r] = j[r] < length ? keys[j[r]] + prior_factor * prior[j[r]] : LOWEST;

        for (int units = 0; units < chunks; units++) {
            Tile z[DEEP] = {};
            for (int chunk = 0; chunk < chunks; chunk++) {
                if (WIDE) prepare(units, chunk);
                fetch(chunk);
                UNROLLED(k, DEEP) UNROLLED(n, DEEP) z[n].add(others[k], scaled[n][k]);
            }
            UNROLLED(n, DEEP) UNROLLED(e, 8) {
                plain[own_row(e)] += q[n][own_column(e)] * z[n][e];
                absolute[own_row(e)] += q[n][own_column(e)] * fabsf(z[n][e]);
            }
        }
        // 2·leak(z) = (1 + slope)·z + (1 − slope)·|z|, which takes no comparison.
        UNROLLED(r, 2) {
            scores[r] += 0.5f * lane_sum((1 + slope) * plain[r] + (1 - slope) * absolute[r], 4);
            if (blockIdx.y == 0 && lane() % 4 == r && j[r] < length) weights[j[r]] = scores[r];
        }

        const float before = largest;
        largest = fmaxf(largest, fmaxf(scores[0], scores[1]));
        const float kept = __expf(before - largest);
        const float powers[2] = {__expf(scores[0] - largest), __expf(scores[1] - largest)};
        total = total * kept + powers[0] + powers[1];
        if (WIDE) fetch(blockIdx.y);
        UNROLLED(k, DEEP) UNROLLED(c, 4) {
            mixed[k][c] = mixed[k][c] * kept + powers[0] * element_of(others[k], element(0, c)) +
                          powers[1] * element_of(others[k], element(1, c));
        }
    }

    SHARED(float, of_warp, [WARPS][CHUNK + 2]);
    constexpr int LARGEST = CHUNK, TOTAL = CHUNK + 1;
    const float warp_largest = lane_max(largest), kept = __expf(largest - warp_largest);
    total = lane_sum(total * kept, 8, 4);
    UNROLLED(k, DEEP) UNROLLED(c, 4) {
        const float sum = lane_sum(mixed[k][c] * kept, 8, 4);
        if (lane() < 4) of_warp[warp()][k * TILE + tile_column(element(0, c))] = sum;
    }
    if (lane() == 0) of_warp[warp()][LARGEST] = warp_largest, of_warp[warp()][TOTAL] = total;
    __syncthreads();

    float sum = total = 0;
    UNROLLED(w, WARPS) largest = fmaxf(largest, of_warp[w][LARGEST]);
    UNROLLED(w, WARPS) {
        const float factor = __expf(of_warp[w][LARGEST] - largest);
        total += factor * of_warp[w][TOTAL], sum += factor * of_warp[w][threadIdx.x % CHUNK];
    }
    const float inverse = 1 / total;
    const int channel = blockIdx.y * CHUNK + threadIdx.x;
    if (threadIdx.x < CHUNK && channel < width)
        output[(protein.first_item + i) * width + channel] = sum * inverse;
    if (blockIdx.y != 0) return;
#pragma unroll 4
    for (int j = threadIdx.x; j < length; j += WARPS * WARP)
        weights[j] = __expf(weights[j] - largest) * inverse;
}

#define ATTEND(name, WIDE)                                                                       \
    KERNEL(WARPS * WARP) name(OUT(float) output, float* weights, IN(float) items,                \
                              IN(Fragment) fragments, IN(float) keys, IN(float) weight,          \
                              IN(float) readout, IN(float) prior_readout, IN(float) prior,       \
                              IN(Protein) table, int count, int width, float slope) {            \
        attend<WIDE>(output, weights, items, fragments, keys, weight, readout, prior_readout,    \
                     prior, own_protein(table, count), width, slope);                            \
    }
ATTEND(global_attention, false)
ATTEND(global_attention_wide, true)

// Turns the gradient of the weights into that of the scores, a warp to a row. Each row also gives
// its part of the gradient of r.
KERNEL(WARPS * WARP) score_gradients(OUT(float) d, OUT(float) d_prior_readout, IN(float) weights,
                                     IN(float) prior, IN(Protein) table, int count) {
    const Protein protein = own_protein(table, count);
    const int i = thread_number() / WARP, length = protein.length;
    if (i >= length) return;
    const Size line = protein.first_pair + Size(i) * length;
    d += line, weights += line, prior += line;
    float mean = 0, with_prior = 0;
#pragma unroll 8
    for (int j = lane(); j < length; j += WARP) mean += weights[j] * d[j];
    mean = lane_sum(mean);
#pragma unroll 8
    for (int j = lane(); j < length; j += WARP) {
        d[j] = (d[j] - mean) * weights[j];
        with_prior += d[j] * prior[j];
    }
    with_prior = lane_sum(with_prior);
    if (lane() == 0) d_prior_readout[protein.first_item + i] = with_prior;
}

// The hidden units that a warp takes in the backward pass.
constexpr int UNITS = 2 * TILE;

// As zᵢⱼ = zⱼᵢ, all of an item's gradient follows from its own row of G = d_scores + d_scoresᵀ, and
// from one small matrix, Mᵢ[n, k] = Σⱼ Gᵢⱼ·leak′(zᵢⱼ[n])·hⱼ[k]:
//
//   dhᵢ[k] = Σₙ Mᵢ[n, k]·q[n]·W[k, n]        T[n, k] = ½ Σᵢ Mᵢ[n, k]·hᵢ[k]
//   dW[k, n] = T[n, k]·q[n]                  dq[n] = Σₖ T[n, k]·W[k, n]
//
// That is two products for each pair rather than three, and no atomics. A warp makes UNITS × CHUNK
// of one Mᵢ. `d_items` gets a share for each group of units, and `shares` a T for each block.
template <bool WIDE>
DEVICE void pair_gradients(OUT(float) d_items, OUT(float) d_keys, OUT(float) shares, IN(float) items,
                           IN(Fragment) plain, IN(Fragment) turned, IN(float) weight,
                           IN(float) readout, IN(float) d_scores, Protein protein, int count,
                           int width, float slope) {
    const int length = protein.length, chunks = WIDE ? pieces(width, CHUNK) : 1;
    if (blockIdx.x * WARPS >= pieces(length, PADDING) * PADDING) return;
    const int i = thread_number() / WARP, group = blockIdx.y / chunks, own_chunk = blockIdx.y % chunks;
    const int unit = group * UNITS, channel = own_chunk * CHUNK;
    const Size item = protein.first_item + min(i, length - 1);
    const float* own = items + item * width;
    d_scores += protein.first_pair;

    Fragment scaled[2][DEEP];
    auto prepare = [&](int chunk) {
        UNROLLED(m, 2) UNROLLED(k, DEEP)
            scaled[m][k] = scaled_weight(own, weight, width, unit + m * TILE, chunk * CHUNK + k * TILE);
    };
    if (!WIDE) prepare(0);
    // Each lane reads the scores' gradients for one j, a step before they are needed.
    float next_row = 0, next_column = 0, d_key = 0;
    auto fetch = [&](int j) {
        next_row = j < length ? d_scores[Size(i) * length + j] : 0.f;
        next_column = j < length ? d_scores[Size(j) * length + i] : 0.f;
    };
    if (i < length) fetch(lane());

    Tile moments[2][DEEP] = {};
    for (int first = 0; i < length && first < length; first += PADDING) {
        const float both = next_row + next_column;
        d_key += next_column;
        fetch(first + PADDING + lane());
#pragma unroll(WIDE ? 1 : 2)
        for (int half = 0; half < 2; half++) {
            const Size tile = protein.first_tile + first / TILE + half;
            Tile z[2] = {};
            for (int chunk = 0; chunk < chunks; chunk++) {
                if (WIDE) prepare(chunk);
                UNROLLED(k, DEEP) UNROLLED(m, 2)
                    z[m].add(scaled[m][k], plain[fragment_at(tile, chunk, k, chunks)]);
            }
            Quad g;
            UNROLLED(c, 4) g[c] = __shfl_sync(ALL_LANES, both, half * TILE + tile_column(element(0, c)));
            UNROLLED(m, 2) {
                UNROLLED(e, 8) z[m][e] = leak(g[own_column(e)], z[m][e], slope);
                UNROLLED(k, DEEP)
                    moments[m][k].add(fragment(z[m]), turned[fragment_at(tile, own_chunk, k, chunks)]);
            }
        }
    }
    d_key = lane_sum(d_key);
    if (i < length && blockIdx.y == 0 && lane() == 0) d_keys[item] = d_key;

    SHARED(float, of_warp, [WARPS][UNITS][CHUNK + 1]);
    UNROLLED(k, DEEP) UNROLLED(c, 4) {
        const int column = k * TILE + tile_column(element(0, c)), at = min(channel + column, width - 1);
        float sum = 0;
        UNROLLED(m, 2) UNROLLED(r, 2) {
            const int row = m * TILE + tile_row(element(r, c)), n = unit + row;
            const float moment = moments[m][k][element(r, c)];
            if (n < width) sum += moment * readout[n] * weight[at * width + n];
            of_warp[warp()][row][column] = 0.5f * moment * own[at];
        }
        sum = lane_sum(sum, 8, 4);
        if (i < length && lane() < 4 && channel + column < width)
            d_items[(Size(group) * count + item) * width + at] = sum;
    }
    __syncthreads();
    shares += (protein.first_tile * (TILE / WARPS) + blockIdx.x) * width * width;
    for (int at = threadIdx.x; at < UNITS * CHUNK; at += WARPS * WARP) {
        const int row = at / CHUNK, column = at % CHUNK;
        float sum = 0;
        UNROLLED(w, WARPS) sum += of_warp[w][row][column];
        if (unit + row < width && channel + column < width)
            shares[(unit + row) * width + channel + column] = sum;
    }
}

#define PAIR_GRADIENTS(name, WIDE)                                                                \
    KERNEL(WARPS * WARP) name(OUT(float) d_items, OUT(float) d_keys, OUT(float) shares,           \
                              IN(float) items, IN(Fragment) plain, IN(Fragment) turned,           \
                              IN(float) weight, IN(float) readout, IN(float) d_scores,            \
                              IN(Protein) table, int count, int width, float slope) {             \
        pair_gradients<WIDE>(d_items, d_keys, shares, items, plain, turned, weight, readout,      \
                             d_scores, own_protein(table, count), count, width, slope);           \
    }
PAIR_GRADIENTS(global_attention_backward, false)
PAIR_GRADIENTS(global_attention_backward_wide, true)

// Adds up the shares of the two kernels above, in one launch. There is a block for each unit n.
constexpr int JOINERS = 1024;
KERNEL(JOINERS) join_attention_gradients(OUT(float) d_items, OUT(float) d_weight, OUT(float) d_readout,
                                         OUT(float) d_prior_readout, IN(float) item_shares,
                                         IN(float) shares, IN(float) prior_shares, IN(float) weight,
                                         IN(float) readout, int count, int width, int blocks) {
    SHARED(float, partial, [JOINERS]);
    const int n = blockIdx.x;
    float of_readout = 0, of_prior = 0;
    for (int first = 0; first < width; first += CHUNK) {
        const int k = first + threadIdx.x % CHUNK;
        float sum = 0;
#pragma unroll 4
        for (int block = threadIdx.x / CHUNK; k < width && block < blocks; block += JOINERS / CHUNK)
            sum += shares[(Size(block) * width + n) * width + k];
        partial[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x < CHUNK && k < width) {
            for (int at = threadIdx.x + CHUNK; at < JOINERS; at += CHUNK) sum += partial[at];
            d_weight[k * width + n] = sum * readout[n];
            of_readout += sum * weight[k * width + n];
        }
        __syncthreads();
    }
    of_readout = block_sum(of_readout);
    if (threadIdx.x == 0) d_readout[n] = of_readout;

    const Size values = Size(count) * width;
    for (Size at = thread_number(); at < values; at += width * JOINERS) {
        float sum = 0;
        for (int group = 0; group * UNITS < width; group++) sum += item_shares[group * values + at];
        d_items[at] = sum;
    }
    if (n != 0) return;
    for (int at = threadIdx.x; at < count; at += JOINERS) of_prior += prior_shares[at];
    of_prior = block_sum(of_prior);
    if (threadIdx.x == 0) *d_prior_readout = of_prior;
}
