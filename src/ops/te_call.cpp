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
  if (tensor == nullptr) refuse("{} is null", what);
  const heddle_dtype dtype = tensor->dtype;
  if (dtype < HEDDLE_F32 || dtype > HEDDLE_E5M2_FNUZ)
    refuse("{} has dtype {}, which is not a heddle_dtype", what, dtype);
  return std::array{Type::f32,       may_round ? Type::tf32 : Type::f32,
                    Type::f16,       Type::bf16,
                    Type::e4m3,      Type::e5m2,
                    Type::e4m3_fnuz, Type::e5m2_fnuz}
      .at(dtype);
}

/// Of a tensor that has no scale.
Type plain_type_of(const heddle_te_tensor* tensor, std::string_view what) {
  const Type type = type_of(tensor, what);
  if (info(type).is_fp8())
    fail(ErrorCode::unsupported, "{} is {}, but only a, b and d may be FP8", what, name(type));
  return type;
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

auto scalar_at(auto* data) { return row_major(data, Type::f32, 1, 1); }

/// A call that is only prepared needs no pointer.
std::optional<Scales> scales_of(const heddle_te_tensor& tensor, std::string_view what,
                                const View& view, bool runs) {
  if (!info(view.type()).is_fp8()) return {};
  if (tensor.scale_inv != nullptr) return Scales{scalar_at(tensor.scale_inv)};
  if (runs) refuse("{} is {}, so it needs a scale_inv, and that is null", what, name(view.type()));
  return Scales{{nullptr, Type::f32, {1, 1}, {1, 1}, view.device()}};
}

void check_numbers(const TeCall& call) {
  check_range(call.m, 0, kMaxExtent, "m");
  check_range(call.n, 0, kMaxExtent, "n");
  check_range(call.k, 0, kMaxExtent, "k");
  check_range(call.batch_count, 0, kMaxExtent, "batch_count");
  check_range(call.math_sm_count, 0, kMaxExtent, "math_sm_count");
}

/// 0 if there are none.
std::int32_t count_counters(const TeCall& call) {
  if (call.counter == nullptr) return 0;
  check_range(call.m_split, 0, abi::Chunking::kMostEvenChunks, "m_split");
  check_range(call.n_split, 0, abi::Chunking::kMostEvenChunks, "n_split");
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

/// An epilogue, and what the entry calls its tensors.
struct TeEpilogue {
  TeEpilogue(const TeCall& call, const View& d) {
    const bool fp8 = info(d.type()).is_fp8();
    if (!fp8 && !is_present(call.bias) && !is_present(call.pre_gelu)) return;
    const Expr value = value_for(call, d);
    if (fp8 && call.accumulate)
      refuse("accumulate is true, which it cannot be with a d of {}", name(d.type()));
    if (fp8 && call.d->amax != nullptr)
      add("d.amax", largest_magnitude(scalar_at(call.d->amax), value));
    const bool scales = fp8 && call.d->scale != nullptr;
    if (scales) inputs.emplace_back("d.scale");
    results.insert(results.begin(), scales ? value * per_matrix(scalar_at(call.d->scale)) : value);
  }

  /// The rows of the table in heddle/te.h.
  Expr value_for(const TeCall& call, const View& d) {
    const auto bias = [&](int64_t length) {
      return view_of(*call.bias, plain_type_of(call.bias, "bias"), {length, 1}, {1, length},
                     d.device());
    };
    const auto pre_gelu = [&] {
      return view_of(*call.pre_gelu, plain_type_of(call.pre_gelu, "pre_gelu"), d.shape(),
                     d.strides(), d.device());
    };
    if (!call.grad) {
      if (is_present(call.bias)) inputs.emplace_back("bias");
      Expr z = is_present(call.bias) ? acc() + per_row(bias(call.m)) : acc();
      if (!is_present(call.pre_gelu)) return z;
      add("pre_gelu", store(pre_gelu(), z));
      return gelu(z);
    }
    if (!is_present(call.pre_gelu)) {
      if (is_present(call.bias)) add("bias", sums_of_b(bias(call.n)));
      return acc();
    }
    inputs.emplace_back("pre_gelu");
    Expr gradient = acc() * gelu_derivative(per_element(pre_gelu()));
    if (is_present(call.bias)) add("bias", row_sums(bias(call.m), gradient));
    return gradient;
  }

  void add(std::string_view name, const Result& result) {
    outputs.push_back(name);
    results.push_back(result);
  }

  Epilogue results;
  Few<std::string_view, 2> inputs;
  Few<std::string_view, 2> outputs;
};

/// A call that is only prepared may have null data.
void check_given_memory(const GemmCall& call, const Scratch& scratch, Device device) {
  std::vector<Operand> given{call.operands.begin(), call.operands.end()};
  std::erase_if(given, [](const Operand& it) { return it.data == nullptr; });
  check_memory(given, scratch, device);
}

Error with_own_names(const Error& error, const TeEpilogue& epilogue) {
  std::string message = error.what();
  for (std::size_t i = 0; i < epilogue.inputs.size(); ++i)
    boost::replace_all(message, fmt::format("epilogue input {}", i + 1), epilogue.inputs[i]);
  for (std::size_t i = 0; i < epilogue.outputs.size(); ++i)
    boost::replace_all(message, fmt::format("epilogue output {}", i + 1), epilogue.outputs[i]);
  boost::replace_all(message, "scale_a", "a.scale_inv");
  boost::replace_all(message, "scale_b", "b.scale_inv");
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
  TeEpilogue epilogue{*this, result};
  GemmOptions options{.scratch = {.buffer = buffer},
                      .epilogue = std::move(epilogue.results),
                      .max_sms = math_sm_count,
                      .signals = signals_of(*this, counters),
                      .scale_a = scales_of(*a, "a", left, runs),
                      .scale_b = scales_of(*b, "b", right, runs),
                      .fast_accumulation = !use_split_accumulator};
  if (accumulate) std::tie(options.beta, options.c) = std::pair{1, result};
  const auto call = [&] { return GemmCall{left, right, result, options, counters}; };
  try {
    if (!runs) check_given_memory(call(), options.scratch, stream.device());
    // No plan reduces D without scratch, so the stream's stands in for a workspace that is too
    // small.
    if (std::ranges::any_of(options.epilogue,
                            [](const Result& it) { return reduces_d(outcome_of(it).sink); })) {
      const Scratch offered = std::exchange(options.scratch, {});
      if (call().prepare(stream.device()).scratch_bytes <= scratch_limit(offered))
        options.scratch = offered;
    }
    runs ? call().enqueue(stream, options) : void(call().prepare(stream.device()));
  } catch (const Error& error) {
    throw with_own_names(error, epilogue);
  }
}

}  // namespace heddle::detail
