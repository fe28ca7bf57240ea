// In step s, a rank sends the one s after it its partial results for that rank's rows. Its GEMM
// computes them in that order, and its own last. Passes with a k of 0 add them in f32 or f64: the
// rank's own, and then each step's in turn, however they are shared among the passes.

#include <algorithm>
#include <cmath>

#include "parallel/collective.hpp"
#include "parallel/substitution.hpp"

namespace heddle {
namespace detail {
namespace {

class ReduceScatter final : public Collective {
 public:
  ReduceScatter(const ParallelArguments& given, std::byte* scratch)
      : Collective(given, given.a.shape().rows, scratch),
        rows_(given.d.shape().rows),
        columns_(given.d.shape().columns),
        partials_(take_buffer(checked_type(), shards_.m(), columns_)),
        received_(take_buffer(partials_.type(), rows_ * (shards_.size() - 1), columns_)),
        early_(take_buffer(info(partials_.type()).sum, shards_.size() > kLeastRoom ? rows_ : 0,
                           columns_)) {
    decide_overlap(bytes_of(partials_.type(), columns_),
                   2.0 * static_cast<double>(given.a.shape().columns * columns_), true);
    if (waits_for_transfers()) shards_.shorten_chunks();
    GemmOptions options =
        for_product(&Signals::announce, shards_.begin(shards_.after(1)) / shards_.chunk());
    const GemmOptions after_sum{.beta = std::exchange(options.beta, 0),
                                .c = std::exchange(options.c, {}),
                                .epilogue = std::exchange(options.epilogue, {})};
    product_ = &add(given.a, given.b, partials_, std::move(options));
    plan_early_passes(after_sum.epilogue);
    add_finish(after_sum);
  }

  [[nodiscard]] Terms terms() const override {
    return {false, partials_.type(), columns_, 0, stepwise_, shards_.all_rows()};
  }

 private:
  using Mark = Round::Mark;

  static constexpr int kLeastRoom = 3;               // For parts, beside the user's inputs.
  static constexpr int kLateParts = kLeastRoom - 1;  // That come while the others are summed.
  static constexpr int kSmsPerPart = 4;              // On an H100, 3 to 5 do as well.

  /// Of the partial results.
  [[nodiscard]] Type checked_type() const {
    const ParallelOptions& options = given_.options;
    const TypeInfo& d = info(given_.d.type());
    shards_.check_own(rows_, "D");
    if (columns_ != given_.b.shape().columns)
      refuse("D has {} columns, but B has {}", columns_, given_.b.shape().columns);
    if (options.gathered) refuse("gathered is only for all_gather_gemm");
    if (options.gemm.batch_invariant) {
      fail(ErrorCode::unsupported,
           "gemm_reduce_scatter adds in an order that depends on a row's rank, so it is not "
           "batch_invariant");
    }
    if (d.integer())
      fail(ErrorCode::unsupported, "D is {}, but gemm_reduce_scatter needs a float type", d.name);
    return options.f32_partials || d.is_fp8() ? d.sum : d.type;
  }

  [[nodiscard]] bool waits_for_transfers() const { return idle_steps_ >= 2; }

  [[nodiscard]] View part(int step) const {
    return rows_of(received_, rows_ * (step - 1), rows_ * step);
  }
  [[nodiscard]] View partials_for(int rank) const {
    return rows_of(partials_, shards_.begin(rank), shards_.end(rank));
  }

  /// Of the parts before step `end`, with the rank's own as that of step 0.
  [[nodiscard]] Expr sum_up_to(int end) const {
    Expr sum = per_element(summed_ > 0 ? early_ : partials_for(shards_.rank()));
    for (int step = std::max(summed_, 1); step < end; ++step) sum = sum + per_element(part(step));
    return sum;
  }

  /// Sums the parts before step `end`.
  void add_early_passes(int end, int max_sms) {
    while (summed_ < end) {
      const int next = std::min(end, std::max(summed_ - 1, 0) + static_cast<int>(kMaxTensors));
      passes_.push_back(&add_pass(early_, {.epilogue = {sum_up_to(next)}, .max_sms = max_sms}));
      summed_ = next;
    }
  }

  /// A further pass moves the sum twice more, which only pays while the last parts are on their
  /// way.
  [[nodiscard]] bool sums_meanwhile() const { return waits_for_transfers() && shards_.size() > 5; }

  void plan_early_passes(const Epilogue& epilogue) {
    const int size = shards_.size();
    const Lowering own{epilogue, false, {}};
    const auto room = static_cast<int>(std::min(kMaxTensors - std::ssize(own.inputs),
                                                (kMaxTerms - std::ssize(own.program.nodes)) / 2));
    if (sums_meanwhile()) {
      // Just enough to be done in time. With more, it would take the memory from the transfers.
      const int left = given_.team.sms_left(given_.options.gemm.max_sms);
      add_early_passes(size - kLateParts, std::min(left, kSmsPerPart * size));
    } else if (size > std::max(room, kLeastRoom)) {
      add_early_passes(size + 1 - std::max(room, kLeastRoom), 0);
    }
  }

  void add_finish(GemmOptions options) {
    const Expr total = sum_up_to(shards_.size()) + acc();
    const Epilogue own = options.epilogue;
    options.epilogue = with_acc_replaced(own, total);
    try {
      finish_ = &add_pass(given_.d, options);
    } catch (const Error& error) {
      options.epilogue = own;
      add_pass(given_.d, options);  // Its errors count the inputs as the user does.
      fail(error.code(), "{}, with the 3 inputs and 7 nodes that gemm_reduce_scatter adds",
           error.what());
    }
  }

  /// The last step whose rows the GEMM should have stored by the time that this one starts. Each
  /// wait is a launch between two transfers, so one covers all of those.
  [[nodiscard]] int stored_before(int step) const {
    const int last = shards_.size() - 1;
    const double pace = last / std::max(last - idle_steps_, 1.0);
    return std::clamp(static_cast<int>(std::lround((step - 1) * pace)), step, last);
  }

  /// Waits for the rows of the ranks from step `first` to step `last`.
  void await_steps(Round& round, int first, int last) const {
    const int from = shards_.after(first);
    const int to = shards_.after(last);
    round.await_chunks(
        shards_.chunks_of(shards_.begin(from), from <= to ? shards_.end(to) : shards_.m()));
    if (from > to) round.await_chunks(shards_.chunks_of(0, shards_.end(to)));
  }

  /// The rows that go ahead of a rank's others in the first step, so that the link starts sooner.
  [[nodiscard]] std::int64_t head_of(int rank) const {
    const std::int64_t rows = shards_.short_chunk();
    return stepwise_ && shards_.rows(rank) >= Shards::kChunksPerRank * rows ? rows : 0;
  }

  void send_head(Round& round) const {
    const int to = shards_.after(1);
    const View sent = rows_of(partials_for(to), 0, head_of(to));
    const View received = rows_of(part(1), 0, head_of(shards_.rank()));
    if (overlaps_)
      round.await_chunks(shards_.chunks_of(shards_.begin(to), shards_.begin(to) + head_of(to)));
    round.send(to, sent.data(), bytes_in(sent));
    round.receive(shards_.before(1), received.data(), bytes_in(received));
    round.exchange();
  }

  void send_part(Round& round, int step) const {
    const int to = shards_.after(step);
    const View sent = rows_of(partials_for(to), step == 1 ? head_of(to) : 0, shards_.rows(to));
    const View received = rows_of(part(step), step == 1 ? head_of(shards_.rank()) : 0, rows_);
    round.send(to, sent.data(), bytes_in(sent));
    round.receive(shards_.before(step), received.data(), bytes_in(received));
  }

  void communicate(Round& round, Stream& stream) override {
    const int last = shards_.size() - 1;
    if (overlaps_) round.start();
    run(*product_, stream);
    if (!overlaps_) round.start();
    if (last > 0) send_head(round);
    for (int step = 1, awaited = 0; step <= last; ++step) {
      if (overlaps_ && step > awaited) await_steps(round, step, awaited = stored_before(step));
      send_part(round, step);
      if (stepwise_ || step == last) round.exchange();
      if (sums_meanwhile() && step == last - kLateParts) round.mark(Mark::most);
    }
    round.mark(Mark::all);
    round.await(sums_meanwhile() ? Mark::most : Mark::all);
    for (Job* pass : passes_) run(*pass, stream);
    if (sums_meanwhile()) round.await(Mark::all);
    run(*finish_, stream);
  }

  std::int64_t rows_;
  std::int64_t columns_;
  View partials_;
  View received_;   // A part from each step.
  View early_;      // The sum of the first parts,
  int summed_ = 0;  // and how many those are.
  Job* product_;
  std::vector<Job*> passes_;
  Job* finish_ = nullptr;
};

}  // namespace
}  // namespace detail

using namespace detail;

void gemm_reduce_scatter(const ConstView& a, const ConstView& b, const View& d, Ranks& ranks,
                         Stream& stream, const ParallelOptions& options) {
  enqueue_collective(make_collective<ReduceScatter>, {a, b, d, team_of(ranks), options}, stream);
}

ParallelPlan prepare_gemm_reduce_scatter(const ConstView& a, const ConstView& b, const View& d,
                                         Ranks& ranks, const ParallelOptions& options) {
  return prepare_collective(make_collective<ReduceScatter>, {a, b, d, team_of(ranks), options});
}

}  // namespace heddle
