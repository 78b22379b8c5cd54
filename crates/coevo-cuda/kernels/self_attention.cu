// Rotary self-attention within each sequence of a batch, with online softmax, and the reduction of
// its maps. No whole map exists, except those that are asked for.
//
// The third dimension of every grid is the sequence. A head is DEEP tiles wide, with zeros after it.
#include "tiles.cuh"

constexpr int WARPS = 4;
// A sequence's fragments are filled up with zeros to a multiple of so many tokens.
constexpr int STEP = 2 * TILE;

struct Sequence {
    Size first_token, tokens, first_tile;
    // Over the tokens but the first and last: Σₕ wₕ·Aₕ, the kept Aₕ, and the row sums of Aₕ + Aₕᵀ.
    float *weighted, *kept, *margins;
};

// What is wanted of a head's map.
struct Use {
    float weight;
    int channel;  // −1 if it is not kept.
};

enum Role { QUERIES, KEYS, VALUES };

// The fragments of a batch with so many tiles.
struct Layout {
    int heads, tiles, deep;

    // The lane's part of a tile's first fragment. Its others follow, and then the next tile's.
    DEVICE Size at(int role, int head, Size tile) const {
        return ((Size(role) * heads + head) * tiles + tile) * deep * WARP + lane();
    }
};

// Rotates the queries and keys, and transposes the values. Queries are scaled so that a score is a
// power of two.
KERNEL(3 * WARP) head_fragments(OUT(Fragment) out, IN(float) qkv, IN(float) rotary, IN(Sequence) table,
                                int heads, int size, int tiles, int deep) {
    const Sequence sequence = table[blockIdx.z];
    if (blockIdx.x * TILE >= pieces(sequence.tokens, STEP) * STEP) return;
    const int role = warp(), half = size / 2, pitch = 3 * heads * size;
    const float factor = role == QUERIES ? 1.44269504f * rsqrtf(float(size)) : 1.f;
    qkv += sequence.first_token * pitch + (role * heads + blockIdx.y) * size;
    out += Layout{heads, tiles, deep}.at(role, blockIdx.y, sequence.first_tile + blockIdx.x);
#pragma unroll 2
    for (int k = 0; k < deep; k++) {
        out[k * WARP] = fragment_of([&](int row, int column) {
            const int token = blockIdx.x * TILE + (role == VALUES ? column : row);
            const int at = k * TILE + (role == VALUES ? row : column);
            if (token >= sequence.tokens || at >= size) return 0.f;
            const float* x = qkv + Size(token) * pitch;
            if (role == VALUES) return x[at];
            const float* turn = rotary + token * size + (at < half ? at : at - half);
            const float partner = at < half ? -x[at + half] : x[at - half];
            return (x[at] * turn[0] + partner * turn[half]) * factor;
        });
    }
}

// A warp takes a tile of queries through one head. `logarithms` gets log₂ of each softmax's sum.
template <int DEEP>
DEVICE void attend(OUT(Bf16x2) y, OUT(float) logarithms, IN(Fragment) fragments, IN(Sequence) table,
                   int heads, int size, int tiles) {
    const Sequence sequence = table[blockIdx.z];
    const Layout layout = {heads, tiles, DEEP};
    const int tile = thread_number() / WARP, head = blockIdx.y, tokens = sequence.tokens;
    if (tile * TILE >= tokens) return;
    Fragment queries[DEEP];
    UNROLLED(k, DEEP) queries[k] = fragments[layout.at(QUERIES, head, sequence.first_tile + tile) + k * WARP];
    const Fragment* keys = fragments + layout.at(KEYS, head, sequence.first_tile);
    const Fragment* values = fragments + layout.at(VALUES, head, sequence.first_tile);

    Tile mixed[DEEP] = {};
    float largest[2] = {LOWEST, LOWEST}, totals[2] = {};
    for (int first = 0; first < tokens; first += STEP, keys += 2 * DEEP * WARP, values += 2 * DEEP * WARP) {
        // The values are asked for early, to arrive during the softmax.
        Fragment waiting[2][DEEP];
        Tile scores[2] = {};
        UNROLLED(m, 2) UNROLLED(k, DEEP) waiting[m][k] = values[(m * DEEP + k) * WARP];
        UNROLLED(k, DEEP) UNROLLED(m, 2) scores[m].add(queries[k], keys[(m * DEEP + k) * WARP]);
        if (first + STEP > tokens)
            UNROLLED(m, 2) UNROLLED(e, 8) if (first + m * TILE + tile_column(e) >= tokens) scores[m][e] = LOWEST;

        float kept[2] = {largest[0], largest[1]};
        UNROLLED(m, 2) UNROLLED(e, 8) largest[own_row(e)] = fmaxf(largest[own_row(e)], scores[m][e]);
        UNROLLED(r, 2) {
            largest[r] = lane_max(largest[r], 4);
            kept[r] = power_of_two(kept[r] - largest[r]);
            totals[r] *= kept[r];
        }
        UNROLLED(k, DEEP) UNROLLED(e, 8) mixed[k][e] *= kept[own_row(e)];
        UNROLLED(m, 2) {
            UNROLLED(e, 8) totals[own_row(e)] += scores[m][e] = power_of_two(scores[m][e] - largest[own_row(e)]);
            UNROLLED(k, DEEP) mixed[k].add(fragment(scores[m]), waiting[m][k]);
        }
    }

    UNROLLED(r, 2) {
        const float total = lane_sum(totals[r], 4), inverse = 1 / total;
        const int token = tile * TILE + tile_row(2 * r);
        if (token >= tokens) continue;
        if (lane() % 4 == 0)
            logarithms[(Size(head) * tiles + sequence.first_tile) * TILE + token] = largest[r] + log2f(total);
        Bf16x2* row = y + ((sequence.first_token + token) * heads + head) * (size / 2);
        UNROLLED(k, DEEP) UNROLLED(half, 2) {
            const int e = element(r, 2 * half), at = k * TILE + tile_column(e);
            if (at < size) row[at / 2] = pack(mixed[k][e] * inverse, mixed[k][e + 1] * inverse);
        }
    }
}

// A warp computes a STEP × STEP square of every head's map again, and keeps what is wanted of it. Its
// row sums and column sums are two of each token's 2·gridDim.y `shares` of a margin.
template <int DEEP>
DEVICE void reduce_maps(OUT(float) shares, IN(float) logarithms, IN(Fragment) fragments,
                        IN(Sequence) table, IN(Use) uses, int heads, int tiles) {
    const Sequence sequence = table[blockIdx.z];
    const Layout layout = {heads, tiles, DEEP};
    const int down = blockIdx.y, across = thread_number() / WARP, side = sequence.tokens - 2;
    if (max(down, across) * STEP >= sequence.tokens) return;
    auto row = [&](int m, int e) { return down * STEP + m * TILE + tile_row(e); };
    auto column = [&](int n, int e) { return across * STEP + n * TILE + tile_column(e); };
    auto inner = [&](int token) { return unsigned(token - 1) < unsigned(side); };
    auto pair = [&](int m, int n, int e) { return (row(m, e) - 1) * side + column(n, e) - 1; };
#define EACH_INNER UNROLLED(m, 2) UNROLLED(n, 2) UNROLLED(e, 8) if (inner(row(m, e)) && inner(column(n, e)))

    Tile weighted[2][2] = {};
    for (int head = 0; head < heads; head++) {
        const Use use = uses[head];
        const Size pitch = Size(tiles) * TILE, start = sequence.first_tile * TILE;
        float logarithm[2][2];
        UNROLLED(m, 2) UNROLLED(r, 2)
            logarithm[m][r] = inner(row(m, 2 * r)) ? logarithms[head * pitch + start + row(m, 2 * r)] : -LOWEST;
        const Fragment* queries = fragments + layout.at(QUERIES, head, sequence.first_tile + 2 * down);
        const Fragment* keys = fragments + layout.at(KEYS, head, sequence.first_tile + 2 * across);
        Tile map[2][2] = {};
        UNROLLED(k, DEEP) UNROLLED(m, 2) UNROLLED(n, 2)
            map[m][n].add(queries[(m * DEEP + k) * WARP], keys[(n * DEEP + k) * WARP]);

        float row_sums[2][2] = {}, column_sums[2][4] = {};
        UNROLLED(m, 2) UNROLLED(n, 2) UNROLLED(e, 8) {
            float& x = map[m][n][e];
            x = inner(column(n, e)) ? power_of_two(x - logarithm[m][own_row(e)]) : 0.f;
            weighted[m][n][e] += use.weight * x;
            row_sums[m][own_row(e)] += x, column_sums[n][own_column(e)] += x;
        }
        float* own = shares + head * 2 * gridDim.y * pitch + start;
        UNROLLED(m, 2) UNROLLED(r, 2) {
            const float sum = lane_sum(row_sums[m][r], 4);
            if (lane() % 4 == 0) own[2 * across * pitch + row(m, 2 * r)] = sum;
        }
        UNROLLED(n, 2) UNROLLED(c, 4) {
            const float sum = lane_sum(column_sums[n][c], 8, 4);
            if (lane() < 4) own[(2 * down + 1) * pitch + column(n, element(0, c))] = sum;
        }
        if (use.channel < 0) continue;
        float* kept = sequence.kept + Size(use.channel) * side * side;
        EACH_INNER kept[pair(m, n, e)] = map[m][n][e];
    }
    // All reads come before the first write, so that they overlap.
    EACH_INNER weighted[m][n][e] += sequence.weighted[pair(m, n, e)];
    EACH_INNER sequence.weighted[pair(m, n, e)] = weighted[m][n][e];
}

#define FOR_HEADS_OF(SIZE)                                                                          \
    KERNEL(WARPS * WARP) self_attention_##SIZE(OUT(Bf16x2) y, OUT(float) logarithms,                \
                                               IN(Fragment) fragments, IN(Sequence) table,          \
                                               int heads, int size, int tiles) {                    \
        attend<SIZE / TILE>(y, logarithms, fragments, table, heads, size, tiles);                   \
    }                                                                                               \
    KERNEL(WARPS * WARP) reduce_maps_##SIZE(OUT(float) shares, IN(float) logarithms,                \
                                            IN(Fragment) fragments, IN(Sequence) table,             \
                                            IN(Use) uses, int heads, int tiles) {                   \
        reduce_maps<SIZE / TILE>(shares, logarithms, fragments, table, uses, heads, tiles);         \
    }
FOR_HEADS_OF(32)
FOR_HEADS_OF(64)
FOR_HEADS_OF(128)

// Adds up the shares of each head's margins, of which there is room for 2·steps.
KERNEL(BLOCK) join_margins(IN(float) shares, IN(Sequence) table, int first_head, int tiles, int steps) {
    const Sequence sequence = table[blockIdx.z];
    const int i = thread_number(), head = blockIdx.y, side = sequence.tokens - 2;
    if (i >= side) return;
    const Size pitch = Size(tiles) * TILE;
    shares += head * 2 * steps * pitch + sequence.first_tile * TILE + i + 1;
    float sum = 0;
#pragma unroll 8
    for (int at = 0; at < 2 * pieces(sequence.tokens, STEP); at++) sum += shares[at * pitch];
    sequence.margins[Size(first_head + head) * side + i] = sum;
}
