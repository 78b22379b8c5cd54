// What every kernel file shares. NVRTC brings no headers, so there are none to include.
//
// The shim replaces only what is under __CUDACC__, and so its tests cannot see a mistake there.
#pragma once

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define DEVICE __device__ __forceinline__
// Pointers to values that no other parameter reaches.
#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__

// A count or an offset that may not fit an int.
typedef long long Size;
// Two bf16 values, the first in the low half.
typedef unsigned Bf16x2;

constexpr int WARP = 32;
constexpr int BLOCK = 256;
constexpr unsigned ALL_LANES = 0xffffffffu;
// Stands for minus infinity, but leaves no NaN when it is subtracted from itself.
constexpr float LOWEST = -3.0e38f;

#ifdef __CUDACC__

// Declares shared memory, as in SHARED(float, tile, [32][33]).
#define SHARED(type, name, extents) __shared__ __align__(16) type name extents

// The shared memory whose size the launch gives.
template <class T> DEVICE T* dynamic_shared() {
    extern __shared__ __align__(16) unsigned char dynamic_bytes[];
    return reinterpret_cast<T*>(dynamic_bytes);
}

// Rounds to nearest. The instruction puts its first operand in the high half.
DEVICE Bf16x2 pack(float low, float high) {
    Bf16x2 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// 2 to the power x.
DEVICE float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// c += a·b on tensor cores, for a of 16×16, b of 16×8 and c of 16×8, spread over a warp. With
// g = lane / 4 and t = 2·(lane % 4), a lane holds (PTX ISA, "Matrix Fragments for mma.m16n8k16"):
//
//   a.x = a[g][t, t+1]    a.y = a[g+8][t, t+1]    a.z = a[g][t+8, t+9]    a.w = a[g+8][t+8, t+9]
//   b0 = b[t, t+1][g]     b1 = b[t+8, t+9][g]
//   c[0, 1] = c[g][t, t+1]                        c[2, 3] = c[g+8][t, t+1]
DEVICE void mma(float (&c)[4], uint4 a, Bf16x2 b0, Bf16x2 b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

#endif

DEVICE float low_half(Bf16x2 pair) { return __uint_as_float(pair << 16); }
DEVICE float high_half(Bf16x2 pair) { return __uint_as_float(pair & 0xffff0000u); }

// In a launch whose blocks are one row of threads:
DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }
DEVICE Size thread_number() { return Size(blockIdx.x) * blockDim.x + threadIdx.x; }

// So many pieces of `size` hold `count`.
DEVICE constexpr int pieces(int count, int size) { return (count + size - 1) / size; }

// The sum over each group of so many neighbouring `lanes`, a power of two, in all of them. The
// whole warp must call it. With a `step`, the group is every step-th lane.
template <class T> DEVICE T lane_sum(T x, int lanes = WARP, int step = 1) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2)
        if (distance < lanes) x += __shfl_xor_sync(ALL_LANES, x, distance * step);
    return x;
}

// The same for the maximum.
DEVICE float lane_max(float x, int lanes = WARP, int step = 1) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2)
        if (distance < lanes) x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, distance * step));
    return x;
}

// The sum over a block that is one row of whole warps, in all its threads.
template <class T> DEVICE T block_sum(T x) {
    SHARED(T, of_warp, [WARP]);
    x = lane_sum(x);
    if (lane() == 0) of_warp[warp()] = x;
    __syncthreads();
    x = lane_sum(lane() < int(blockDim.x) / WARP ? of_warp[lane()] : T(0));
    __syncthreads();  // A second call writes to the same memory.
    return x;
}
