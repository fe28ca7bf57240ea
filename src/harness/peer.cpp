#include "harness/peer.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "harness/outline.hpp"
#include "heddle/error.hpp"

namespace heddle::harness {
namespace {

/// Packed weights race against plain ones of the activations' type. OpenBLAS runs the types that it
/// lacks in f32, and is spared the scales.
Row in_types_of_peer(Row row, Device device) {
  if (row.packs()) {
    row.weights = "none";
    row.group_size.reset();
    if (!detail::info(row.input).is_fp8()) row.scales.clear();
    if (row.input_b && !(detail::info(row.input).is_fp8() && detail::info(*row.input_b).is_fp8()))
      row.input_b.reset();
  }
  if (device != Device::cpu()) return row;
  row.scales.clear();
  if (row.input == Type::f32 || row.input == Type::f64) return row;
  row.input = Type::f32;
  row.input_b = row.output = Type::f32;
  return row;
}

GemmOptions vendor_with(const Config& config = {}) {
  return {.provider = Provider::vendor, .config = config};
}

}  // namespace

Peer::Peer(const Row& row, Operands& operands, TimerOptions options)
    : row_(in_types_of_peer(row, operands.stream.device())), operands_(&operands) {
  if (row.flops() == 0) throw Error{ErrorCode::unsupported, "there is nothing to multiply"};
  const Device device = operands.stream.device();
  const bool widens = row_ != row;
  // Room for all, at a bound on the size of each: an epilogue adds the plain GEMM and the pass.
  const int copies = (widens ? 2 : 1) + (row.has_epilogue() ? 2 : 0);
  Operands::check_fits(row_.to_case(), device, copies * options.sets);
  if (widens) operands_ = &widened_.emplace(row_.to_case(), operands.stream, options.sets);
  if (row.has_epilogue()) pass_.emplace(row_, *operands_, options.sets);

  pick(options);
  provider = prepare_for(case_for(fastest.form), device, vendor_with(fastest.config)).provider;
}

std::size_t Peer::enter(Timer& timer, const Entry& entry) {
  const GemmOptions options = vendor_with(entry.config);
  if (pass_ && entry.form == PeerForm::pass)
    return timer.add([&](int set) { pass_->run(options, set); });
  return timer.add([&](int set) { operands_->multiply(options, set); });
}

Case Peer::case_for(PeerForm form) const {
  return (form == PeerForm::pass ? row_.without_epilogue() : row_).to_case();
}

std::vector<Peer::Entry> Peer::suggestions(PeerForm form) const {
  std::vector<Entry> entries;
  for (const Config& config :
       candidates_for(case_for(form), operands_->stream.device(), vendor_with()))
    entries.push_back({form, config});
  return entries;
}

void Peer::pick(TimerOptions options) {
  std::vector<Entry> entries = suggestions(pass_ ? PeerForm::pass : PeerForm::plain);
  first = fastest = entries.front();
  if (entries.size() == 1 && !pass_) return;

  if (options.mode == TimerMode::sustained) options = {.sets = options.sets};
  Timer timer{operands_->stream, options};
  for (const Entry& entry : entries) enter(timer, entry);

  // A library may refuse an epilogue when it is asked for kernels, or only when one is to run.
  const auto unless_refused = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      why_not_fused = error.what();
    }
  };
  std::vector<Entry> fused;
  if (pass_) unless_refused([&] { fused = suggestions(PeerForm::fused); });
  for (const Entry& entry : fused) {
    unless_refused([&] {
      enter(timer, entry);
      entries.push_back(entry);
    });
  }
  if (entries.back().form == PeerForm::fused) why_not_fused.clear();
  if (entries.size() == 1) return;

  const std::vector<Timing> timings = timer.run();
  const auto best = std::ranges::max_element(
      timings, {}, [&](const Timing& it) { return it.speedup_over(timings[0]); });
  fastest = entries[best - timings.begin()];
  first = *std::ranges::find(entries, fastest.form, &Entry::form);
}

}  // namespace heddle::harness
