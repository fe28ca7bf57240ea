/* The Transformer Engine entry, from C and on the CPU, against plain loops. */

#include <heddle/te.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* NOLINTBEGIN(readability-implicit-bool-conversion): in C, every condition is an int. */
enum { M = 19, N = 23, K = 11, LD = 25, BATCH = 2, SIZE = BATCH * LD * LD, WORKSPACE = 4096 };

typedef struct {
  float a[SIZE], b[SIZE], d[SIZE], p[SIZE], bias[LD];
} Data;

typedef struct {
  heddle_op transa, transb;
  bool bias, pre_gelu, grad, accumulate;
  int batch;
  size_t workspace_size;
  /* What a test may spoil. */
  heddle_dtype dtype;
  int64_t m, lda;
  int sm_count;
  int32_t* counter;
  heddle_stream stream;
  float* d;
} Call;

static Data before, after;
static unsigned char workspace[WORKSPACE + 1];
static int failures;

static void expect(bool holds, const char* what, int number) {
  if (!holds && ++failures < 20) printf("case %d: %s (%s)\n", number, what, heddle_last_error());
}

static void fill(float* values, int count) {
  static unsigned state = 1;
  for (int i = 0; i < count; ++i) {
    state = state * 1664525U + 1013904223U;
    values[i] = (float)(state >> 8) / (1 << 23) - 1;
  }
}

static double gelu(double x) {
  return x / 2 * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x)));
}
static double gelu_slope(double x) { return (gelu(x + 1e-6) - gelu(x - 1e-6)) / 2e-6; }

/* Of op(X), which is rows x columns. */
static double element(const float* x, heddle_op op, int matrix, int i, int j, int rows,
                      int columns) {
  return op == HEDDLE_OP_N ? x[(matrix * columns + j) * LD + i] : x[(matrix * rows + i) * LD + j];
}

static void expect_element(const Call* call, int matrix, int i, int j, Data* wanted) {
  const int at = (matrix * N + j) * LD + i;
  double z = call->accumulate ? before.d[at] : 0;
  for (int k = 0; k < K; ++k) {
    z += element(before.a, call->transa, matrix, i, k, M, K) *
         element(before.b, call->transb, matrix, k, j, K, N);
  }
  if (call->bias && !call->grad) z += before.bias[i];
  if (call->pre_gelu && !call->grad) wanted->p[at] = (float)z;
  if (call->pre_gelu) z = call->grad ? z * gelu_slope(before.p[at]) : gelu(z);
  if (call->bias && call->grad && call->pre_gelu) wanted->bias[i] += (float)z;
  wanted->d[at] = (float)z;
}

/* All the data as the call should leave it, gaps and all. */
static void expectation(const Call* call, Data* wanted) {
  *wanted = before;
  if (call->bias && call->grad) memset(wanted->bias, 0, sizeof(float) * (call->pre_gelu ? M : N));
  for (int column = 0; column < call->batch * N; ++column) {
    for (int i = 0; i < M; ++i) expect_element(call, column / N, i, column % N, wanted);
    for (int k = 0; call->bias && call->grad && !call->pre_gelu && k < K; ++k) {
      wanted->bias[column % N] +=
          (float)element(before.b, call->transb, column / N, k, column % N, K, N);
    }
  }
}

static bool near(const float* found, const float* wanted, int count) {
  for (int i = 0; i < count; ++i) {
    if (!(fabsf(found[i] - wanted[i]) < 1e-4F)) return false;
  }
  return true;
}

static void expect_data(const Data* wanted, int number) {
  expect(near(after.d, wanted->d, SIZE), "D", number);
  expect(near(after.p, wanted->p, SIZE), "pre_gelu", number);
  expect(near(after.bias, wanted->bias, LD), "bias", number);
}

static heddle_status run(const Call* it, bool only_prepares) {
  static const float ignored = 7; /* Scales have no effect outside FP8. */
  const heddle_te_tensor a = {after.a, it->dtype, &ignored, NULL, NULL};
  const heddle_te_tensor b = {after.b, HEDDLE_F32, &ignored, NULL, NULL};
  const heddle_te_tensor d = {it->d, HEDDLE_F32, NULL, &ignored, NULL};
  const heddle_te_tensor bias = {it->bias ? after.bias : NULL, HEDDLE_F32, NULL, NULL, NULL};
  const heddle_te_tensor p = {after.p, HEDDLE_F32, NULL, NULL, NULL};
  const heddle_te_tensor* pre_gelu = it->pre_gelu ? &p : NULL;
  void* memory = it->workspace_size > 0 ? workspace : NULL;
  after = before;
  memset(workspace, 0xa5, sizeof workspace);
  if (it->batch == 1 && !only_prepares) {
    return heddle_te_gemm(&a, &b, &d, &bias, pre_gelu, it->m, N, K, it->lda, LD, LD, it->transa,
                          it->transb, it->grad, memory, it->workspace_size, it->accumulate, true,
                          it->sm_count, 2, 3, true, it->counter, it->stream);
  }
  return (only_prepares ? heddle_te_prepare : heddle_te_batchgemm)(
      &a, &b, &d, &bias, pre_gelu, it->m, N, K, it->lda, LD, LD, it->transa, it->transb, it->grad,
      memory, it->workspace_size, it->accumulate, false, it->sm_count, 2, 3, false, it->counter,
      it->batch, it->stream);
}

static Call call_numbered(int bits) {
  const size_t sizes[] = {0, 300, WORKSPACE};
  const Call call = {
      .transa = bits & 1 ? HEDDLE_OP_T : HEDDLE_OP_N,
      .transb = bits & 2 ? HEDDLE_OP_T : HEDDLE_OP_N,
      .bias = bits & 4,
      .pre_gelu = bits & 8,
      .grad = bits & 16,
      .accumulate = bits & 32,
      .batch = bits & 64 ? BATCH : 1,
      .workspace_size = sizes[bits / 128],
      .dtype = bits % 5 == 0 ? HEDDLE_TF32 : HEDDLE_F32, /* With a B of f32, it is not rounded. */
      .m = M,
      .lda = LD,
      .sm_count = bits % 3,
      .d = after.d};
  return call;
}

static void test_every_row_of_the_table(void) {
  static Data wanted;
  for (int number = 0; number < 3 * 128; ++number) {
    const Call call = call_numbered(number);
    expect(run(&call, true) == HEDDLE_OK, "preparing fails", number);
    expect_data(&before, number);
    expect(run(&call, false) == HEDDLE_OK && *heddle_last_error() == 0, "it fails", number);
    expectation(&call, &wanted);
    expect_data(&wanted, number);
    const bool used = memcmp(workspace, workspace + 1, WORKSPACE) != 0;
    if (call.bias && call.pre_gelu && call.grad && call.workspace_size == WORKSPACE)
      expect(used, "the workspace is not used", number);
    for (size_t i = call.workspace_size; i < sizeof workspace; ++i)
      expect(workspace[i] == 0xa5, "the workspace is exceeded", number);
  }
}

static void expect_refusal(Call call, heddle_status status, const char* words) {
  expect(run(&call, false) == status && strstr(heddle_last_error(), words) != NULL, words, -1);
  expect_data(&before, -1);
  if (call.d != NULL) expect(run(&call, true) == status, "preparing is not refused", -1);
}

#define REFUSED(member, value, status, words) \
  do {                                        \
    Call call = call_numbered(4 + 8);         \
    call.member = value;                      \
    expect_refusal(call, status, words);      \
  } while (0)

static void test_refusals(void) {
  int32_t counter = 0;
  REFUSED(dtype, HEDDLE_F16, HEDDLE_UNSUPPORTED, "A is f16 and B is f32");
  REFUSED(dtype, 99, HEDDLE_INVALID_ARGUMENT, "a has dtype 99");
  REFUSED(counter, &counter, HEDDLE_INVALID_ARGUMENT, "m_split is 2 and n_split is 3");
  REFUSED(transa, 113, HEDDLE_INVALID_ARGUMENT, "transa is 113");
  REFUSED(transb, 0, HEDDLE_INVALID_ARGUMENT, "transb is 0");
  REFUSED(m, -1, HEDDLE_INVALID_ARGUMENT, "m is -1");
  REFUSED(lda, M - 1, HEDDLE_INVALID_ARGUMENT, "lda is 18");
  REFUSED(lda, INT64_MAX, HEDDLE_INVALID_ARGUMENT, "lda is 9223372036854775807");
  REFUSED(batch, -2, HEDDLE_INVALID_ARGUMENT, "batch_count is -2");
  REFUSED(sm_count, -1, HEDDLE_INVALID_ARGUMENT, "math_sm_count is -1");
  REFUSED(d, NULL, HEDDLE_INVALID_ARGUMENT, "D is null");
  REFUSED(d, after.p, HEDDLE_INVALID_ARGUMENT, "overlaps pre_gelu");
  REFUSED(stream.backend, 7, HEDDLE_INVALID_ARGUMENT, "stream.backend is 7");
  REFUSED(stream.device, 1, HEDDLE_INVALID_ARGUMENT, "stream.device is 1");
  REFUSED(stream, ((heddle_stream){HEDDLE_CUDA, 999, NULL}), HEDDLE_UNAVAILABLE, "cuda:999");
}

static void test_tf32(void) {
  float a = 1.0004F;
  float b = 1;
  float d = 0;
  const heddle_te_tensor it[] = {{&a, HEDDLE_TF32, NULL, NULL, NULL},
                                 {&b, HEDDLE_TF32, NULL, NULL, NULL},
                                 {&d, HEDDLE_TF32, NULL, NULL, NULL}};
  const heddle_stream cpu = {0};
  heddle_te_gemm(&it[0], &it[1], &it[2], NULL, NULL, 1, 1, 1, 1, 1, 1, HEDDLE_OP_N, HEDDLE_OP_N,
                 false, NULL, 0, false, false, 0, 0, 0, false, NULL, cpu);
  expect(d == 1, "tf32 is not rounded", -1);
}
/* NOLINTEND(readability-implicit-bool-conversion) */

int main(void) {
  fill(before.a, SIZE);
  fill(before.b, SIZE);
  fill(before.d, SIZE);
  fill(before.p, SIZE);
  fill(before.bias, LD);
  test_refusals();
  test_tf32();
  test_every_row_of_the_table();
  printf("%d failures\n", failures);
  return failures == 0 ? 0 : 1;
}
