// cuBLAS's matrix products, as its manual defines them: C = alpha·op(A)·op(B) + beta·C, with op(A)
// of m×k and op(B) of k×n, and element (i, j) of a stored matrix at i + j·ld.
#include <algorithm>
#include <cstring>
#include <vector>

#include "shim.h"

namespace {

enum Status { SUCCESS, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum Operation { OP_N, OP_T };
enum Type { R_32F = 0, R_16BF = 14 };
enum Compute { COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77 };

// op(stored) as a dense column-major matrix. Reading it by memcpy lets the sanitizer check it.
std::vector<float> dense(const char* stored, Type type, Operation op, int rows, int columns, int ld,
                         Compute compute) {
    const size_t size = type == R_32F ? 4 : 2;
    const size_t height = op == OP_N ? rows : columns, width = op == OP_N ? columns : rows;
    std::vector<char> bytes(height && width ? ((width - 1) * ld + height) * size : 0);
    memcpy(bytes.data(), stored, bytes.size());
    std::vector<float> values(height * width);
    for (size_t j = 0; j < width; j++)
        for (size_t i = 0; i < height; i++) {
            const char* at = &bytes[(i + j * ld) * size];
            unsigned word = size == 4 ? *(const uint32_t*)at : unsigned(*(const uint16_t*)at) << 16;
            // Truncation is the worst that a tensor core does, and leaves a NaN one.
            if (compute == COMPUTE_32F_FAST_TF32) word &= 0xffffe000;
            values[op == OP_N ? i + j * rows : j + i * rows] = shim::bits<float>(word);
        }
    return values;
}

}  // namespace

extern "C" {

Status cublasCreate_v2(const void** handle) {
    *handle = "cuBLAS";
    return SUCCESS;
}
Status cublasDestroy_v2(void*) { return SUCCESS; }
Status cublasSetStream_v2(void*, void*) { return SUCCESS; }

Status cublasGemmStridedBatchedEx(void*, Operation op_a, Operation op_b, int m, int n, int k,
                                  const float* alpha, const char* a, Type type_a, int lda,
                                  long long step_a, const char* b, Type type_b, int ldb,
                                  long long step_b, const float* beta, float* c, Type type_c,
                                  int ldc, long long step_c, int batches, Compute compute, int) {
    if (lda < std::max(1, op_a == OP_N ? m : k) || ldb < std::max(1, op_b == OP_N ? k : n) ||
        ldc < std::max(1, m))
        return INVALID_VALUE;
    if (type_a != type_b || type_c != R_32F || (compute != COMPUTE_32F && type_a != R_32F))
        return NOT_SUPPORTED;
    const size_t size = type_a == R_32F ? 4 : 2;
    std::vector<float> sums(m), before(m);
    for (int batch = 0; batch < batches; batch++) {
        const auto left = dense(a + batch * step_a * size, type_a, op_a, m, k, lda, compute);
        const auto right = dense(b + batch * step_b * size, type_b, op_b, k, n, ldb, compute);
        for (size_t j = 0; j < size_t(n); j++) {
            float* column = c + batch * step_c + j * ldc;
            if (*beta != 0) memcpy(before.data(), column, m * sizeof(float));
            for (int i = 0; i < m; i++) sums[i] = *beta * before[i];
            for (size_t term = 0; term < size_t(k); term++) {
                const float factor = *alpha * right[term + j * k];
                for (int i = 0; i < m; i++) sums[i] += left[i + term * m] * factor;
            }
            memcpy(column, sums.data(), m * sizeof(float));
        }
    }
    return SUCCESS;
}

Status cublasGemmEx(void* handle, Operation op_a, Operation op_b, int m, int n, int k,
                    const float* alpha, const char* a, Type type_a, int lda, const char* b,
                    Type type_b, int ldb, const float* beta, float* c, Type type_c, int ldc,
                    Compute compute, int algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b,
                                      ldb, 0, beta, c, type_c, ldc, 0, 1, compute, algorithm);
}
}
