#include "gpu/compressing.hpp"

#include "gpu/packer.hpp"
#include "gpu/queue.hpp"
#include "plan/deal.hpp"

namespace heddle::detail::gpu {
namespace {

class Compressing final : public Executable {
 public:
  Compressing(std::unique_ptr<Executable> product, Gpu& gpu, const Compression& compression)
      : Executable(with_more_scratch(product->plan(), compression.bytes())),
        product_(std::move(product)),
        driver_(gpu.driver()),
        it_(compression),
        launch_(pack_launch(gpu, job(nullptr, nullptr),
                            it_.product.max_sms != 0 ? it_.product.max_sms : kMaxGrid)) {}

  void run(const Arguments& given, Queue& queue, std::byte* scratch) const override {
    Arguments arguments = given;
    for (std::size_t half = 0; half < it_.halves && given.multiplies; ++half) {
      const void*& operand = !it_.product.problem.packing.of_b ? arguments.a
                             : half == 0                       ? arguments.b
                                                               : arguments.up;
      std::byte* const packed = scratch + half * it_.layout.bytes;
      const abi::pack::Arguments<abi::pack::Values> kernel{job(operand, packed), nullptr};
      driver_.launch(launch_, &kernel, handle_of(queue));
      operand = packed;
      arguments.tables.packed[half] = it_.layout.beside_table(packed);
    }
    product_->run(arguments, queue, scratch + it_.bytes());
  }

 private:
  [[nodiscard]] abi::pack::Values job(const void* from, void* to) const {
    return it_.layout.job(source_of(it_.lines, from), to, abi::pack::Surplus::spoiled);
  }

  std::unique_ptr<Executable> product_;
  Driver& driver_;
  Compression it_;
  Launch launch_;
};

}  // namespace

std::unique_ptr<Executable> after_compressing(std::unique_ptr<Executable> product, Gpu& gpu,
                                              const Compression& compression) {
  return std::make_unique<Compressing>(std::move(product), gpu, compression);
}

}  // namespace heddle::detail::gpu
