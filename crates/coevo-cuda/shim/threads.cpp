// Runs a launch one block at a time, with a fibre for each thread.
//
// The order is as unkind as a GPU's may be. A thread runs until it must wait, and a warp runs as far
// ahead of the others as barriers let it. Every other block and launch goes backwards. Shared
// memory starts as NaN. So a missing barrier changes the result.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "shim.h"

Index threadIdx, blockIdx, blockDim, gridDim;

// Saves the registers that a call preserves, and goes on with the stack `to`.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
    .pushsection .text
    .hidden switch_stack
    .globl switch_stack
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace shim {
namespace {

enum State { READY, AT_WARP, AT_BARRIER, DONE };

struct Thread {
    Index index;
    int lane;
    State state;
    int line;  // Where it waits.
    int turn;  // Alternates, so that a lane can post again before the others have read.
    char* stack;
    void* top;
};

// What the lanes of the running warp have posted.
struct Posts {
    uint64_t values[32];
    float a[16][16], b[16][8];
};

// Not a power of two, so that the tops of the stacks spread over the cache.
constexpr size_t STACK = (64 << 10) + 576;

const char* kernel_name = "";
Entry kernel;
void** kernel_arguments;
Thread threads[1024], *current;
Posts posts[2];
void* scheduler;
std::vector<char*> spare_stacks;
std::vector<std::pair<const void*, void*>> shared_arrays;
size_t dynamic_bytes;

void wait(State state, int line) {
    current->state = state;
    current->line = line;
    switch_stack(&current->top, scheduler);
}

void start() {
    kernel(kernel_arguments);
    wait(DONE, 0);
}

void resume(Thread& thread) {
    if (!thread.stack) {
        if (spare_stacks.empty()) spare_stacks.push_back(static_cast<char*>(malloc(STACK)));
        thread.stack = spare_stacks.back();
        spare_stacks.pop_back();
        // Six registers, the address to return to, and the slot of a caller that never was.
        void** frame = reinterpret_cast<void**>(thread.stack + STACK) - 8;
        memset(frame, 0, 8 * sizeof *frame);
        frame[6] = reinterpret_cast<void*>(start);
        thread.top = frame;
    }
    current = &thread;
    threadIdx = thread.index;
    switch_stack(&scheduler, thread.top);
    if (thread.state == DONE) spare_stacks.push_back(thread.stack);
}

// Runs a warp until every lane is done or at a barrier.
void run_warp(Thread* lanes, int count, bool backwards) {
    for (;;) {
        int waiting = 0;
        for (int at = 0; at < count; at++) {
            Thread& thread = lanes[backwards ? count - 1 - at : at];
            if (thread.state == READY) resume(thread);
            waiting += thread.state == AT_WARP;
        }
        if (waiting == 0) return;
        for (int at = 0; at < count; at++) {
            if (waiting != 32 || lanes[at].line != lanes[0].line)
                fail("only part of a warp reached a shuffle, a vote or an mma");
            lanes[at].state = READY;
        }
    }
}

void run_block(bool backwards) {
    const int count = blockDim.x * blockDim.y, warps = (count + 31) / 32;
    for (int at = 0; at < count; at++)
        threads[at] = {{at % blockDim.x, at / blockDim.x, 0}, at % 32, READY, 0, 0, nullptr, nullptr};
    for (int line = -1; line != 0;) {
        for (int at = 0; at < warps; at++) {
            const int first = 32 * (backwards ? warps - 1 - at : at);
            run_warp(threads + first, std::min(32, count - first), backwards);
        }
        line = 0;
        for (int at = 0; at < count; at++) {
            if (threads[at].state == DONE) continue;
            if (line != 0 && threads[at].line != line) fail("threads wait at different barriers");
            line = threads[at].line;
            threads[at].state = READY;
        }
    }
    for (auto& array : shared_arrays) free(array.second);
    shared_arrays.clear();
}

float half_of(unsigned pair, int which) { return bits<float>(pair >> 16 * which << 16); }

}  // namespace

void fail(const char* what) {
    fprintf(stderr, "shim: %s (last kernel %s, block %u %u %u)\n", what, kernel_name, blockIdx.x,
            blockIdx.y, blockIdx.z);
    _Exit(1);
}

void run(const char* name, Entry entry, Index blocks, Index block, size_t shared, void** arguments) {
    static unsigned launches;
    kernel_name = name, kernel = entry, kernel_arguments = arguments;
    gridDim = blocks, blockDim = block, dynamic_bytes = shared;
    const size_t count = size_t(blocks.x) * blocks.y * blocks.z;
    const bool backwards = launches++ % 2;
    for (size_t step = 0; step < count; step++) {
        const size_t at = backwards ? count - 1 - step : step, row = at / blocks.x;
        blockIdx = {unsigned(at % blocks.x), unsigned(row % blocks.y), unsigned(row / blocks.y)};
        run_block((step + backwards) % 2);
    }
}

void barrier(const char* file, int line) {
    static const char* skipped = getenv("COEVO_SHIM_SKIP");
    if (!skipped || skipped != file + (":" + std::to_string(line))) wait(AT_BARRIER, line);
}

int lane() { return current->lane; }

const uint64_t* exchange(unsigned mask, uint64_t value, int line) {
    if (mask != ~0u) fail("the shim knows only masks of all lanes");
    Posts& posted = posts[current->turn ^= 1];
    posted.values[lane()] = value;
    wait(AT_WARP, line);
    return posted.values;
}

// The rows and columns are the formulas of the PTX ISA for mma.m16n8k16, element i by element i.
void mma(float* c, const unsigned* a, const unsigned* b) {
    Posts& posted = posts[current->turn ^= 1];
    const int group = lane() >> 2, in_group = lane() % 4;
    for (int i = 0; i < 8; i++) {
        const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
        posted.a[row][in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = half_of(a[i / 2], i % 2);
    }
    for (int i = 0; i < 4; i++)
        posted.b[in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] = half_of(b[i / 2], i % 2);
    wait(AT_WARP, -1);
    float sums[4] = {c[0], c[1], c[2], c[3]};
    for (int k = 0; k < 16; k++)
        for (int i = 0; i < 4; i++)
            sums[i] += posted.a[i < 2 ? group : group + 8][k] * posted.b[k][in_group * 2 + (i & 1)];
    memcpy(c, sums, sizeof sums);
}

void* shared(const void* key, size_t bytes) {
    for (auto& array : shared_arrays)
        if (array.first == key) return array.second;
    if (!key) bytes = dynamic_bytes;
    return shared_arrays.emplace_back(key, memset(malloc(bytes), 0xff, bytes)).second;
}

}  // namespace shim
