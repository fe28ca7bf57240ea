#include <cstdint>
#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// One GEMM runs while its input comes from the host and its output goes back, chunk by chunk.
int main() {
  using namespace heddle;
  const int chunks = 4;
  const int chunk = 128;  // Rows.
  const int width = 64;
  const std::size_t bytes = sizeof(float) * chunk * width;

  const Device device = Device::best();
  Workspace x{device, chunks * bytes};
  Workspace y{device, chunks * bytes};
  Workspace w{device};
  Workspace words{device};
  w.write(std::vector(std::size_t{width} * width, 1.0F));
  words.write(std::vector<std::uint32_t>(std::size_t{2} * chunks));
  auto* const input = reinterpret_cast<float*>(x.host().data());
  auto* const output = reinterpret_cast<float*>(y.host().data());
  for (int i = 0; i < chunks * chunk * width; ++i) input[i] = static_cast<float>(i / width % 7);

  Stream in{device};
  Stream compute{device};
  Stream out{device};
  const View a = row_major(x.data(), Type::f32, std::int64_t{chunks} * chunk, width);
  const View b = row_major(w.data(), Type::f32, width, width);
  const View d = row_major(y.data(), Type::f32, std::int64_t{chunks} * chunk, width);
  const std::span<std::uint32_t> all{static_cast<std::uint32_t*>(words.data()),
                                     std::size_t{2} * chunks};
  const auto at = [](void* memory, std::size_t offset) {
    return static_cast<char*>(memory) + offset;
  };

  const Flags arrived{all.first(chunks)};
  const Flags finished{all.last(chunks)};
  // await_flag runs a kernel, so the GEMM leaves it room.
  const GemmOptions options{.max_sms = 64,
                            .signals = {.wait = arrived, .announce = finished, .chunk = chunk}};
  prepare(a, b, d, options);
  for (int c = 0; c < chunks; ++c) {
    in.copy(at(x.data(), c * bytes), at(input, c * bytes), bytes);
    set_flag(arrived, c, in);
  }
  gemm(a, b, d, compute, options);
  for (int c = 0; c < chunks; ++c) {
    await_flag(finished, c, out);
    out.copy(at(output, c * bytes), at(y.data(), c * bytes), bytes);
  }
  compute.synchronize();
  out.synchronize();

  int right = 0;
  for (int i = 0; i < chunks * chunk * width; ++i) right += output[i] == width * input[i] ? 1 : 0;
  std::cout << right << " right\n";  // 32768
}
