#include "ops/gemm_call.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "ops/gemm_rules.hpp"
#include "ops/groups.hpp"
#include "ops/signals.hpp"
#include "ops/tensors.hpp"
#include "runtime/flags.hpp"
#include "runtime/scratch.hpp"

namespace heddle::detail {
namespace {

using enum Operand::Use;

// In the order in which the epilogue first uses them.
constexpr std::array<std::string_view, kMaxTensors> kInputNames{
    "epilogue input 1", "epilogue input 2", "epilogue input 3", "epilogue input 4",
    "epilogue input 5", "epilogue input 6", "epilogue input 7", "epilogue input 8"};
constexpr std::array<std::string_view, kMaxTensors> kOutputNames{
    "epilogue output 1", "epilogue output 2", "epilogue output 3", "epilogue output 4",
    "epilogue output 5", "epilogue output 6", "epilogue output 7", "epilogue output 8"};
constexpr std::string_view kUpName = "acc_up's matrix";

/// One description for both of a gate's matrices.
Matrix describe_halves(const Factor& gate, const Factor& up) {
  if (gate.kind() != up.kind())
    refuse("{} has {}, but B has {}", kUpName, text(up.kind()), text(gate.kind()));
  Matrix first = gate.matrix;
  Matrix second = up.matrix;
  first.alignment = second.alignment = std::min(first.alignment, second.alignment);
  if (first == second) return first;
  const auto words = [](const ConstView& it) {
    return fmt::format("{} x {} of {} with batch {} and strides ({}, {}, {})", it.shape().rows,
                       it.shape().columns, name(it.type()), it.shape().batch, it.strides().row,
                       it.strides().column, it.strides().batch);
  };
  refuse("{} is {}, but must be like B, which is {}", kUpName, words(up.view), words(gate.view));
}

/// As the kernel will see it, so that host and device agree on whether it is 0.
double factor_in(Type type, double factor, std::string_view what) {
  if (type == Type::i32 &&
      (std::trunc(factor) != factor || factor < INT32_MIN || factor > INT32_MAX)) {
    refuse("{} is {}, but D is i32, so it must be an i32 too; to scale, give D a float type", what,
           factor);
  }
  return type == Type::f32 ? static_cast<float>(factor) : factor;
}

}  // namespace

GemmCall::GemmCall(const ConstView& a, const ConstView& b, const View& d,
                   const GemmOptions& options, std::int32_t counters) {
  Problem& problem = request.problem;
  Factors factors{{a, options.scale_a, {"A", "scale_a"}, GemmOperand::a},
                  {b, options.scale_b, {"B", "scale_b"}, GemmOperand::b}};
  const Lowering epilogue{options.epilogue,
                          options.c.has_value(),
                          {factors.a.rough_scaling(), factors.b.rough_scaling()}};
  problem.epilogue = epilogue.program;
  const Matrix ends = options.groups ? describe_ends(*options.groups, a, b, d) : Matrix{};
  const View each = options.groups ? d.batched(ends.shape.rows, 0) : d;
  take_product(factors, d, each, epilogue.up);
  take_packing(factors, options);
  check_program(problem.epilogue, d.type(), options);
  take_scalars(epilogue, options);
  touch("D", problem.d, d.data(), d.device(), written_in_step);
  take_outputs(epilogue, d, each);
  touch_factors(factors);
  take_inputs(epilogue, take_scales(factors, each), each, options);
  take_options(options);
  take_signals(options.signals, counters, d.device());
  if (options.groups) take_groups(*options.groups, ends);
}

bool GemmCall::empty() const {
  return request.problem.d.empty() && std::ranges::all_of(request.problem.outputs, &Matrix::empty);
}

void GemmCall::take_product(Factors& factors, const View& d, const View& each, const Term* up) {
  Problem& problem = request.problem;
  auto& [a, b, second] = factors;
  problem.d = describe_written(d, "D");
  a.check_packed_for(b, d);
  b.check_packed_for(a, d);
  check_types(a.view.type(), b.view.type(), d.type());
  check_shapes(a.view.shape(), b.view.shape(), each.shape(), up != nullptr && !up->view ? 2 : 1);
  if (up != nullptr && up->view) {
    second = Factor{*up->view, up->scales, {kUpName, "acc_up's scales"}, GemmOperand::b};
    second->check_packed_for(a, d);
    check_device(*up->view, kUpName, d);
  } else if (up != nullptr) {
    second = b.half(1);
    b = b.half(0);
  }
  problem.a = a.matrix;
  problem.b = second ? describe_halves(b, *second) : b.matrix;
  arguments.a = a.data;
  arguments.b = b.data;
  arguments.up = second ? second->data : nullptr;
  arguments.d = d.data();
}

void GemmCall::take_packing(const Factors& factors, const GemmOptions& options) {
  Problem& problem = request.problem;
  const bool of_b = factors.b.packed != nullptr;
  const Factor& weights = of_b ? factors.b : factors.a;
  if (const auto sparse = options.sparse) {
    if (sparse != GemmOperand::a && sparse != GemmOperand::b)
      refuse("sparse is {}, which is not a heddle::GemmOperand", static_cast<int>(*sparse));
    if (weights.packed == nullptr) problem.promised_sparse = sparse == GemmOperand::b;
  }
  if (weights.packed == nullptr) return;
  check_packed(weights.names.matrix, of_b, problem.epilogue, options);
  problem.packing = weights.packing();
  problem.scaling.span = weights.packed->layout.span;
  arguments.tables.packed[0] = weights.packed_table();
  if (of_b && factors.up) arguments.tables.packed[1] = factors.up->packed_table();
}

void GemmCall::touch_factors(const Factors& factors) {
  const Program& program = request.problem.epilogue;
  const auto add = [&](const Factor& it, bool is_summed) {
    if ((arguments.multiplies || is_summed) && !it.matrix.empty()) operands.push_back(it.operand());
  };
  add(factors.a, program.has(Sink::sums_of_a));
  add(factors.b, program.has(Sink::sums_of_b));
  if (factors.up) add(*factors.up, false);
}

GemmCall::AllScales GemmCall::take_scales(const Factors& factors, const View& d) {
  Problem& problem = request.problem;
  const auto take = [&](const Factor& factor, Sink sums, abi::Scaling& scaling, abi::Table& table) {
    std::optional<OperandScales> it = factor.scales(d);
    if (!it) return it;
    scaling = it->scaling();
    table = it->table();
    if (arguments.scalars[Program::kAlpha] != 0 || problem.epilogue.has(sums))
      touch(it->name, it->matrix, it->view.data(), it->view.device(), read);
    if (by_span(scaling)) check_takes_spans(it->name, problem.a.type, problem.b.type);
    return it;
  };
  abi::Tables& tables = arguments.tables;
  return {take(factors.a, Sink::sums_of_a, problem.scaling.a, tables.a),
          take(factors.b, Sink::sums_of_b, problem.scaling.b, tables.b[0]),
          factors.up ? take(*factors.up, Sink::sums_of_b, problem.scaling.b, tables.b[1])
                     : std::nullopt};
}

void GemmCall::take_scalars(const Lowering& epilogue, const GemmOptions& options) {
  const Problem& problem = request.problem;
  const Type type = problem.epilogue_type();
  if (!options.c && options.beta != 0)
    refuse("beta is {}, but there is no C; to add to D, give D as C", options.beta);
  arguments.scalars[Program::kAlpha] = factor_in(type, options.alpha, "alpha");
  arguments.scalars[Program::kBeta] = factor_in(type, options.beta, "beta");
  std::ranges::transform(
      epilogue.constants, &arguments.scalars[Program::kBeta + 1],
      [&](double value) { return factor_in(type, value, "a constant of the epilogue"); });
  arguments.multiplies =
      !problem.d.empty() && problem.k() > 0 && arguments.scalars[Program::kAlpha] != 0;
}

void GemmCall::take_outputs(const Lowering& epilogue, const View& d, const View& each) {
  Problem& problem = request.problem;
  for (std::size_t i = 0; i < epilogue.outputs.size(); ++i) {
    const View& view = *epilogue.outputs[i];
    const Sink sink = problem.epilogue.effects[i].sink;
    const bool for_each_row = !joins_rows(sink) && sink != Sink::sums_of_b;
    problem.outputs.push_back(
        describe_output(view, sink, kOutputNames.at(i), for_each_row ? d : each));
    arguments.outputs.at(i) = view.data();
    touch(kOutputNames.at(i), problem.outputs[i], view.data(), view.device(),
          sink == Sink::store ? written_in_step : written);
  }
}

void GemmCall::take_inputs(const Lowering& epilogue, const AllScales& scales, const View& d,
                           const GemmOptions& options) {
  Problem& problem = request.problem;
  const auto take = [&](std::string_view name, const Matrix& matrix, const ConstView& view,
                        bool is_read, Operand::Use use) {
    arguments.inputs.at(problem.inputs.size()) = view.data();
    problem.inputs.push_back(matrix);
    if (is_read && !problem.d.empty()) touch(name, matrix, view.data(), view.device(), use);
  };
  if (options.c) {
    const Matrix c = describe(*options.c, "C");
    check_c(*options.c, d);
    take("C", c, *options.c, arguments.scalars[Program::kBeta] != 0, read_in_step);
  }
  const auto take_if_whole_k = [&](const std::optional<OperandScales>& it) {
    if (!it || by_span(it->scaling())) return;
    const auto [matrix, data] = it->input(d.shape());
    arguments.inputs.at(problem.inputs.size()) = data;
    problem.inputs.push_back(matrix);
  };
  take_if_whole_k(scales[0]);
  take_if_whole_k(scales[1]);
  const std::string_view* name = kInputNames.data();
  for (const Term* input : epilogue.inputs) {
    if (input->op == Op::sum) {
      take_if_whole_k(scales[2]);
      continue;
    }
    const ConstView& view = input->tensor();
    take(*name, describe_input(view, input->per, *name, d), view, true,
         input->per == Per::element ? read_in_step : read);
    ++name;
  }
}

void GemmCall::take_options(const GemmOptions& options) {
  check_options(options);
  request.scratch_limit = scratch_limit(options.scratch);
  request.pins = knobs_of(options.config);
  request.use_vendor = static_cast<std::int32_t>(options.provider == Provider::vendor);
  request.batch_invariant = static_cast<std::int32_t>(options.batch_invariant);
  request.max_sms = options.max_sms;
  Problem& problem = request.problem;
  problem.fast_accumulation =
      options.fast_accumulation && problem.is_fp8() && !problem.scaling.by_span();
  if (request.use_vendor != 0 && !arguments.multiplies) {
    // A vendor may read A and B even with alpha 0, so it gets a k of 0, and pointers that are
    // valid.
    problem.a = {{problem.m(), 0}, {1, 1}, problem.a.type, problem.d.alignment};
    problem.b = {{0, problem.n()}, {1, 1}, problem.b.type, problem.d.alignment};
    arguments.a = arguments.b = arguments.d;
  }
}

void GemmCall::take_signals(const Signals& signals, std::int32_t counters, Device device) {
  request.signals = describe(signals, request.problem, counters);
  if (!request.signals.kind.any()) return;
  arguments.deadline = current_deadline();
  const auto take = [&](const Flags& given, std::string_view name) {
    abi::Flags flags = describe(given, name);
    if (counters != 0) flags.slack = 0;
    // Only their overlap is checked with the operands', since they may be on the host.
    const auto words = [](std::size_t count) {
      return Matrix{{1, static_cast<std::int64_t>(std::min<std::size_t>(count, kMaxExtent))},
                    {0, 1},
                    Type::i32};
    };
    touch(name, words(given.words.size()), flags.words, device, read);
    if (flags.epoch != nullptr) touch(name, words(1), flags.epoch, device, read);
    return flags;
  };
  if (signals.wait) arguments.wait = take(*signals.wait, "signals.wait");
  if (signals.announce) arguments.announce = take(*signals.announce, "signals.announce");
}

void GemmCall::take_groups(const Groups& groups, const Matrix& ends) {
  add_groups(request, groups.of, ends.shape.rows);
  const Problem& problem = request.problem;
  if (empty()) return;
  touch("groups.ends", ends, groups.ends.data(), groups.ends.device(), read);
  arguments.ends = {
      static_cast<const int*>(groups.ends.data()), ends.strides.row,
      static_cast<abi::u32>(problem.groups),
      static_cast<abi::u32>(groups.of == Groups::Of::rows ? problem.m() : problem.k())};
}

void GemmCall::touch(std::string_view name, const Matrix& matrix, const void* data, Device device,
                     Operand::Use use) {
  if (!matrix.empty()) operands.push_back({name, matrix, data, device, use});
}

}  // namespace heddle::detail
