// The part of CUDA C++ that the kernels use, for an ordinary compiler.
#pragma once
#include <utility>

#include "shim.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

// Each array is an allocation of its own, so the sanitizer guards its ends.
#define SHARED(type, name, extents) \
    static char name##_key;         \
    auto& name = *static_cast<type(*) extents>(shim::shared(&name##_key, sizeof(type extents)))
template <class T> T* dynamic_shared() { return static_cast<T*>(shim::shared(nullptr, 0)); }

#define VECTORS(name, type)                                                    \
    struct alignas(8) name##2 { type x, y; };                                  \
    struct alignas(16) name##4 { type x, y, z, w; };                           \
    inline name##2 make_##name##2(type x, type y) { return {x, y}; }           \
    inline name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(int, int)
VECTORS(uint, unsigned)

#define __syncthreads() shim::barrier(__FILE_NAME__, __LINE__)
#define HERE int line = __builtin_LINE()

inline void __syncwarp(unsigned mask = ~0u, HERE) { shim::exchange(mask, 0, line); }
template <class T> T __shfl_sync(unsigned mask, T x, int from, HERE) {
    return shim::bits<T>(shim::exchange(mask, shim::bits<uint64_t>(x), line)[from & 31]);
}
template <class T> T __shfl_xor_sync(unsigned mask, T x, int flipped, HERE) {
    return __shfl_sync(mask, x, shim::lane() ^ flipped, line);
}
inline unsigned __ballot_sync(unsigned mask, bool vote, HERE) {
    const uint64_t* votes = shim::exchange(mask, vote, line);
    unsigned all = 0;
    for (int lane = 0; lane < 32; lane++) all |= unsigned(votes[lane]) << lane;
    return all;
}
inline void mma(float (&c)[4], uint4 a, unsigned b0, unsigned b1) {
    const unsigned left[] = {a.x, a.y, a.z, a.w}, right[] = {b0, b1};
    shim::mma(c, left, right);
}

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline float __uint_as_float(unsigned x) { return shim::bits<float>(x); }
inline unsigned __float_as_uint(float x) { return shim::bits<unsigned>(x); }

extern "C" {
float fabsf(float), sqrtf(float), expf(float), exp2f(float), logf(float), log2f(float);
float log1pf(float), erff(float), fmaxf(float, float), fminf(float, float);
}
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float power_of_two(float x) { return exp2f(x); }

inline unsigned pack(float low, float high) {
    auto round = [](float x) {
        const unsigned bits = __float_as_uint(x);
        return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return round(low) | round(high) << 16;
}

namespace shim {
template <class... Parameters, size_t... at>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<at...>) {
    kernel(*static_cast<Parameters*>(arguments[at])...);
}
template <class... Parameters> void call(void (*kernel)(Parameters...), void** arguments) {
    call(kernel, arguments, std::index_sequence_for<Parameters...>());
}
}  // namespace shim

#define REGISTER(kernel) \
    static bool kernel##_added = shim::add_kernel(#kernel, [](void** a) { shim::call(kernel, a); });
