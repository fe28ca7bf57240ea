#include "python/binding/keywords.hpp"

#include "core/knobs.hpp"

namespace heddle::python {
namespace {

struct Reader {
  std::string_view name;
  void (*read)(Keywords& into, nb::handle value, std::string_view name);
};

template <auto Member>
void keep(Keywords& into, nb::handle value, std::string_view /*name*/) {
  into.*Member = value;
}

template <auto Member>
void read_option(Keywords& into, nb::handle value, std::string_view name) {
  auto& option = into.options.*Member;
  option = as<std::remove_reference_t<decltype(option)>>(value, name);
}

void read_config(Keywords& into, nb::handle value, std::string_view name) {
  into.options.config = Config{as<std::string_view>(value, name)};
}

void read_split(Keywords& into, nb::handle value, std::string_view name) {
  const int split = as<int>(value, name);
  if (split < 1) refuse("split_k is {}, but must be at least 1", split);
  detail::pin_split(into.options.config, split, name);
}

// split_k adds to the configuration, so it comes after that.
constexpr auto kReaders = std::to_array<Reader>({
    {"out", keep<&Keywords::out>},
    {"bias", keep<&Keywords::bias>},
    {"epilogue", keep<&Keywords::epilogue>},
    {"activation", keep<&Keywords::activation>},
    {"out_dtype", keep<&Keywords::out_dtype>},
    {"c", keep<&Keywords::c>},
    {"scale_a", keep<&Keywords::scale_a>},
    {"scale_b", keep<&Keywords::scale_b>},
    {"signals", keep<&Keywords::signals>},
    {"ends", keep<&Keywords::ends>},
    {"alpha", read_option<&GemmOptions::alpha>},
    {"beta", read_option<&GemmOptions::beta>},
    {"batch_invariant", read_option<&GemmOptions::batch_invariant>},
    {"max_sms", read_option<&GemmOptions::max_sms>},
    {"fast_accumulation", read_option<&GemmOptions::fast_accumulation>},
    {"tf32", [](Keywords& into, nb::handle value,
                std::string_view name) { into.tf32 = as<bool>(value, name); }},
    {"sparse",
     [](Keywords& into, nb::handle value, std::string_view name) {
       into.options.sparse = one_of<GemmOperand>({"a", "b"}, value, name);
     }},
    {"provider",
     [](Keywords& into, nb::handle value, std::string_view name) {
       into.options.provider = one_of<Provider>({"heddle", "vendor"}, value, name);
     }},
    {"scratch_limit",
     [](Keywords& into, nb::handle value, std::string_view name) {
       into.options.scratch.limit = as<std::size_t>(value, name);
     }},
    {"config", read_config},
    {"split_k", read_split},
});

}  // namespace

Keywords::Keywords(const nb::kwargs& given) {
  std::array<nb::handle, kReaders.size()> values;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string_view>(key);
    const auto* const reader = std::ranges::find(kReaders, name, &Reader::name);
    if (reader == kReaders.end()) {
      std::array<std::string_view, kReaders.size()> names;
      std::ranges::transform(kReaders, names.begin(), &Reader::name);
      refuse_type("there is no argument '{}'; the keywords are {}", name, fmt::join(names, ", "));
    }
    if (!value.is_none()) values.at(reader - kReaders.begin()) = value;
  }
  for (std::size_t i = 0; i < kReaders.size(); ++i) {
    if (values.at(i)) kReaders.at(i).read(*this, values.at(i), kReaders.at(i).name);
  }
}

}  // namespace heddle::python
