// An entry is named DIGEST-OF-KEY.tuned, and has four lines:
//
//   heddle-tuned 1
//   key KEY
//   config CONFIGURATION
//   checksum DIGEST-OF-THE-LINES-ABOVE

#include "runtime/tuning_store.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"

namespace heddle::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::string_view kMagic = "heddle-tuned";
constexpr std::size_t kMaxEntryBytes = 4096;

fs::path stores_folder() {
  const fs::path cache = cache_folder();
  return cache.empty() ? cache : cache / "tuned";
}

std::string as_file_name(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

std::string entry_text(const std::string& key, std::string_view config) {
  const std::string body =
      fmt::format("{} {}\nkey {}\nconfig {}\n", kMagic, kFormatVersion, key, config);
  return fmt::format("{}checksum {}\n", body, digest(body));
}

/// None if there is no such file that this user may read.
std::optional<std::string> read_entry(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return {};
  if (!fs::is_regular_file(status)) return "";
  std::ifstream file{path, std::ios::binary};
  if (!file) {
    log("the tuned entry {} cannot be read", path.string());
    return {};
  }
  std::string entry(kMaxEntryBytes, '\0');
  entry.resize(file.read(entry.data(), std::ssize(entry)).gcount());
  return entry;
}

/// None if the entry is not exactly what would be written for this key.
std::optional<std::string> config_in(const std::string& entry, const std::string& key) {
  constexpr std::string_view kLabel = "\nconfig ";
  const std::size_t label = entry.find(kLabel);
  if (label == std::string::npos) return {};
  const std::size_t start = label + kLabel.size();
  std::string config = entry.substr(start, entry.find('\n', start) - start);
  if (entry != entry_text(key, config)) return {};
  return config;
}

/// An entry of this version in which only the number is damaged does not count.
bool is_later(const std::string& entry, const std::string& key) {
  std::string magic;
  std::int64_t version = 0;
  std::istringstream{entry} >> magic >> version;
  const std::string rest = entry.substr(std::min(entry.find('\n'), entry.size()));
  return magic == kMagic && version > kFormatVersion &&
         !config_in(fmt::format("{} {}{}", kMagic, kFormatVersion, rest), key);
}

void set_aside(const fs::path& path, const std::string& damaged) {
  const fs::path aside = path.string() + ".damaged";
  std::error_code error;
  fs::rename(path, aside, error);
  warn("the tuned entry {} is damaged, so the planner chooses; it {}", path.string(),
       error ? "cannot be set aside: " + error.message() : "is set aside as " + aside.string());
  // A tuner may have put a good entry there since it was read.
  if (!error && read_entry(aside) != damaged) fs::rename(aside, path, error);
}

}  // namespace

TuningStore::TuningStore(const Target& target) : folder_(stores_folder()) {
  if (folder_.empty()) return;
  folder_ /= fmt::format("{}-{}-{}", as_file_name(target.architecture), as_file_name(target.model),
                         target.processors);
}

std::vector<TuningStore> TuningStore::all_for(const std::string& architecture) {
  std::vector<TuningStore> stores;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator{stores_folder(), none}) {
    const fs::path& folder = entry.path();
    if (folder.filename().string().starts_with(as_file_name(architecture) + "-"))
      stores.push_back(TuningStore{folder});
  }
  return stores;
}

fs::path TuningStore::path_of(const std::string& key) const {
  return folder_ / (digest(key) + ".tuned");
}

std::optional<Request> TuningStore::tuned(const Request& request) const {
  if (folder_.empty() || request.use_vendor != 0 || request.pins != Knobs{}) return {};
  if (request.signals.kind.any()) return {};  // The winner's order takes no account of chunks.
  const std::string key = tuning_key(request);
  const fs::path path = path_of(key);
  const std::optional<std::string> entry = read_entry(path);
  if (!entry) return {};
  if (is_later(*entry, key)) {
    log("the tuned entry {} is of a later version, and is not used", path.string());
    return {};
  }
  const std::optional<std::string> config = config_in(*entry, key);
  if (!config) {
    set_aside(path, *entry);
    return {};
  }

  Request pinned = request;
  const std::string why = why_fails([&] { pinned.pins = knobs_of(Config{*config}); });
  if (why.empty()) return pinned;
  log("the tuned entry {} is not used: {}", path.string(), why);
  return {};
}

bool TuningStore::keep(const Request& request, const Config& winner) const {
  const std::string key = tuning_key(request);
  const fs::path path = path_of(key);
  if (is_later(read_entry(path).value_or(""), key)) {
    warn("the tuned entry {} is of a later version, and is left alone", path.string());
    return false;
  }
  if (const std::error_code error = write_atomically(path, entry_text(key, winner.text()))) {
    fail(ErrorCode::unavailable, "the tuned entry {} cannot be written: {}", path.string(),
         error.message());
  }
  return true;
}

}  // namespace heddle::detail
