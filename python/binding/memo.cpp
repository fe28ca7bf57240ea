// A model makes the same few calls in every step. Between its other kernels the host's caches are
// cold, and checking and lowering a call again would take longer than its launch.

#include "python/binding/memo.hpp"

#include <set>

#include "ops/gemm_call.hpp"
#include "python/binding/call.hpp"
#include "python/binding/module.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace heddle::python {
namespace {

using detail::GemmCall;
using Addresses = boost::container::small_vector<void*, 12>;

constexpr std::size_t kMostForms = 4096;
constexpr std::uintptr_t kAlignment = 16;  // Heddle's own kernels count on no more.

thread_local std::vector<GemmCall>* noted = nullptr;

/// Replaces each address that a call with no scales or signals can have.
void relocate(detail::Arguments& it, const auto& moved) {
  for (const void** input : {&it.a, &it.b, &it.up}) *input = moved(*input);
  for (const void*& input : it.inputs) input = moved(input);
  for (void*& output : it.outputs) output = moved(output);
  it.d = moved(it.d);
  it.ends.ends = static_cast<const int*>(moved(it.ends.ends));
}

/// A call that is checked and planned, and can run again on other arrays of the same form.
class Repeat {
 public:
  /// None unless `result` is new arrays that the call fills, and it reads only those that are
  /// given.
  static std::optional<Repeat> of(const GemmCall& gemm, Call& call, Addresses given,
                                  nb::handle result) {
    const detail::Request& request = gemm.request;
    if (request.problem.d.empty() || request.problem.has_tables() || request.signals.kind.any() ||
        request.use_vendor != 0)
      return {};
    Repeat it;
    it.several_ = nb::isinstance<nb::list>(result);
    it.addresses_ = std::move(given);
    for (const nb::handle output : it.several_ ? nb::tuple{result} : nb::make_tuple(result)) {
      const Array& array = it.outputs_.emplace_back(call.take(output, "a result"));
      if (std::ranges::count(gemm.operands, array.data, &detail::Operand::data) == 0 ||
          array.strides != packed_strides(array.shape))
        return {};
      it.addresses_.push_back(array.data);
    }
    const std::set<const void*> known{it.addresses_.begin(), it.addresses_.end()};
    const auto is_known = [&](const detail::Operand& used) { return known.contains(used.data); };
    if (known.size() != it.addresses_.size() || !std::ranges::all_of(gemm.operands, is_known))
      return {};
    it.arguments_ = gemm.arguments;
    it.executable_ = detail::entry_of(call.device()).executable(request);
    return it;
  }

  nb::object run(Call& call, Addresses addresses) const {
    nb::list results;
    for (const Array& output : outputs_) {
      const Held made = call.make(output.shape, *output.element, output.name);
      addresses.push_back(made.array.data);
      results.append(made.object);
    }
    detail::Arguments arguments = arguments_;
    relocate(arguments, [&](const void* old) -> void* {
      const auto found = old == nullptr ? addresses_.end() : std::ranges::find(addresses_, old);
      return found == addresses_.end() ? nullptr : addresses[found - addresses_.begin()];
    });
    const Scratch scratch{.allocator = call.allocator()};
    call.run([&](Stream& stream) {
      detail::Queue& queue = detail::queue_of(stream);
      const detail::ScratchLease lease{scratch, executable_->plan().scratch_bytes, stream};
      executable_->run(arguments, queue, lease.memory());
    });
    return several_ ? nb::object{results} : nb::object{results[0]};
  }

 private:
  bool several_ = false;
  std::vector<Array> outputs_;
  Addresses addresses_;  // In the first call: those of the given arrays, and then of the outputs.
  detail::Arguments arguments_;
  std::shared_ptr<const detail::Executable> executable_;
};

/// Stands in for a function that makes one `gemm`, and returns its new outputs: an array or a list.
/// That may depend only on the forms of its first arguments, which are tensors or None, and on the
/// values of the others.
class Memo {
 public:
  Memo(nb::object function, std::size_t tensors)
      : function_(std::move(function)), tensors_(tensors) {}

  nb::object operator()(const nb::args& arguments) {
    std::optional<Call> call;
    Addresses addresses;
    nb::object key;
    try {
      key = key_of(arguments, call.emplace(arguments[0], "a"), addresses);
    } catch (const std::exception&) {
      return function_(*arguments);  // Its error has the argument's name.
    }
    if (const nb::object known = repeats_.get(key, nb::none()); !known.is_none())
      return nb::cast<const Repeat&>(known).run(*call, addresses);

    std::vector<GemmCall> gemms;
    const auto stop = [outer = noted](std::vector<GemmCall>* /*own*/) { noted = outer; };
    const std::unique_ptr<std::vector<GemmCall>, decltype(stop)> noting{noted = &gemms, stop};
    nb::object result = function_(*arguments);
    if (gemms.size() != 1) return result;
    if (const auto repeat = Repeat::of(gemms.front(), *call, addresses, result)) {
      if (repeats_.size() == kMostForms) repeats_.clear();
      repeats_[key] = *repeat;
    }
    return result;
  }

 private:
  nb::object key_of(const nb::args& arguments, Call& call, Addresses& addresses) const {
    boost::container::small_vector<std::int64_t, 48> form{
        std::bit_cast<std::int64_t>(&detail::entry_of(call.device()))};
    for (std::size_t i = 0; i < tensors_; ++i) {
      if (arguments[i].is_none()) {
        form.push_back(-1);
        continue;
      }
      const Array it = call.take(arguments[i], "a");
      const auto offset = std::bit_cast<std::uintptr_t>(it.data) % kAlignment;
      form.insert(form.end(), {std::ssize(it.shape), std::bit_cast<std::int64_t>(it.element),
                               it.data == nullptr ? -1 : static_cast<std::int64_t>(offset)});
      form.insert(form.end(), it.shape.begin(), it.shape.end());
      form.insert(form.end(), it.strides.begin(), it.strides.end());
      addresses.push_back(it.data);
    }
    return nb::make_tuple(nb::bytes{form.data(), form.size() * sizeof(std::int64_t)},
                          nb::steal(PyTuple_GetSlice(arguments.ptr(), tensors_, PY_SSIZE_T_MAX)));
  }

  nb::object function_;
  std::size_t tensors_;
  nb::dict repeats_;
};

}  // namespace

void noted_gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
                const GemmOptions& options) {
  const GemmCall call{a, b, d, options};
  call.enqueue(stream, options);
  if (noted != nullptr) noted->push_back(call);
}

void define_memo(nb::module_& module) {
  [[maybe_unused]] const nb::class_<Repeat> repeat{module, "_Repeat"};
  nb::class_<Memo>(module, "_Memo")
      .def(nb::init<nb::object, std::size_t>(), nb::arg("function"), nb::arg("tensors"))
      .def("__call__", &Memo::operator());
}

}  // namespace heddle::python
