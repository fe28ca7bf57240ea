// In step s, a rank receives the shard of the one s after it. Its GEMM starts on its own rows, and
// takes the others' in that order.

#include <algorithm>

#include "ops/scales.hpp"
#include "parallel/collective.hpp"

namespace heddle {
namespace detail {
namespace {

void check_packed(const ConstView& view, const char* what) {
  const auto [rows, columns, batch] = view.shape();
  const Strides strides = view.strides();
  if (describe(view, what).empty()) return;
  if ((columns > 1 && strides.column != 1) || (rows > 1 && strides.row != columns)) {
    refuse("{} is {} x {} with strides ({}, {}), but must be packed and row-major to be sent", what,
           rows, columns, strides.row, strides.column);
  }
}

class AllGather final : public Collective {
 public:
  AllGather(const ParallelArguments& given, std::byte* scratch)
      : Collective(given, given.d.shape().rows, scratch), whole_(take_whole()) {
    const auto [m, k, batch] = whole_.shape();
    const std::int64_t row_bytes = bytes_of(whole_.type(), k);
    // A GEMM that waits cannot copy an unaligned A, which costs more than overlap gains.
    const bool aligned =
        given.team.device == Device::cpu() || whole_piece_bytes(describe(whole_, "A")) == 16;
    decide_overlap(row_bytes, 2.0 * static_cast<double>(k * given.b.shape().columns), aligned);
    GemmOptions options = for_product(&Signals::wait, first_chunk());
    const std::optional<Scales> own_scales = take_scales(options.scale_a);
    product_ = &add(whole_, given.b, given.d, std::move(options));
    product_->call.request.signals.paced = static_cast<int>(overlaps_ && idle_steps_ > 1);
    if (own_scales) place(*own_scales);
  }

  [[nodiscard]] Terms terms() const override {
    return {true,      whole_.type(),     whole_.shape().columns, scales_.shape().columns,
            stepwise_, shards_.all_rows()};
  }

  /// The GEMM only reads all of A, and knows nothing of the shard.
  void check_memory() const override {
    std::vector<Operand> operands;
    const auto list = [&](std::string_view name, const ConstView& view, Operand::Use use) {
      const Matrix matrix = describe(view, name);
      if (!matrix.empty()) operands.push_back({name, matrix, view.data(), view.device(), use});
    };
    list("gathered", whole_, Operand::Use::written);
    if (!product_->call.empty()) {
      std::ranges::copy_if(product_->call.operands, std::back_inserter(operands),
                           [](const Operand& it) { return it.name != "A"; });
    }
    if (!in_place()) list("the shard", given_.a, Operand::Use::read);
    if (const auto& scales = given_.options.gemm.scale_a; scales)
      list("scale_a", scales->values, Operand::Use::read);
    detail::check_memory(operands, given_.options.gemm.scratch, given_.team.device);
  }

 private:
  View take_whole() {
    const ConstView& shard = given_.a;
    shards_.check_own(shard.shape().rows, "the shard");
    check_packed(shard, "the shard");
    if (given_.options.f32_partials) refuse("f32_partials is only for gemm_reduce_scatter");
    const Shape shape{shards_.m(), shard.shape().columns};
    const std::optional<View>& kept = given_.options.gathered;
    if (!kept) return take_buffer(shard.type(), shape.rows, shape.columns);
    check_packed(*kept, "gathered");
    if (kept->shape() != shape || kept->type() != shard.type()) {
      refuse("gathered is {} x {} of {} with batch {}, but must be one {} x {} of {}",
             kept->shape().rows, kept->shape().columns, name(kept->type()), kept->shape().batch,
             shape.rows, shape.columns, name(shard.type()));
    }
    return {kept->data(), kept->type(), shape, {shape.columns, 1}, kept->device()};
  }

  /// Turns the shard's scales into all of A's, and gives the former. Ranks may differ in their
  /// tensor's scale, and a shard may end within a block, so each row travels with its own.
  std::optional<Scales> take_scales(std::optional<Scales>& scales) {
    if (!scales) return {};
    const Scales own{OperandScales{*scales, "scale_a", given_.a, GemmOperand::a, given_.d}.view,
                     scales->block};
    const std::int64_t spans = own.values.shape().columns;
    scales_ = take_buffer(Type::f32, shards_.m(), spans);
    scales = {scales_, spans == 1 ? ScaleBlock::row() : ScaleBlock{1, own.block.columns}};
    return own;
  }

  /// Copies each row's scales to where they are gathered.
  void place(const Scales& own) {
    const View to = scales_of(shards_.rank());
    const auto [rows, spans, batch] = to.shape();
    const Strides from = own.values.strides();
    const auto copy = [&](const View& target, std::int64_t first, Strides strides) {
      const ConstView source{advanced(own.values.data(), bytes_of(Type::f32, first * from.row)),
                             Type::f32, target.shape(), strides, own.values.device()};
      if (bytes_in(target) * target.shape().batch > 0)
        placings_.push_back(&add_pass(target, {.epilogue = {per_element(source)}}));
    };
    const std::int64_t side = own.block.rows;
    const std::int64_t whole = rows / side;
    if (side == 1) {
      copy(to, 0, from);
    } else if (whole > 0) {
      copy(rows_of(to, 0, side).batched(whole, side * spans), 0, {0, from.column, from.row});
    }
    copy(rows_of(to, whole * side, rows), whole, {0, from.column});
  }

  [[nodiscard]] View shard_of(int rank) const {
    return rows_of(whole_, shards_.begin(rank), shards_.end(rank));
  }

  /// Empty without scales.
  [[nodiscard]] View scales_of(int rank) const {
    return rows_of(scales_, shards_.begin(rank), shards_.end(rank));
  }

  [[nodiscard]] bool in_place() const { return given_.a.data() == shard_of(shards_.rank()).data(); }

  [[nodiscard]] std::int64_t first_chunk() const {
    return abi::ceil_div(shards_.begin(shards_.rank()), shards_.chunk());
  }

  /// For each chunk, the step that completes it. Empty if the GEMM waits for none.
  [[nodiscard]] std::vector<int> arrivals() const {
    if (!overlaps_) return {};
    std::vector<int> steps(shards_.chunks());
    for (int step = 1; step < shards_.size(); ++step) {
      const int from = shards_.after(step);
      const auto [first, end] = shards_.chunks_of(shards_.begin(from), shards_.end(from));
      std::fill(steps.begin() + first, steps.begin() + end, step);
    }
    // So the GEMM outlasts the sends, even where the last shards to come are empty.
    steps[(first_chunk() + steps.size() - 1) % steps.size()] = shards_.size() - 1;
    return steps;
  }

  void communicate(Round& round, Stream& stream) override {
    const int rank = shards_.rank();
    const std::vector<int> steps = arrivals();
    const auto set_chunks_of = [&](int step) {
      std::vector<abi::u32> chunks;
      for (abi::u32 chunk = 0; chunk < steps.size(); ++chunk) {
        if (steps[chunk] == step) chunks.push_back(chunk);
      }
      round.set_chunks(chunks);
    };
    for (Job* job : placings_) run(*job, stream);
    round.start();
    set_chunks_of(0);  // The GEMM follows the copy of its own rows in the stream.
    if (!in_place()) stream.copy(shard_of(rank).data(), given_.a.data(), bytes_in(given_.a));
    for (int step = 1; step < shards_.size(); ++step) {
      for (const ConstView& own : {given_.a, ConstView{scales_of(rank)}})
        round.send(shards_.before(step), own.data(), bytes_in(own));
      const int from = shards_.after(step);
      for (const View& theirs : {shard_of(from), scales_of(from)})
        round.receive(from, theirs.data(), bytes_in(theirs));
      if (stepwise_ || step == shards_.size() - 1) round.exchange();
      set_chunks_of(step);
    }
    if (!overlaps_) {
      round.mark(Round::Mark::all);
      round.await(Round::Mark::all);
    }
    run(*product_, stream);
  }

  View whole_;
  View scales_{nullptr, Type::f32, {}, {}, whole_.device()};
  Job* product_;
  std::vector<Job*> placings_;
};

}  // namespace
}  // namespace detail

using namespace detail;

void all_gather_gemm(const ConstView& shard, const ConstView& b, const View& d, Ranks& ranks,
                     Stream& stream, const ParallelOptions& options) {
  enqueue_collective(make_collective<AllGather>, {shard, b, d, team_of(ranks), options}, stream);
}

ParallelPlan prepare_all_gather_gemm(const ConstView& shard, const ConstView& b, const View& d,
                                     Ranks& ranks, const ParallelOptions& options) {
  return prepare_collective(make_collective<AllGather>, {shard, b, d, team_of(ranks), options});
}

}  // namespace heddle
