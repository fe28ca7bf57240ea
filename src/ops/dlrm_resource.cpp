#include "heddle/dlrm_resource.hpp"

#include <array>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/types.hpp"
#include "heddle/workspace.hpp"
#include "ops/interaction_call.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

namespace {

using Counts = DlrmResource::Counts;
using Direction = DlrmResource::Direction;

enum class Role { none, input, output };

struct BufferKind {
  const char* name;
  std::int64_t Counts::* count;
  std::array<Role, 2> roles;  // In each direction.
};

constexpr std::array<BufferKind, 5> kBuffers{{
    {"input", &Counts::input, {Role::input, Role::input}},
    {"output", &Counts::output, {Role::output, Role::none}},
    {"upstream", &Counts::upstream, {Role::none, Role::input}},
    {"grad", &Counts::grad, {Role::none, Role::output}},
    {"dense_grad", &Counts::dense_grad, {Role::none, Role::output}},
}};

/// More than any memory holds, and few enough that their bytes can be counted.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 56;

std::size_t index_of(Direction direction) {
  if (direction != Direction::forward && direction != Direction::backward)
    refuse("direction is {}, which is not a Direction", static_cast<int>(direction));
  return static_cast<std::size_t>(direction);
}

}  // namespace

struct DlrmResource::State {
  /// One buffer, in its three places.
  struct Copies {
    Copies(Device device, std::size_t bytes)
        : paired(device, bytes), reference(Device::cpu(), bytes) {
      std::ignore = paired.host();
    }

    Workspace paired;
    Workspace reference;
  };

  Device device;
  Type type;
  std::mutex mutex{};
  std::vector<Copies> buffers{};
  std::array<Counts, 2> counts{};

  void clear() {
    buffers.clear();
    while (buffers.size() < kBuffers.size()) buffers.emplace_back(device, 0);
    counts = {};
  }

  auto locked(Buffer buffer, auto use) {
    if (static_cast<std::size_t>(buffer) >= kBuffers.size())
      refuse("buffer is {}, which is not a Buffer", static_cast<int>(buffer));
    const std::scoped_lock lock{mutex};
    return use(buffers[static_cast<std::size_t>(buffer)]);
  }

  void copy(Direction direction, Role role, bool to_device, Stream& stream) {
    const std::size_t side = index_of(direction);
    check_together("the stream", stream.device(), "the resource", device);
    const std::scoped_lock lock{mutex};
    for (std::size_t i = 0; i < kBuffers.size(); ++i) {
      if (kBuffers.at(i).roles.at(side) != role) continue;
      void* const on_device = buffers[i].paired.data();
      void* const on_host = buffers[i].paired.host().data();
      stream.copy(to_device ? on_device : on_host, to_device ? on_host : on_device,
                  bytes_of(type, counts.at(side).*kBuffers.at(i).count));
    }
  }
};

DlrmResource::DlrmResource(Device device, Type type) : state_(new State{device, type}) {
  check_interaction_type(type, "type");
  state_->clear();
}

DlrmResource::DlrmResource(DlrmResource&&) noexcept = default;
DlrmResource& DlrmResource::operator=(DlrmResource&&) noexcept = default;
DlrmResource::~DlrmResource() = default;

DlrmResource& DlrmResource::shared(Device device, Type type) {
  struct All {
    std::mutex mutex;
    std::map<std::pair<std::string, Type>, DlrmResource> resources;
  };
  static auto* const all = new All;
  const std::scoped_lock lock{all->mutex};
  return all->resources.try_emplace({device.name(), type}, device, type).first->second;
}

void DlrmResource::resize(Direction direction, std::int64_t features, std::int64_t dim,
                          std::int64_t batch, const InteractionOptions& options) {
  const std::int64_t width = interaction_width(features, dim, options);
  check_range(batch, 0, kMaxExtent, "batch");
  if (batch > 0 && features * dim > kMaxCount / batch) {
    fail(ErrorCode::out_of_memory,
         "{} samples of {} features of dim {} are more than any memory holds", batch, features,
         dim);
  }
  const std::int64_t input = batch * features * dim;
  resize(direction, direction == Direction::forward
                        ? Counts{.input = input, .output = batch * width}
                        : Counts{input, 0, batch * width, input, batch * dim});
}

void DlrmResource::resize(Direction direction, const Counts& counts) {
  State& state = alive(state_, "resource");
  const std::size_t side = index_of(direction);
  for (const auto& [name, count, roles] : kBuffers) {
    if (roles.at(side) == Role::none && counts.*count != 0)
      refuse("counts.{} is {}, but that buffer is the other direction's", name, counts.*count);
    check_range(counts.*count, 0, kMaxCount, fmt::format("counts.{}", name));
  }

  const std::scoped_lock lock{state.mutex};
  std::map<std::size_t, State::Copies> larger;
  for (std::size_t i = 0; i < kBuffers.size(); ++i) {
    const std::size_t bytes = bytes_of(state.type, counts.*kBuffers.at(i).count);
    if (bytes > state.buffers[i].paired.size()) larger.try_emplace(i, state.device, bytes);
  }
  for (auto& [i, copies] : larger) state.buffers[i] = std::move(copies);
  state.counts.at(side) = counts;
}

void DlrmResource::reset() {
  State& state = alive(state_, "resource");
  const std::scoped_lock lock{state.mutex};
  state.clear();
}

Counts DlrmResource::counts(Direction direction) const {
  State& state = alive(state_, "resource");
  const std::scoped_lock lock{state.mutex};
  return state.counts.at(index_of(direction));
}

Counts DlrmResource::capacities(Direction direction) const {
  State& state = alive(state_, "resource");
  const std::scoped_lock lock{state.mutex};
  Counts capacities;
  for (std::size_t i = 0; i < kBuffers.size(); ++i) {
    if (kBuffers.at(i).roles.at(index_of(direction)) == Role::none) continue;
    capacities.*kBuffers.at(i).count =
        static_cast<std::int64_t>(state.buffers[i].paired.size()) / bytes_of(state.type);
  }
  return capacities;
}

void* DlrmResource::data(Buffer buffer) {
  return alive(state_, "resource").locked(buffer, [](State::Copies& it) {
    return it.paired.data();
  });
}

std::span<std::byte> DlrmResource::host(Buffer buffer) {
  return alive(state_, "resource").locked(buffer, [](State::Copies& it) {
    return it.paired.host();
  });
}

std::span<std::byte> DlrmResource::reference(Buffer buffer) {
  return alive(state_, "resource").locked(buffer, [](State::Copies& it) {
    return std::span{static_cast<std::byte*>(it.reference.data()), it.reference.size()};
  });
}

void DlrmResource::upload_inputs(Direction direction, Stream& stream) {
  alive(state_, "resource").copy(direction, Role::input, true, stream);
}

void DlrmResource::download_inputs(Direction direction, Stream& stream) {
  alive(state_, "resource").copy(direction, Role::input, false, stream);
}

void DlrmResource::download_outputs(Direction direction, Stream& stream) {
  alive(state_, "resource").copy(direction, Role::output, false, stream);
}

}  // namespace heddle
