#include "harness/operands.hpp"

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {

std::int64_t Operands::bytes_for(const Case& problem) {
  std::int64_t bytes = Buffer::bytes_for(problem.a, "A");
  bytes += Buffer::bytes_for(problem.b, "B");
  bytes += Buffer::bytes_for(problem.d, "D");
  for (const auto* layouts : {&problem.fusion.in, &problem.fusion.out}) {
    for (const Layout& layout : *layouts)
      bytes += Buffer::bytes_for(layout, "a tensor of the epilogue");
  }
  for (const auto& scales : {problem.scale_a, problem.scale_b})
    bytes += scales ? Buffer::bytes_for(scales->values, "the scales") : 0;
  return bytes + (problem.c ? Buffer::bytes_for(*problem.c, "C") : 0);
}

std::int64_t Operands::bytes_used_by(const Case& problem) {
  const auto& it = problem.packing;
  if (!it || it->per_call || it->sparsity == Sparsity::dense) return bytes_for(problem);
  return bytes_for(problem) -
         Buffer::bytes_for(it->operand == GemmOperand::a ? problem.a : problem.b, "the weights") /
             2;
}

void Operands::check_fits(const Case& problem, Device device, int sets) {
  check_fits(static_cast<double>(bytes_for(problem)), device, sets);
}

void Operands::check_fits(double bytes, Device device, int sets) {
  const auto memory = static_cast<double>(detail::processor_of(device).target().memory_bytes);
  if (bytes * sets > memory) {
    detail::fail(ErrorCode::out_of_memory,
                 "the operands do not fit in memory: {} x {:.4g} GB, and {} has {:.4g} GB", sets,
                 bytes / 1e9, device.name(), memory / 1e9);
  }
}

Operands::Operands(const Case& problem, Stream& stream, int sets)
    : problem(problem),
      stream(stream),
      a(stream.device(), problem.a, sets, Pool::of(problem.a.type, problem.values, 'a')),
      b(stream.device(), problem.b, sets, Pool::of(problem.b.type, problem.values, 'b')),
      d(stream.device(), problem.d, sets, Pool::of(problem.d.type, problem.values, 'c')),
      ends(stream.device()) {
  if (problem.groups) ends.write(problem.groups->ends);
  const auto add = [&](std::optional<Buffer>& buffer, const Layout& layout, char role) {
    buffer.emplace(stream.device(), layout, sets, Pool::of(layout.type, problem.values, role))
        .fill(stream);
  };
  if (problem.c) add(c, *problem.c, 'c');
  if (problem.scale_a) add(scale_a, problem.scale_a->values, 's');
  if (problem.scale_b) add(scale_b, problem.scale_b->values, 't');
  for (const Layout& layout : problem.fusion.in) {
    const Pool& pool = Pool::of(layout.type, problem.values, "cab"[in.size() % 3]);
    in.emplace_back(stream.device(), layout, sets, pool).fill(stream);
  }
  for (const Layout& layout : problem.fusion.out)
    out.emplace_back(stream.device(), layout, sets, Pool::of(layout.type, problem.values, 'c'));
  a.fill(stream);
  b.fill(stream);
  reset_output();
  if (!problem.packing) return;

  const PackLayout& packing = *problem.packing;
  Buffer& weights = packing.operand == GemmOperand::a ? a : b;
  if (packing.zero_points) add(zero_points, packing.zero_points->values, 'z');
  if (packing.high_nibble_first) weights.swap_nibbles();
  if (packing.high_nibble_first && zero_points && bits(zero_points->layout().type) == 4)
    zero_points->swap_nibbles();
  if (packing.sparsity == Sparsity::checked)
    weights.prune(stream, packing.operand == GemmOperand::a);
  for (int set = 0; set < sets; ++set) {
    if (const auto it = pack_request(
            this->problem, [&](const Layout& layout) { return buffer_for(layout).view(set); }))
      packed.push_back(pack_weights(it->weights, it->activations, stream, it->options));
  }
}

void Operands::reset_output() {
  problem.c_is_d || problem.fusion.reads_d ? d.fill(stream) : d.poison(stream);
  for (Buffer& buffer : out) buffer.poison(stream);
}

GemmOptions Operands::complete(GemmOptions options, int set) {
  return with_tensors(std::move(options), problem, [&](const Layout& layout) {
    const bool of_ends = problem.groups && &layout == &problem.groups->layout;
    return of_ends ? layout.view(ends.data(), stream.device()) : buffer_for(layout).view(set);
  });
}

Buffer& Operands::buffer_for(const Layout& layout) {
  if (&layout == &problem.a) return a;
  if (&layout == &problem.b) return b;
  if (const auto& it = problem.packing;
      zero_points && it && it->zero_points && &layout == &it->zero_points->values)
    return *zero_points;
  if (c && problem.c && &layout == &*problem.c) return *c;
  if (scale_a && problem.scale_a && &layout == &problem.scale_a->values) return *scale_a;
  if (scale_b && problem.scale_b && &layout == &problem.scale_b->values) return *scale_b;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (&layout == &problem.fusion.in[i]) return in[i];
  }
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (&layout == &problem.fusion.out[i]) return out[i];
  }
  return d;
}

ConstView Operands::factor(GemmOperand operand, int set) {
  if (problem.packs(operand)) return packed.at(set);
  return (operand == GemmOperand::a ? a : b).view(set);
}

void Operands::multiply(const GemmOptions& options, int set) {
  gemm(factor(GemmOperand::a, set), factor(GemmOperand::b, set), d.view(set), stream,
       complete(options, set));
}

Plan Operands::prepare(const GemmOptions& options) {
  return heddle::prepare(factor(GemmOperand::a), factor(GemmOperand::b), d.view(0),
                         complete(options));
}

std::vector<Config> Operands::candidates(const GemmOptions& options) {
  return heddle::candidates(factor(GemmOperand::a), factor(GemmOperand::b), d.view(0),
                            complete(options));
}

}  // namespace heddle::harness
