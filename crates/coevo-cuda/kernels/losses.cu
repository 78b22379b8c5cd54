// Softmax and the losses. A loss is left in parts, for a sum in a fixed order.
#include "quads.cuh"
#include "rows.cuh"

#define EACH_COLUMN(column) for (int column = row.own; column < width; column += row.lanes)

// The largest of a row's logits, and the sum of exp(logit − largest).
DEVICE void exponentials(const float* x, const Row& row, int width, float& largest, float& sum) {
    largest = LOWEST, sum = 0;
    EACH_COLUMN(column) largest = fmaxf(largest, x[column]);
    largest = lane_max(largest, row.lanes);
    EACH_COLUMN(column) sum += __expf(x[column] - largest);
    sum = lane_sum(sum, row.lanes);
}

KERNEL(BLOCK) softmax(OUT(float) y, IN(float) logits, int rows, int width, int lanes) {
    const Row row(rows, width, lanes);
    float largest, sum;
    exponentials(logits += row.start, row, width, largest, sum);
    if (!row.exists) return;
    const float inverse = 1 / sum;
    EACH_COLUMN(column) y[row.start + column] = __expf(logits[column] - largest) * inverse;
}

struct Class {
    int index;
    float weight;
};

KERNEL(BLOCK) cross_entropy(OUT(float) losses, OUT(float) gradient, IN(float) logits,
                            IN(Class) classes, int rows, int width, int lanes) {
    const Row row(rows, width, lanes);
    float largest, sum;
    exponentials(logits += row.start, row, width, largest, sum);
    if (!row.exists) return;
    const Class right = classes[row.number];
    const float inverse = 1 / sum;
    EACH_COLUMN(column) {
        const float probability = __expf(logits[column] - largest) * inverse;
        gradient[row.start + column] = right.weight * (probability - (column == right.index));
    }
    if (row.own == 0) losses[row.number] = right.weight * (logf(sum) + largest - logits[right.index]);
}

KERNEL(BLOCK) logistic_loss(OUT(float) losses, OUT(float) gradient, IN(float) logits, IN(float) yes,
                            IN(float) no, Size count) {
    const Size at = thread_number();
    if (at >= count) return;
    const float x = logits[at], both = yes[at] + no[at];
    losses[at] = both * (fmaxf(x, 0.f) + log1pf(expf(-fabsf(x)))) - yes[at] * x;
    gradient[at] = both * sigmoid(x) - yes[at];
}
