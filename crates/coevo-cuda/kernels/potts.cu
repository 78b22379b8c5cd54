// The pseudo-likelihood of a Potts model, its gradient, and an optimiser's steps.
//
// An indicator is a state of a site. A square has a row and a column for each, and is padded to a
// `side` of whole tiles. Unless it is said to be symmetric, it is zero but where `is_pair`.
#include "sums.cuh"

constexpr int TILE = 32;
// The sites in a block of `potts_residuals`.
constexpr int SITES = 64;

// Whether the row is of an earlier site than the column.
DEVICE bool is_pair(int row, int column, int sites, int states) {
    return row / states < column / states && column < sites * states;
}

// Unless it is to be `exact`, rounds a factor to what tensor cores read. They may truncate instead.
DEVICE float factor(float x, bool exact) {
    return exact ? x : __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000);
}

// Calls visit(row, column, mirrored) for the block's tile, with the square's value at (column, row).
template <class Visit> DEVICE void each_mirrored(const float* square, int side, Visit visit) {
    SHARED(float, tile, [TILE][TILE + 1]);
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    for (int at = warp(); at < TILE; at += BLOCK / WARP)
        tile[at][lane()] = square[Size(left + at) * side + top + lane()];
    __syncthreads();
    for (int at = warp(); at < TILE; at += BLOCK / WARP) visit(top + at, left + lane(), tile[lane()][at]);
}

// Copies between the point and couplings that are kept pair by pair. A block takes one pair.
KERNEL(BLOCK) potts_exchange(OUT(float) point, OUT(float) couplings, IN(float) scales, int states, int side, int inwards) {
    const int i = blockIdx.y, j = blockIdx.x, sites = gridDim.x;
    if (i >= j) return;
    float* pair = couplings + (Size(i) * (2 * sites - i - 1) / 2 + j - i - 1) * states * states;
    for (int at = threadIdx.x; at < states * states; at += blockDim.x) {
        const int row = i * states + at / states, column = j * states + at % states;
        float& variable = point[Size(row) * side + column];
        if (inwards) variable = pair[at] / (scales[row] * scales[column]);
        else pair[at] = variable * (scales[row] * scales[column]);
    }
}

// The symmetric square of couplings at the point.
KERNEL(BLOCK) potts_couplings(OUT(float) couplings, IN(float) point, IN(float) scales, int side, int exact) {
    each_mirrored(point, side, [=](int row, int column, float mirrored) {
        const Size at = Size(row) * side + column;
        couplings[at] = factor((point[at] + mirrored) * (scales[row] * scales[column]), exact);
    });
}

// 1 where a row of cells has the indicator. A cell that is no state has none.
KERNEL(BLOCK) potts_indicators(OUT(float) indicators, IN(unsigned char) cells, int sites, int states, int side) {
    const Size row = blockIdx.x;
    const int column = blockIdx.y * BLOCK + threadIdx.x, site = column / states;
    if (column < side)
        indicators[row * side + column] = site < sites && cells[row * sites + site] == column % states;
}

// Replaces logits, which still lack the fields, by the gradient of each cell's weighted loss. A block
// takes some sites of one row through shared memory, where a thread has an odd number of floats.
KERNEL(SITES) potts_residuals(OUT(float) logits, OUT(float) losses, IN(float) fields, IN(unsigned char) cells,
                              IN(float) weights, int sites, int states, int side, int exact) {
    float* staged = dynamic_shared<float>();
    const Size row = blockIdx.x;
    const int first = blockIdx.y * SITES, site = first + threadIdx.x, stride = states | 1;
    const int count = min(SITES, sites - first) * states;
    logits += row * side + first * states, fields += first * states;
    for (int at = threadIdx.x; at < count; at += SITES)
        staged[at / states * stride + at % states] = logits[at] + fields[at];
    __syncthreads();

    if (site < sites) {
        float* own = staged + threadIdx.x * stride;
        const int cell = cells[row * sites + site], seen = min(cell, states - 1);
        const float weight = cell < states ? weights[row] : 0, observed = own[seen];
        float highest = LOWEST, total = 0;
        for (int state = 0; state < states; state++) highest = fmaxf(highest, own[state]);
        for (int state = 0; state < states; state++) total += own[state] = expf(own[state] - highest);
        const float share = weight / total;
        for (int state = 0; state < states; state++) own[state] = own[state] * share - (state == seen ? weight : 0);
        losses[row * sites + site] = weight * (logf(total) + (highest - observed));
    }
    __syncthreads();
    for (int at = threadIdx.x; at < count; at += SITES)
        logits[at] = factor(staged[at / states * stride + at % states], exact);
}

// The sum of each column of residuals in one band, and that of their sizes in another.
KERNEL(BLOCK) potts_totals(OUT(float) sums, IN(float) residuals, int rows, int side) {
    sum_columns(sums, rows, side, [=](int band, int row, int column) {
        const float residual = residuals[Size(row) * side + column];
        return band == 0 ? residual : fabsf(residual);
    });
}

// √(‖J‖² + smoothing) for each site and each later one, and zero for the rest.
KERNEL(BLOCK) potts_norms(OUT(float) norms, IN(float) point, IN(float) scales, int sites, int states, int side, float smoothing) {
    const int i = blockIdx.x, j = blockIdx.y * BLOCK + threadIdx.x;
    if (j >= sites) return;
    float squares = smoothing;
    for (int row = i * states; i < j && row < (i + 1) * states; row++)
        for (int column = j * states; column < (j + 1) * states; column++) {
            const float coupling = point[Size(row) * side + column] * (scales[row] * scales[column]);
            squares += coupling * coupling;
        }
    norms[Size(i) * sites + j] = i < j ? sqrtf(squares) : 0;
}

// The gradient at the point: both conditionals' `sums` of residuals, less what the centred fields take
// over, plus the penalties' pull. Each tile also writes its g·g, g·g₀, g·s and Σ J² to `partial`.
KERNEL(BLOCK) potts_gradient(OUT(float) gradient, OUT(float4) partial, IN(float) sums, IN(float) point, IN(Bf16x2) past,
                             IN(float) scales, IN(float) means, IN(float) field_gradient, IN(float) norms, int sites,
                             int states, int side, float penalty, float group_penalty) {
    float4 own = make_float4(0, 0, 0, 0);
    each_mirrored(sums, side, [&](int row, int column, float mirrored) {
        const Size at = Size(row) * side + column;
        float slope = 0;
        if (is_pair(row, column, sites, states)) {
            const float scale = scales[row] * scales[column], coupling = point[at] * scale;
            const float centring = means[row] * field_gradient[column] + means[column] * field_gradient[row];
            float pull = 2 * penalty;
            if (norms) pull += group_penalty / norms[Size(row / states) * sites + column / states];
            slope = (sums[at] + mirrored - centring + pull * coupling) * scale;
            own.x += slope * slope, own.y += slope * high_half(past[at]);
            own.z += slope * low_half(past[at]), own.w += coupling * coupling;
        }
        gradient[at] = slope;
    });
    own.x = block_sum(own.x), own.y = block_sum(own.y), own.z = block_sum(own.z), own.w = block_sum(own.w);
    if (threadIdx.x == 0) partial[blockIdx.y * gridDim.x + blockIdx.x] = own;
}

// Takes a step of `outer` plus shares of g, g₀ and s. `past` holds s and g₀, and gets this step and g.
// The point moves by exactly the rounded step.
KERNEL(BLOCK) potts_advance(OUT(float) point, OUT(Bf16x2) past, IN(float) gradient, IN(float) outer, int sites, int states,
                            int side, float of_new, float of_old, float of_step) {
    const int row = blockIdx.x, column = blockIdx.y * BLOCK + threadIdx.x;
    if (!is_pair(row, column, sites, states)) return;
    const Size at = Size(row) * side + column;
    const float step = outer[at] + of_new * gradient[at] + of_old * high_half(past[at]) + of_step * low_half(past[at]);
    past[at] = pack(step, gradient[at]);
    point[at] += low_half(past[at]);
}

// Moves the point by a multiple of s.
KERNEL(BLOCK) potts_shift(OUT(float) point, IN(Bf16x2) past, Size count, float multiple) {
    const Size at = thread_number();
    if (at < count) point[at] += multiple * low_half(past[at]);
}
