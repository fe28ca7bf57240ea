#include "python/binding/library.hpp"

#include <map>

namespace heddle::python {
namespace {

Device device_named(nb::handle name) { return Device::named(nb::cast<std::string_view>(name)); }

std::unique_ptr<Library> find_library(nb::handle array, std::string_view name) {
  const nb::module_ scripts = nb::module_::import_("heddle._libraries");
  nb::object script = scripts.attr("library_of")(array.type());
  if (script.is_none()) {
    refuse_type(
        "{} is of type {}, but must be an array of NumPy, PyTorch or another library that "
        "has DLPack",
        name, class_of(array));
  }
  if (nb::isinstance(script, scripts.attr("PyTorch"))) return make_pytorch(std::move(script));
  return std::make_unique<Library>(std::move(script));
}

}  // namespace

// The GIL guards these tables. They are never released, since the interpreter may end first.
Library& Library::of(nb::handle array, std::string_view name) {
  static auto& by_type = *new std::map<PyObject*, Library*>;
  static auto& by_script = *new std::map<PyObject*, std::unique_ptr<Library>>;
  if (const auto found = by_type.find(array.type().ptr()); found != by_type.end())
    return *found->second;
  std::unique_ptr<Library> fresh = find_library(array, name);
  PyObject* const script = fresh->script_.ptr();
  Library& library = *by_script.try_emplace(script, std::move(fresh)).first->second;
  by_type.emplace(array.type().inc_ref().ptr(), &library);
  return library;
}

bool Library::lends_scratch() { return nb::cast<bool>(script_.attr("lends_scratch")); }

const Element& Library::element(nb::handle dtype, std::string_view name) {
  return Element::called(dtype_name(dtype, name), name);
}

Place Library::place(nb::handle array, std::string_view name) {
  const auto it = nb::cast<nb::tuple>(script_.attr("place")(array, name));
  if (it[1].is_none()) return {device_named(it[0])};
  return {device_named(it[0]), nb::cast<std::uintptr_t>(it[1])};
}

Held Library::describe(nb::handle array, std::string_view name, bool written, const Place& place) {
  return ask("describe", array, name, written, place);
}

Held Library::lend(nb::handle array, std::string_view name, bool written, const Place& place) {
  return ask("lend", array, name, written, place);
}

Held Library::ask(const char* method, nb::handle array, std::string_view name, bool written,
                  const Place& place) {
  const auto it = nb::cast<nb::tuple>(script_.attr(method)(
      array, name, nb::make_tuple(place.device.name(), place.stream.value_or(0))));
  if (written && !nb::cast<bool>(it[5]))
    refuse("{} is read-only, but the call writes it; give a writable array", name);
  return {it,
          {name, std::bit_cast<void*>(nb::cast<std::uintptr_t>(it[0])),
           &Element::called(nb::cast<std::string_view>(it[1]), name), dims_of(it[2]),
           dims_of(it[3]), device_named(it[4]), written}};
}

Held Library::make(nb::handle like, const Dims& shape, const Element& element,
                   std::string_view name, bool column_major, const Place& place) {
  const nb::object made = script_.attr("empty")(like, tuple_of(shape), element.name, column_major);
  return {made, describe(made, name, true, place).array};
}

nb::object Library::adopt(nb::handle like, const nb::object& made) {
  return script_.attr("adopt")(like, made);
}

}  // namespace heddle::python
