#include "harness/operands.hpp"

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {

std::int64_t Operands::bytes_for(const Case& problem) {
  std::int64_t bytes = Buffer::bytes_for(problem.a, "A");
  bytes += Buffer::bytes_for(problem.b, "B");
  bytes += Buffer::bytes_for(problem.d, "D");
  return bytes + (problem.c ? Buffer::bytes_for(*problem.c, "C") : 0);
}

void Operands::check_fits(const Case& problem, Device device, int sets) {
  const auto bytes = static_cast<double>(bytes_for(problem));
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
  a.fill(stream);
  b.fill(stream);
  reset_output();
}

void Operands::reset_output() { problem.c_is_d ? d.fill(stream) : d.poison(stream); }

GemmOptions Operands::complete(GemmOptions options, int set) {
  options.alpha = problem.alpha;
  options.beta = problem.beta;
  if (problem.c_is_d) options.c = d.view(set);
  if (c) options.c = c->view(set);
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
  if (problem.c) options.c = problem.c->view(nullptr, device);
  return candidates(problem.a.view(nullptr, device), problem.b.view(nullptr, device),
                    problem.d.view(nullptr, device), options);
}

Plan prepare_for(const Case& problem, Device device, GemmOptions options) {
  if (problem.c) options.c = problem.c->view(nullptr, device);
  return prepare(problem.a.view(nullptr, device), problem.b.view(nullptr, device),
                 problem.d.view(nullptr, device), options);
}

}  // namespace heddle::harness
