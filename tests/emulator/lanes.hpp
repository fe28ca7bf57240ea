#pragma once

// What a kernel that was compiled for the host asks of the emulator. It includes nothing, since
// kernels have no standard library.

namespace heddle::emulator {

inline constexpr unsigned kWaveLanes = 64;
inline constexpr unsigned kMaxSharedBytes = 160 << 10;

/// One MFMA of 16 x 16 x `depth`. Each lane puts in its operands, and later takes its products.
struct Product {
  unsigned depth;
  double a[16][64];
  double b[64][16];
  double d[16][16];
};

/// The block that runs on this thread, and its lane that runs now.
struct Running {
  unsigned thread;
  unsigned threads;
  unsigned block;
  unsigned blocks;
  Product* product;
  /// Returns once every wave of the block has called it.
  void (*barrier)();
  /// Returns once every lane of the wave has called it, and the product is made.
  void (*multiply)();
  /// Returns once every lane of the wave has called it.
  void (*meet)();
  int passed[kWaveLanes];  // From each lane to the others.
};

/// What a compiled kernel exports.
struct Kernel {
  unsigned argument_bytes;
  void (*run)(const void* argument);
  /// Each is the calling thread's own.
  Running& (*running)();
  unsigned char* (*shared_memory)();
};

struct Grid {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
};

/// Runs the blocks one after another. Throws if a kernel breaks a rule of the hardware.
void run_grid(const Kernel& kernel, Grid grid, const void* argument);

}  // namespace heddle::emulator
