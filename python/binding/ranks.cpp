// Ranks on a transport that is written in Python, and the products across them.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <atomic>
#include <numeric>

#include "parallel/collective.hpp"
#include "parallel/shards.hpp"
#include "python/binding/dlpack.hpp"
#include "python/binding/module.hpp"
#include "python/binding/product.hpp"
#include "runtime/flags.hpp"

namespace heddle::python {
namespace {

class PythonRanks {
 public:
  PythonRanks(std::string_view device, int rank, int size, nb::callable exchange,
              std::optional<int> reserved_sms)
      : exchange_(std::move(exchange)),
        ranks_(Device::named(device), rank, size, std::bind_front(&PythonRanks::exchange, this),
               reserved_sms) {
    if (ranks_.device() == Device::cpu()) compute_.emplace(Device::cpu());
  }

  Ranks& ranks() { return ranks_; }

  /// Shows the callback to Python's collector, since it may refer to whatever holds these ranks.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<PythonRanks>(self)->exchange_.ptr());
    return 0;
  }

  /// On the CPU no transfer outlives `work`, since its arrays might not.
  void settling(const std::function<void()>& work) {
    const auto settle = [](PythonRanks* it) {
      if (!it->compute_) return;
      detail::quietly([&] { it->compute_->synchronize(); });
      if (Stream* const side = it->side_) detail::quietly([&] { side->synchronize(); });
    };
    const std::unique_ptr<PythonRanks, decltype(settle)> settled{this, settle};
    detail::blaming_a_rank(work);
  }

  /// The caller's thread would run the GEMM before it got to the transfers, so it has another.
  void run(Stream& stream, const std::function<void(Stream&)>& enqueue) {
    settling([&] {
      enqueue(compute_ ? *compute_ : stream);
      if (compute_) compute_->synchronize();
    });
  }

 private:
  void exchange(std::span<const Message> sends, std::span<const Message> receives, Stream& side) {
    const auto transfer = [this, stream = side.native(),
                           sent = std::vector(sends.begin(), sends.end()),
                           received = std::vector(receives.begin(), receives.end())] {
      const nb::gil_scoped_acquire acquired;
      if (!failure_.empty()) detail::fail(ErrorCode::device_failure, "{}", failure_);
      try {
        exchange_(listed(sent), listed(received), std::bit_cast<std::uintptr_t>(stream),
                  detail::current_deadline().count());
      } catch (const nb::python_error& error) {
        failure_ = fmt::format(
            "a transfer failed, so a rank may be dead, and these ranks are out of step: {}",
            nb::str(error.value()).c_str());
        detail::fail(ErrorCode::device_failure, "{}", failure_);
      }
    };
    side_ = &side;
    compute_ ? side.enqueue(transfer) : transfer();
  }

  [[nodiscard]] nb::list listed(const std::vector<Message>& messages) const {
    nb::list list;
    for (const auto& [peer, data, bytes] : messages) {
      list.append(nb::make_tuple(
          peer, nb::cast(exported(data, {bytes}, nb::dtype<std::uint8_t>(), ranks_.device(), {}),
                         nb::rv_policy::reference)));
    }
    return list;
  }

  nb::callable exchange_;
  std::string failure_;  // The GIL guards it.
  Ranks ranks_;
  std::atomic<Stream*> side_ = nullptr;
  std::optional<Stream> compute_;
};

struct Across {
  bool gathers;
  decltype(&all_gather_gemm) enqueue;
  decltype(&prepare_all_gather_gemm) prepare;
};

/// A product across ranks, whose own keywords are taken out of `given`.
class RankedProduct {
 public:
  RankedProduct(Across across, nb::handle a, nb::handle b, PythonRanks& ranks,
                const nb::kwargs& given)
      : across_(across),
        ranks_(ranks),
        gathered_(take_own_keywords(given)),
        keywords_(given),
        product_(a, b, keywords_, std::bind_front(&RankedProduct::rows_of_result, this)) {
    if (const Device device = product_.call().device(); device != ranks_.ranks().device())
      refuse("a is on {}, but the ranks are on {}", device.name(), ranks_.ranks().device().name());
    if (gathered_.is_none()) return;
    const Array array = product_.call().take(gathered_, "gathered", Call::Use::written);
    array.require_rank(2, 2);
    options_.gathered = array.view(multiplied_as(array.type(), keywords_.tf32));
  }

  nb::object run() {
    return product_.run([&](const auto& a, const auto& b, const auto& d, Stream& stream,
                            const GemmOptions& options) {
      options_.gemm = options;
      ranks_.run(stream,
                 [&](Stream& it) { across_.enqueue(a, b, d, ranks_.ranks(), it, options_); });
    });
  }

  ParallelPlan prepare(bool& tells_the_others) {
    ParallelPlan plan;
    product_.ask([&](const auto& a, const auto& b, const auto& d, const GemmOptions& options) {
      options_.gemm = options;
      tells_the_others = true;
      ranks_.settling([&] { plan = across_.prepare(a, b, d, ranks_.ranks(), options_); });
    });
    return plan;
  }

 private:
  /// Gives `gathered`.
  nb::object take_own_keywords(const nb::kwargs& given) {
    const auto take = [&](const char* name) { return given.attr("pop")(name, nb::none()); };
    if (!take("ends").is_none()) refuse_type("a product across ranks has no argument 'ends'");
    if (const nb::object rows = take("rows"); !rows.is_none()) {
      if (!nb::isinstance<nb::sequence>(rows) || is_array(rows))
        refuse_type("rows is of type {}, but must be a list of ints", class_of(rows));
      for (const nb::handle it : rows)
        options_.rows.push_back(as<std::int32_t>(it, "an entry of rows"));
    }
    if (const nb::object it = take("overlap"); !it.is_none())
      options_.overlap = as<bool>(it, "overlap");
    if (const nb::object it = take("f32_partials"); !it.is_none())
      options_.f32_partials = as<bool>(it, "f32_partials");
    return take("gathered");
  }

  [[nodiscard]] std::int64_t rows_of_result(std::int64_t of_a) const {
    const Ranks& ranks = ranks_.ranks();
    const std::vector<std::int64_t>& rows = options_.rows;
    const std::int64_t m = !across_.gathers ? of_a
                           : rows.empty()   ? of_a * ranks.size()
                                            : std::reduce(rows.begin(), rows.end());
    const detail::Shards shards{m, rows, ranks.rank(), ranks.size()};
    return across_.gathers ? m : shards.rows(ranks.rank());
  }

  Across across_;
  PythonRanks& ranks_;
  ParallelOptions options_;
  nb::object gathered_;
  Keywords keywords_;
  Product product_;
};

/// A rank that refuses its arguments this early must still tell the others, or they would wait.
ParallelPlan prepare_across(Across across, nb::handle a, nb::handle b, PythonRanks& ranks,
                            const nb::kwargs& given) {
  bool told = false;
  try {
    return RankedProduct{across, a, b, ranks, given}.prepare(told);
  } catch (...) {
    if (told) throw;
    const nb::gil_scoped_release released;
    ranks.settling([&] { detail::agree(detail::team_of(ranks.ranks()), {}); });
    throw;
  }
}

PythonRanks& checked_ranks(nb::handle ranks) {
  if (!nb::isinstance<PythonRanks>(ranks)) {
    refuse_type("ranks is of type {}, but must be a heddle.Ranks, as heddle.torch.ranks_of gives",
                class_of(ranks));
  }
  return nb::cast<PythonRanks&>(ranks);
}

void define_across(nb::module_& module, const char* name, const char* prepare_name, Across across,
                   const char* help) {
  module.def(
      name,
      [=](nb::handle a, nb::handle b, nb::handle ranks, const nb::kwargs& given) {
        return RankedProduct{across, a, b, checked_ranks(ranks), given}.run();
      },
      argument("a"), argument("b"), argument("ranks"), nb::arg("options"), help);
  module.def(
      prepare_name,
      [=](nb::handle a, nb::handle b, nb::handle ranks, const nb::kwargs& given) {
        return prepare_across(across, a, b, checked_ranks(ranks), given);
      },
      argument("a"), argument("b"), argument("ranks"), nb::arg("options"),
      "On all ranks at once: checks that they agree, connects them, and compiles the call.");
}

}  // namespace

void define_ranks(nb::module_& module) {
  static const std::array slots{
      PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(&PythonRanks::traverse)}, PyType_Slot{}};
  nb::class_<PythonRanks>(module, "Ranks", R"(This rank's part in a group that splits a layer.

exchange(sends, receives, stream, deadline) gets two lists of (peer, DLPack array of bytes). On a
GPU it enqueues all of them on the stream with that handle. On the CPU it is called on another
thread, and returns when they are done, or raises after `deadline` seconds.)",
                          nb::type_slots(slots.data()))
      .def(nb::init<std::string_view, int, int, nb::callable, std::optional<int>>(),
           nb::arg("device"), nb::arg("rank"), nb::arg("size"), nb::arg("exchange"),
           nb::arg("reserved_sms") = nb::none())
      // Copies of a model talk to the same ranks.
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      .def_prop_ro("device", [](PythonRanks& it) { return it.ranks().device().name(); })
      .def_prop_ro("rank", [](PythonRanks& it) { return it.ranks().rank(); })
      .def_prop_ro("size", [](PythonRanks& it) { return it.ranks().size(); });
  module.def(
      "_even_rows",
      [](std::int64_t m, int size) { return detail::Shards{m, {}, 0, size}.all_rows(); },
      nb::arg("m"), nb::arg("size"));
  nb::class_<ParallelPlan>(module, "ParallelPlan", "How a call across ranks runs.")
      .def_ro("gemm", &ParallelPlan::gemm)
      .def_ro("overlaps", &ParallelPlan::overlaps)
      .def_ro("scratch_bytes", &ParallelPlan::scratch_bytes);
  define_across(module, "all_gather_gemm", "prepare_all_gather_gemm",
                {true, all_gather_gemm, prepare_all_gather_gemm},
                R"(A gemm of every rank's rows of a, one after the other, with this rank's b.

It takes gemm's options, and rows, overlap and gathered.)");
  define_across(module, "gemm_reduce_scatter", "prepare_gemm_reduce_scatter",
                {false, gemm_reduce_scatter, prepare_gemm_reduce_scatter},
                R"(This rank's rows of the sum of every rank's a @ b. The epilogue follows the sum.

It takes gemm's options, and rows, overlap and f32_partials.)");
}

}  // namespace heddle::python
