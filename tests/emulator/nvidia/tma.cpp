// Tensor maps, and the copies that use them.

#include <algorithm>
#include <bit>

#include "gpu/cuda/api.hpp"
#include "harness/numbers.hpp"
#include "tests/emulator/machine.hpp"
#include "tests/emulator/nvidia/instructions.hpp"

namespace heddle::emulator {
namespace {

using abi::i64;
using namespace detail::cuda;

constexpr u32 kPiece = 16;  // Bytes that swizzling keeps together.

/// Everything along a line is in bytes.
struct Map {
  unsigned char* data;
  std::array<i64, 3> extents;
  std::array<i64, 2> strides;
  u32 element_bytes;
  u32 line_bytes;
  u32 lines;
  bool tf32;
};

/// One instruction's box.
struct Copy {
  /// The map and three coordinates are the operands from `first` on.
  Copy(Cluster& cluster, const Use& use, u32 first, u32 address)
      : map(*use.get<const Map*>(first)),
        origin{i64{use.get<int>(first + 1)} * map.element_bytes, use.get<int>(first + 2),
               use.get<int>(first + 3)},
        address(address) {
    require(use.get<u64>(first) % 64 == 0, "a tensor map is misaligned");
    require(map.data != nullptr, "a tensor map is empty");
    require(origin[0] % kPiece == 0, "a box starts off 16 bytes");
    require(address % 128 == 0, "a box is misaligned in shared memory");
    require(std::ranges::none_of(cluster.warp().lanes, &Lane::unfenced),
            "TMA follows an access to shared memory with no fence");
  }

  /// Gives each piece's two places, and how many of its bytes are inside the tensor.
  void for_each_piece(Cluster& cluster, auto visit) const {
    for (u32 offset = 0; offset < bytes(); offset += kPiece) {
      const i64 along = origin[0] + offset % map.line_bytes;
      const i64 line = origin[1] + offset / map.line_bytes;
      const bool inside = line >= 0 && line < map.extents[1] && origin[2] < map.extents[2];
      visit(cluster.shared(abi::swizzled(address + offset, map.line_bytes), kPiece),
            map.data + (origin[2] * map.strides[1] + line * map.strides[0] + along),
            inside ? std::clamp<i64>(map.extents[0] - along, 0, kPiece) : 0);
    }
  }

  [[nodiscard]] u32 bytes() const { return map.lines * map.line_bytes; }

  Map map;
  std::array<i64, 3> origin;
  u32 address;
};

void start_load(Cluster& cluster, const Copy& copy, u32 barrier) {
  copy.for_each_piece(cluster, [](void* to, auto, auto) { std::memset(to, kPoison, kPiece); });
  cluster.later([&cluster, copy, barrier] {
    copy.for_each_piece(cluster, [&](void* to, const void* from, i64 inside) {
      std::array<float, kPiece / 4> piece{};
      if (inside > 0) std::memcpy(piece.data(), from, inside);
      if (copy.map.tf32) {
        for (float& it : piece) it = static_cast<float>(harness::as_multiplied(Type::tf32, it));
      }
      std::memcpy(to, piece.data(), kPiece);
    });
    count_bytes(cluster, barrier, copy.bytes());
  });
}

}  // namespace

void load_box(Cluster& cluster, const Use& use) {
  require(!cluster.lane().polled, "TMA follows a flag with no fence");
  const u32 ranks = use.has("multicast") ? use.get(6) : 1U << cluster.rank();
  for (u32 rank = 0; ranks >> rank != 0; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    start_load(cluster, {cluster, use, 1, Cluster::in_block(rank, use.get(0))},
               Cluster::in_block(rank, use.get(5)));
  }
}

// As measured, it writes whole pieces past a ragged line's end.
void store_box(Cluster& cluster, const Use& use) {
  cluster.lane().stores.add([&cluster, copy = Copy{cluster, use, 0, use.get(4)}] {
    copy.for_each_piece(cluster, [](const void* from, void* to, i64 inside) {
      if (inside > 0) std::memcpy(to, from, kPiece);
    });
  });
}

/// It takes only boxes whose lines are as wide as their swizzle.
extern "C" int cuTensorMapEncodeTiled(void* map, int type, unsigned rank, unsigned char* data,
                                      const i64* extents, const i64* strides, const u32* box,
                                      const u32* /*steps*/, int /*interleave*/, int swizzle,
                                      int /*promotion*/, int /*fill*/) {
  const u32 element_bytes = type == kMapU8 ? 1 : type == kMapU16 ? 2 : 4;
  const bool allowed =
      rank == 3 && std::bit_cast<u64>(map) % 64 == 0 && std::bit_cast<u64>(data) % kPiece == 0 &&
      owner_of(data) >= 0 && box[0] * element_bytes == kPiece << swizzle && box[2] == 1 &&
      std::all_of(box, box + 3, [](u32 it) { return it >= 1 && it <= 256; }) &&
      std::all_of(extents, extents + 3, [](i64 it) { return it >= 1 && it <= 1LL << 32; }) &&
      std::all_of(strides, strides + 2, [](u64 it) { return it % kPiece == 0 && it >> 40 == 0; });
  if (!allowed) return kInvalidValue;
  new (map) Map{data,
                {extents[0] * element_bytes, extents[1], extents[2]},
                {strides[0], strides[1]},
                element_bytes,
                box[0] * element_bytes,
                box[1],
                type == kMapTf32};
  return kOk;
}

}  // namespace heddle::emulator
