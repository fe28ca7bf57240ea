#include "harness/buffer.hpp"

#include <algorithm>
#include <utility>

#include "core/matrix.hpp"
#include "core/types.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

using detail::bytes_of;
using std::int64_t;

constexpr int64_t kGuard = 256;      // Elements.
constexpr int64_t kSmall = 1 << 23;  // Up to this many elements, the host can visit each.
constexpr int64_t kPage = 1 << 18;   // Elements.
constexpr std::byte kPoison{0xff};

detail::Span span_in_elements(const Layout& layout, std::string_view what) {
  const detail::Matrix matrix = detail::describe_any(layout.view(nullptr, Device::cpu()), what);
  if (matrix.empty()) return {0, 0};
  const auto [begin, end] = detail::span_of(matrix);
  return {8 * begin / bits(layout.type), 8 * end / bits(layout.type)};
}

}  // namespace

int64_t Buffer::bytes_for(const Layout& layout, std::string_view what) {
  const auto [begin, end] = span_in_elements(layout, what);
  return bytes_of(layout.type, abi::round_up(layout.offset + end - begin, kGuard) + 2 * kGuard);
}

int64_t Buffer::origin_of(const Layout& layout) {
  return kGuard + layout.offset - span_in_elements(layout, "an operand").begin;
}

Buffer::Buffer(Device device, const Layout& layout, int sets, const Pool& pool)
    : layout_(layout),
      pool_(&pool),
      sets_(sets),
      set_size_(8 * bytes_for(layout, "an operand") / bits(layout.type)),
      origin_(origin_of(layout)),
      memory_(device, bytes(sets * set_size_)) {}

int64_t Buffer::bytes(int64_t elements) const { return bytes_of(layout_.type, elements); }

std::byte* Buffer::address(int64_t index) {
  return static_cast<std::byte*>(memory_.data()) + bytes(index);
}

View Buffer::view(int set) { return layout_.view(address(index(set, 0, 0, 0)), memory_.device()); }

void Buffer::poison(Stream& stream) {
  detail::queue_of(stream).fill(memory_.data(), kPoison, memory_.size());
  gaps_poisoned_ = true;
}

void Buffer::fill(Stream& stream) {
  gaps_poisoned_ = sets_ * set_size_ <= kSmall;
  if (gaps_poisoned_) {
    const std::vector<bool> occupied = occupancy();
    std::vector image(memory_.size(), kPoison);
    for (int64_t i = 0; i < sets_ * set_size_; ++i) {
      if (!occupied[i % set_size_]) continue;
      const std::size_t first = i * bits(layout_.type) / 8;
      std::copy_n(&pool_->encoded[first % pool_->encoded.size()], bytes(1), &image[first]);
    }
    memory_.write(image, stream);
    stream.synchronize();
    return;
  }

  detail::Queue& queue = detail::queue_of(stream);
  queue.copy(address(0), pool_->encoded.data(), pool_->encoded.size());
  for (std::size_t done = pool_->encoded.size(); done < memory_.size(); done *= 2) {
    queue.copy(address(0) + done, address(0), std::min(done, memory_.size() - done));
  }
  for (int set = 0; set < sets_; ++set) {
    queue.fill(address(set * set_size_), kPoison, bytes(kGuard));
    queue.fill(address((set + 1) * set_size_ - kGuard), kPoison, bytes(kGuard));
  }
}

bool Buffer::outlasts_pruning(int set, int64_t batch, int64_t row, int64_t column,
                              bool in_row) const {
  const int64_t own = in_row ? column : row;
  const int64_t end =
      std::min(own / 4 * 4 + 4, in_row ? layout_.shape.columns : layout_.shape.rows);
  const auto rank = [&](int64_t at) {
    return std::pair{std::abs(stored(set, batch, in_row ? row : at, in_row ? at : column)), -at};
  };
  int above = 0;
  for (int64_t at = own / 4 * 4; at < end; ++at) above += rank(at) > rank(own) ? 1 : 0;
  return above < 2;
}

void Buffer::prune(Stream& stream, bool in_row) {
  std::vector<std::byte> image = memory_.read<std::byte>(stream);
  const auto [rows, columns, batch] = layout_.shape;
  for (int64_t i = 0; i < sets_ * batch * rows * columns; ++i) {
    const auto set = static_cast<int>(i / columns / rows / batch);
    const int64_t matrix = i / columns / rows % batch;
    if (!outlasts_pruning(set, matrix, i / columns % rows, i % columns, in_row))
      std::fill_n(&image[bytes(index(set, matrix, i / columns % rows, i % columns))], bytes(1),
                  std::byte{});
  }
  memory_.write(image);
}

std::vector<bool> Buffer::occupancy() const {
  const detail::Matrix matrix =
      detail::describe_any(layout_.view(nullptr, Device::cpu()), "an operand");
  std::vector<bool> occupied(set_size_);
  if (matrix.empty()) return occupied;
  for (int64_t batch = 0; batch < matrix.shape.batch; ++batch) {
    for (int64_t row = 0; row < matrix.shape.rows; ++row) {
      const int64_t first = index(0, batch, row, 0);
      for (int64_t column = 0; column < matrix.shape.columns; ++column)
        occupied[first + column * layout_.strides.column] = true;
    }
  }
  return occupied;
}

const std::byte* Buffer::Snapshot::element(int64_t index) {
  const int64_t element_bytes = buffer_.bytes(1);
  std::vector<std::byte>& page = pages_[index / kPage];
  if (page.empty()) {
    const Workspace& memory = buffer_.memory_;
    const std::size_t start = index / kPage * kPage * element_bytes;
    page.resize(std::min<std::size_t>(kPage * element_bytes, memory.size() - start));
    detail::processor_of(memory.device())
        .copy(page.data(), static_cast<const std::byte*>(memory.data()) + start, page.size());
  }
  return &page[index % kPage * element_bytes];
}

double Buffer::Snapshot::at(int64_t batch, int64_t row, int64_t column) {
  constexpr std::size_t kKeptPages = 64;  // From one matrix to the next.
  if (std::exchange(batch_, batch) != batch && pages_.size() > kKeptPages) pages_.clear();
  return decode(buffer_.layout_.type, element(buffer_.index(set_, batch, row, column)));
}

std::optional<int64_t> Buffer::Snapshot::stray_write() {
  const int64_t size = buffer_.set_size_;
  const bool every_gap = buffer_.gaps_poisoned_ && size <= kSmall;
  const std::vector<bool> occupied = every_gap ? buffer_.occupancy() : std::vector<bool>{};
  for (int64_t i = 0; i < size; ++i) {
    if (!every_gap && i == kGuard) i = size - kGuard;
    if (every_gap && occupied[i]) continue;
    const std::byte* bytes = element(set_ * size + i);
    if (std::count(bytes, bytes + buffer_.bytes(1), kPoison) != buffer_.bytes(1))
      return i - buffer_.origin_;
  }
  return {};
}

}  // namespace heddle::harness
