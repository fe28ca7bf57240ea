#pragma once

// What a host compiler needs for a kernel of either maker.

#include "tests/emulator/lanes.hpp"

#define __global__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
// The kernels' declaration of their shared memory becomes one of this function.
#define shared_memory (*shared_of_block())

namespace heddle::emulator {

static __thread Running running;

template <class Argument>
constexpr unsigned bytes_of(void (*)(Argument)) {
  return sizeof(Argument);
}

template <class Argument>
void call(void (*kernel)(Argument), const void* argument) {
  kernel(*static_cast<const Argument*>(argument));
}

template <auto Entry>
constexpr Kernel describe() {
  return {bytes_of(Entry), [](const void* argument) { call(Entry, argument); },
          []() -> Running& { return running; }};
}

}  // namespace heddle::emulator

namespace heddle::kernel {

unsigned char (*shared_of_block())
    [] { return reinterpret_cast<unsigned char (*)[]>(emulator::running.shared); }

}  // namespace heddle::kernel
