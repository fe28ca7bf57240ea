#pragma once

// What the two parallel calls share: some GEMMs over one lease of scratch, and a round of messages.

#include <deque>
#include <functional>

#include "ops/gemm_call.hpp"
#include "parallel/agreement.hpp"
#include "parallel/shards.hpp"

namespace heddle::detail {

struct ParallelArguments {
  const ConstView& a;
  const ConstView& b;
  const View& d;
  Team& team;
  const ParallelOptions& options;
  bool captured = false;
};

/// A call, laid out in scratch: first its buffers, and then the room that its GEMMs use in turn.
class Collective : boost::noncopyable {
 public:
  virtual ~Collective() = default;

  [[nodiscard]] virtual Terms terms() const = 0;
  /// Compiles and loads all that it runs.
  [[nodiscard]] ParallelPlan prepare() const;
  virtual void check_memory() const;
  void enqueue(Round& round, Stream& stream, std::size_t scratch_bytes);

 protected:
  /// One of its GEMMs. The first is the user's product.
  struct Job {
    GemmCall call;
    GemmOptions options;
  };

  /// `m` has all ranks' rows.
  Collective(const ParallelArguments& given, std::int64_t m, std::byte* scratch);

  /// `row_bytes` are those of a row that is sent.
  void decide_overlap(std::int64_t row_bytes, double flops_per_row, bool suits_signals);
  /// Packed and row-major. All are taken before the first job is added.
  View take_buffer(Type type, std::int64_t rows, std::int64_t columns);
  /// The user's options for the product, with the flags of `signal` if it overlaps.
  [[nodiscard]] GemmOptions for_product(std::optional<Flags> Signals::* signal,
                                        std::int64_t pivot) const;
  Job& add(const ConstView& a, const ConstView& b, const View& d, GemmOptions options);
  /// One that multiplies nothing, and only runs an epilogue.
  Job& add_pass(const View& d, GemmOptions options);
  void run(Job& job, Stream& stream) const;

  ParallelArguments given_;
  Shards shards_;
  /// Whether each step is an exchange of its own. It follows only from what the ranks agree on, so
  /// each is free to overlap or not.
  bool stepwise_ = false;
  bool overlaps_ = false;
  /// For about so many steps, the GEMM is done or has nothing to do.
  double idle_steps_ = 0;

 private:
  virtual void communicate(Round& round, Stream& stream) = 0;

  std::byte* scratch_;
  std::size_t buffer_bytes_ = 0;
  std::size_t scratch_bytes_ = 0;
  std::deque<Job> jobs_;
};

/// Gives a timeout of `work` its likely cause.
void blaming_a_rank(const std::function<void()>& work);

/// Of a row-major matrix.
View rows_of(const View& matrix, std::int64_t begin, std::int64_t end);
std::int64_t bytes_in(const ConstView& matrix);

using MakeCollective = std::unique_ptr<Collective> (*)(const ParallelArguments&,
                                                       std::byte* scratch);

template <class Kind>
std::unique_ptr<Collective> make_collective(const ParallelArguments& given, std::byte* scratch) {
  return std::make_unique<Kind>(given, scratch);
}

/// The two halves of the API.
void enqueue_collective(MakeCollective make, ParallelArguments given, Stream& stream);
ParallelPlan prepare_collective(MakeCollective make, const ParallelArguments& given);

}  // namespace heddle::detail
