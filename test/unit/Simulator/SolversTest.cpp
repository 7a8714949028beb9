#include "Harness.h"

#include <cusolverDn.h>

#include <bit>
#include <cmath>

using namespace fusion::test;
using testing::FloatNear;
using testing::IsNan;

#define EXPECT_SOLVED(call) EXPECT_EQ(call, 0) << fusionSimGetLastError()
#define EXPECT_REFUSED(call, reason)                                           \
  EXPECT_NE(call, 0);                                                          \
  EXPECT_THAT(fusionSimGetLastError(), HasSubstr(reason))

namespace {
class SolversTest : public testing::Test {
protected:
  static constexpr int workSize = 1024;
  static constexpr auto lower = CUBLAS_FILL_MODE_LOWER;

  explicit SolversTest(int jacobi = FusionSimJacobiConverge)
      : simulator({.architecture = 90, .jacobi = jacobi}) {
    EXPECT_SOLVED(cusolverDnCreate(&solver));
    EXPECT_SOLVED(cusolverDnCreateGesvdjInfo(&options));
    EXPECT_SOLVED(cublasCreate(&blas));
  }
  ~SolversTest() override {
    EXPECT_SOLVED(cublasDestroy(blas));
    EXPECT_SOLVED(cusolverDnDestroyGesvdjInfo(options));
    EXPECT_SOLVED(cusolverDnDestroy(solver));
  }

  template <typename T = float>
  T *allocate() {
    return std::bit_cast<T *>(simulator.allocate(workSize * sizeof(T)));
  }
  template <typename T = float>
  T *upload(const std::vector<T> &values) {
    return std::bit_cast<T *>(simulator.upload(values));
  }
  std::vector<float> download(float *matrix) {
    return simulator.download<float>(std::bit_cast<CUdeviceptr>(matrix), 4);
  }
  bool isWritten(float *matrix) {
    float first = 0;
    return cuMemcpyDtoH(&first, std::bit_cast<CUdeviceptr>(matrix),
                        sizeof(first)) == CUDA_SUCCESS;
  }

  Simulator simulator;
  cusolverDnHandle_t solver = nullptr;
  gesvdjInfo_t options = nullptr;
  cublasHandle_t blas = nullptr;
  float *work = allocate(), *s = allocate(), *u = allocate(), *v = allocate();
  int *info = allocate<int>();
};

class FailingJacobiTest : public SolversTest {
protected:
  FailingJacobiTest() : SolversTest(FusionSimJacobiFail) {}

  /// Three matrices, whose values are 2 and 2.
  float *uploadBatch() {
    return upload<float>({2, 0, 0, 2, 2, 0, 0, 2, 2, 0, 0, 2});
  }
  void expectEverySecondFailed() {
    EXPECT_THAT(simulator.download<int>(std::bit_cast<CUdeviceptr>(info), 3),
                ElementsAre(3, 0, 3));
    EXPECT_THAT(download(s), ElementsAre(testing::Ne(2), testing::Ne(2), 2, 2));
  }
};
} // namespace

TEST_F(SolversTest, OnlyTheBatchedCholeskyDestroysTheOtherTriangle) {
  float *a = upload<float>({4, 2, 7, 10}), *b = upload<float>({4, 2, 7, 10});
  EXPECT_SOLVED(cusolverDnSpotrf(solver, lower, 2, a, 2, work, workSize, info));
  EXPECT_THAT(download(a), ElementsAre(2, 1, 7, 3));
  CUdeviceptr array =
      simulator.upload<CUdeviceptr>({std::bit_cast<CUdeviceptr>(b)});
  EXPECT_SOLVED(cusolverDnSpotrfBatched(
      solver, lower, 2, std::bit_cast<float **>(array), 2, info, 1));
  EXPECT_THAT(download(b), ElementsAre(2, 1, IsNan(), 3));
}

TEST_F(SolversTest, JacobiGivesVWhereGesvdGivesItsAdjoint) {
  // No choice of signs makes the right vectors of 3 by 3 a symmetric matrix.
  std::vector<float> values = {1, 2, 3, 0, 1, 7, 5, 1, 1};
  float *a = upload(values), *vh = allocate();
  EXPECT_SOLVED(cusolverDnSgesvd(solver, 'A', 'A', 3, 3, a, 3, s, u, 3, vh, 3,
                                 work, workSize, nullptr, info));
  EXPECT_FALSE(isWritten(a));
  EXPECT_SOLVED(cusolverDnSgesvdjBatched(solver, CUSOLVER_EIG_MODE_VECTOR, 3, 3,
                                         upload(values), 3, s, u, 3, v, 3, work,
                                         workSize, info, options, 1));
  float inVh = std::abs(download(vh)[3]);
  EXPECT_THAT(std::abs(download(v)[1]), FloatNear(inVh, 1e-6));
  EXPECT_THAT(std::abs(download(v)[3]), testing::Not(FloatNear(inVh, 0.01)));
}

TEST_F(SolversTest, RefusesShapesThatTheRoutinesLack) {
  float *a = upload(std::vector<float>(66, 1));
  EXPECT_REFUSED(cusolverDnSgesvd(solver, 'S', 'S', 2, 3, a, 2, s, u, 2, v, 2,
                                  work, workSize, nullptr, info),
                 "must not be wide");
  EXPECT_REFUSED(cusolverDnSgesvdjBatched(solver, CUSOLVER_EIG_MODE_VECTOR, 33,
                                          2, a, 33, s, u, 33, v, 2, work,
                                          workSize, info, options, 1),
                 "at most 32 by 32");
  EXPECT_REFUSED(
      cusolverDnSorgqr(solver, 2, 3, 2, a, 2, s, work, workSize, info),
      "must not ascend");
  EXPECT_REFUSED(cusolverDnSgeqrf(solver, 3, 2, a, 2, s, work, workSize, info),
                 "leading dimension of 2");
}

TEST_F(SolversTest, RefusesMemoryThatIsNotAsPromised) {
  float *a = upload<float>({4, 2, 2, 10});
  int hostInfo = 0;
  EXPECT_REFUSED(cusolverDnSpotrf(solver, lower, 2, a, 2, work, 1, info),
                 "the workspace has 1 elements");
  EXPECT_REFUSED(
      cusolverDnSpotrf(solver, lower, 2, a, 2, work, workSize, &hostInfo),
      "in no allocation");
  EXPECT_REFUSED(cusolverDnSpotrfBatched(solver, lower, 2, &a, 2, info, 1),
                 "in no allocation");
  EXPECT_REFUSED(cusolverDnSpotrf(solver, lower, 2, u, 2, work, workSize, info),
                 "unwritten");
  float one = 1;
  EXPECT_REFUSED(cublasStrsm(blas, CUBLAS_SIDE_LEFT, lower, CUBLAS_OP_N,
                             CUBLAS_DIAG_UNIT, 2, 2, &one, a, 2, a, 2),
                 "overlaps");
}

TEST_F(SolversTest, RefusesToIterateOnInfinities) {
  float *a = upload<float>({1, INFINITY, 0, 1});
  EXPECT_REFUSED(cusolverDnSsyevd(solver, CUSOLVER_EIG_MODE_VECTOR, lower, 2, a,
                                  2, s, work, workSize, info),
                 "not finite in row 1, column 0");
}

TEST_F(FailingJacobiTest, Eigenvalues) {
  syevjInfo_t settings = nullptr;
  EXPECT_SOLVED(cusolverDnCreateSyevjInfo(&settings));
  EXPECT_SOLVED(cusolverDnSsyevjBatched(solver, CUSOLVER_EIG_MODE_VECTOR, lower,
                                        2, uploadBatch(), 2, s, work, workSize,
                                        info, settings, 3));
  expectEverySecondFailed();
  EXPECT_SOLVED(cusolverDnDestroySyevjInfo(settings));
}

TEST_F(FailingJacobiTest, SingularValues) {
  EXPECT_SOLVED(cusolverDnSgesvdjBatched(solver, CUSOLVER_EIG_MODE_VECTOR, 2, 2,
                                         uploadBatch(), 2, s, u, 2, v, 2, work,
                                         workSize, info, options, 3));
  expectEverySecondFailed();
}
