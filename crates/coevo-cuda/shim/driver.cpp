// The calls of NVIDIA's driver that coevo makes, for one small GPU whose work is done at once.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "shim.h"

namespace {

enum Status { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT = 201, NOT_FOUND = 500 };

struct Function {
    std::string name;
    shim::Entry entry;
    unsigned most_threads = 1024, most_shared = 48 << 10;
};

constexpr size_t MEMORY = size_t(4) << 30;
thread_local void* context;
int handle;

std::map<std::string, Function>& functions() {
    static std::map<std::string, Function> all;
    return all;
}

template <class T> Status give(T* to, T value) {
    *to = value;
    return SUCCESS;
}

Status copy(void* to, const void* from, size_t bytes) {
    memcpy(to, from, bytes);
    return context ? SUCCESS : INVALID_CONTEXT;
}

}  // namespace

bool shim::add_kernel(const char* name, Entry entry) {
    return functions().insert({name, {name, entry}}).second;
}

extern "C" {

Status cuInit(unsigned) { return SUCCESS; }
Status cuDriverGetVersion(int* version) { return give(version, 12000); }
Status cuDeviceGetCount(int* count) { return give(count, 1); }
Status cuDeviceGet(int* device, int number) { return give(device, number); }
Status cuDevicePrimaryCtxRetain(int** context, int) { return give(context, &handle); }
Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Status cuCtxSetCurrent(void* current) { return give(&context, current); }
Status cuStreamCreate(int** stream, unsigned) { return give(stream, &handle); }
Status cuStreamSynchronize(void*) { return SUCCESS; }
Status cuStreamDestroy_v2(void*) { return SUCCESS; }
Status cuDeviceGetDefaultMemPool(int** pool, int) { return give(pool, &handle); }
Status cuMemPoolSetAttribute(void*, int, void*) { return SUCCESS; }
Status cuMemPoolTrimTo(void*, size_t) { return SUCCESS; }
Status cuMemGetInfo_v2(size_t* free, size_t* total) { return give(free, *total = MEMORY); }

Status cuDeviceGetName(char* name, int room, int) {
    snprintf(name, room, "CPU shim");
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, int attribute, int) {
    enum { PROCESSORS = 16, CAPABILITY = 75, MEMORY_POOLS = 115 };
    const std::map<int, int> known = {{PROCESSORS, 4}, {CAPABILITY, 8}, {MEMORY_POOLS, 1}};
    return known.count(attribute) ? give(value, known.at(attribute)) : INVALID_VALUE;
}

// New memory is NaN, so that reading it before it is written spoils the result.
Status cuMemAllocAsync(void** address, size_t bytes, void*) {
    if (bytes > MEMORY || posix_memalign(address, 256, bytes)) return OUT_OF_MEMORY;
    memset(*address, 0xff, bytes);
    return context ? SUCCESS : INVALID_CONTEXT;
}

Status cuMemFreeAsync(void* address, void*) {
    free(address);
    return SUCCESS;
}

Status cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void*) {
    memset(to, value, bytes);
    return SUCCESS;
}

Status cuMemcpyHtoDAsync_v2(void* to, void* from, size_t n, void*) { return copy(to, from, n); }
Status cuMemcpyDtoHAsync_v2(void* to, void* from, size_t n, void*) { return copy(to, from, n); }
Status cuMemcpyDtoDAsync_v2(void* to, void* from, size_t n, void*) { return copy(to, from, n); }

Status cuModuleLoadData(std::string** module, char* ptx) { return give(module, new std::string(ptx)); }

Status cuModuleUnload(std::string* module) {
    delete module;
    return SUCCESS;
}

Status cuModuleGetFunction(Function** function, std::string* module, const char* name) {
    const size_t entry = module->find(".entry " + std::string(name) + "(");
    if (entry == module->npos || !functions().count(name)) return NOT_FOUND;
    *function = &functions().at(name);
    const size_t bound = module->find(".maxntid", entry);
    if (bound < module->find('{', entry)) (*function)->most_threads = atoi(&(*module)[bound + 8]);
    return SUCCESS;
}

Status cuFuncSetAttribute(Function* function, int attribute, unsigned value) {
    enum { MOST_DYNAMIC_SHARED = 8 };
    if (attribute != MOST_DYNAMIC_SHARED || value > 99 << 10) return INVALID_VALUE;
    return give(&function->most_shared, value);
}

Status cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned width,
                      unsigned height, unsigned depth, unsigned shared, void*, void** arguments,
                      void**) {
    const bool blocks_fit = x - 1 < 0x7fffffff && y - 1 < 0xffff && z - 1 < 0xffff;
    const bool threads_fit = depth == 1 && size_t(width) * height - 1 < function->most_threads;
    if (!blocks_fit || !threads_fit || shared > function->most_shared) return INVALID_VALUE;
    static std::mutex running;
    std::lock_guard lock(running);
    shim::run(function->name.c_str(), function->entry, {x, y, z}, {width, height, 1}, shared, arguments);
    return context ? SUCCESS : INVALID_CONTEXT;
}
}
