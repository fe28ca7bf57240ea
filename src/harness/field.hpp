#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace heddle::harness {

/// The name of a column or a flag, and its text, which each member reads as one kind of value, in
/// any letter case. Errors give both.
struct Field {
  std::string_view name;
  std::string_view text;

  [[nodiscard]] std::string word() const;
  /// `words` are separated by spaces.
  [[nodiscard]] std::string one_of(std::string_view words) const;
  [[nodiscard]] bool yes() const;
  [[nodiscard]] std::int64_t whole(std::int64_t most = INT64_MAX) const;
  /// A size or a batch.
  [[nodiscard]] std::int64_t extent() const;
  /// An alpha or a beta.
  [[nodiscard]] double factor() const;
  [[nodiscard]] std::string layout() const;
  /// Heddle's name for a type, even one that this version lacks; an unknown one stays as it is.
  [[nodiscard]] std::string any_type() const;

  // These refuse a misspelling, but not what a suite may ask for and this version lacks.
  [[nodiscard]] std::string type() const;
  [[nodiscard]] std::string epilogue() const;
  [[nodiscard]] std::string weights() const;
};

}  // namespace heddle::harness
