#pragma once

// The jobs that make packed weights, on every device. Each is many tasks that share no byte of what
// they write. A task gives the first fault that it finds. Matrices are lines x k.

#include "kernels/abi/packing.hpp"
#include "kernels/abi/quantize.hpp"

namespace heddle::abi::pack {

inline constexpr u32 kThreads = 256;
inline constexpr u64 kNoFault = ~u64{0};

enum class Encoding : u8 { ieee, bfloat, fnuz, twos_complement, natural };

struct Task {
  u32 batch;
  u32 line;
  u32 part;  // Along k.
};

/// The caller's matrix, of any type and strides.
struct Source {
  Tensor tensor;
  u32 bits;
  Encoding encoding;
  bool high_nibble_first;

  [[nodiscard]] constexpr u64 at(i64 batch, i64 line, i64 k) const {
    const i64 index =
        batch * tensor.batch_stride + line * tensor.row_stride + k * tensor.column_stride;
    const auto* bytes = static_cast<const u8*>(tensor.data);
    return bits == 16   ? static_cast<const u16*>(tensor.data)[index]
           : bits == 32 ? static_cast<const u32*>(tensor.data)[index]
           : bits == 64 ? static_cast<const u64*>(tensor.data)[index]
           : bits == 8
               ? bytes[index]
               : bytes[index >> 1] >> (((index & 1) != 0) != high_nibble_first ? 4 : 0) & 15;
  }

  /// It orders as the magnitudes do, with NaN above them all.
  [[nodiscard]] constexpr u64 magnitude(u64 element) const {
    const u64 sign = u64{1} << (bits - 1);
    if (encoding == Encoding::twos_complement) return element < sign ? element : 2 * sign - element;
    return encoding == Encoding::fnuz && element == sign ? sign : element & (sign - 1);
  }

  /// For f16, bf16, f32 and the integers.
  [[nodiscard]] constexpr float number(i64 batch, i64 line, i64 k) const {
    const auto element = static_cast<u32>(at(batch, line, k));
    if (encoding == Encoding::natural) return static_cast<float>(element);
    if (encoding == Encoding::twos_complement)
      return static_cast<float>(static_cast<int>(element << (32 - bits)) >> (32 - bits));
    if (bits == 32 || encoding == Encoding::bfloat)
      return __builtin_bit_cast(float, element << (32 - bits));
    const u32 half = element & 0x7fff;
    const float size =
        half < 0x400
            ? static_cast<float>(half) * 0x1p-24F
            : __builtin_bit_cast(float, (half << 13) + ((half < 0x7c00 ? 112U : 224U) << 23));
    return element == half ? size : -size;
  }

  /// Neighbouring tasks read neighbours.
  [[nodiscard]] constexpr Task task(u64 index, u32 lines, u32 parts) const {
    const u64 own = index % (u64{lines} * parts);
    const bool along_k = tensor.column_stride == 1;
    return {static_cast<u32>(index / lines / parts),
            static_cast<u32>(along_k ? own / parts : own % lines),
            static_cast<u32>(along_k ? own % parts : own / lines)};
  }
};

/// What becomes of a four with more than two non-zeros.
enum class Surplus : u8 { kept, reported, pruned, spoiled };

/// An aligned four along k.
struct Four {
  u64 elements[4];
  u32 largest;  // A bit for each of the two.
  bool too_full;
};

struct Values {
  static constexpr u32 kRun = 32;  // Of k, in a task.

  Source from;
  u32 lines;
  u32 k;
  u32 batch;
  Tensor to;  // In elements, as if it were plain and had them all. For strips, its rows are
              // kStripLines apart.
  u32 padded_lines;
  u32 padded_k;
  Tensor places;
  Form form;
  Surplus surplus;

  [[nodiscard]] constexpr u64 tasks() const {
    return u64{batch} * padded_lines * ceil_div(padded_k, kRun);
  }

  /// A fault is the number of a four, counted line by line.
  [[nodiscard]] constexpr u64 run(u64 index) const {
    const Task task = from.task(index, padded_lines, ceil_div(padded_k, kRun));
    const u32 first = task.part * kRun;
    if (form == Form::sparse) {
      compress(task, first);
    } else if (form == Form::fragments) {
      shuffle(task, first);
    } else {
      copy(task, first);
    }
    for (u32 at = first; surplus == Surplus::reported && at < first + kRun; at += 4) {
      if (four(task, at).too_full)
        return (u64{task.batch} * lines + task.line) * ceil_div(k, 4) + at / 4;
    }
    return kNoFault;
  }

 private:
  [[nodiscard]] constexpr u64 given(Task task, u32 at) const {
    return task.line < lines && at < k ? from.at(task.batch, task.line, at) : 0;
  }

  [[nodiscard]] constexpr Four four(Task task, u32 first) const {
    Four it{{given(task, first), given(task, first + 1), given(task, first + 2),
             given(task, first + 3)},
            0,
            false};
    for (u32 i = 0; i < 4; ++i) {
      const u64 own = from.magnitude(it.elements[i]);
      u32 above = 0;
      for (u32 j = 0; j < 4; ++j)
        above += from.magnitude(it.elements[j]) + (j < i ? 1 : 0) > own ? 1 : 0;
      if (above < 2) it.largest |= 1U << i;
      if (above >= 2 && own != 0) it.too_full = true;
    }
    return it;
  }

  [[nodiscard]] constexpr u64 kept(Task task, u32 at) const {
    if (surplus == Surplus::pruned && (four(task, at / 4 * 4).largest >> at % 4 & 1) == 0) return 0;
    const bool is_i4 = from.bits == 4 && from.encoding == Encoding::twos_complement;
    return given(task, at) ^ (is_i4 ? kUsualZero : 0);
  }

  [[nodiscard]] constexpr i64 start_of(Task task, u32 line) const {
    return task.batch * to.batch_stride + line * to.row_stride;
  }

  constexpr void copy(Task task, u32 first) const {
    const u32 across = form == Form::strips ? kStripLines : 1;
    const i64 start = start_of(task, task.line / across * across);
    for (u32 at = first; at < min(first + kRun, padded_k); at += from.bits == 4 ? 2 : 1) {
      const i64 index = start + i64{at} * across + task.line % across * (from.bits == 4 ? 2 : 1);
      const u64 element = kept(task, at);
      if (from.bits == 4) static_cast<u8*>(to.data)[index / 2] = element | kept(task, at + 1) << 4;
      if (from.bits == 8) static_cast<u8*>(to.data)[index] = element;
      if (from.bits == 16) static_cast<u16*>(to.data)[index] = element;
      if (from.bits == 32) static_cast<u32*>(to.data)[index] = element;
      if (from.bits == 64) static_cast<u64*>(to.data)[index] = element;
    }
  }

  constexpr void shuffle(Task task, u32 first) const {
    const u32 each = 32 / from.bits;
    u32* const words = static_cast<u32*>(to.data) + (start_of(task, task.line) + first) / each;
    for (u32 word = 0; word < kRun / each; ++word) {
      u32 bits = 0;
      for (u32 i = 0; i < each; ++i)
        bits |= kept(task, first + word / 4 * 4 * each + fragment_k(word % 4, i, from.bits))
                << i * from.bits;
      words[word] = bits;
    }
  }

  constexpr void compress(Task task, u32 first) const {
    constexpr u32 kNan = 0x7fff;
    u32* const pairs = static_cast<u32*>(to.data) + (start_of(task, task.line) + first) / 4;
    u32 all_places = 0;
    for (u32 i = 0; i < kRun / 4; ++i) {
      const Four it = four(task, first + 4 * i);
      u32 pair = 0;
      for (u32 place = 0; place < 4; ++place) {
        if ((it.largest >> place & 1) == 0) continue;
        pair = pair >> 16 | it.elements[place] << 16;
        all_places = all_places >> 2 | place << 30;
      }
      pairs[i] = surplus == Surplus::spoiled && it.too_full ? kNan : pair;
    }
    places.at<u32[2]>(task.batch, task.line, first / kPlacesDepth)[0][first / kRun % 2] =
        all_places;
  }
};

/// Gives each line and span its own scale or zero point, as an f32.
struct Numbers {
  Source from;
  u32 block_lines;
  u32 block_spans;
  Tensor to;
  u32 lines;
  u32 spans;
  u32 batch;

  [[nodiscard]] constexpr u64 tasks() const { return u64{batch} * lines * spans; }

  [[nodiscard]] constexpr u64 run(u64 index) const {
    const Task task = from.task(index, lines, spans);
    *to.at<float>(task.batch, task.line, task.part) =
        from.number(task.batch, task.line / block_lines, task.part / block_spans);
    return kNoFault;
  }
};

/// Quantizes to 4 bits. A task is a group.
struct Nibbles {
  static constexpr float kLargest = 7;

  Source from;
  Tensor to;  // In bytes.
  Tensor scales;
  u32 lines;
  u32 k;
  u32 batch;
  u32 group;
  u32 groups;
  u32 zero;

  [[nodiscard]] constexpr u64 tasks() const { return u64{batch} * lines * groups; }

  [[nodiscard]] constexpr u64 run(u64 index) const {
    const Task task = from.task(index, lines, groups);
    const u32 first = task.part * group;
    const u32 end = first + min(group, k - first);
    u32 largest = 0;
    for (u32 at = first; at < end; ++at) {
      const float x = from.number(task.batch, task.line, at);
      largest = max(largest, __builtin_bit_cast(u32, x) & quantize::kMagnitude);
    }
    const u32 scale = quantize::scale_for(largest, kLargest);
    *scales.at<u32>(task.batch, task.line, task.part) = scale;
    for (u32 at = first; at < end; at += 2)
      *to.at<u8>(task.batch, task.line, at / 2) =
          nibble(task, at, scale) | nibble(task, at + 1, scale) << 4;
    return kNoFault;
  }

 private:
  /// The last bit of 1.5 * 2^23 is worth 1, so adding it rounds to nearest even.
  [[nodiscard]] constexpr u32 nibble(Task task, u32 at, u32 scale) const {
    constexpr u32 kInfinity = 0x7f80'0000;
    if (at >= k || scale >= kInfinity) return zero;
    const float x = from.number(task.batch, task.line, at) / __builtin_bit_cast(float, scale);
    return (__builtin_bit_cast(u32, x + 0x1.8p23F) + zero) & 15;
  }
};

template <class Job>
constexpr u64 run_tasks(const Job& job, u64 first, u64 end, u64 step) {
  u64 fault = kNoFault;
  for (u64 task = first; task < end; task += step) fault = min(fault, job.run(task));
  return fault;
}

template <class Job>
struct Arguments {
  Job job;
  u64* faults;  // One for each thread, or null.
};

}  // namespace heddle::abi::pack
