#pragma once

// What a kernel that was compiled for the host asks of the emulator. It includes nothing, since
// kernels have no standard library.

namespace heddle::emulator {

inline constexpr unsigned kWaveLanes = 64;
inline constexpr unsigned kMaxSharedBytes = 228 << 10;

/// One MFMA of 16 x 16 x `depth`. Each lane puts in its operands, and later takes its products.
struct Product {
  unsigned depth;
  double a[16][64];
  double b[64][16];
  double d[16][16];
};

/// What AMD's builtins use.
struct Wave {
  Product* product;
  /// Returns once every wave of the block has called it.
  void (*barrier)();
  /// Returns once every lane of the wave has called it, and the product is made.
  void (*multiply)();
  /// Returns once every lane of the wave has called it.
  void (*meet)();
  unsigned long long (*nanoseconds)();
  void (*nap)();
  int passed[kWaveLanes];  // From each lane to the others.
};

/// Of a statement of inline assembly.
struct Operand {
  void* value;
  unsigned bytes;
};

/// The lane that runs on this thread now, and its block.
struct Running {
  unsigned thread;
  unsigned threads;
  unsigned block;
  unsigned blocks;
  unsigned char* shared;
  Wave wave;
  unsigned shared_address;  // As NVIDIA's instructions see it.
  void (*execute)(const char* ptx, const Operand* operands);
};

/// What a compiled kernel exports.
struct Kernel {
  unsigned argument_bytes;
  void (*run)(const void* argument);
  /// The calling thread's own.
  Running& (*running)();
};

struct Grid {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
  unsigned cluster = 1;
};

unsigned long long nanoseconds();
void nap();

/// Each runs the blocks, or the clusters, one after another, and throws if a kernel breaks a rule
/// of the hardware.
void run_on_amd(const Kernel& kernel, Grid grid, const void* argument);
void run_on_nvidia(const Kernel& kernel, Grid grid, const void* argument);

}  // namespace heddle::emulator
