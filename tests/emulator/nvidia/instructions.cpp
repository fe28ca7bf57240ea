// The PTX that Heddle's kernels use, as NVIDIA's manual defines it. Any other is refused.

#include "tests/emulator/nvidia/instructions.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <string>
#include <unordered_map>

#include "harness/numbers.hpp"

namespace heddle::emulator {
namespace {

void ignore(Cluster& /*cluster*/, const Use& /*use*/) {}

void shuffle(Cluster& cluster, const Use& use) {
  cluster.together(use, [&](const Uses& lanes) {
    std::array<u32, kWarpLanes> words{};
    const bool butterfly = use.has("bfly");  // The other kind names its lane.
    for (u32 i = 0; i < kWarpLanes; ++i)
      words.at(i) = lanes.at((butterfly ? i : 0) ^ lanes.at(i)->get(2))->get(1);
    for (u32 i = 0; i < kWarpLanes; ++i) lanes.at(i)->set(0, words.at(i));
  });
}

void elect(Cluster& cluster, const Use& use) {
  cluster.together(use, [](const Uses& lanes) {
    for (u32 i = 0; i < kWarpLanes; ++i) lanes.at(i)->set(0, i == 0 ? 1U : 0U);
  });
}

/// Clusters run one after another, so nothing need be atomic.
void increment(Cluster& /*cluster*/, const Use& use) {
  u32& counter = *use.get<u32*>(1);
  use.set(0, counter);
  counter = counter >= use.get(2) ? 0 : counter + 1;
}

void add(Cluster& /*cluster*/, const Use& use) {
  u64& count = *use.get<u64*>(1);
  use.set(0, std::exchange(count, count + use.get<u64>(2)));
}

void raise_to(Cluster& /*cluster*/, const Use& use) {
  u32& word = *use.get<u32*>(0);
  word = std::max(word, use.get(1));
}

void discard_line(Cluster& /*cluster*/, const Use& use) {
  require(use.get<u64>(0) % 128 == 0, "a discarded line is not aligned");
  std::fill_n(use.get<std::byte*>(0), 128, std::byte{0xff});
}

void load_flag(Cluster& cluster, const Use& use) {
  use.set(0, std::atomic_ref{*use.get<u32*>(1)}.load());
  cluster.lane().polled = true;
}

/// The lane goes on only once the others, and the copies, have had their chance.
void sleep(Cluster& cluster, const Use& /*use*/) {
  bool over = false;
  cluster.later([&over, first = cluster.place().thread % kWarpLanes == 0] {
    if (first) nap();
    over = true;
  });
  cluster.wait_until([&over] { return over; });
  cluster.lane().may_go = {};
}

void start_copy(Cluster& cluster, const Use& use) {
  const u32 bytes = use.get(3);
  unsigned char* to = cluster.shared(use.get(1), bytes);
  const void* from = use.get(0) != 0 ? use.get<const void*>(2) : nullptr;
  require(std::bit_cast<u64>(from) % bytes == 0, "cp.async has a misaligned source");
  std::memset(to, kPoison, bytes);
  cluster.lane().copies.add(
      [=] { from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes); });
}

void store_words(Cluster& cluster, const Use& use) {
  const u32 count = use.order.size() - 1;
  unsigned char* to = cluster.shared(use.get(0), 4 * count);
  for (std::size_t i = 0; i < count; ++i) std::memcpy(to + 4 * i, use.at(i + 1), 4);
  cluster.lane().unfenced = true;
}

template <Type To>
void narrow_pair(Cluster& /*cluster*/, const Use& use) {
  constexpr std::size_t kBytes = To == Type::f16 || To == Type::bf16 ? 2 : 1;
  std::array<std::byte, 2 * kBytes> pair{};
  harness::encode(To, use.get<float>(1), &pair[kBytes]);
  harness::encode(To, use.get<float>(2), pair.data());
  use.set(0, pair);
}

template <Type From>
void widen_pair(Cluster& /*cluster*/, const Use& use) {
  std::array<std::byte, 4> pair{};
  for (std::size_t i = 0; i < 2; ++i) {
    harness::encode(Type::f16, harness::decode(From, static_cast<std::byte*>(use.at(1)) + i),
                    &pair.at(2 * i));
  }
  use.set(0, pair);
}

template <Type Of>
void subtract_pairs(Cluster& /*cluster*/, const Use& use) {
  std::array<std::byte, 4> pair{};
  for (std::size_t i = 0; i < pair.size(); i += 2) {
    const auto half = [&](u32 operand) {
      return harness::decode(Of, static_cast<std::byte*>(use.at(operand)) + i);
    };
    harness::encode(Of, half(1) - half(2), &pair.at(i));
  }
  use.set(0, pair);
}

template <class T>
void fused(Cluster& /*cluster*/, const Use& use) {
  use.set(0, std::fma(use.get<T>(1), use.get<T>(2), use.get<T>(3)));
}

template <class T, auto Function>
void unary(Cluster& /*cluster*/, const Use& use) {
  use.set(0, static_cast<T>(Function(use.get<T>(1))));
}

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }
float reciprocal(float x) { return flushed(1 / flushed(x)); }
double power_of_two(double x) { return std::exp2(x); }
float flushed_power_of_two(float x) { return flushed(std::exp2(x)); }
double root(double x) { return std::sqrt(x); }
double to_tf32(double x) { return harness::as_multiplied(Type::tf32, x); }

struct Meaning {
  std::string_view word;
  void (*run)(Cluster&, const Use&);
};

using It = Cluster&;
using U = const Use&;

/// The first whose word is in a statement gives its meaning.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"%tid.x", [](It it, U use) { use.set(0, it.place().thread); }},
    {"%ctaid.x", [](It it, U use) { use.set(0, it.place().block); }},
    {"%nctaid.x", [](It it, U use) { use.set(0, it.place().blocks); }},
    {"%cluster_ctarank", [](It it, U use) { use.set(0, it.rank()); }},
    {"mapa.", [](It, U use) { use.set(0, Cluster::in_block(use.get(2), use.get(1))); }},
    {"shfl.sync.", shuffle},
    {"elect.sync", elect},
    {"atom.acq_rel.gpu.global.inc", increment},
    {"atom.acq_rel.gpu.global.add.u64", add},
    {"red.relaxed.gpu.global.max.u32", raise_to},
    {"discard.global.L2", discard_line},
    {"ld.acquire.sys.global.u32", load_flag},
    {"st.release.sys.global.u32",
     [](It, U use) { std::atomic_ref{*use.get<u32*>(0)} = use.get(1); }},
    {"%globaltimer", [](It, U use) { use.set(0, nanoseconds()); }},
    {"nanosleep", sleep},

    {"bar.warp.sync", [](It it, U use) { it.together(use, [](const Uses&) {}); }},
    {"bar.sync 0", [](It it, U) { it.sync_block(); }},
    {"barrier.sync 0", [](It it, U) { it.sync_block(); }},
    {"barrier.cluster.arrive", [](It it, U) { it.arrive_at_cluster(); }},
    {"barrier.cluster.wait", [](It it, U) { it.wait_for_cluster(); }},
    {"cp.async.mbarrier.arrive.noinc", arrive_after_copies},
    {"mbarrier.init", init_barrier},
    {"mbarrier.arrive", arrive_at_barrier},
    {"mbarrier.try_wait.parity", wait_at_barrier},
    {"mbarrier.test_wait.parity", test_barrier},
    {"fence.proxy.async.shared", [](It it, U) { it.lane().unfenced = false; }},
    {"fence.proxy.async.global", [](It it, U) { it.lane().polled = false; }},

    {"st.shared.", store_words},
    {"st.async.", send},
    {"ldmatrix.sync.aligned.m8n8.x4", load_matrices},
    {"stmatrix.sync.aligned.m8n8.x4", store_matrices},
    {"cp.async.bulk.tensor.3d.shared", load_box},
    {"cp.async.bulk.tensor.3d.global", store_box},
    {"cp.async.bulk.commit_group", [](It it, U) { it.lane().stores.commit(); }},
    {"cp.async.bulk.wait_group", [](It it, U use) { it.lane().stores.wait(use.get(0)); }},
    {"cp.async.commit_group", [](It it, U) { it.lane().copies.commit(); }},
    {"cp.async.wait_group", [](It it, U use) { it.lane().copies.wait(use.get(0)); }},
    {"cp.async.c", start_copy},

    {"wgmma.mma_async", wgmma},
    {"wgmma.commit_group",
     [](It it, U use) { it.together(use, [&](const Uses&) { it.warp().products.commit(); }); }},
    {"wgmma.wait_group",
     [](It it,
        U use) { it.together(use, [&](const Uses&) { it.warp().products.wait(use.get(0)); }); }},
    {"mma.sync.aligned.m16n8", mma},

    {"cvt.f32.f16",
     [](It,
        U use) { use.set<float>(0, harness::decode(Type::f16, static_cast<std::byte*>(use.at(1)))); }},
    {"cvt.rn.f16x2.f32", narrow_pair<Type::f16>},
    {"cvt.rn.bf16x2.f32", narrow_pair<Type::bf16>},
    {"cvt.rn.satfinite.e4m3x2.f32", narrow_pair<Type::e4m3>},
    {"cvt.rn.satfinite.e5m2x2.f32", narrow_pair<Type::e5m2>},
    {"cvt.rn.f16x2.e4m3x2", widen_pair<Type::e4m3>},
    {"cvt.rn.f16x2.e5m2x2", widen_pair<Type::e5m2>},
    {"cvt.rn.tf32.f32", unary<float, to_tf32>},
    {"sub.rn.f16x2", subtract_pairs<Type::f16>},
    {"sub.rn.bf16x2", subtract_pairs<Type::bf16>},
    {"lop3.b32 %0, %0, %1, %2, 0xea",
     [](It, U use) { use.set(0, (use.get(1) & use.get(2)) | use.get(3)); }},
    {"fma.rn.f32", fused<float>},
    {"fma.rn.f64", fused<double>},
    {"mul.rn.sat.f32",
     [](It,
        U use) { use.set(0, std::fmin(std::fmax(use.get<float>(1) * use.get<float>(2), 0.F), 1.F)); }},
    {"min.NaN.xorsign.abs.f32",  // For a bound that is positive.
     [](It, U use) {
       use.set(0, std::clamp(use.get<float>(1), -use.get<float>(2), use.get<float>(2)));
     }},
    {"sqrt.rn.f32", unary<float, root>},
    {"sqrt.rn.f64", unary<double, root>},
    {"rcp.approx.ftz.f32", unary<float, reciprocal>},
    {"ex2.approx.f32", unary<float, power_of_two>},
    {"ex2.approx.ftz.f32", unary<float, flushed_power_of_two>},

    {"wgmma.fence", ignore},
    {"fence.acq_rel", ignore},
    {"fence.mbarrier_init", ignore},
    {"griddepcontrol.", ignore},
    {"setmaxnreg.", ignore},
    {"prefetch.", ignore},
    {"activemask.b32 lane; redux.sync.or", ignore},  // Of one lane.
});

struct Statement {
  std::string_view text;
  void (*run)(Cluster&, const Use&);
  std::vector<u32> order;
};

Statement parse(std::string_view text) {
  const auto* meaning = std::ranges::find_if(
      kMeanings, [&](const Meaning& it) { return text.find(it.word) != std::string_view::npos; });
  require(meaning != kMeanings.end(), ("unknown instruction: " + std::string{text}).c_str());
  Statement statement{text, meaning->run};
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i - 1] == '%' && std::isdigit(text[i]) != 0)
      statement.order.push_back(std::strtoul(&text[i], nullptr, 10));
  }
  return statement;
}

}  // namespace

void execute(Cluster& cluster, const char* ptx, const Operand* operands) {
  thread_local std::unordered_map<const char*, Statement> parsed;  // Kernels are never unloaded.
  auto found = parsed.find(ptx);
  if (found == parsed.end()) found = parsed.emplace(ptx, parse(ptx)).first;
  const Statement& statement = found->second;
  statement.run(cluster, {statement.text, statement.order, operands});
}

}  // namespace heddle::emulator
