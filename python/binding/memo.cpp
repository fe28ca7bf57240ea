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

using Addresses = boost::container::small_vector<void*, 12>;

constexpr std::size_t kMostForms = 4096;
constexpr std::uintptr_t kAlignment = 16;  // Heddle's own kernels count on no more.

/// From the addresses of a first call to those of a later one. Any other becomes null.
struct Move {
  const Addresses& from;
  const Addresses& to;

  void* operator()(const void* old) const {
    const auto found = old == nullptr ? from.end() : std::ranges::find(from, old);
    return found == from.end() ? nullptr : to[found - from.begin()];
  }
};

/// A call of the library that is checked and planned.
struct Noted {
  std::vector<const void*> operands;
  std::function<void(const Move&, Allocator*, Stream&)> again;  // Empty if it cannot be repeated.
};

thread_local std::vector<Noted>* noted = nullptr;

Noted& note(std::span<const detail::Operand> operands) {
  Noted& it = noted->emplace_back();
  for (const detail::Operand& operand : operands) it.operands.push_back(operand.data);
  return it;
}

/// Replaces each address that a GEMM with no scales or signals can have.
detail::Arguments moved(detail::Arguments it, const Move& move) {
  for (const void** input : {&it.a, &it.b, &it.up}) *input = move(*input);
  for (const void*& input : it.inputs) input = move(input);
  for (void*& output : it.outputs) output = move(output);
  it.d = move(it.d);
  it.ends.ends = static_cast<const int*>(move(it.ends.ends));
  return it;
}

detail::Interaction moved(detail::Interaction it, const Move& move) {
  for (detail::Interaction::Features* features : {&it.x, &it.grad}) {
    auto& [first, rest, rest_offset] = *features;
    first.data = move(first.data);
    rest.data =
        rest_offset ? static_cast<const std::byte*>(first.data) + *rest_offset : move(rest.data);
  }
  for (detail::Interaction::Array* array : {&it.packed, &it.dense_grad})
    array->data = move(array->data);
  return it;
}

/// A noted call, which can run again on other arrays of the same form.
class Repeat {
 public:
  /// None unless `result` is new arrays that the call fills, and it reads only those that are
  /// given.
  static std::optional<Repeat> of(const Noted& first, Call& call, Addresses given,
                                  nb::handle result) {
    if (!first.again) return {};
    Repeat it;
    it.several_ = nb::isinstance<nb::list>(result);
    it.addresses_ = std::move(given);
    for (const nb::handle output : it.several_ ? nb::tuple{result} : nb::make_tuple(result)) {
      const Array& array = it.outputs_.emplace_back(call.take(output, "a result"));
      if (std::ranges::count(first.operands, array.data) == 0 ||
          array.strides != packed_strides(array.shape))
        return {};
      it.addresses_.push_back(array.data);
    }
    const std::set<const void*> known{it.addresses_.begin(), it.addresses_.end()};
    const auto is_known = [&](const void* used) { return known.contains(used); };
    if (known.size() != it.addresses_.size() || !std::ranges::all_of(first.operands, is_known))
      return {};
    it.again_ = first.again;
    return it;
  }

  nb::object run(Call& call, Addresses addresses) const {
    nb::list results;
    for (const Array& output : outputs_) {
      const Held made = call.make(output.shape, *output.element, output.name);
      addresses.push_back(made.array.data);
      results.append(made.object);
    }
    Allocator* const allocator = call.allocator();
    call.run([&](Stream& stream) { again_({addresses_, addresses}, allocator, stream); });
    return several_ ? nb::object{results} : nb::object{results[0]};
  }

 private:
  bool several_ = false;
  std::vector<Array> outputs_;
  Addresses addresses_;  // In the first call: those of the given arrays, and then of the outputs.
  decltype(Noted::again) again_;
};

/// Stands in for a function that makes one noted call, and returns its new outputs: an array or a
/// list. That may depend only on the forms of its first arguments, which are tensors or None, and
/// on the values of the others.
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

    std::vector<Noted> calls;
    const auto stop = [outer = noted](std::vector<Noted>* /*own*/) { noted = outer; };
    const std::unique_ptr<std::vector<Noted>, decltype(stop)> noting{noted = &calls, stop};
    nb::object result = function_(*arguments);
    if (calls.size() != 1) return result;
    if (const auto repeat = Repeat::of(calls.front(), *call, addresses, result)) {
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
  const detail::GemmCall call{a, b, d, options};
  call.enqueue(stream, options);
  if (noted == nullptr) return;
  Noted& it = note({call.operands.data(), call.operands.size()});
  const detail::Request& request = call.request;
  if (request.problem.d.empty() || request.problem.has_tables() || request.signals.kind.any() ||
      request.use_vendor != 0)
    return;
  it.again = [executable = detail::entry_of(stream.device()).executable(request),
              arguments = call.arguments](const Move& move, Allocator* allocator, Stream& later) {
    detail::Queue& queue = detail::queue_of(later);
    const Scratch scratch{.allocator = allocator};
    const detail::ScratchLease lease{scratch, executable->plan().scratch_bytes, later};
    executable->run(moved(arguments, move), queue, lease.memory());
  };
}

void noted_interaction(const detail::InteractionCall& call, Stream& stream) {
  call.enqueue(stream);
  if (noted == nullptr) return;
  Noted& it = note(call.operands());
  if (call.call().empty()) return;
  it.again = [&interactor = detail::entry_of(stream.device()).interactor(), first = call.call()](
                 const Move& move, Allocator* /*allocator*/, Stream& later) {
    interactor.run(moved(first, move), detail::queue_of(later));
  };
}

void define_memo(nb::module_& module) {
  [[maybe_unused]] const nb::class_<Repeat> repeat{module, "_Repeat"};
  nb::class_<Memo>(module, "_Memo")
      .def(nb::init<nb::object, std::size_t>(), nb::arg("function"), nb::arg("tensors"))
      .def("__call__", &Memo::operator());
}

}  // namespace heddle::python
