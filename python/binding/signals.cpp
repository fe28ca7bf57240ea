#include "python/binding/signals.hpp"

#include "python/binding/module.hpp"

namespace heddle::python {
namespace {

void require_class(nb::handle value, const char* type, std::string_view name) {
  if (!nb::isinstance(value, nb::module_::import_("heddle").attr(type)))
    refuse_type("{} is of type {}, but must be a heddle.{}", name, class_of(value), type);
}

std::span<std::uint32_t> take_words(Call& call, nb::handle words, std::string_view name,
                                    Call::Use use) {
  const Array array = call.take_anywhere(words, name, use);
  array.require_rank(0, 1);
  if (array.element->name != "int32" && array.element->name != "uint32")
    refuse_type("{} is {}, but must be int32 or uint32", name, array.element->name);
  const std::int64_t count = array.rank() == 0 ? 1 : array.shape[0];
  if (count > 1 && array.strides[0] != 1) refuse("{} has gaps, but must be contiguous", name);
  return {static_cast<std::uint32_t*>(array.data), static_cast<std::size_t>(count)};
}

std::uint32_t* take_epoch(Call& call, nb::handle epoch, Call::Use use) {
  const std::span words = take_words(call, epoch, "epoch", use);
  if (words.size() != 1) refuse("epoch has {} elements, but must have one", words.size());
  return words.data();
}

Flags take_flags(Call& call, nb::handle flags, std::string_view name, Call::Use use) {
  require_class(flags, "Flags", name);
  const nb::object epoch = flags.attr("epoch");
  return {take_words(call, flags.attr("words"), name, use),
          as<std::uint32_t>(flags.attr("value"), "the flags' value"),
          epoch.is_none() ? nullptr : take_epoch(call, epoch, Call::Use::read)};
}

using FlagHelper = void (*)(const Flags&, std::int64_t, Stream&);

auto on_stream_of_words(FlagHelper helper, Call::Use use) {
  return [=](nb::handle flags, nb::handle chunk) {
    require_class(flags, "Flags", "flags");
    const nb::object words = flags.attr("words");
    Call call{words, "flags"};
    const Flags taken = take_flags(call, flags, "flags", use);
    const auto index = as<std::int64_t>(chunk, "chunk");
    call.run([&](Stream& stream) { helper(taken, index, stream); });
  };
}

}  // namespace

Signals take_signals(Call& call, nb::handle signals) {
  require_class(signals, "Signals", "signals");
  const auto flags = [&](const char* member, std::string_view name, Call::Use use) {
    const nb::object it = signals.attr(member);
    return it.is_none() ? std::nullopt : std::optional{take_flags(call, it, name, use)};
  };
  return {flags("wait", "signals.wait", Call::Use::read),
          flags("announce", "signals.announce", Call::Use::written),
          as<std::int64_t>(signals.attr("chunk"), "signals.chunk"),
          as<std::int64_t>(signals.attr("pivot"), "signals.pivot"),
          one_of<Along>({"rows", "columns"}, signals.attr("along"), "signals.along"),
          as<bool>(signals.attr("in_tiles"), "signals.in_tiles")};
}

void define_signals(nb::module_& module) {
  module.def("set_flag", on_stream_of_words(set_flag, Call::Use::written), argument("flags"),
             argument("chunk"), "Sets a chunk's flag, after the current stream's earlier work.");
  module.def("await_flag", on_stream_of_words(await_flag, Call::Use::read), argument("flags"),
             argument("chunk"), "Holds up the current stream until a chunk's flag is ready.");
  module.def(
      "advance_epoch",
      [](nb::handle epoch) {
        Call call{epoch, "epoch"};
        std::uint32_t* const word = take_epoch(call, epoch, Call::Use::written);
        call.run([&](Stream& stream) { advance_epoch(word, stream); });
      },
      argument("epoch"), "Adds 1 to an epoch, in the current stream's order.");
  module.def(
      "set_deadline",
      [](nb::handle seconds) {
        set_deadline(std::chrono::duration<double>{as<double>(seconds, "seconds")});
      },
      argument("seconds"), "How long each later call may wait for its flags. It is 60 at first.");
  module.def(
      "synchronize",
      [](nb::handle array) { Call{array, "array"}.run([](Stream& it) { it.synchronize(); }); },
      argument("array"),
      "Waits for the current stream of an array's device, and raises any error that it has met.");
}

}  // namespace heddle::python
