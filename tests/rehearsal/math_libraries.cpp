// cuBLAS and cuDNN. They offer one algorithm for anything, and compute nothing. Their headers are
// left out, so that a function need not spell out the arguments that it ignores.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "tests/rehearsal/devices.h"
#include "tests/rehearsal/ordering.h"

using namespace rehearsal;  // NOLINT(google-build-using-namespace): the functions must be global

namespace {

// From cudnn_graph.h.
constexpr int kBadParameter = 2000;
constexpr int kTensorDimensions = 902;
constexpr int kInt64 = 3;
constexpr int kInt32 = 23;
constexpr int kText = 24;
/// An engine's knobs, its chosen knobs, and its notes on numerics and behaviour.
constexpr std::array kEmptyLists = {1302, 302, 1303, 1305};

/// A thread has one handle of each library, and sets its stream before every call.
cudaStream_t& library_stream() {
  thread_local cudaStream_t stream = nullptr;
  return stream;
}

int make_object(void** object) {
  static char nothing = 0;
  *object = &nothing;
  return 0;
}

bool has_zero(std::ranges::range auto dimensions) { return std::ranges::count(dimensions, 0) > 0; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,bugprone-macro-parentheses,cppcoreguidelines-macro-usage)
#define SUCCEEDS(name) \
  int name() { return 0; }
#define CREATES(name) \
  int name(void** object) { return make_object(object); }
#define LAUNCHES(name) \
  int name() { return launch(library_stream()); }
#define SETS_STREAM(name)                \
  int name(void*, cudaStream_t stream) { \
    library_stream() = stream;           \
    return 0;                            \
  }

extern "C" {

CREATES(cublasCreate_v2)
SETS_STREAM(cublasSetStream_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasGetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasGetPointerMode_v2)
LAUNCHES(cublasSgemm_v2)
LAUNCHES(cublasDgemm_v2)
LAUNCHES(cublasCgemm_v2)
LAUNCHES(cublasZgemm_v2)
LAUNCHES(cublasSgemmEx)
LAUNCHES(cublasGemmEx)
LAUNCHES(cublasSgemmStridedBatched)
LAUNCHES(cublasDgemmStridedBatched)
LAUNCHES(cublasGemmStridedBatchedEx)
LAUNCHES(cublasSgemv_v2)
LAUNCHES(cublasDgemv_v2)
LAUNCHES(cublasSdot_v2)
LAUNCHES(cublasDdot_v2)
LAUNCHES(cublasDotEx)

CREATES(cublasLtMatmulDescCreate)
CREATES(cublasLtMatmulPreferenceCreate)
CREATES(cublasLtMatrixLayoutCreate)
SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatrixLayoutSetAttribute)
SUCCEEDS(cublasLtMatmulDescDestroy)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatrixLayoutDestroy)
LAUNCHES(cublasLtMatmul)
int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*,
                                   int* found) {
  *found = 1;
  return 0;
}

CREATES(cudnnCreate)
SETS_STREAM(cudnnSetStream)
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }
int cudnnGetStream(void*, cudaStream_t* stream) {
  *stream = library_stream();
  return 0;
}

CREATES(cudnnCreateTensorDescriptor)
SUCCEEDS(cudnnDestroyTensorDescriptor)
int cudnnSetTensorNdDescriptor(void*, int, int rank, const int* dimensions) {
  return has_zero(std::span(dimensions, static_cast<size_t>(rank))) ? kBadParameter : 0;
}
LAUNCHES(cudnnBatchNormalizationForwardInference)
LAUNCHES(cudnnBatchNormalizationForwardTrainingEx)
LAUNCHES(cudnnBatchNormalizationBackwardEx)
int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void*, int, int, void*, void*,
                                                         size_t* bytes) {
  *bytes = 0;
  return 0;
}
int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void*, int, int, void*, void*, void*,
                                                             void*, void*, size_t* bytes) {
  *bytes = 0;
  return 0;
}
int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void*, int, int, void*, void*, void*, void*,
                                                      void*, void*, void*, size_t* bytes) {
  *bytes = 0;
  return 0;
}

int cudnnBackendCreateDescriptor(int, void** descriptor) { return make_object(descriptor); }
SUCCEEDS(cudnnBackendFinalize)
SUCCEEDS(cudnnBackendDestroyDescriptor)
LAUNCHES(cudnnBackendExecute)
int cudnnBackendSetAttribute(void*, int name, int, int64_t count, const int64_t* values) {
  return name == kTensorDimensions && has_zero(std::span(values, static_cast<size_t>(count)))
             ? kBadParameter
             : 0;
}
int cudnnBackendGetAttribute(void*, int name, int type, int64_t room, int64_t* count,
                             void* values) {
  if (count != nullptr) *count = std::ranges::count(kEmptyLists, name) > 0 ? 0 : 1;
  if (room == 0 || values == nullptr) return 0;
  if (type == kInt64) *static_cast<int64_t*>(values) = 1;
  if (type == kInt32) *static_cast<int32_t*>(values) = 1;
  if (type == kText) *static_cast<char*>(values) = '\0';
  return 0;
}
}
// NOLINTEND(readability-identifier-naming,readability-named-parameter,bugprone-macro-parentheses,cppcoreguidelines-macro-usage)
