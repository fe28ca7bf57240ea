// For libFuzzer. Whatever a file or a configuration holds, it is read or refused with an Error.

#include <cstdlib>
#include <fstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/shape_file.hpp"
#include "plan/gpu.hpp"
#include "runtime/tuning_store.hpp"

namespace {

using namespace heddle;
using namespace heddle::detail;

const Request& some_request() {
  static const Request request =
      harness::request_for(harness::Row{.m = 300, .n = 200, .k = 4000}.to_case(), {});
  return request;
}

void as_shapes(std::string_view bytes) {
  harness::ShapeFile file;
  why_fails([&] { file = harness::parse_shapes(bytes, "the file"); });
  for (const harness::Row& row : file.rows) {
    why_fails([&] {
      std::ignore = row.title();
      harness::request_for(row.to_case(), {});
    });
  }
}

/// One that is read gives itself again, and the planner takes it or refuses it.
void as_config(std::string_view bytes) {
  Config config;
  if (!why_fails([&] { config = Config{bytes}; }).empty()) return;
  if (Config{config.text()} != config) std::abort();
  Request request = some_request();
  request.pins = knobs_of(config);
  why_fails([&] { plan_gpu(request, harness::gpu_of("sm_90a"), 1); });
}

/// As a whole entry, and as the configuration in one whose checksum is right.
void as_tuned_entry(std::string_view bytes) {
  static const TuningStore store{harness::gpu_of("sm_90a")};
  static const std::string key = tuning_key(some_request());
  std::filesystem::create_directories(store.folder());
  const std::string body = fmt::format("heddle-tuned 1\nkey {}\nconfig {}\n", key, bytes);
  for (const std::string& entry :
       {std::string{bytes}, fmt::format("{}checksum {}\n", body, digest(body))}) {
    std::ofstream{store.folder() / (digest(key) + ".tuned")} << entry;
    std::ignore = store.tuned(some_request());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  for (const auto read : {as_shapes, as_config, as_tuned_entry}) read({data, size});
  return 0;
}
