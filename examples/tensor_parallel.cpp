// An MLP whose hidden features are split across GPUs, with a process for each: tensor_parallel N

#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <heddle/heddle.hpp>
#include <string>
#include <vector>

using namespace heddle;

namespace {

constexpr std::int64_t kOwnTokens = 128, kFeatures = 64, kOwnHidden = 32;

/// Rows of one value.
struct Matrix {
  Matrix(Device device, std::int64_t rows, std::int64_t columns, float value = 0) : memory(device) {
    memory.write(std::vector<float>(rows * columns, value));
    view = row_major(memory.data(), Type::f32, rows, columns);
  }
  Workspace memory;
  View view{nullptr, Type::f32, {}, {}};
};

/// Gives whether this rank's results are right.
bool run_rank(Device device, ncclComm_t communicator) {
  Stream stream{device};
  Ranks ranks{device, communicator};
  const Matrix x{device, kOwnTokens, kFeatures, static_cast<float>(ranks.rank())};
  const Matrix w_in{device, kFeatures, kOwnHidden, 1};
  const Matrix w_out{device, kOwnHidden, kFeatures, 1};
  const Matrix bias{device, 1, kFeatures, 3};
  const Matrix h{device, kOwnTokens * ranks.size(), kOwnHidden};
  const Matrix y{device, kOwnTokens, kFeatures};

  const ParallelOptions first{.gemm = {.epilogue = {relu(acc())}}};
  const ParallelOptions second{.gemm = {.epilogue = epilogues::bias(bias.view)}};
  prepare_all_gather_gemm(x.view, w_in.view, h.view, ranks, first);
  prepare_gemm_reduce_scatter(h.view, w_out.view, y.view, ranks, second);
  all_gather_gemm(x.view, w_in.view, h.view, ranks, stream, first);
  gemm_reduce_scatter(h.view, w_out.view, y.view, ranks, stream, second);

  const auto right = static_cast<float>(ranks.rank() * kFeatures * kOwnHidden * ranks.size() + 3);
  return std::ranges::count(y.memory.read<float>(stream), right) == kOwnTokens * kFeatures;
}

}  // namespace

int main(int count, char** arguments) {
  // MPI or another launcher would start the ranks, and give each of them rank 0's id.
  const int size = count > 1 ? std::stoi(arguments[1]) : 1;
  std::array<int, 2> ids{};
  if (pipe(ids.data()) != 0) return 1;
  int rank = size - 1;
  while (rank > 0 && fork() != 0) --rank;
  setenv("CUDA_VISIBLE_DEVICES", std::to_string(rank).c_str(), 1);
  ncclUniqueId id{};
  if (rank == 0 ? ncclGetUniqueId(&id) != ncclSuccess : read(ids[0], &id, sizeof id) < 0) return 1;
  for (int other = 1; rank == 0 && other < size; ++other) {
    if (write(ids[1], &id, sizeof id) < 0) return 1;
  }

  ncclComm_t communicator = nullptr;
  if (ncclCommInitRank(&communicator, size, id, rank) != ncclSuccess) return 1;
  bool right = run_rank(Device::best(), communicator);
  ncclCommDestroy(communicator);
  for (int status = 0; wait(&status) > 0;) right &= status == 0;
  if (rank == 0) std::printf("%d ranks are %s\n", size, right ? "right" : "wrong");
  return right ? 0 : 1;
}
