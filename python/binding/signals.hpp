#pragma once

#include "python/binding/call.hpp"

namespace heddle::python {

/// From a heddle.Signals.
Signals take_signals(Call& call, nb::handle signals);

}  // namespace heddle::python
