// NCCL's sends and receives, through a pipe from each rank to each other. As with NCCL, a transfer
// holds up its stream until the peer comes or the communicator is aborted.

#include "tests/emulator/nccl.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <utility>

#include "parallel/nccl_api.hpp"
#include "tests/emulator/machine.hpp"

using namespace heddle::emulator;

struct ncclComm {
  int rank;
  int device;
  std::filesystem::path folder;
  std::vector<int> to{};
  std::vector<int> from{};
  std::atomic<bool> aborted = false;
};

namespace {

constexpr int kSystemError = 2, kInvalidArgument = 4;

struct Transfer {
  bool sends;
  int pipe;
  char* data;
  std::size_t bytes;
};

struct Group {
  ncclComm* communicator = nullptr;
  Stream* stream = nullptr;
  std::vector<Transfer> transfers{};
};

thread_local Group group;

void carry_out(Group it) {
  while (!it.transfers.empty() && !it.communicator->aborted) {
    std::set<int> busy;  // A pipe takes its transfers in their order.
    for (auto& [sends, pipe, data, bytes] : it.transfers) {
      if (!busy.insert(pipe).second) continue;
      const ssize_t moved = sends ? write(pipe, data, bytes) : read(pipe, data, bytes);
      if (moved > 0) std::tie(data, bytes) = std::pair{data + moved, bytes - moved};
    }
    std::erase_if(it.transfers, [](const Transfer& transfer) { return transfer.bytes == 0; });
    nap();
  }
}

int post(bool sends, void* data, std::size_t count, int type, int peer, ncclComm* communicator,
         Stream* stream) {
  if (type != heddle::detail::nccl::kUint8 || owner_of(data) != stream->device ||
      stream->device % kHopper != communicator->device % kHopper || peer == communicator->rank)
    return kInvalidArgument;
  group.communicator = communicator;
  group.stream = stream;
  group.transfers.push_back({sends, (sends ? communicator->to : communicator->from).at(peer),
                             static_cast<char*>(data), count});
  return kOk;
}

}  // namespace

extern "C" {

int ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  (std::filesystem::temp_directory_path() / "heddle-nccl-XXXXXX")
      .string()
      .copy(id->internal.data(), id->internal.size() - 1);
  return mkdtemp(id->internal.data()) != nullptr ? kOk : kSystemError;
}

int ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  ncclComm& it = *(*communicator = new ncclComm{rank, this_thread().device, id.internal.data()});
  const auto open_pipe = [&](int from, int to) {
    const auto path = it.folder / (std::to_string(from) + "-" + std::to_string(to));
    mkfifo(path.c_str(), S_IRUSR | S_IWUSR);
    return open(path.c_str(), O_RDWR | O_NONBLOCK);  // So it never ends, whoever dies.
  };
  for (int peer = 0; peer < size; ++peer) {
    it.to.push_back(open_pipe(rank, peer));
    it.from.push_back(open_pipe(peer, rank));
  }
  return kOk;
}

/// It is never freed, since a stream may still look at it.
int ncclCommAbort(ncclComm_t communicator) {
  communicator->aborted = true;
  std::error_code ignored;
  std::filesystem::remove_all(communicator->folder, ignored);
  return kOk;
}

int ncclCommDestroy(ncclComm_t communicator) { return ncclCommAbort(communicator); }

int ncclCommCount(const ncclComm* communicator, int* count) {
  *count = static_cast<int>(communicator->to.size());
  return kOk;
}

int ncclCommUserRank(const ncclComm* communicator, int* rank) {
  *rank = communicator->rank;
  return kOk;
}

int ncclCommCuDevice(const ncclComm* communicator, int* device) {
  *device = communicator->device % kHopper;
  return kOk;
}

int ncclCommGetAsyncError(const ncclComm* /*communicator*/, int* status) {
  *status = kOk;
  return kOk;
}

const char* ncclGetErrorString(int status) { return explain(status); }

int ncclGroupStart() {
  group = {};
  return kOk;
}

int ncclSend(void* data, std::size_t count, int type, int peer, ncclComm* communicator,
             Stream* stream) {
  return post(true, data, count, type, peer, communicator, stream);
}

int ncclRecv(void* data, std::size_t count, int type, int peer, ncclComm* communicator,
             Stream* stream) {
  return post(false, data, count, type, peer, communicator, stream);
}

int ncclGroupEnd() {
  if (group.transfers.empty()) return kOk;
  const int before = std::exchange(this_thread().device, group.stream->device);
  const int status = Stream::enqueue(group.stream, [it = group] { carry_out(it); });
  this_thread().device = before;
  return status;
}

}  // extern "C"
