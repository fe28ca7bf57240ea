// The tuning store, the library's use of it, and the tuner.

#include <fmt/format.h>

#include <set>
#include <thread>

#include "core/files.hpp"
#include "cpu/gemm.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/tuner.hpp"
#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

namespace fs = std::filesystem;
using detail::Request;
using detail::TuningStore;
using harness::request_for;
using harness::Row;
using testing::HasSubstr;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

TEST(TuningKey, TellsApartAllThatAWinnerDependsOn) {
  const auto key = [](const Row& row, const GemmOptions& options = {}) {
    return tuning_key(request_for(row.to_case(), options));
  };
  const Row row{.m = 64, .n = 64, .k = 64, .batch = 2};
  const auto with = [&](const char* column, const char* value) {
    Row changed = row;
    changed.set(column, value);
    return key(changed);
  };
  Case shifted = row.to_case();
  shifted.b.offset = 4;
  const std::vector keys{key(row),
                         key(row, {.batch_invariant = true}),
                         key(row, {.max_sms = 8}),
                         tuning_key(request_for(shifted)),
                         with("m", "128"),
                         with("n", "128"),
                         with("k", "128"),
                         with("batch", "3"),
                         with("input", "f16"),
                         with("output", "f32"),
                         with("layout", "ccr"),
                         with("lda", "65"),
                         with("lda", "66"),
                         with("stride_d", "4100"),
                         with("stride_b", "0"),
                         with("beta", "1")};
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
  EXPECT_EQ(with("lda", "72"), key(row));
  EXPECT_EQ(with("alpha", "2"), key(row));
  EXPECT_EQ(key(row, {.config = Config{"grid=1"}, .scratch = {.limit = 0}}), key(row));
}

/// Moves the cache to an empty folder. A process keeps its plans, so each test has its own sizes.
class Tuning : public testing::Test {
 protected:
  Tuning() { setenv("HEDDLE_CACHE_DIR", cache.path.c_str(), 1); }
  ~Tuning() override { setenv("HEDDLE_CACHE_DIR", usual_cache.c_str(), 1); }

  static TuningStore store() { return TuningStore{detail::processor_of(Device::cpu()).target()}; }
  static std::vector<fs::path> files() { return {fs::directory_iterator{store().folder()}, {}}; }
  static void keep(const Case& problem, const char* config) {
    ASSERT_TRUE(store().keep(request_for(problem), Config{config}));
  }
  static std::string stored(const Case& problem) {
    const std::optional<Request> tuned = store().tuned(request_for(problem));
    return tuned ? text(tuned->pins) : "none";
  }
  static Plan plan(const Case& problem, const GemmOptions& options = {}) {
    return prepare_for(problem, Device::cpu(), options);
  }

  fs::path usual_cache = detail::cache_folder();
  TemporaryFolder cache;
};

TEST_F(Tuning, TheLibraryRunsAWinnerWhereItHasTheChoice) {
  const Case problem = plain(201, 200, 200, "rcr", Type::f32);
  const Config planned = candidates_for(problem, Device::cpu(), {}).front();
  keep(problem, "tile=192x192x200,grid=3");
  EXPECT_TRUE(plan(problem).tuned);
  EXPECT_EQ(plan(problem).grid, 3);
  Stream stream{Device::cpu()};
  Operands operands{problem, stream};
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");

  EXPECT_EQ(candidates_for(problem, Device::cpu(), {}).front(), planned);
  EXPECT_FALSE(plan(problem, {.config = Config{"grid=3"}}).tuned);
  EXPECT_FALSE(plan(problem, {.scratch = {.limit = 0}}).tuned);
  EXPECT_FALSE(store().tuned(request_for(problem, {.provider = Provider::vendor})));
}

TEST_F(Tuning, EachModelHasItsOwnStore) {
  const Request request = request_for(plain(8, 8, 8));
  ASSERT_TRUE(TuningStore({"../An H100", "sm_90a", 132}).keep(request, Config{"grid=1"}));
  EXPECT_TRUE(TuningStore({"../An H100", "sm_90a", 132}).tuned(request));
  EXPECT_FALSE(TuningStore({"../An H100", "sm_90a", 114}).tuned(request));
  EXPECT_FALSE(TuningStore({"An H200", "sm_90a", 132}).tuned(request));
  EXPECT_EQ(TuningStore::all_for("sm_90a").size(), 1);
  EXPECT_EQ(TuningStore::all_for("sm_90").size(), 0);
}

TEST_F(Tuning, ADamagedEntryIsReportedAndSetAside) {
  const Case problem = plain(202, 8, 8);
  keep(problem, "grid=3");
  const fs::path path = files().at(0);
  for (const std::string& damaged : damaged_copies(read_file(path), 2)) {
    std::ofstream{path, std::ios::binary} << damaged;
    CaptureStderr();
    const std::string found = stored(problem);
    ASSERT_THAT(GetCapturedStderr(), HasSubstr(path.string() + " is damaged")) << damaged;
    ASSERT_EQ(found, "none");
    ASSERT_FALSE(fs::exists(path));
    ASSERT_EQ(read_file(path.string() + ".damaged"), damaged);
  }
  std::ofstream{path} << "damaged";
  EXPECT_FALSE(plan(problem).tuned);
}

TEST_F(Tuning, WhatALaterReleaseWroteIsLeftAlone) {
  const Case problem = plain(203, 8, 8);
  keep(problem, "grid=3");
  const fs::path path = files().at(0);
  const std::string body =
      fmt::format("heddle-tuned 1\nkey {}\nconfig new_knob=1\n", tuning_key(request_for(problem)));
  for (const std::string& entry : {fmt::format("{}checksum {}\n", body, detail::digest(body)),
                                   std::string{"heddle-tuned 2\nanything\n"}}) {
    std::ofstream{path} << entry;
    EXPECT_EQ(stored(problem), "none");
    EXPECT_EQ(read_file(path), entry);
  }
  EXPECT_FALSE(store().keep(request_for(problem), Config{"grid=3"}));
  EXPECT_THAT(read_file(path), HasSubstr("anything"));
}

TEST_F(Tuning, RacingWritersLoseNothing) {
  const Case shared = plain(100, 8, 8);
  std::vector<std::jthread> writers;
  writers.reserve(4);
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 1; i <= 10; ++i) {
        keep(plain(10 * writer + i, 8, 8), "grid=1");
        keep(shared, "grid=2");
        EXPECT_EQ(stored(shared), "grid=2");
      }
    });
  }
  writers.clear();
  EXPECT_EQ(files().size(), 41);
}

/// The CPU's provider, with candidates that are told apart by their grids.
class RiggedProvider final : public detail::GemmProvider {
 public:
  enum Grid { kSlow = 1, kIdle, kBroken, kQuick };

  explicit RiggedProvider(std::vector<int> grids) : grids_(std::move(grids)) {}

  std::vector<detail::Knobs> candidates(const Request& request) override {
    if (request.pins.grid != 0) return {request.pins};
    std::vector<detail::Knobs> knobs;
    knobs.reserve(grids_.size());
    for (const int grid : grids_) knobs.push_back({.grid = grid});
    return knobs;
  }

  std::unique_ptr<detail::Executable> prepare(const Request& request) override {
    if (request.pins.grid == kBroken)
      detail::fail(ErrorCode::device_failure, "it does not compile");
    return std::make_unique<Repeated>(own_->prepare(request), request.pins.grid);
  }

 private:
  struct Repeated final : detail::Executable {
    Repeated(std::unique_ptr<Executable> real, int grid)
        : Executable(
              {"heddle", detail::config_of({.grid = grid}), grid, real->plan().scratch_bytes}),
          real(std::move(real)) {}
    void run(const detail::Arguments& arguments, detail::Queue& queue,
             std::byte* scratch) const override {
      const int times = plan().grid == kSlow ? 200 : plan().grid == kIdle ? 0 : 1;
      for (int i = 0; i < times; ++i) real->run(arguments, queue, scratch);
    }
    std::unique_ptr<Executable> real;
  };

  std::vector<int> grids_;
  std::unique_ptr<GemmProvider> own_ =
      detail::cpu::make_provider(detail::processor_of(Device::cpu()).target());
};

harness::RaceResult tune(const Row& row, std::vector<int> grids, std::size_t candidates) {
  detail::cpu_entry().replace_own_provider(std::make_unique<RiggedProvider>(std::move(grids)));
  harness::Track track{Device::cpu(), {.timer = {.warmup = 0, .repeat = 5}, .rotate = false}};
  return harness::Tuner{track, candidates}.tune(row);
}

TEST_F(Tuning, OnlyARightCandidateWinsAndASmallerSearchKeepsIt) {
  expect_in_child([] {
    using enum RiggedProvider::Grid;
    const Row row{.m = 37, .n = 41, .k = 43, .input = Type::f32};
    const harness::RaceResult result = tune(row, {kSlow, kIdle, kBroken, kQuick}, 4);
    EXPECT_TRUE(result.tuned);
    EXPECT_EQ(result.untuned.value_or(harness::UntunedResult{}).config.text(), "grid=1");
    EXPECT_THAT(result.rejected, testing::ElementsAre("grid=3: it does not compile",
                                                      testing::StartsWith("grid=2: D(")));
    EXPECT_EQ(stored(row.to_case()), "grid=4");
    EXPECT_EQ(tune(row, {kSlow}, 1).config.text(), "grid=4");
  });
}

TEST_F(Tuning, NothingIsStoredIfNothingIsRight) {
  expect_in_child([] {
    const Row row{.m = 38, .n = 41, .k = 43, .input = Type::f32};
    EXPECT_NE(tune(row, {RiggedProvider::kIdle}, 1).fault, "");
    EXPECT_THAT(files(), testing::IsEmpty());
  });
}

}  // namespace
}  // namespace heddle::test
