// Filters that slide along rows, pooled by their maximum.
#include "quads.cuh"
#include "sums.cuh"

DEVICE float seen(const float* row, int at, int length) {
    return 0 <= at && at < length ? row[at] : 0.f;
}

// A warp takes four filters along one row. Of equal responses the first wins.
KERNEL(BLOCK) scan(OUT(float) y, OUT(float) positions, IN(float) x, IN(float) weight, IN(float) bias,
                   int rows, int length, int taps, int filters) {
    const Place place(thread_number() / WARP, filters);
    if (place.row >= rows) return;
    x += Size(place.row) * length;
    Quad best = {{LOWEST, LOWEST, LOWEST, LOWEST}}, where = {};
    for (int position = lane(); position < length; position += WARP) {
        Quad response = {};
        for (int tap = 0; tap < taps; tap++) {
            const Quad weights = place.in(weight, tap);
            const float value = seen(x, position + tap - taps / 2, length);
            UNROLLED(i, 4) response[i] += weights[i] * value;
        }
        UNROLLED(i, 4) if (response[i] > best[i]) best[i] = response[i], where[i] = position;
    }
    UNROLLED(i, 4) {
        const float largest = lane_max(best[i]);
        where[i] = -lane_max(best[i] == largest ? -where[i] : LOWEST);
        best[i] = largest;
    }
    if (lane() != 0) return;
    place.set(y, best + place.in(bias, 0));
    place.set(positions, where);
}

// A band for each tap of the weight's gradient.
KERNEL(BLOCK) scan_backward(OUT(float) out, IN(float) x, IN(float) positions, IN(float) dy, int rows,
                            int length, int taps, int filters) {
    sum_columns(out, rows, filters, [=](int tap, int row, int filter) {
        const Size at = Size(row) * filters + filter;
        return dy[at] * seen(x + Size(row) * length, int(positions[at]) + tap - taps / 2, length);
    });
}
