// Message passing (PCP-GC-LM, eq. 1 to 3): choosing neighbours, and weighted sums over lists.
#include "quads.cuh"

// List r is entries[starts[r] .. ends[r]].
struct __align__(8) Entry {
    int row;
    float weight;
};

// Makes the list of item i, in order, with room for every item. The whole warp calls each method.
struct Writer {
    Entry* entries;
    int i, start, length;

    DEVICE Writer(Entry* entries, int i, int items) : entries(entries), i(i), start(i * items), length(0) {}
    // Appends a row for each lane that has `chosen` one, and gives that lane its entry.
    DEVICE Entry* append(bool chosen, int row) {
        const unsigned all = __ballot_sync(ALL_LANES, chosen);
        Entry* own = entries + start + length + __popc(all & ((1u << lane()) - 1));
        if (chosen) own->row = row;
        length += __popc(all);
        return own;
    }
    DEVICE void weigh_equally() {
        for (int at = lane(); at < length; at += WARP) entries[start + at].weight = 1.f / length;
    }
    DEVICE void finish(int* starts, int* ends) {
        if (lane() == 0) starts[i] = start, ends[i] = start + length;
    }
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
    scores += i * items;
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
    int ties_left = best - count(last, true);
    Writer list(entries, i, items);
    for (int first = 0; first < items; first += WARP) {
        const int j = min(first + lane(), items - 1), apart = positions[j] - positions[i];
        const bool other = first + lane() < items && j != i, tied = other && rank_of(scores[j]) == last;
        const unsigned ties = __ballot_sync(ALL_LANES, tied);
        const bool high = rank_of(scores[j]) > last || (tied && __popc(ties & earlier) < ties_left);
        list.append(other && (high || max(apart, -apart) < reach), j);
        ties_left -= __popc(ties);
    }
    list.weigh_equally();
    list.finish(starts, ends);
}

// MurmurHash3's finaliser. It is one to one, so there are no ties.
DEVICE unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

// A warp keeps the `count` neighbours of one item whose hashes are least.
KERNEL(BLOCK) sample_neighbours(OUT(Entry) entries, OUT(int) starts, OUT(int) ends, IN(Entry) all,
                                IN(int) all_starts, IN(int) all_ends, int items, int count, Size seed) {
    const int i = thread_number() / WARP;
    if (i >= items) return;
    const int start = all_starts[i], end = all_ends[i];
    auto hash = [&](int at) { return mix(unsigned(seed) ^ (i * items + all[at].row)); };
    Writer list(entries, i, items);
    for (int first = start; first < end; first += WARP) {
        const int at = min(first + lane(), end - 1);
        int rank = 0;
#pragma unroll 8
        for (int other = start; other < end; other++) rank += hash(other) < hash(at);
        list.append(first + lane() < end && rank < count, all[at].row);
    }
    list.weigh_equally();
    list.finish(starts, ends);
}

// A warp lists the items that have one item j for a neighbour. Each lane searches one ordered list.
KERNEL(BLOCK) reverse_neighbours(OUT(Entry) entries, OUT(int) starts, OUT(int) ends, IN(Entry) all,
                                 IN(int) all_starts, IN(int) all_ends, int items) {
    const int j = thread_number() / WARP;
    if (j >= items) return;
    Writer list(entries, j, items);
    for (int first = 0; first < items; first += WARP) {
        const int i = min(first + lane(), items - 1);
        int at = all_starts[i], left = all_ends[i] - at;
        for (; left > 1; left -= left / 2)
            if (all[at + left / 2].row <= j) at += left / 2;
        const bool found = first + lane() < items && left == 1 && all[at].row == j;
        Entry* own = list.append(found, i);
        if (found) own->weight = all[at].weight;
    }
    list.finish(starts, ends);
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
