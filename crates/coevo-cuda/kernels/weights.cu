// Lays out small weight matrices for the tensor cores.
#include "tiles.cuh"

// Fragments of outputs × inputs in `quad_order`, with zeros around them. The grid is their order:
// tiles of outputs, then tiles of inputs, then matrices. With `backward` the weight's rows are the
// outputs, and the matrices come last to first.
KERNEL(WARP) weight_fragments(OUT(Fragment) out, IN(float) weight, int inputs, int outputs,
                              int backward) {
    weight += Size(backward ? gridDim.z - 1 - blockIdx.z : blockIdx.z) * inputs * outputs;
    const Size tile = (Size(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    out[tile * WARP + lane()] = fragment_of([&](int row, int column) {
        const int output = blockIdx.x * TILE + quad_order(row);
        const int input = blockIdx.y * TILE + quad_order(column);
        if (output >= outputs || input >= inputs) return 0.f;
        return weight[backward ? output * inputs + input : input * outputs + output];
    });
}
