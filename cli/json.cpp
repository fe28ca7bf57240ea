#include <nlohmann/json.hpp>

#include "cli/report.hpp"
#include "cli/summary.hpp"
#include "core/files.hpp"

namespace heddle::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Whole, class Part>
Json part_of(const std::optional<Whole>& whole, Part Whole::* part) {
  return whole ? Json((*whole).*part) : Json();
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json naming(Device device) { return {{"device", device.name()}, {"model", device.model()}}; }

Json result_json(const harness::RaceResult& result, bool ran) {
  const harness::Row& row = result.row;
  const auto timed = [&](double value) { return result.microseconds ? Json(value) : Json(); };
  const auto of_peer = [&](auto member) { return part_of(result.peer, member); };
  const double time = result.microseconds.value_or(1);
  using Peer = harness::PeerResult;
  using Untuned = harness::UntunedResult;
  return {{"name", row.title()},
          {"m", row.m},
          {"n", row.n},
          {"k", row.k},
          {"batch", row.batch},
          {"groups", row.groups},
          {"groups_of", row.groups > 0 ? Json(row.groups_of) : Json()},
          {"input", row.input_name()},
          {"input_b", row.input_b ? Json(name(*row.input_b)) : Json()},
          {"weights", row.weights != "none" ? Json(row.weights) : Json()},
          {"group_size", or_null(row.group_size)},
          {"output", row.output_name()},
          {"layout", row.layout},
          {"epilogue", row.epilogue_name()},
          {"lda", or_null(row.lda)},
          {"ldb", or_null(row.ldb)},
          {"ldd", or_null(row.ldd)},
          {"stride_a", or_null(row.stride_a)},
          {"stride_b", or_null(row.stride_b)},
          {"stride_d", or_null(row.stride_d)},
          {"alpha", row.alpha},
          {"beta", row.beta},
          {"count", or_null(row.count)},
          {"config", or_null(result.config.text())},
          {"tuned", result.microseconds ? Json(result.tuned) : Json()},
          {"time_us", timed(time)},
          {"tflops", timed(row.flops() / time / 1e6)},
          {"gbs", timed(row.bytes() / time / 1e3)},
          {"floor_us", timed(result.floor_microseconds)},
          {"peer", of_peer(&Peer::provider)},
          {"peer_form", result.peer ? Json(text(result.peer->form)) : Json()},
          {"peer_us", of_peer(&Peer::microseconds)},
          {"peer_first_us", of_peer(&Peer::first_microseconds)},
          {"control", of_peer(&Peer::control)},
          {"speedup", of_peer(&Peer::speedup)},
          {"plain_us", part_of(result.plain, &harness::PlainResult::microseconds)},
          {"epilogue_cost", part_of(result.plain, &harness::PlainResult::cost)},
          {"untuned_config", result.untuned ? Json(result.untuned->config.text()) : Json()},
          {"untuned_us", part_of(result.untuned, &Untuned::microseconds)},
          {"gain", part_of(result.untuned, &Untuned::gain)},
          {"rejected", result.untuned ? Json(result.rejected) : Json()},
          {"verified", ran && result.skipped.empty() ? Json(result.fault.empty()) : Json()},
          {"fault", or_null(result.fault)},
          {"skipped", or_null(result.skipped)}};
}

/// The keys that every command has are for both directions together.
Json interaction_json(const harness::InteractionResult& result, bool ran) {
  using Direction = harness::InteractionResult::Direction;
  using Peer = harness::InteractionResult::Peer;
  const auto& [row, directions, peer, fault, skipped] = result;
  Json json{{"name", row.title()},
            {"batch", row.batch},
            {"features", row.features},
            {"dim", row.dim},
            {"type", name(row.type)},
            {"order", row.options.order == PairOrder::upper ? "upper" : "lower"},
            {"diagonal", row.options.diagonal},
            {"pad_to", row.options.pad_to},
            {"count", nullptr},
            {"config", nullptr}};
  const auto add = [&](const std::string& prefix, const std::optional<Direction>& it, double bytes,
                       double flops) {
    const std::optional<Peer> rival = it.value_or(Direction{}).peer;
    json.update({{prefix + "time_us", part_of(it, &Direction::microseconds)},
                 {prefix + "tflops", it ? Json(flops / it->microseconds / 1e6) : Json()},
                 {prefix + "gbs", it ? Json(bytes / it->microseconds / 1e3) : Json()},
                 {prefix + "floor_us", part_of(it, &Direction::floor_microseconds)},
                 {prefix + "peer_us", part_of(rival, &Peer::microseconds)},
                 {prefix + "control", part_of(rival, &Peer::control)},
                 {prefix + "speedup", part_of(rival, &Peer::speedup)}});
  };
  add("", result.both(), row.bytes(false) + row.bytes(true), row.flops(false) + row.flops(true));
  for (const bool backward : {false, true}) {
    add(backward ? "backward_" : "forward_",
        directions.empty() ? std::nullopt : std::optional{directions[backward ? 1 : 0]},
        row.bytes(backward), row.flops(backward));
  }
  json.update({{"peer", json["peer_us"].is_null() ? Json() : Json(peer)},
               {"verified", ran && skipped.empty() ? Json(fault.empty()) : Json()},
               {"fault", or_null(fault)},
               {"skipped", or_null(skipped)}});
  return json;
}

/// Adds the summary and the results to what says where they are from.
Json report(Json json, std::span<const harness::RaceResult> results, bool ran) {
  const Summary summary{results};
  json.update(
      {{"geomean_speedup", or_null(summary.speedup)},
       {"geomean_gain", or_null(summary.gain)},
       {"calls", or_null(summary.calls)},
       {"skipped_calls", summary.calls ? Json(summary.skipped_calls) : Json()},
       {"total_us", or_null(summary.own)},
       {"total_untuned_us", or_null(summary.untuned)},
       {"total_peer_us", or_null(summary.peer)},
       {"total_peer_first_us", or_null(summary.peer_first)},
       {"saved_us", summary.own && summary.peer ? Json(*summary.peer - *summary.own) : Json()},
       {"results", Json::array()}});
  for (const harness::RaceResult& result : results)
    json["results"].push_back(result_json(result, ran));
  return json;
}

Json report(Json json, std::span<const harness::InteractionResult> results, bool ran) {
  Json all = Json::array();
  std::vector<double> speedups;
  for (const harness::InteractionResult& result : results) {
    all.push_back(interaction_json(result, ran));
    if (const Json& speedup = all.back()["speedup"]; !speedup.is_null())
      speedups.push_back(speedup);
  }
  json.update({{"geomean_speedup", or_null(geometric_mean(speedups))}, {"results", all}});
  return json;
}

Json kernels_of(const detail::Target& target, const Kernels& kernels) {
  Json json{{"device", nullptr},
            {"architecture", target.architecture},
            {"processors", target.processors},
            {"cache", detail::cache_folder().string()},
            {"kernels", Json::array()}};
  for (const auto& [name, bytes, compiled] : kernels)
    json["kernels"].push_back({{"name", name}, {"bytes", bytes}, {"compiled", compiled}});
  return json;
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
  return dump(report(naming(device), results, ran));
}

std::string kernels_json(const detail::Target& target, std::span<const harness::RaceResult> results,
                         const Kernels& kernels) {
  return dump(report(kernels_of(target, kernels), results, false));
}

std::string kernels_json(const detail::Target& target,
                         std::span<const harness::InteractionResult> results,
                         const Kernels& kernels) {
  return dump(report(kernels_of(target, kernels), results, false));
}

std::string interactions_json(Device device, std::span<const harness::InteractionResult> results,
                              bool ran) {
  return dump(report(naming(device), results, ran));
}

std::string survey_json(Device device, const harness::Survey& survey) {
  Json json = naming(device);
  json.update({{"cases", survey.cases}, {"kernels", survey.kernels}, {"failures", Json::array()}});
  for (const auto& [number, command, problem, fault] : survey.failures) {
    json["failures"].push_back(
        {{"case", number}, {"command", command}, {"problem", problem}, {"fault", fault}});
  }
  return dump(json);
}

std::string arrival_json(Device device, const harness::ArrivalResult& it) {
  const harness::RaceResult overlapped{
      .row = it.row, .config = it.config, .microseconds = it.overlapped, .fault = it.fault};
  Json json = report(naming(device), {&overlapped, 1}, true);
  json["results"][0].update({{"floor_us", std::max(it.copy, it.gemm)},
                             {"chunk", it.chunk},
                             {"chunks", it.chunks},
                             {"pivot", it.pivot},
                             {"copy_us", it.copy},
                             {"gemm_us", it.gemm},
                             {"serial_us", it.serial},
                             {"overlapped_us", it.overlapped},
                             {"waiting_cost", it.waiting_cost},
                             {"announcing_cost", it.announcing_cost}});
  return dump(json);
}

std::string chains_json(Device device, const harness::ChainOptions& options,
                        std::span<const harness::ChainResult> results, bool trace) {
  Json json = naming(device);
  json.update({{"geomean_speedup", nullptr},
               {"results", Json::array()},
               {"trace", trace ? Json::array() : Json()}});
  for (const harness::ChainResult& it : results) {
    json["results"].push_back({{"device", it.device},
                               {"streams", options.streams},
                               {"kernels", options.kernels},
                               {"eager_us", it.eager_microseconds},
                               {"replay_us", it.replay_microseconds},
                               {"time_us", it.replay_microseconds},
                               {"verified", it.fault.empty()},
                               {"fault", or_null(it.fault)}});
    for (const char* key : {"count", "config", "tflops", "gbs", "peer_us", "speedup"})
      json["results"].back()[key] = nullptr;
    if (!trace) continue;
    for (const auto [stream, on_device, overall] : it.kernels) {
      json["trace"].push_back({{"device", it.device},
                               {"stream", stream},
                               {"on_device", on_device},
                               {"overall", overall}});
    }
  }
  return dump(json);
}

}  // namespace heddle::cli
