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
  return bytes + (problem.c ? Buffer::bytes_for(*problem.c, "C") : 0);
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
      d(stream.device(), problem.d, sets, Pool::of(problem.d.type, problem.values, 'c')) {
  if (problem.c)
    c.emplace(stream.device(), *problem.c, sets, Pool::of(problem.c->type, problem.values, 'c'))
        .fill(stream);
  for (const Layout& layout : problem.fusion.in) {
    const Pool& pool = Pool::of(layout.type, problem.values, "cab"[in.size() % 3]);
    in.emplace_back(stream.device(), layout, sets, pool).fill(stream);
  }
  for (const Layout& layout : problem.fusion.out)
    out.emplace_back(stream.device(), layout, sets, Pool::of(layout.type, problem.values, 'c'));
  a.fill(stream);
  b.fill(stream);
  reset_output();
}

void Operands::reset_output() {
  problem.c_is_d || problem.fusion.reads_d ? d.fill(stream) : d.poison(stream);
  for (Buffer& buffer : out) buffer.poison(stream);
}

GemmOptions Operands::complete(GemmOptions options, int set) {
  options.alpha = problem.alpha;
  options.beta = problem.beta;
  if (problem.c_is_d) options.c = d.view(set);
  if (c) options.c = c->view(set);
  if (!problem.fusion.build) return options;
  Tensors tensors{d.view(set)};
  for (Buffer& buffer : in) tensors.in.push_back(buffer.view(set));
  for (Buffer& buffer : out) tensors.out.push_back(buffer.view(set));
  options.epilogue = problem.fusion.build(tensors);
  return options;
}

void Operands::multiply(const GemmOptions& options, int set) {
  gemm(a.view(set), b.view(set), d.view(set), stream, complete(options, set));
}

Plan Operands::prepare(const GemmOptions& options) {
  return heddle::prepare(a.view(0), b.view(0), d.view(0), complete(options));
}

std::vector<Config> Operands::candidates(const GemmOptions& options) {
  return heddle::candidates(a.view(0), b.view(0), d.view(0), complete(options));
}

std::vector<Config> candidates_for(const Case& problem, Device device, GemmOptions options) {
  const auto view = [&](const Layout& layout) { return layout.view(nullptr, device); };
  return candidates(view(problem.a), view(problem.b), view(problem.d),
                    with_tensors(std::move(options), problem, view));
}

Plan prepare_for(const Case& problem, Device device, GemmOptions options) {
  const auto view = [&](const Layout& layout) { return layout.view(nullptr, device); };
  return prepare(view(problem.a), view(problem.b), view(problem.d),
                 with_tensors(std::move(options), problem, view));
}

}  // namespace heddle::harness
