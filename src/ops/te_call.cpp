#include "ops/te_call.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "core/error.hpp"
#include "ops/gemm_call.hpp"
#include "runtime/scratch.hpp"

namespace heddle::detail {
namespace {

using std::int64_t;

bool is_present(const heddle_te_tensor* tensor) {
  return tensor != nullptr && tensor->data != nullptr;
}

Type type_of(const heddle_te_tensor* tensor, std::string_view what, bool may_round = false) {
  constexpr std::array kFp8{"E4M3", "E5M2", "E4M3_FNUZ", "E5M2_FNUZ"};
  if (tensor == nullptr) refuse("{} is null", what);
  const heddle_dtype dtype = tensor->dtype;
  if (dtype < HEDDLE_F32 || dtype > HEDDLE_E5M2_FNUZ)
    refuse("{} has dtype {}, which is not a heddle_dtype", what, dtype);
  if (dtype >= HEDDLE_E4M3)
    fail(ErrorCode::unsupported, "{} is HEDDLE_{}, and this version has no FP8", what,
         kFp8.at(dtype - HEDDLE_E4M3));
  return std::array{Type::f32, may_round ? Type::tf32 : Type::f32, Type::f16, Type::bf16}.at(dtype);
}

bool transposes(heddle_op op, std::string_view what) {
  if (op != HEDDLE_OP_N && op != HEDDLE_OP_T)
    refuse("{} is {}, but must be HEDDLE_OP_N (111) or HEDDLE_OP_T (112)", what, op);
  return op == HEDDLE_OP_T;
}

/// For matrices of `shape` that lie end to end, or whose transposes do.
Strides strides_of(Shape shape, bool transposed, int64_t leading, std::string_view what) {
  const int64_t length = transposed ? shape.columns : shape.rows;
  if (leading < length)
    refuse("{} is {}, less than the {} elements of a column", what, leading, length);
  int64_t matrix = 0;
  if (__builtin_mul_overflow(leading, transposed ? shape.rows : shape.columns, &matrix))
    refuse("{} is {}, so the matrix spans more than any memory holds", what, leading);
  return transposed ? Strides{leading, 1, matrix} : Strides{1, leading, matrix};
}

View view_of(const heddle_te_tensor& tensor, Type type, Shape shape, Strides strides,
             Device device) {
  return {tensor.data, type, shape, strides,
          tensor.data == nullptr ? device : Device::owning(tensor.data)};
}

void check_numbers(const TeCall& call) {
  for (const auto& [what, size] : {std::pair{"m", call.m},
                                   {"n", call.n},
                                   {"k", call.k},
                                   {"batch_count", call.batch_count},
                                   {"math_sm_count", call.math_sm_count}}) {
    if (size < 0 || size > kMaxExtent)
      refuse("{} is {}, but must be from 0 to {}", what, size, kMaxExtent);
  }
}

/// 0 if there are none.
std::int32_t count_counters(const TeCall& call) {
  if (call.counter == nullptr) return 0;
  for (const auto& [what, split] :
       {std::pair{"m_split", call.m_split}, {"n_split", call.n_split}}) {
    if (split < 0 || std::cmp_greater(split, abi::Chunking::kMostEvenChunks))
      refuse("{} is {}, but must be from 0 to {}", what, split, abi::Chunking::kMostEvenChunks);
  }
  if (call.m_split > 1 && call.n_split > 1)
    refuse("m_split is {} and n_split is {}, but only one may be above 1", call.m_split,
           call.n_split);
  if (call.batch_count > 1)
    refuse("counter is not null, so batch_count must be 1, and it is {}", call.batch_count);
  return std::max({call.m_split, call.n_split, 1});
}

Signals signals_of(const TeCall& call, std::int32_t counters) {
  Signals signals{.along = call.n_split > 1 ? Along::columns : Along::rows};
  if (counters == 0) return signals;
  (call.gemm_producer ? signals.announce : signals.wait) = Flags{
      {reinterpret_cast<std::uint32_t*>(call.counter), static_cast<std::size_t>(counters)}, 0};
  return signals;
}

/// The rows of the table in heddle/te.h.
Epilogue epilogue_of(const TeCall& call, const View& d) {
  const auto bias = [&](int64_t length) {
    return view_of(*call.bias, type_of(call.bias, "bias"), {length, 1}, {1, length}, d.device());
  };
  const auto pre_gelu = [&] {
    return view_of(*call.pre_gelu, type_of(call.pre_gelu, "pre_gelu"), d.shape(), d.strides(),
                   d.device());
  };
  if (!is_present(call.bias) && !is_present(call.pre_gelu)) return {};
  if (!call.grad) {
    const Expr z = is_present(call.bias) ? acc() + per_row(bias(call.m)) : acc();
    return is_present(call.pre_gelu) ? Epilogue{gelu(z), store(pre_gelu(), z)} : Epilogue{z};
  }
  if (!is_present(call.pre_gelu)) return {sums_of_b(bias(call.n))};
  const Expr gradient = acc() * gelu_derivative(per_element(pre_gelu()));
  return is_present(call.bias) ? Epilogue{gradient, row_sums(bias(call.m), gradient)}
                               : Epilogue{gradient};
}

/// A call that is only prepared may have null data.
void check_given_memory(const GemmCall& call, const Scratch& scratch, Device device) {
  std::vector<Operand> given{call.operands.begin(), call.operands.end()};
  std::erase_if(given, [](const Operand& it) { return it.data == nullptr; });
  check_memory(given, scratch, device);
}

Error with_own_names(const Error& error, bool grad) {
  std::string message = error.what();
  boost::replace_all(message, "epilogue input 1", grad ? "pre_gelu" : "bias");
  boost::replace_all(message, "epilogue output 1", grad ? "bias" : "pre_gelu");
  for (const char* flags : {"signals.wait", "signals.announce"})
    boost::replace_all(message, flags, "counter");
  boost::replace_all(message, "counter.words", "counter");
  boost::replace_all(message, "the scratch buffer", "workspace");
  boost::replace_all(message, "the scratch memory", "workspace");
  return {error.code(), message};
}

}  // namespace

void TeCall::forward(Stream& stream, bool runs) const {
  check_numbers(*this);
  const std::int32_t counters = count_counters(*this);
  const bool may_round = type_of(a, "a", true) == type_of(b, "b", true);
  const auto matrices = [&](const heddle_te_tensor* tensor, Type type, Shape shape, bool transposed,
                            int64_t leading, std::string_view what) {
    return view_of(*tensor, type, shape, strides_of(shape, transposed, leading, what),
                   stream.device());
  };
  const View left = matrices(a, type_of(a, "a", may_round), {m, k, batch_count},
                             transposes(transa, "transa"), lda, "lda");
  const View right = matrices(b, type_of(b, "b", may_round), {k, n, batch_count},
                              transposes(transb, "transb"), ldb, "ldb");
  const View result = matrices(d, type_of(d, "d"), {m, n, batch_count}, false, ldd, "ldd");

  const std::span buffer{static_cast<std::byte*>(workspace),
                         workspace == nullptr ? 0 : workspace_size};
  GemmOptions options{.scratch = {.buffer = buffer},
                      .epilogue = epilogue_of(*this, result),
                      .max_sms = math_sm_count,
                      .signals = signals_of(*this, counters)};
  if (accumulate) std::tie(options.beta, options.c) = std::pair{1, result};
  const auto call = [&] { return GemmCall{left, right, result, options, counters}; };
  try {
    if (!runs) check_given_memory(call(), options.scratch, stream.device());
    // No plan sums D without scratch, so the stream's stands in for a workspace that is too small.
    if (grad && is_present(bias) && is_present(pre_gelu)) {
      const Scratch offered = std::exchange(options.scratch, {});
      if (call().prepare(stream.device()).scratch_bytes <= scratch_limit(offered))
        options.scratch = offered;
    }
    runs ? call().enqueue(stream, options) : void(call().prepare(stream.device()));
  } catch (const Error& error) {
    throw with_own_names(error, grad);
  }
}

}  // namespace heddle::detail
