#include "ops/weights.hpp"

#include <algorithm>

#include "ops/operand.hpp"
#include "ops/scales.hpp"
#include "ops/tensors.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

/// The scales or zero points that a caller gives, as lines x k.
struct GivenTable {
  GivenTable(const Scales& given, std::string_view what, const ConstView& weights, bool of_b,
             std::initializer_list<Type> types)
      : block(of_b ? given.block.transposed() : given.block),
        operand{what, {}, given.values.data(), given.values.device(), Operand::Use::read} {
    if (block.rows < 1) refuse("{}: a block of {} has no elements", what, text(given.block));
    if (block.columns <
            std::max<std::int64_t>(of_b ? weights.shape().rows : weights.shape().columns, 1) &&
        (block.columns < 1 || block.columns % abi::kLeastSpan != 0)) {
      refuse("{}: the group size along k is {}, but must be a multiple of {}, or all of k", what,
             block.columns, abi::kLeastSpan);
    }
    const ConstView view = fitted_to_blocks(given, what, weights.shape(), "weights");
    operand.matrix = describe_any(view, what).transposed_if(of_b);
    if (std::ranges::count(types, view.type()) == 0) {
      fail(ErrorCode::unsupported, "{} is {}, but must be {}", what, name(view.type()),
           names_of_types(
               [&](const TypeInfo& it) { return std::ranges::count(types, it.type) > 0; }));
    }
    if (view.shape().batch != 1 && view.shape().batch != weights.shape().batch) {
      refuse("{} has batch {}, but must have the weights' {}, or 1 to be broadcast", what,
             view.shape().batch, weights.shape().batch);
    }
  }

  [[nodiscard]] abi::pack::Numbers job(const PackedLayout::Part& part, void* memory,
                                       bool high_nibble_first) const {
    const auto [lines, spans, batch] = part.matrix.shape;
    const auto within = [](std::int64_t it) {
      return static_cast<abi::u32>(std::clamp<std::int64_t>(it, 1, kMaxExtent));
    };
    return {source_of(operand.matrix, operand.data, high_nibble_first),
            within(block.rows),
            within(operand.matrix.shape.columns > 1 ? block.columns / part.depth : spans),
            part.table(memory).values,
            static_cast<abi::u32>(lines),
            static_cast<abi::u32>(spans),
            static_cast<abi::u32>(batch)};
  }

  ScaleBlock block;
  Operand operand;
};

void check_packing(Type weights, Type activations, const PackOptions& options) {
  if (options.operand != GemmOperand::a && options.operand != GemmOperand::b)
    refuse("operand is {}, which is not a heddle::GemmOperand", static_cast<int>(options.operand));
  if (options.sparsity < Sparsity::dense || options.sparsity > Sparsity::pruned)
    refuse("sparsity is {}, which is not a heddle::Sparsity", static_cast<int>(options.sparsity));
  const bool nibbles = bits(weights) == 4;
  if (!go_together(weights, activations) || !info(activations).input) {
    fail(ErrorCode::unsupported, "weights of {} do not go with activations of {}", name(weights),
         name(activations));
  }
  if (options.zero_points && weights != Type::u4)
    refuse("zero_points is given, but weights is {}, not u4", name(weights));
  if (options.high_nibble_first && !nibbles)
    refuse("high_nibble_first is set, but weights is {}, not i4 or u4", name(weights));
  if (options.sparsity != Sparsity::dense && nibbles)
    fail(ErrorCode::unsupported, "sparsity is not dense, which weights of {} must be",
         name(weights));
}

/// A checked call of `pack_weights`.
class PackCall {
 public:
  PackCall(const ConstView& weights, Type activations, const PackOptions& options)
      : weights_(weights),
        activations_(activations),
        options_(options),
        lines_(describe_any(weights, "weights").transposed_if(of_b())) {
    lines_.shape.batch = weights.shape().batch;
    check_packing(weights.type(), activations, options);
    if (options.scales)
      scales_.emplace(*options.scales, "scales", weights, of_b(),
                      std::initializer_list{Type::f16, Type::bf16, Type::f32});
    if (options.zero_points)
      zeros_.emplace(*options.zero_points, "zero_points", weights, of_b(),
                     std::initializer_list{Type::i8, Type::i4, Type::u4});
    if (scales_ && scales_->block.columns < lines_.shape.columns)
      check_takes_spans("scales", weights.type(), activations);
  }

  [[nodiscard]] Packed outline(Device device, const Target& target) const {
    const auto [lines, k, batch] = lines_.shape;
    const double elements = static_cast<double>(lines * k) * static_cast<double>(batch);
    if (elements > 0x1p50)
      refuse("weights has {:.3g} elements, more than any memory holds", elements);
    const auto block = [](const std::optional<GivenTable>& it) {
      return it ? std::optional{it->block} : std::nullopt;
    };
    const abi::Form form =
        form_for(lines_.type, activations_, options_.sparsity != Sparsity::dense, target);
    return {{lines_, form, block(scales_), block(zeros_)},
            lines_.type,
            activations_,
            of_b(),
            device,
            {}};
  }

  [[nodiscard]] Packed run(Stream& stream) const {
    Queue& queue = queue_of(stream);
    DeviceEntry& entry = entry_of(stream.device());
    if (queue.capturing()) refuse("pack_weights waits for its stream, so it cannot be captured");
    entry.processor().require_kernels();
    check_operands(stream.device());
    Packed packed = outline(stream.device(), entry.processor().target());
    const PackedLayout& layout = packed.layout;
    if (layout.bytes == 0) return packed;
    packed.memory = entry.processor().allocate(layout.bytes);

    if (lines_.empty()) queue.fill(packed.memory.get(), {}, layout.bytes);  // No scale is given.
    const auto add = [&](const std::optional<GivenTable>& given, const auto& part) {
      if (given && part && !given->operand.matrix.empty())
        entry.packer().enqueue(given->job(*part, packed.memory.get(), options_.high_nibble_first),
                               queue);
    };
    add(scales_, layout.scales);
    add(zeros_, layout.beside);
    using enum abi::pack::Surplus;
    const abi::u64 fault = entry.packer().run(
        layout.job(
            source_of(lines_, weights_.data(), options_.high_nibble_first), packed.memory.get(),
            std::array{kept, reported, pruned}.at(static_cast<std::size_t>(options_.sparsity))),
        queue);
    if (fault != abi::pack::kNoFault) refuse_four(static_cast<std::int64_t>(fault));
    return packed;
  }

 private:
  [[nodiscard]] bool of_b() const { return options_.operand == GemmOperand::b; }

  void check_operands(Device device) const {
    Few<Operand, 3> operands;
    if (!lines_.empty())
      operands.push_back(
          {"weights", lines_, weights_.data(), weights_.device(), Operand::Use::read});
    for (const auto& it : {scales_, zeros_}) {
      if (it && !it->operand.matrix.empty()) operands.push_back(it->operand);
    }
    check_memory({operands.data(), operands.size()}, {}, device);
  }

  [[noreturn]] void refuse_four(std::int64_t four) const {
    const auto [lines, k, batch] = lines_.shape;
    const std::int64_t fours = abi::ceil_div(k, 4);
    const std::int64_t first = four % fours * 4;
    refuse("weights is not 2:4 sparse: {} {}{} has more than two non-zeros in {} {} to {}",
           of_b() ? "column" : "row", four / fours % lines,
           batch > 1 ? fmt::format(" of matrix {}", four / fours / lines) : "",
           of_b() ? "rows" : "columns", first, std::min(first + 4, k) - 1);
  }

  const ConstView& weights_;
  Type activations_;
  const PackOptions& options_;
  Matrix lines_;
  std::optional<GivenTable> scales_;
  std::optional<GivenTable> zeros_;
};

}  // namespace

Packed outline_of(const ConstView& weights, Type activations, const PackOptions& options,
                  Device device, const Target& target) {
  return PackCall{weights, activations, options}.outline(device, target);
}

}  // namespace heddle::detail

namespace heddle {

PackedWeights::operator ConstView() const { return detail::alive(state_, "PackedWeights").view(); }

std::size_t PackedWeights::size() const {
  return detail::alive(state_, "PackedWeights").layout.bytes;
}

PackedWeights pack_weights(const ConstView& weights, Type activations, Stream& stream,
                           const PackOptions& options) {
  using namespace detail;
  return Access::make<PackedWeights>(
      std::make_shared<const Packed>(PackCall{weights, activations, options}.run(stream)));
}

}  // namespace heddle
