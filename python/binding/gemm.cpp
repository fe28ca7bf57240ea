// gemm, grouped_gemm, prepare and candidates.

#include <nanobind/stl/vector.h>

#include "python/binding/memo.hpp"
#include "python/binding/module.hpp"
#include "python/binding/product.hpp"

namespace heddle::python {
namespace {

void define_plans(nb::module_& module) {
  nb::class_<Plan>(module, "Plan", "How a call runs.")
      .def_ro("provider", &Plan::provider)
      .def_prop_ro("config", [](const Plan& plan) { return plan.config.text(); })
      .def_ro("grid", &Plan::grid)
      .def_ro("scratch_bytes", &Plan::scratch_bytes)
      .def_ro("tuned", &Plan::tuned)
      .def_ro("tile_m", &Plan::tile_m)
      .def_ro("tile_n", &Plan::tile_n)
      .def("__repr__", [](const Plan& plan) {
        return fmt::format("<Plan by {}: {}>", plan.provider, plan.config.text());
      });
  module.def(
      "prepare",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        return Product{a, b, Keywords{given}}.ask(prepare);
      },
      argument("a"), argument("b"), nb::arg("options"),
      "Plans, compiles and loads a call, and runs nothing. It takes gemm's arguments, and `ends`.");
  module.def(
      "candidates",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        std::vector<std::string> texts;
        for (const Config& config : Product{a, b, Keywords{given}}.ask(candidates))
          texts.push_back(config.text());
        return texts;
      },
      argument("a"), argument("b"), nb::arg("options"),
      "The configurations that can run a call, the planner's first.");
}

}  // namespace

void define_products(nb::module_& module) {
  module.def(
      "gemm",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        const Keywords keywords{given};
        if (keywords.ends) refuse_type("gemm has no argument 'ends'; use grouped_gemm");
        return Product{a, b, keywords}.run(noted_gemm);
      },
      argument("a"), argument("b"), nb::arg("options"),
      R"(epilogue(activation(alpha * a @ b + beta * c + bias)), with the shapes of numpy.matmul.

The options are out, out_dtype, alpha, beta, c, bias, activation, epilogue, scale_a, scale_b,
tf32, fast_accumulation, sparse, batch_invariant, split_k, config, max_sms, scratch_limit,
provider and signals.)");
  module.def(
      "grouped_gemm",
      [](nb::handle a, nb::handle b, nb::handle ends, const nb::kwargs& given) {
        Keywords keywords{given};
        keywords.ends = ends;
        return Product{a, b, keywords}.run(noted_gemm);
      },
      argument("a"), argument("b"), argument("ends"), nb::arg("options"),
      R"(A gemm in groups, where `ends` has each one's end as int32 on the device.

With b of (groups, k, n) they cut the rows of a. With b of (k, n) they cut k, and the result is
(groups, m, n).)");
  define_plans(module);
}

}  // namespace heddle::python
