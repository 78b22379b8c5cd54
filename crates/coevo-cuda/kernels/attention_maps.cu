// The end of the reduction of a sequence's attention maps Aₕ. With mₕ the row sums of Aₕ + Aₕᵀ and
// W = Σₕ wₕ·Aₕ, the regression on the product-corrected maps is W + Wᵀ − Σₕ wₕ·mₕ·mₕᵀ / Σmₕ.
#include "common.cuh"

// As in self_attention.cu.
struct Use {
    float weight;
    int channel;
};

// A warp writes a head's −½·wₕ·mₕ / Σmₕ and, if the head is kept, a column of mₕ / √Σmₕ.
KERNEL(BLOCK) product_corrections(OUT(float) corrections, OUT(float) roots, IN(float) margins,
                                  IN(Use) uses, int heads, int side, int kept) {
    const int head = thread_number() / WARP;
    if (head >= heads) return;
    margins += head * side;
    float total = 0;
    for (int i = lane(); i < side; i += WARP) total += margins[i];
    total = fmaxf(lane_sum(total), 1e-30f);
    const Use use = uses[head];
    for (int i = lane(); i < side; i += WARP) {
        corrections[head * side + i] = -0.5f * use.weight * (margins[i] / total);
        if (use.channel >= 0) roots[i * kept + use.channel] = margins[i] * rsqrtf(total);
    }
}

// Symmetrises and scales the pair map of kept heads: by product correction if there are `roots`, and
// else by the logarithm. A channel after those is the regression times its factor.
KERNEL(BLOCK) scale_maps(OUT(float) y, IN(float) maps, IN(float) roots, IN(float) regression, int side,
                         int kept, int width, float floor, float centre, float per_spread,
                         float regression_factor) {
    const int at = thread_number(), i = blockIdx.y, j = at / width, c = at % width;
    if (j >= side) return;
    const Size pair = Size(i) * side + j;
    if (c == kept) {
        y[pair * width + c] = regression_factor * regression[pair];
        return;
    }
    const float sum = maps[pair * kept + c] + maps[(Size(j) * side + i) * kept + c];
    y[pair * width + c] = roots ? sum - roots[i * kept + c] * roots[j * kept + c]
                                : (__logf(sum + floor) - centre) * per_spread;
}
