#pragma once

// An sm_90a, for a host compiler. assembly.cpp has turned each asm statement into a call of ptx().

#include "tests/emulator/entry.cuh"

#define __CUDA_ARCH__ 900
#define __cvta_generic_to_shared(start) emulator::running.shared_address
#define PTX_OPERAND(...) , emulator::operand(__VA_ARGS__)

namespace heddle::emulator {

template <class T>
[[gnu::always_inline]] inline Operand operand(const T& value) {
  return {const_cast<T*>(&value), sizeof value};
}

[[gnu::always_inline]] inline void ptx(const char* text, auto... operands) {
  const Operand all[]{operands..., {}};
  if (*text != 0) running.execute(text, all);
}

}  // namespace heddle::emulator
