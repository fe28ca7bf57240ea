// In step s, a rank sends the one s after it its partial results for that rank's rows. Its GEMM
// computes them in that order, and its own last. Sums are in f32 or f64, in a fixed order.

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
        early_(folds() ? take_buffer(info(partials_.type()).sum, rows_, columns_) : part(1)) {
    decide_overlap(bytes_of(partials_.type(), columns_),
                   2.0 * static_cast<double>(given.a.shape().columns * columns_), true);
    GemmOptions options =
        for_product(&Signals::announce, shards_.begin(shards_.after(1)) / shards_.chunk());
    const GemmOptions after_sum{.beta = std::exchange(options.beta, 0),
                                .c = std::exchange(options.c, {}),
                                .epilogue = std::exchange(options.epilogue, {})};
    product_ = &add(given.a, given.b, partials_, std::move(options));
    if (folds()) add_fold();
    add_finish(after_sum);
  }

  [[nodiscard]] Terms terms() const override {
    return {false, partials_.type(), columns_, 0, stepwise_, shards_.all_rows()};
  }

 private:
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

  /// Whether the parts of all steps but the last are added up while that one is on its way.
  [[nodiscard]] bool folds() const { return shards_.size() > 3; }

  [[nodiscard]] View part(int step) const {
    return rows_of(received_, rows_ * (step - 1), rows_ * step);
  }
  [[nodiscard]] View partials_for(int rank) const {
    return rows_of(partials_, shards_.begin(rank), shards_.end(rank));
  }

  /// With each part as one row of a B, their sum is `sums_of_b`.
  void add_fold() {
    const std::int64_t parts = shards_.size() - 2;
    const std::int64_t length = rows_ * columns_;
    if (length > kMaxExtent)
      refuse("D has {} elements, but with over 3 ranks it may have {}", length, kMaxExtent);
    const auto packed = [&](void* data, Type type, std::int64_t rows, std::int64_t columns) {
      return View{data, type, {rows, columns}, {columns, 1}, received_.device()};
    };
    fold_ = &add(packed(nullptr, received_.type(), 0, parts),
                 packed(received_.data(), received_.type(), parts, length),
                 packed(nullptr, early_.type(), 0, length),
                 {.epilogue = {sums_of_b(packed(early_.data(), early_.type(), 1, length))},
                  .max_sms = given_.options.gemm.max_sms});
  }

  void add_finish(GemmOptions options) {
    const int size = shards_.size();
    Expr total = acc() + per_element(partials_for(shards_.rank()));
    if (size > 2) total = total + per_element(early_);
    if (size > 1) total = total + per_element(part(size - 1));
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

  void communicate(Round& round, Stream& stream) override {
    using enum Round::Mark;
    const int last = shards_.size() - 1;
    const bool folds_early = stepwise_ && folds();
    if (overlaps_) round.start();
    run(*product_, stream);
    if (!overlaps_) round.start();
    for (int step = 1; step <= last; ++step) {
      const int to = shards_.after(step);
      if (overlaps_) round.await_chunks(shards_.chunks_of(to));
      round.send(to, partials_for(to).data(), bytes_in(partials_for(to)));
      round.receive(shards_.before(step), part(step).data(), bytes_in(part(step)));
      if (stepwise_ || step == last) round.exchange();
      if (folds_early && step == last - 1) round.mark(all_but_last);
    }
    round.mark(all);
    round.await(folds_early ? all_but_last : all);
    if (folds()) run(*fold_, stream);
    if (folds_early) round.await(all);
    run(*finish_, stream);
  }

  std::int64_t rows_;
  std::int64_t columns_;
  View partials_;
  View received_;  // A part from each step.
  View early_;     // The sum of all but the last of those.
  Job* product_;
  Job* fold_ = nullptr;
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
