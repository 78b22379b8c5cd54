// Kernels on each value alone, a quad to a thread. An output that is not OUT may be an input.
#include "quads.cuh"
#include "sums.cuh"

// out = value(x, y).
template <class Out, class Value>
DEVICE void zip(Out* out, const float* x, const float* y, Size count, Value value) {
    const Size at = 4 * thread_number();
    const Quad first = load(x, at, count), second = load(y, at, count);
    store(out, at, count, quad_of([&](int i) { return value(first[i], second[i]); }));
}

KERNEL(BLOCK) combine(float* out, const float* x, const float* y, Size count, float a, float b) {
    zip(out, x, y, count, [=](float x, float y) { return a * x + b * y; });
}

KERNEL(BLOCK) multiply(float* out, const float* x, const float* y, Size count) {
    zip(out, x, y, count, [](float x, float y) { return x * y; });
}

KERNEL(BLOCK) leaky_relu(float* out, const float* x, const float* sign, Size count, float slope) {
    zip(out, x, sign, count, [=](float x, float sign) { return leak(x, sign, slope); });
}

KERNEL(BLOCK) narrow(OUT(unsigned short) out, IN(float) x, Size count) {
    zip(out, x, x, count, [](float x, float) { return x; });
}

KERNEL(BLOCK) widen(OUT(float) out, IN(unsigned short) x, Size count) {
    if (thread_number() < count) out[thread_number()] = low_half(x[thread_number()]);
}

// Either addend may be null.
KERNEL(BLOCK) add_bias(OUT(float) y, IN(float) bias, IN(float) residual, int rows, int width) {
    const Place place(thread_number(), width);
    if (place.row >= rows) return;
    const Quad sum = place.in(y) + (bias ? place.in(bias, 0) : Quad{});
    place.set(y, sum + (residual ? place.in(residual) : Quad{}));
}

KERNEL(BLOCK) gelu(OUT(unsigned short) y, IN(float) x, IN(float) bias, int rows, int width) {
    const Place place(thread_number(), width);
    if (place.row >= rows) return;
    const Quad z = place.in(x) + place.in(bias, 0);
    place.set(y, quad_of([&](int i) { return 0.5f * z[i] * (1 + erff(z[i] * 0.70710678f)); }));
}

// The halves of a row of x are two rows of the output's width.
KERNEL(BLOCK) gate(OUT(float) y, IN(float) x, int rows, int half) {
    const Place place(thread_number(), half);
    if (place.row >= rows) return;
    const Quad values = place.in(x, 2 * place.row), gates = place.in(x, 2 * place.row + 1);
    place.set(y, quad_of([&](int i) { return values[i] * sigmoid(gates[i]); }));
}

KERNEL(BLOCK) gate_backward(OUT(float) dx, IN(float) x, IN(float) dy, int rows, int half) {
    Place place(thread_number(), half);
    if (place.row >= rows) return;
    const Quad values = place.in(x, 2 * place.row), gates = place.in(x, 2 * place.row + 1);
    const Quad d = place.in(dy), open = quad_of([&](int i) { return sigmoid(gates[i]); });
    place.row *= 2;
    place.set(dx, quad_of([&](int i) { return d[i] * open[i]; }));
    place.row++;
    place.set(dx, quad_of([&](int i) { return d[i] * open[i] * values[i] * (1 - open[i]); }));
}

KERNEL(BLOCK) square_sums(OUT(float) sums, IN(float) x, int count) {
    sum_columns(sums, count, 1, [=](int, int at, int) { return x[at] * x[at]; });
}

KERNEL(BLOCK) adam(OUT(float) values, OUT(float) means, OUT(float) squares, IN(float) gradient,
                   Size count, float rate, float mean_decay, float square_decay,
                   float gradient_scale, float keep, float epsilon) {
    const Size at = thread_number();
    if (at >= count) return;
    const float g = gradient[at] * gradient_scale;
    means[at] = (means[at] - g) * mean_decay + g;
    squares[at] = (squares[at] - g * g) * square_decay + g * g;
    values[at] = values[at] * keep - rate * means[at] / (sqrtf(squares[at]) + epsilon);
}
