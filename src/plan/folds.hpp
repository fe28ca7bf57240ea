#pragma once

// How a GPU's blocks share out the folds of a call.

#include "core/reductions.hpp"

namespace heddle::detail {

/// Into which a block cuts each of its rows.
abi::u32 slices_for(const Fold& fold);

/// The rows that a block takes together.
abi::u32 abreast_for(const Fold& fold);

/// Of so many rows.
std::int64_t bands_for(const Fold& fold);

/// Tasks for blocks: each takes a band, and one part of its columns.
std::int64_t tasks_for(const Fold& fold);

/// Replaces each fold that would keep only a few blocks busy by two: one for parts of its rows, and
/// one that joins those. That takes a little scratch, so it is left undone past `scratch_limit`.
Reductions spread(Reductions reductions, std::size_t scratch_limit);

}  // namespace heddle::detail
