#pragma once

#include <boost/core/noncopyable.hpp>
#include <optional>
#include <string>
#include <vector>

#include "harness/pass.hpp"
#include "heddle/timer.hpp"

namespace heddle::harness {

/// How the vendor's library runs a row: in one call with no epilogue, in one with its own epilogue,
/// or in a plain one and a pass.
enum class PeerForm { plain, fused, pass };

inline std::string_view text(PeerForm form) {
  return form == PeerForm::plain ? "plain" : form == PeerForm::fused ? "fused" : "pass";
}

/// The vendor's library at its best on one row, which a race of its own picks.
class Peer : boost::noncopyable {
 public:
  struct Entry {
    PeerForm form = PeerForm::plain;
    Config config{};
    bool operator==(const Entry&) const = default;
  };

  /// It runs on the row's operands, if it takes their types. Throws if it cannot run the row.
  Peer(const Row& row, Operands& operands, TimerOptions options);

  std::size_t enter(Timer& timer, const Entry& entry);

  Entry fastest;
  Entry first;  // The first suggestion for the fastest's form.
  std::string provider;
  std::string why_not_fused;  // Empty unless the library refused the row's epilogue.

 private:
  [[nodiscard]] Case case_for(PeerForm form) const;
  [[nodiscard]] std::vector<Entry> suggestions(PeerForm form) const;
  void pick(TimerOptions options);

  Row row_;
  Operands* operands_;
  std::optional<Operands> widened_;
  std::optional<GemmAndPass> pass_;
};

}  // namespace heddle::harness
