#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// Captures work of your own between two of Heddle's GEMMs. Compiled by nvcc, as in
//   nvcc -std=c++20 -x cu graph.cpp -lheddle
// that is a kernel. Otherwise it is a host function, between two copies.

constexpr int kSide = 64;
constexpr int kCount = kSide * kSide;

#ifdef __CUDACC__
__global__ void add_one(float* values) { values[blockIdx.x * kSide + threadIdx.x] += 1; }
#endif

void enqueue_add_one(heddle::Workspace& values, heddle::Stream& stream) {
#ifdef __CUDACC__
  if (stream.device().name().starts_with("cuda")) {
    const auto native = static_cast<cudaStream_t>(stream.native());
    add_one<<<kSide, kSide, 0, native>>>(static_cast<float*>(values.data()));
    return;
  }
#endif
  const std::span<std::byte> host = values.host();
  values.read_to(host, stream);
  stream.enqueue([host] {
    for (float& value : std::span{reinterpret_cast<float*>(host.data()), kCount}) value += 1;
  });
  values.write(host, stream);
}

int main() {
  using namespace heddle;
  Stream stream{Device::best()};
  Workspace x{stream, sizeof(float) * kCount};
  Workspace y{stream, sizeof(float) * kCount};
  Workspace w{stream.device()};
  const std::vector<float> zeros(kCount);
  x.write(zeros, stream);
  w.write(std::vector(kCount, 1.0F / kSide));  // So that a product takes the mean of each row.
  const auto matrix = [](Workspace& it) { return row_major(it.data(), Type::f32, kSide, kSide); };

  const Graph graph(stream, [&] {
    gemm(matrix(x), matrix(w), matrix(y), stream);
    enqueue_add_one(y, stream);
    gemm(matrix(y), matrix(w), matrix(x), stream, {.alpha = 2});
  });
  for (int step = 0; step < 3; ++step) graph.replay(stream);

  std::cout << "x[0] = " << x.read<float>(stream)[0] << '\n';  // 2, 6, and then 14
}
