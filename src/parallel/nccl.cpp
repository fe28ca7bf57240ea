// Ranks on a communicator of NCCL or RCCL.

#include "parallel/nccl_api.hpp"
#include "parallel/team.hpp"
#include "runtime/flags.hpp"

namespace heddle {
namespace detail::nccl {
namespace {

const Api& api_for(Device device) {
  if (device.name().starts_with("hip")) {
    static const auto* const rccl = new Api{{"RCCL", {"librccl.so.1"}}};
    return *rccl;
  }
  static const auto* const nccl = new Api{{"NCCL", {"libnccl.so.2"}}};
  return *nccl;
}

class Communicator {
 public:
  Communicator(Device device, void* handle) : api_(api_for(device)), handle_(handle) { settle(); }

  /// Through one of the three queries.
  [[nodiscard]] int ask(int (*const Api::*query)(void*, int*)) const {
    int answer = 0;
    check((api_.*query)(handle_, &answer));
    return answer;
  }

  void operator()(std::span<const Message> sends, std::span<const Message> receives,
                  Stream& stream) const {
    check(api_.ncclGroupStart());
    int status = kSuccess;  // A group that has begun must end.
    const auto post = [&](auto* function, std::span<const Message> messages) {
      for (const auto& [peer, data, bytes] : messages) {
        if (is_fine(status)) status = function(data, bytes, kUint8, peer, handle_, stream.native());
      }
    };
    post(api_.ncclSend, sends);
    post(api_.ncclRecv, receives);
    const int end = api_.ncclGroupEnd();
    check(status);
    check(end);
    settle();
  }

 private:
  static bool is_fine(int status) { return status == kSuccess || status == kInProgress; }

  void check(int status) const {
    if (!is_fine(status))
      fail(ErrorCode::device_failure, "the communicator failed: {}",
           api_.ncclGetErrorString(status));
  }

  /// One that does not block enqueues its kernel later, from a thread of its own.
  void settle() const {
    const Seconds deadline = current_deadline();
    int status = kSuccess;
    if (!Patience{deadline}.await(
            [&] { return (status = ask(&Api::ncclCommGetAsyncError)) != kInProgress; }))
      fail(ErrorCode::timeout, "the communicator was still busy after {:g} s", deadline.count());
    check(status);
  }

  const Api& api_;
  void* handle_;
};

std::unique_ptr<Team> team_on(Device device, void* handle, std::optional<int> reserved_sms) {
  if (device == Device::cpu()) refuse("device is the CPU, but a communicator needs a GPU");
  if (handle == nullptr) refuse("communicator is null");
  const Communicator communicator{device, handle};
  if (const int ordinal = communicator.ask(&Api::ncclCommCuDevice);
      !device.name().ends_with(fmt::format(":{}", ordinal)))
    refuse("communicator is on GPU {}, but device is {}", ordinal, device.name());
  return std::make_unique<Team>(device, communicator.ask(&Api::ncclCommUserRank),
                                communicator.ask(&Api::ncclCommCount), communicator, reserved_sms);
}

}  // namespace
}  // namespace detail::nccl

Ranks::Ranks(Device device, void* communicator, std::optional<int> reserved_sms)
    : state_(detail::nccl::team_on(device, communicator, reserved_sms)) {}

}  // namespace heddle
