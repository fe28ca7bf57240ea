#include <nlohmann/json.hpp>

#include "cli/report.hpp"

namespace heddle::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json result_json(const harness::RaceResult& result, bool ran) {
  const harness::Row& row = result.row;
  const auto timed = [&](double value) { return result.microseconds ? Json(value) : Json(); };
  const auto of_peer = [&](auto member) {
    return result.peer ? Json((*result.peer).*member) : Json();
  };
  const double time = result.microseconds.value_or(1);
  using Peer = harness::PeerResult;
  return {{"name", row.title()},
          {"m", row.m},
          {"n", row.n},
          {"k", row.k},
          {"batch", row.batch},
          {"input", name(row.input)},
          {"output", name(row.output_type())},
          {"layout", row.layout},
          {"epilogue", row.epilogue},
          {"count", or_null(row.count)},
          {"config", or_null(result.config.text())},
          {"time_us", timed(time)},
          {"tflops", timed(row.flops() / time / 1e6)},
          {"gbs", timed(row.bytes() / time / 1e3)},
          {"floor_us", timed(result.floor_microseconds)},
          {"peer", of_peer(&Peer::provider)},
          {"peer_us", of_peer(&Peer::microseconds)},
          {"peer_first_us", of_peer(&Peer::first_microseconds)},
          {"control", of_peer(&Peer::control)},
          {"speedup", of_peer(&Peer::speedup)},
          {"verified", ran ? Json(result.fault.empty()) : Json()},
          {"fault", or_null(result.fault)}};
}

}  // namespace

std::string devices_json(std::span<const DeviceInfo> devices, const Missing& missing) {
  Json json{{"devices", Json::array()}, {"missing", missing}};
  for (const auto& [name, target, why_not_usable] : devices) {
    json["devices"].push_back({{"name", name},
                               {"model", target.model},
                               {"architecture", target.architecture},
                               {"processors", target.processors},
                               {"memory_bytes", target.memory_bytes},
                               {"not_usable", or_null(why_not_usable)}});
  }
  return dump(json);
}

std::string results_json(Device device, std::span<const harness::RaceResult> results, bool ran) {
  Json json{{"device", device.name()},
            {"model", device.model()},
            {"geomean_speedup", or_null(geomean_speedup(results))},
            {"results", Json::array()}};
  for (const harness::RaceResult& result : results)
    json["results"].push_back(result_json(result, ran));
  return dump(json);
}

}  // namespace heddle::cli
