// Reads and makes PyTorch's tensors through their Python methods, so that any version will do.
// DLPack, or the same calls from Python, would cost the host more than a launch.

#include <map>

#include "python/binding/library.hpp"

namespace heddle::python {
namespace {

/// Python finds an attribute faster by a name that it has seen.
nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

bool holds(const nb::object& flag) { return flag.is(Py_True); }

class PyTorch final : public Library {
 public:
  using Library::Library;

  bool lends_scratch() override { return true; }

  const Element& element(nb::handle dtype, std::string_view name) override {
    for (const auto& [element, known] : dtypes_) {
      if (known.is(dtype)) return *element;
    }
    const Element& found = Library::element(dtype, name);
    dtype_of(found);
    return found;
  }

  Place place(nb::handle tensor, std::string_view name) override {
    const Device device = device_of(tensor, name);
    if (device == Device::cpu()) return {device, 0};
    return {device, nb::cast<std::uintptr_t>(current_stream_(tensor.attr(get_device_)()))};
  }

  Held describe(nb::handle tensor, std::string_view name, bool written,
                const Place& /*place*/) override {
    if (holds(tensor.attr(requires_grad_)) && holds(is_grad_enabled_())) {
      refuse(
          "{} requires gradients, which this call would lose; use heddle.torch, or detach the "
          "tensor, or call under torch.no_grad()",
          name);
    }
    if (holds(tensor.attr(is_neg_)()))
      refuse("{} is a negated view; call resolve_neg() on it first", name);
    Array array{.name = name, .device = device_of(tensor, name), .written = written};
    try {
      array.data = data_of(tensor);
      array.shape = dims_of(tensor.attr(shape_));
      array.strides = dims_of(tensor.attr(stride_)());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_RuntimeError)) throw;
      refuse_type("{} is not an ordinary dense tensor: {}", name, nb::str(error.value()).c_str());
    }
    array.element = &element(tensor.attr(dtype_), name);
    if (written) increment_version_(tensor);
    return {nb::borrow(tensor), std::move(array)};
  }

  Held lend(nb::handle tensor, std::string_view name, bool written, const Place& place) override {
    Held held = describe(tensor, name, written, place);
    if (held.array.device == Device::cpu()) return held;
    return Library::lend(tensor.attr("detach")(), name, written, place);
  }

  Held make(nb::handle like, const Dims& shape, const Element& element, std::string_view name,
            bool column_major, const Place& place) override {
    Dims strides = shape;
    const auto transpose = [&] { std::iter_swap(strides.end() - 2, strides.end() - 1); };
    if (column_major) transpose();
    strides = packed_strides(strides);
    if (column_major) transpose();
    const nb::handle dtype = dtype_of(element);
    nb::object made = is_plain_on_current_gpu(like, place)
                          ? empty_on_current_gpu_(tuple_of(shape), tuple_of(strides), dtype)
                          : like.attr(new_empty_strided_)(tuple_of(shape), tuple_of(strides),
                                                          nb::arg("dtype") = dtype);
    void* const data = data_of(made);
    return {std::move(made), {name, data, &element, shape, strides, place.device, true}};
  }

  nb::object adopt(nb::handle /*like*/, const nb::object& made) override { return made; }

 private:
  [[nodiscard]] void* data_of(nb::handle tensor) const {
    return std::bit_cast<void*>(nb::cast<std::uintptr_t>(tensor.attr(data_ptr_)()));
  }

  [[nodiscard]] bool is_plain_on_current_gpu(nb::handle tensor, const Place& place) const {
    if (place.device == Device::cpu() || !tensor.type().is(tensor_type_)) return false;
    const auto current = gpus_.find(nb::cast<int>(current_gpu_()));
    return current != gpus_.end() && current->second == place.device;
  }

  nb::handle dtype_of(const Element& element) {
    if (const auto found = dtypes_.find(&element); found != dtypes_.end()) return found->second;
    return dtypes_.emplace(&element, torch_.attr(nb::cast(element.name))).first->second;
  }

  Device device_of(nb::handle tensor, std::string_view name) {
    if (!holds(tensor.attr(is_cuda_))) {
      if (holds(tensor.attr(is_cpu_))) return Device::cpu();
      refuse("{} is on {}; move it to the CPU, CUDA or ROCm", name,
             nb::str(nb::getattr(tensor, "device")).c_str());
    }
    const int ordinal = nb::cast<int>(tensor.attr(get_device_)());
    if (const auto found = gpus_.find(ordinal); found != gpus_.end()) return found->second;
    current_stream_ = torch_.attr("_C").attr("_cuda_getCurrentRawStream");
    current_gpu_ = torch_.attr("_C").attr("_cuda_getDevice");
    const char* back_end = torch_.attr("version").attr("hip").is_none() ? "cuda" : "hip";
    const Device gpu = Device::named(fmt::format("{}:{}", back_end, ordinal));
    return gpus_.emplace(ordinal, gpu).first->second;
  }

  nb::module_ torch_ = nb::module_::import_("torch");
  nb::object is_grad_enabled_ = torch_.attr("is_grad_enabled");
  nb::object increment_version_ = torch_.attr("autograd").attr("graph").attr("increment_version");
  nb::object tensor_type_ = torch_.attr("Tensor");
  /// What compiled graphs allocate with. It passes the dispatcher by.
  nb::object empty_on_current_gpu_ =
      torch_.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cuda");
  nb::object current_stream_;  // A build for the CPU has neither of these.
  nb::object current_gpu_;
  std::map<const Element*, nb::object> dtypes_;
  std::map<int, Device> gpus_;

  nb::object data_ptr_ = interned("data_ptr");
  nb::object dtype_ = interned("dtype");
  nb::object get_device_ = interned("get_device");
  nb::object is_cpu_ = interned("is_cpu");
  nb::object is_cuda_ = interned("is_cuda");
  nb::object is_neg_ = interned("is_neg");
  nb::object new_empty_strided_ = interned("new_empty_strided");
  nb::object requires_grad_ = interned("requires_grad");
  nb::object shape_ = interned("shape");
  nb::object stride_ = interned("stride");
};

}  // namespace

std::unique_ptr<Library> make_pytorch(nb::object dlpack) {
  return std::make_unique<PyTorch>(std::move(dlpack));
}

}  // namespace heddle::python
