// Sums down the columns of a matrix.
#include "sums.cuh"

KERNEL(BLOCK) band_sums(OUT(float) sums, IN(float) x, int rows, int columns) {
    sum_columns(sums, rows, columns, [=](int band, int row, int column) {
        return x[(Size(band) * rows + row) * columns + column];
    });
}
