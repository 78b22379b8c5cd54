// What the parts of the shim say to each other.
#pragma once
#include <cstddef>
#include <cstdint>

struct Index {
    unsigned x, y, z;
};
extern Index threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

// Calls a kernel, given a pointer to each of its arguments.
typedef void (*Entry)(void** arguments);

bool add_kernel(const char* name, Entry entry);
void run(const char* name, Entry entry, Index blocks, Index threads, size_t shared, void** arguments);
[[noreturn]] void fail(const char* what);

// For the running thread:

void barrier(const char* file, int line);
// Waits for the whole warp to arrive at `line`, and gives the value that each lane brought.
const uint64_t* exchange(unsigned mask, uint64_t value, int line);
void mma(float* c, const unsigned* a, const unsigned* b);
int lane();
// The block's shared memory for the declaration `key`, or its dynamic one for a null key.
void* shared(const void* key, size_t bytes);

template <class To, class From> To bits(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

}  // namespace shim
