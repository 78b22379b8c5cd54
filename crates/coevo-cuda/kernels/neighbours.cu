// Message passing (PCP-GC-LM, eq. 1 to 3): choosing neighbours, and weighted sums over lists.
#include "quads.cuh"

// List r is entries[starts[r] .. ends[r]].
struct __align__(8) Entry {
    int row;
    float weight;
};

// Orders floats as integers, like Rust's total_cmp.
DEVICE unsigned rank_of(float score) {
    const unsigned bits = __float_as_uint(score);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// A warp lists the neighbours of one item in order, with the weights of a mean: the `best` others
// by score, of which ties go to the earlier, and those whose position is less than `reach` away.
KERNEL(BLOCK) select_neighbours(OUT(Entry) entries, OUT(int) starts, OUT(int) ends, IN(float) scores,
                                IN(int) positions, int items, int best, int reach) {
    const int i = thread_number() / WARP;
    if (i >= items) return;
    scores += i * items, entries += i * items;
    auto count = [&](unsigned least, bool strictly) {
        int found = 0;
#pragma unroll 4
        for (int j = lane(); j < items; j += WARP) {
            const unsigned rank = rank_of(scores[j]);
            found += j != i && (strictly ? rank > least : rank >= least);
        }
        return lane_sum(found);
    };
    // The rank of the last to be chosen, found bit by bit. Nothing is sorted.
    unsigned last = 0;
#pragma unroll 1
    for (unsigned bit = 0x80000000u; bit != 0; bit >>= 1)
        if (count(last | bit, false) >= best) last |= bit;

    const unsigned earlier = (1u << lane()) - 1;
    int ties_left = best - count(last, true), length = 0;
    for (int first = 0; first < items; first += WARP) {
        const int j = min(first + lane(), items - 1), apart = positions[j] - positions[i];
        const bool other = first + lane() < items && j != i, tied = other && rank_of(scores[j]) == last;
        const unsigned ties = __ballot_sync(ALL_LANES, tied);
        const bool high = rank_of(scores[j]) > last || (tied && __popc(ties & earlier) < ties_left);
        const bool chosen = other && (high || max(apart, -apart) < reach);
        const unsigned all = __ballot_sync(ALL_LANES, chosen);
        if (chosen) entries[length + __popc(all & earlier)].row = j;
        ties_left -= __popc(ties), length += __popc(all);
    }
    for (int at = lane(); at < length; at += WARP) entries[at].weight = 1.f / length;
    if (lane() == 0) starts[i] = i * items, ends[i] = i * items + length;
}

// So many neighbouring `lanes` share the list of one quad of the output. Each output has one
// writer, so there are no atomics: the backward pass is this kernel on the transposed lists.
KERNEL(BLOCK) gather(OUT(float) y, IN(float) x, IN(Entry) entries, IN(int) starts, IN(int) ends,
                     int lists, int width, int lanes) {
    const Place place(blockIdx.x * (BLOCK / lanes) + threadIdx.x / lanes, width);
    const int own = threadIdx.x % lanes;
    Quad sum = {};
    if (place.row < lists) {
        const int end = ends[place.row];
#pragma unroll 4
        for (int at = starts[place.row] + own; at < end; at += lanes) {
            const Entry entry = entries[at];
            const Quad values = place.in(x, entry.row);
            UNROLLED(i, 4) sum[i] += entry.weight * values[i];
        }
    }
    UNROLLED(i, 4) sum[i] = lane_sum(sum[i], lanes);
    if (place.row < lists && own == 0) place.set(y, sum);
}
