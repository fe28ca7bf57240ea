// In step s, a rank sends the one s after it its partial results for that rank's rows. Its GEMM
// computes them in that order, and its own last. Passes with a k of 0 add them in f32 or f64: the
// rank's own, and then each step's in turn, however they are shared among the passes.

#include <cmath>
#include <map>

#include "parallel/collective.hpp"

namespace heddle {
namespace detail {
namespace {

/// An epilogue with something else in the place of `acc()`.
class Substitution {
 public:
  explicit Substitution(const Expr& total) : total_(total) {}

  Epilogue operator()(const Epilogue& given) {
    Epilogue epilogue;
    bool has_d = false;
    for (const Result& result : given) {
      Outcome outcome = outcome_of(result);
      if (!outcome.value) lacks("sums_of_a or sums_of_b");
      outcome.value = replaced(*outcome.value);
      has_d |= !outcome.target;
      epilogue.push_back(Access::make<Result>(std::make_shared<const Outcome>(std::move(outcome))));
    }
    if (!has_d) epilogue.emplace_back(total_);
    return epilogue;
  }

 private:
  [[noreturn]] static void lacks(const char* what) {
    fail(ErrorCode::unsupported, "the epilogue of gemm_reduce_scatter cannot have {}", what);
  }

  std::shared_ptr<const Term> replaced(const Term& term) {
    if (term.up) lacks("acc_up");
    if (term.op == Op::sum) return Access::state(total_);
    std::shared_ptr<const Term>& known = known_[&term];
    if (known) return known;
    Term copy = term;
    for (auto& operand : copy.operands) {
      if (operand) operand = replaced(*operand);
    }
    return known = std::make_shared<const Term>(std::move(copy));
  }

  Expr total_;
  std::map<const Term*, std::shared_ptr<const Term>> known_;
};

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
    add_early_passes(after_sum.epilogue);
    add_finish(after_sum);
  }

  [[nodiscard]] Terms terms() const override {
    return {false, partials_.type(), columns_, 0, stepwise_, shards_.all_rows()};
  }

 private:
  using Mark = Round::Mark;

  struct Pass {
    Job* job;
    Mark after;
  };

  static constexpr int kLeastRoom = 3;  // For parts, beside the user's inputs.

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

  void sum_early(int end, Mark after) {
    const int max_sms = after == Mark::all ? 0 : given_.team.sms_left(given_.options.gemm.max_sms);
    while (summed_ < end) {
      const int next = std::min(end, std::max(summed_ - 1, 0) + static_cast<int>(kMaxTensors));
      passes_.push_back(
          {&add_pass(early_, {.epilogue = {sum_up_to(next)}, .max_sms = max_sms}), after});
      summed_ = next;
    }
  }

  /// Each further pass moves the sum twice more, which only pays while transfers are under way.
  void add_early_passes(const Epilogue& epilogue) {
    const int size = shards_.size();
    const Lowering own{epilogue, false, {}};
    const auto room = static_cast<int>(std::min(kMaxTensors - std::ssize(own.inputs),
                                                (kMaxTerms - std::ssize(own.program.nodes)) / 2));
    if (size <= kLeastRoom) return;
    if (waits_for_transfers()) {
      if (size >= 6) sum_early(size - 3, Mark::most);
      sum_early(size - 1, Mark::all_but_last);
    } else if (size > room) {
      sum_early(size + 1 - std::max(room, kLeastRoom), Mark::all);
    }
  }

  void add_finish(GemmOptions options) {
    const Expr total = sum_up_to(shards_.size()) + acc();
    const Epilogue own = options.epilogue;
    options.epilogue = Substitution{total}(own);
    try {
      finish_ = &add_pass(given_.d, options);
    } catch (const Error& error) {
      options.epilogue = own;
      add_pass(given_.d, options);  // Its errors count the inputs as the user does.
      fail(error.code(), "{}, with the 3 inputs and 7 nodes that gemm_reduce_scatter adds",
           error.what());
    }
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
    const auto is_awaited = [&](Mark mark) {
      return mark == Mark::all || std::ranges::count(passes_, mark, &Pass::after) > 0;
    };
    if (overlaps_) round.start();
    run(*product_, stream);
    if (!overlaps_) round.start();
    if (last > 0) send_head(round);
    // Each wait is a launch between two transfers. By this step the GEMM should be done.
    const auto last_wait =
        static_cast<int>(std::min<double>(std::ceil(last - idle_steps_) + 1, last));
    for (int step = 1; step <= last; ++step) {
      if (overlaps_ && step <= last_wait) await_steps(round, step, step == last_wait ? last : step);
      send_part(round, step);
      if (stepwise_ || step == last) round.exchange();
      if (step == last - 3 && is_awaited(Mark::most)) round.mark(Mark::most);
      if (step == last - 1 && is_awaited(Mark::all_but_last)) round.mark(Mark::all_but_last);
    }
    round.mark(Mark::all);
    for (const Mark mark : {Mark::most, Mark::all_but_last, Mark::all}) {
      if (is_awaited(mark)) round.await(mark);
      for (const auto& [job, after] : passes_) {
        if (after == mark) run(*job, stream);
      }
    }
    run(*finish_, stream);
  }

  std::int64_t rows_;
  std::int64_t columns_;
  View partials_;
  View received_;   // A part from each step.
  View early_;      // The sum of the first parts,
  int summed_ = 0;  // and how many those are.
  Job* product_;
  std::vector<Pass> passes_;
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
