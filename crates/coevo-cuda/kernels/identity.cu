// Counts the rows of a matrix of codes that are nearly the same as each row.
#include "common.cuh"

// The bits of a code. A word holds one of them for a run of 32 columns.
constexpr int BITS = 6;

// Cuts rows into planes of runs × BITS × `padded` words, with zeros past the last row and column.
KERNEL(BLOCK) bit_planes(OUT(unsigned) planes, IN(unsigned char) codes, int rows, int columns, int padded) {
    const Size row = thread_number();
    const int run = blockIdx.y;
    if (row >= padded) return;
    unsigned words[BITS] = {};
    for (int at = 0; at < 32; at++) {
        const int column = 32 * run + at;
        const unsigned code = row < rows && column < columns ? codes[row * columns + column] : 0;
#pragma unroll
        for (int bit = 0; bit < BITS; bit++) words[bit] |= (code >> bit & 1) << at;
    }
#pragma unroll
    for (int bit = 0; bit < BITS; bit++) planes[Size(run * BITS + bit) * padded + row] = words[bit];
}

// A thread compares its row with 32 others at a time, whose words its whole warp reads at once.
// `counts` gets a row for each of gridDim.y shares of the others.
KERNEL(BLOCK) count_near_rows(OUT(unsigned) counts, IN(unsigned) planes, int rows, int runs, int padded, int radius) {
    const Size row = thread_number();
    if (row >= rows) return;
    unsigned count = 0;
    for (int first = 32 * blockIdx.y; first < rows; first += 32 * gridDim.y) {
        int distances[32] = {};
        for (int run = 0; run < runs; run++) {
            unsigned differing[32] = {};
#pragma unroll
            for (int bit = 0; bit < BITS; bit++) {
                const unsigned* plane = planes + Size(run * BITS + bit) * padded;
                const unsigned own = plane[row];
#pragma unroll
                for (int at = 0; at < 32; at += 4) {
                    const uint4 others = *reinterpret_cast<const uint4*>(plane + first + at);
                    differing[at] |= own ^ others.x, differing[at + 1] |= own ^ others.y;
                    differing[at + 2] |= own ^ others.z, differing[at + 3] |= own ^ others.w;
                }
            }
#pragma unroll
            for (int at = 0; at < 32; at++) distances[at] += __popc(differing[at]);
        }
#pragma unroll
        for (int at = 0; at < 32; at++) count += first + at < rows && distances[at] <= radius;
    }
    counts[Size(blockIdx.y) * rows + row] = count;
}
