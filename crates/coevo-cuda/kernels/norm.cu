// Layer and instance normalisation, each followed by a leaky ReLU.
//
// `moments` holds the means, and then the reciprocal standard deviations. With z the standardised x
// and g its gradient, dx = (g − mean g − z·mean(g·z)) / deviation.
#include "quads.cuh"
#include "rows.cuh"
#include "sums.cuh"

#define EACH_QUAD(column) \
    _Pragma("unroll 4") for (int column = 4 * row.own; column < width; column += 4 * row.lanes)

// The passes after the first find the row in the cache.
DEVICE void row_moments(const float* x, const Row& row, int width, float epsilon, float& mean,
                        float& inverse) {
    float sum = 0, squares = 0;
    EACH_QUAD(column) {
        const Quad values = load(x, column, width);
        UNROLLED(i, 4) sum += values[i];
    }
    mean = lane_sum(sum, row.lanes) / width;
    EACH_QUAD(column) {
        const Quad values = load(x, column, width);
        UNROLLED(i, 4) if (column + i < width) squares += (values[i] - mean) * (values[i] - mean);
    }
    inverse = rsqrtf(lane_sum(squares, row.lanes) / width + epsilon);
}

DEVICE float activate(float z, float scale, float shift, float slope) {
    return leak(z * scale + shift, z * scale + shift, slope);
}

KERNEL(BLOCK) normalise_rows(OUT(float) y, IN(float) x, IN(float) scale, IN(float) shift, int rows,
                             int width, int lanes, float epsilon, float slope) {
    const Row row(rows, width, lanes);
    float mean, inverse;
    row_moments(x += row.start, row, width, epsilon, mean, inverse);
    if (!row.exists) return;
    EACH_QUAD(column) {
        const Quad values = load(x, column, width);
        const Quad a = load(scale, column, width), b = load(shift, column, width);
        store(y + row.start, column, width, quad_of([&](int i) {
            return activate((values[i] - mean) * inverse, a[i], b[i], slope);
        }));
    }
}

KERNEL(BLOCK) normalise_rows_backward(OUT(float) dx, OUT(float) moments, IN(float) x, IN(float) dy,
                                      IN(float) scale, IN(float) shift, int rows, int width,
                                      int lanes, float epsilon, float slope) {
    const Row row(rows, width, lanes);
    float mean, inverse, plain = 0, weighted = 0;
    row_moments(x += row.start, row, width, epsilon, mean, inverse);
    Quad z, g;
    auto read = [&](int column) {
        const Quad values = load(x, column, width), d = load(dy + row.start, column, width);
        const Quad a = load(scale, column, width), b = load(shift, column, width);
        z = quad_of([&](int i) { return (values[i] - mean) * inverse; });
        g = quad_of([&](int i) { return a[i] * leak(d[i], z[i] * a[i] + b[i], slope); });
    };
    EACH_QUAD(column) {
        read(column);
        UNROLLED(i, 4) plain += g[i], weighted += g[i] * z[i];
    }
    plain = lane_sum(plain, lanes) / width, weighted = lane_sum(weighted, lanes) / width;
    if (!row.exists) return;
    EACH_QUAD(column) {
        read(column);
        store(dx + row.start, column, width,
              quad_of([&](int i) { return (g[i] - plain - z[i] * weighted) * inverse; }));
    }
    if (row.own == 0) moments[row.number] = mean, moments[rows + row.number] = inverse;
}

KERNEL(BLOCK) squared_deviations(OUT(float) out, IN(float) x, IN(float) sums, int rows, int width) {
    const float share = 1.f / rows;
    sum_columns(out, rows, width, [=](int, int row, int column) {
        const float deviation = x[Size(row) * width + column] - sums[column] * share;
        return deviation * deviation;
    });
}

KERNEL(BLOCK) column_moments(OUT(float) moments, IN(float) sums, IN(float) squares, int rows,
                             int width, float epsilon) {
    const int column = thread_number();
    if (column >= width) return;
    moments[column] = sums[column] / rows;
    moments[width + column] = rsqrtf(squares[column] / rows + epsilon);
}

KERNEL(BLOCK) normalise_columns(OUT(float) y, IN(float) x, IN(float) moments, IN(float) scale,
                                IN(float) shift, int rows, int width, float slope) {
    const Place place(thread_number(), width);
    if (place.row >= rows) return;
    const Quad values = place.in(x), mean = place.in(moments, 0), inverse = place.in(moments, 1);
    const Quad a = place.in(scale, 0), b = place.in(shift, 0);
    place.set(y, quad_of([&](int i) {
        return activate((values[i] - mean[i]) * inverse[i], a[i], b[i], slope);
    }));
}

// Band 0 is the gradient of the scale, and band 1 that of the shift.
KERNEL(BLOCK) affine_gradients(OUT(float) out, IN(float) x, IN(float) dy, IN(float) moments,
                               IN(float) scale, IN(float) shift, int rows, int width, int by_row,
                               float slope) {
    sum_columns(out, rows, width, [=](int band, int row, int column) {
        const Size at = Size(row) * width + column;
        const int own = by_row ? row : column, count = by_row ? rows : width;
        const float z = (x[at] - moments[own]) * moments[count + own];
        return leak(dy[at], z * scale[column] + shift[column], slope) * (band == 0 ? z : 1.f);
    });
}

// A column's sums of g·z and g are its scale times its `affine` gradients.
KERNEL(BLOCK) normalise_columns_backward(OUT(float) dx, IN(float) x, IN(float) dy, IN(float) moments,
                                         IN(float) affine, IN(float) scale, IN(float) shift,
                                         int rows, int width, float slope) {
    const Place place(thread_number(), width);
    if (place.row >= rows) return;
    const Quad values = place.in(x), mean = place.in(moments, 0), inverse = place.in(moments, 1);
    const Quad d = place.in(dy), a = place.in(scale, 0), b = place.in(shift, 0);
    const Quad d_scale = place.in(affine, 0), d_shift = place.in(affine, 1);
    const float share = 1.f / rows;
    place.set(dx, quad_of([&](int i) {
        const float z = (values[i] - mean[i]) * inverse[i];
        const float means = (z * d_scale[i] + d_shift[i]) * share;
        return (leak(d[i], z * a[i] + b[i], slope) - means) * a[i] * inverse[i];
    }));
}
