#include "parallel/agreement.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace heddle::detail {
namespace {

using Note = std::span<const std::int64_t>;

enum Field : std::uint8_t {
  kAccepted,
  kGathers,
  kType,
  kWidth,
  kScales,
  kStepwise,
  kRows,  // One for each rank.
};

std::vector<std::int64_t> note_of(const Terms& terms) {
  std::vector<std::int64_t> note{
      1,           terms.gathers ? 1 : 0, static_cast<std::int64_t>(terms.type),
      terms.width, terms.scales,          terms.stepwise ? 1 : 0};
  note.insert(note.end(), terms.rows.begin(), terms.rows.end());
  return note;
}

/// What a rank does, as far as one field tells.
std::string in_words(Note note, std::size_t field) {
  const bool gathers = note[kGathers] != 0;
  switch (field) {
    case kGathers:
      return gathers ? "prepares all_gather_gemm" : "prepares gemm_reduce_scatter";
    case kType:
      return fmt::format("sends {}", name(static_cast<Type>(note[kType])));
    case kWidth:
      return fmt::format("has {} = {}", gathers ? "k" : "n", note[kWidth]);
    case kScales:
      return fmt::format("has {} of scale_a for each row", note[kScales]);
    case kStepwise:
      return note[kStepwise] != 0 ? "allows overlap" : "rules out overlap";
    default:
      return fmt::format("has rows = ({})", fmt::join(note.subspan(kRows), ", "));
  }
}

void compare(Note first, Note other, int rank) {
  if (other[kAccepted] == 0) refuse("rank {} refused its own arguments; see its error", rank);
  // Other rows may be the cause of another choice of overlap.
  const bool same_rows = std::ranges::equal(first.subspan(kRows), other.subspan(kRows));
  std::size_t field = std::ranges::mismatch(first, other).in1 - first.begin();
  if (field == kStepwise && !same_rows) field = kRows;
  if (field == first.size()) return;
  refuse("the ranks disagree: rank 0 {}, but rank {} {}", in_words(first, field), rank,
         in_words(other, field));
}

/// Every rank's, one after the other.
std::vector<std::int64_t> share(Team& team, Note own) {
  const auto bytes = static_cast<std::int64_t>(own.size_bytes());
  Stream stream{team.device};
  Round round{team, stream, Round::Purpose::connecting};
  std::vector<std::int64_t> all(own.size() * team.size);
  std::ranges::copy(own, &all[own.size() * team.rank]);
  team.notes.write(all);
  auto* const notes = static_cast<std::byte*>(team.notes.data());
  round.start();
  for (int peer = 0; peer < team.size; ++peer) {
    if (peer == team.rank) continue;
    round.send(peer, notes + bytes * team.rank, bytes);
    round.receive(peer, notes + bytes * peer, bytes);
  }
  round.exchange();
  round.mark(Round::Mark::all);
  round.await(Round::Mark::all);
  round.synchronize();
  round.finish();
  return team.notes.read<std::int64_t>(stream);
}

}  // namespace

void agree(Team& team, const std::optional<Terms>& own) {
  const std::size_t length = kRows + team.size;
  const std::vector<std::int64_t> all =
      share(team, own ? note_of(*own) : std::vector<std::int64_t>(length));
  if (!own) return;
  for (int rank = 0; rank < team.size; ++rank)
    compare(Note{all}.first(length), Note{all}.subspan(length * rank, length), rank);
}

}  // namespace heddle::detail
