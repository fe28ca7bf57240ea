#include "core/knobs.hpp"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <cstddef>
#include <span>
#include <vector>

#include "core/access.hpp"
#include "core/error.hpp"

namespace heddle {
namespace detail {
namespace {

using Values = std::array<std::int32_t, sizeof(Knobs) / sizeof(std::int32_t)>;

struct KnobInfo {
  std::string_view name;
  std::size_t offset;
  std::size_t count;       // Numbers, written with an x between them.
  std::string_view words;  // Or the words for 1, 2 and so on, with a | between them.

  template <class Array>
  [[nodiscard]] auto in(Array& values) const {
    return std::span{values}.subspan(offset / sizeof(std::int32_t), count);
  }
};

constexpr std::array kKnobs{
    KnobInfo{"kernel", offsetof(Knobs, kernel), 1,
             "hopper|portable|avx512|avx2|sse2|neon|rocblas|hipblas"},
    KnobInfo{"tile", offsetof(Knobs, tile_m), 3, ""},
    KnobInfo{"instruction", offsetof(Knobs, instruction_m), 3, ""},
    KnobInfo{"warps", offsetof(Knobs, warps_m), 2, ""},
    KnobInfo{"stages", offsetof(Knobs, stages), 1, ""},
    KnobInfo{"schedule", offsetof(Knobs, schedule), 1, "cooperative|pingpong"},
    KnobInfo{"cluster", offsetof(Knobs, cluster_m), 2, ""},
    KnobInfo{"swap", offsetof(Knobs, swap), 1, "no|yes"},
    KnobInfo{"split", offsetof(Knobs, split), 1, ""},
    KnobInfo{"parts", offsetof(Knobs, parts), 1, "parallel|serial|stream"},
    KnobInfo{"cluster_k", offsetof(Knobs, cluster_k), 1, ""},
    KnobInfo{"band", offsetof(Knobs, band), 1, ""},
    KnobInfo{"bands", offsetof(Knobs, bands_of), 1, "rows|columns"},
    KnobInfo{"dies", offsetof(Knobs, dies), 1, ""},
    KnobInfo{"blocks", offsetof(Knobs, blocks), 1, ""},
    KnobInfo{"persistent", offsetof(Knobs, persistent), 1, "no|yes"},
    KnobInfo{"grid", offsetof(Knobs, grid), 1, ""},
    KnobInfo{"algorithm", offsetof(Knobs, algorithm), 1, ""},
};

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  boost::split(parts, text, [&](char c) { return separators.find(c) != std::string_view::npos; });
  return parts;
}

const KnobInfo& knob_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const KnobInfo& knob : kKnobs) {
    if (knob.name == name) return knob;
    names.push_back(knob.name);
  }
  refuse("config: '{}' is not one of {}", name, fmt::join(names, ", "));
}

void parse_value(const KnobInfo& knob, std::string_view text, std::span<std::int32_t> values) {
  if (!knob.words.empty()) {
    const auto words = split(knob.words, "|");
    const auto word = std::ranges::find(words, text);
    if (word == words.end()) {
      refuse("config: {} is '{}', which is not one of {}", knob.name, text, fmt::join(words, ", "));
    }
    values[0] = static_cast<std::int32_t>(word - words.begin()) + 1;
    return;
  }
  const auto numbers = split(text, "x");
  bool valid = numbers.size() == knob.count;
  for (std::size_t i = 0; valid && i < knob.count; ++i) {
    const char* end = numbers[i].data() + numbers[i].size();
    valid = std::from_chars(numbers[i].data(), end, values[i]).ptr == end && values[i] > 0;
  }
  if (!valid) {
    refuse("config: {} is '{}', but must be {}, with each N from 1 to 2147483647", knob.name, text,
           fmt::join(std::vector(knob.count, 'N'), "x"));
  }
}

}  // namespace

Knobs knobs_of(const Config& config) { return std::bit_cast<Knobs>(Access::state(config)); }

Config config_of(const Knobs& knobs) {
  Config config;
  Access::state(config) = std::bit_cast<Values>(knobs);
  return config;
}

void pin_split(Config& config, int split, std::string_view what) {
  Knobs pins = knobs_of(config);
  if (pins.split != 0 && pins.split != split)
    refuse("{} is {}, but the config has split={}", what, split, pins.split);
  pins.split = split;
  config = config_of(pins);
}

void allow_only(const Knobs& pins, std::initializer_list<std::string_view> names,
                std::string_view owner) {
  const auto values = std::bit_cast<Values>(pins);
  for (const KnobInfo& knob : kKnobs) {
    if (knob.in(values)[0] != 0 && std::ranges::find(names, knob.name) == names.end()) {
      fail(ErrorCode::unsupported, "config: {} has no knob '{}'", owner, knob.name);
    }
  }
}

}  // namespace detail

Config::Config(std::string_view text) {
  for (const std::string& pin : detail::split(boost::to_lower_copy(std::string{text}), ", ")) {
    if (pin.empty()) continue;
    const auto sides = detail::split(pin, "=");
    if (sides.size() != 2) detail::refuse("config: '{}' is not of the form knob=value", pin);
    const detail::KnobInfo& knob = detail::knob_named(sides[0]);
    if (knob.in(state_)[0] != 0) detail::refuse("config: {} is given twice", knob.name);
    detail::parse_value(knob, sides[1], knob.in(state_));
  }
}

std::string Config::text() const {
  std::vector<std::string> pins;
  for (const detail::KnobInfo& knob : detail::kKnobs) {
    const auto values = knob.in(state_);
    if (values[0] == 0) continue;
    pins.push_back(knob.words.empty() ? fmt::format("{}={}", knob.name, fmt::join(values, "x"))
                                      : fmt::format("{}={}", knob.name,
                                                    detail::split(knob.words, "|")[values[0] - 1]));
  }
  return fmt::format("{}", fmt::join(pins, ","));
}

}  // namespace heddle
