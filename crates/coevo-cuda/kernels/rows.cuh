// A group of lanes for each row, so that narrow rows share a warp.
#pragma once
#include "common.cuh"

struct Row {
    int lanes;   // In a group: a power of two.
    int own;     // This lane's place in its group.
    bool exists; // Groups past the end repeat the last row, to take part in the shuffles.
    int number;
    Size start;

    DEVICE Row(int rows, int width, int lanes) : lanes(lanes), own(threadIdx.x % lanes) {
        const int wanted = blockIdx.x * (BLOCK / lanes) + threadIdx.x / lanes;
        exists = wanted < rows, number = min(wanted, rows - 1), start = Size(number) * width;
    }
};
