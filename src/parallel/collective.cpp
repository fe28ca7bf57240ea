#include "parallel/collective.hpp"

#include <algorithm>
#include <bit>

#include "runtime/flags.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace heddle::detail {
namespace {

/// A call is first checked and planned with its buffers here, where no memory is.
std::byte* nowhere() { return std::bit_cast<std::byte*>(std::uintptr_t{1} << 60); }

void* offset_by(void* data, std::int64_t bytes) { return const_cast<void*>(advanced(data, bytes)); }

std::int64_t checked_m(const ParallelArguments& given, std::int64_t m) {
  const GemmOptions& options = given.options.gemm;
  if (options.signals.wait || options.signals.announce || options.groups)
    fail(ErrorCode::unsupported, "a call across ranks takes no {}",
         options.groups ? "groups" : "signals");
  describe(given.a, "A");
  describe(given.d, "D");
  for (const auto& [what, shape] :
       {std::pair{"A", given.a.shape()}, {"B", given.b.shape()}, {"D", given.d.shape()}}) {
    if (shape.batch != 1)
      fail(ErrorCode::unsupported, "{} has batch {}, but across ranks it must be 1", what,
           shape.batch);
  }
  return m;
}

}  // namespace

void blaming_a_rank(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::timeout) throw;
    fail(ErrorCode::timeout,
         "a rank is dead, or did not make this call within the deadline of {:g} s; abort the "
         "communicator",
         current_deadline().count());
  }
}

View rows_of(const View& matrix, std::int64_t begin, std::int64_t end) {
  return {offset_by(matrix.data(), bytes_of(matrix.type(), begin * matrix.strides().row)),
          matrix.type(),
          {end - begin, matrix.shape().columns},
          matrix.strides(),
          matrix.device()};
}

std::int64_t bytes_in(const ConstView& matrix) {
  return bytes_of(matrix.type(), matrix.shape().rows * matrix.shape().columns);
}

Collective::Collective(const ParallelArguments& given, std::int64_t m, std::byte* scratch)
    : given_(given),
      shards_(checked_m(given, m), given.options.rows, given.team.rank, given.team.size),
      scratch_(scratch) {}

void Collective::decide_overlap(std::int64_t row_bytes, double flops_per_row, bool suits_signals) {
  constexpr double kLeastStepBytes = 1 << 20;  // A smaller step takes no longer than its launch.
  constexpr double kSignalsSeconds = 5e-6;
  const auto m = static_cast<double>(shards_.m());
  const double step_bytes = m / shards_.size() * static_cast<double>(row_bytes);
  const std::optional<bool> wanted = given_.options.overlap;
  stepwise_ =
      wanted.value_or(shards_.m() / shards_.size() >= kRoundChunk && step_bytes >= kLeastStepBytes);
  const bool on_cpu = given_.team.device == Device::cpu();
  // A graph may run its branches one after the other, and the one that waits first.
  const bool in_gpu_graph = given_.captured && !on_cpu;
  const int size = shards_.size();
  const auto [transfer, alone, beside] =
      given_.team.estimate(m * flops_per_row, step_bytes * (size - 1));
  const double overlapped = std::max(transfer, beside) + std::min(transfer, beside) / size;
  const bool pays = suits_signals && !in_gpu_graph &&
                    given_.options.gemm.provider == Provider::heddle &&
                    (on_cpu || overlapped + kSignalsSeconds < alone + transfer);
  overlaps_ = stepwise_ && wanted.value_or(pays) && size > 1 && m * flops_per_row > 0;
  if (!stepwise_ || transfer == 0) return;
  const double busy = overlaps_ ? beside * (size - 1) / size : 0;
  idle_steps_ = (size - 1) * (1 - busy / transfer);
}

View Collective::take_buffer(Type type, std::int64_t rows, std::int64_t columns) {
  const View buffer{offset_by(scratch_, static_cast<std::int64_t>(buffer_bytes_)),
                    type,
                    {rows, columns},
                    {columns, 1},
                    given_.team.device};
  describe(buffer, "the buffer for the messages");
  buffer_bytes_ += abi::round_up(bytes_in(buffer), kMemoryAlignment);
  return buffer;
}

GemmOptions Collective::for_product(std::optional<Flags> Signals::* signal,
                                    std::int64_t pivot) const {
  GemmOptions options = given_.options.gemm;
  if (!overlaps_) return options;
  options.max_sms = given_.team.sms_left(options.max_sms);
  options.signals = {.chunk = shards_.chunk(), .pivot = pivot % shards_.chunks()};
  options.signals.*signal = given_.team.chunk_flags(signal == &Signals::announce, given_.captured);
  return options;
}

Collective::Job& Collective::add(const ConstView& a, const ConstView& b, const View& d,
                                 GemmOptions options) {
  const std::size_t limit = scratch_limit(given_.options.gemm.scratch);
  if (limit < buffer_bytes_)
    refuse("scratch is limited to {} bytes, but the messages need {}", limit, buffer_bytes_);
  options.scratch = {.limit = limit == Scratch{}.limit ? limit : limit - buffer_bytes_};
  GemmCall call{a, b, d, options};
  return jobs_.emplace_back(std::move(call), std::move(options));
}

Collective::Job& Collective::add_pass(const View& d, GemmOptions options) {
  const Type type = d.type() == Type::f64 ? Type::f64 : Type::bf16;
  if (options.max_sms == 0) options.max_sms = given_.options.gemm.max_sms;
  return add({nullptr, type, {d.shape().rows, 0}, {}, d.device()},
             {nullptr, type, {0, d.shape().columns}, {}, d.device()}, d, std::move(options));
}

ParallelPlan Collective::prepare() const {
  ParallelPlan plan{.overlaps = overlaps_};
  for (const Job& job : jobs_) {
    const Plan own = job.call.prepare(given_.team.device);
    plan.scratch_bytes = std::max(plan.scratch_bytes, buffer_bytes_ + own.scratch_bytes);
    if (&job == &jobs_.front()) plan.gemm = own;
  }
  return plan;
}

void Collective::check_memory() const {
  for (const auto& [call, options] : jobs_) {
    if (call.empty()) continue;
    detail::check_memory({call.operands.data(), call.operands.size()}, given_.options.gemm.scratch,
                         given_.team.device);
  }
}

void Collective::enqueue(Round& round, Stream& stream, std::size_t scratch_bytes) {
  scratch_bytes_ = scratch_bytes;
  blaming_a_rank([&] {
    communicate(round, stream);
    round.finish();
  });
}

void Collective::run(Job& job, Stream& stream) const {
  job.options.scratch = {.buffer = {{scratch_ + buffer_bytes_, scratch_ + scratch_bytes_}}};
  job.call.enqueue(stream, job.options);
}

void enqueue_collective(MakeCollective make, ParallelArguments given, Stream& stream) {
  check_together("the Ranks", given.team.device, "the stream", stream.device());
  given.captured = queue_of(stream).capturing();
  const auto sketch = make(given, nowhere());
  sketch->check_memory();
  const std::size_t bytes = sketch->prepare().scratch_bytes;
  const ScratchLease lease{given.options.gemm.scratch, bytes, stream};
  Round round{given.team, stream, Round::Purpose::work};
  make(given, lease.memory())->enqueue(round, stream, bytes);
}

ParallelPlan prepare_collective(MakeCollective make, const ParallelArguments& given) {
  ParallelPlan plan;
  std::optional<Terms> terms;
  std::exception_ptr refusal;
  blaming_a_rank([&] { given.team.await_rounds(); });
  try {
    const auto sketch = make(given, nowhere());
    plan = sketch->prepare();
    terms = sketch->terms();
  } catch (const Error&) {
    refusal = std::current_exception();  // The others are told first, or they would wait.
  }
  blaming_a_rank([&] { agree(given.team, terms); });
  if (refusal) std::rethrow_exception(refusal);
  return plan;
}

}  // namespace heddle::detail
