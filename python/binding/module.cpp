#include "python/binding/module.hpp"

#include "core/architecture.hpp"
#include "python/binding/library.hpp"
#include "runtime/registry.hpp"

namespace heddle::python {
namespace {

PyObject* exception_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::unsupported:
      return PyExc_ValueError;
    case ErrorCode::out_of_memory:
      return PyExc_MemoryError;
    case ErrorCode::timeout:
      return PyExc_TimeoutError;
    default:
      return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(exception_for(error.code()), error.what());
  }
}

/// The device's model, and whether Heddle's kernels are tuned for it. Raises if none can run there.
nb::tuple inspect_device(std::string_view name) {
  const Device device = Device::named(name);
  detail::Processor& processor = detail::processor_of(device);
  processor.require_kernels();
  const detail::Architecture* architecture =
      detail::find_architecture(processor.target().architecture);
  return nb::make_tuple(device.model(), architecture != nullptr && architecture->is_hopper());
}

}  // namespace
}  // namespace heddle::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace heddle::python;
  // Whatever a program still holds when it ends is no leak of Heddle's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = HEDDLE_VERSION;
  module.def("_inspect_device", inspect_device, nb::arg("name"));
  module.def(
      "_device_of",
      [](nb::handle array, std::string_view name) {
        return Library::of(array, name).place(array, name).device.name();
      },
      nb::arg("array"), nb::arg("name"));
  define_dlpack(module);
  define_expressions(module);
  define_interactions(module);
  define_memo(module);
  define_products(module);
  define_ranks(module);
  define_signals(module);
  define_weights(module);
}
