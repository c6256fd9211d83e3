#include "kiln/cli/json.h"

#include <map>
#include <nlohmann/json.hpp>

namespace kiln::cli {
namespace {

using Json = nlohmann::ordered_json;

// A log or a path may hold any bytes. All that is not printable ASCII is escaped, since JSON itself
// would let through some characters that drive a terminal.
std::string Line(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Json ToJson(const std::optional<Dim3>& size) {
  return size ? Json::array({size->x, size->y, size->z}) : Json();
}

Json ToJson(const Artifact& image) {
  Json kernels = Json::array();
  for (const KernelInfo& kernel : image.kernels()) {
    Json params = Json::array();
    for (const Parameter& param : kernel.params) {
      params.push_back({{"offset", param.offset}, {"size", param.size}});
    }
    Strings types;
    for (const ParameterType type : kernel.types) types.emplace_back(ParameterTypeName(type));
    kernels.push_back({{"name", kernel.name},
                       {"registers", kernel.registers},
                       {"shared_bytes", kernel.shared_bytes},
                       {"local_bytes", kernel.local_bytes},
                       {"launch_bounds", ToJson(kernel.launch_bounds)},
                       {"cluster", ToJson(kernel.cluster)},
                       {"grid_counts_clusters", kernel.grid_counts_clusters},
                       {"params", params},
                       {"types", types}});
  }
  Json json = {
      {"arch", image.arch()}, {"format", FormatName(image.format())}, {"kernels", kernels}};
  for (const auto& [expression, symbol] : image.contents().names)
    json["names"][expression] = symbol;
  if (!image.contents().policy.empty()) json["policy"] = image.contents().policy;
  return json;
}

// The first image's facts stand at the top, so that one reader serves cubins and bundles.
Json ToJson(std::span<const Artifact> images) {
  if (images.empty()) return {{"kernels", Json::array()}};
  Json json = ToJson(images[0]);
  for (const Artifact& image : images.size() > 1 ? images : images.first(0)) {
    json["images"].push_back(ToJson(image));
  }
  return json;
}

// The slices of one track must nest or be disjoint, but a thread may have several requests under
// way. So a slice that starts while its thread's track is taken moves to a spare track.
void SpreadOverTracks(Json& slices) {
  struct Track {
    int64_t id;
    double end;
  };
  int64_t next_spare = int64_t{1} << 22;  // Linux numbers its threads below this.
  std::multimap<double, Json*> by_start;
  for (Json& slice : slices) by_start.emplace(slice["ts"].get<double>(), &slice);
  std::map<std::pair<int64_t, int64_t>, std::vector<Track>> tracks_of_thread;
  for (const auto& [start, pointer] : by_start) {
    Json& slice = *pointer;
    const auto thread = slice["tid"].get<int64_t>();
    std::vector<Track>& tracks = tracks_of_thread[{slice["pid"].get<int64_t>(), thread}];
    auto track = tracks.begin();
    while (track != tracks.end() && track->end > start) ++track;
    if (track == tracks.end()) {
      track = tracks.insert(track, Track{.id = tracks.empty() ? thread : next_spare++});
    }
    track->end = start + slice["dur"].get<double>();
    slice["tid"] = track->id;
  }
}

}  // namespace

std::string BuildJson(const std::string& input, const std::string& output,
                      std::span<const Artifact> images, const Status& status) {
  Strings route, warnings;
  std::string log;
  CacheStatus cache = images.empty() ? CacheStatus::kMiss : CacheStatus::kHit;
  for (const Artifact& image : images) {
    if (image.route().size() > route.size()) route = image.route();
    Append(warnings, image.warnings());
    log += image.log();
    cache = std::min(cache, image.cache());
  }
  constexpr std::array kCacheNames = {"off", "miss", "hit"};
  Json json = {{"input", input},
               {"ok", status.ok()},
               {"route", route},
               {"cache", kCacheNames[static_cast<size_t>(cache)]}};
  json.update(ToJson(images));
  json.update(status ? Json{{"output", output}, {"warnings", warnings}, {"log", log}}
                     : Json{{"error", status.error().message}});
  return Line(json);
}

std::string InspectJson(std::span<const Artifact> images) { return Line(ToJson(images)); }

std::string ExplainJson(const Explanation& explanation) {
  Json json = {{"ok", explanation.status.ok()},    {"route", explanation.route},
               {"values", Json::array()},          {"steps", Json::array()},
               {"warnings", explanation.warnings}, {"miss_reason", explanation.miss_reason}};
  for (const auto& [name, value, origin, overrode] : explanation.values) {
    json["values"].push_back(
        {{"name", name}, {"value", value}, {"origin", origin}, {"overrode", overrode}});
  }
  for (const auto& [backend, input, output, reason, flags, notes] : explanation.steps) {
    json["steps"].push_back({{"backend", backend},
                             {"input", input},
                             {"output", output},
                             {"reason", reason},
                             {"flags", flags},
                             {"notes", notes}});
  }
  if (!explanation.status) json["error"] = explanation.status.error().message;
  return Line(json);
}

std::string BackendJson(const BackendInfo& backend, const Strings& reads, const Strings& writes) {
  return Line({{"name", backend.name},
               {"available", backend.available},
               {"status", backend.status},
               {"description", backend.description},
               {"reads", reads},
               {"writes", writes}});
}

std::string OptionJson(const OptionInfo& option) {
  return Line({{"name", option.name},
               {"type", option.type},
               {"default", option.default_value.empty() ? Json() : Json(option.default_value)},
               {"aliases", option.aliases},
               {"in_targets", option.in_targets},
               {"help", option.help}});
}

std::string CacheJson(const CacheInfo& cache) {
  return Line({{"folder", cache.folder},
               {"capacity", cache.capacity},
               {"bytes", cache.entry_bytes + cache.preamble_bytes},
               {"entries", cache.entries},
               {"entry_bytes", cache.entry_bytes},
               {"preamble_bytes", cache.preamble_bytes}});
}

std::string CheckJson(const std::string& name, bool ok, const std::string& detail) {
  return Line({{"check", name}, {"ok", ok}, {"detail", detail}});
}

std::string WarmingJson(const WarmingTotals& totals) {
  return Line({{"requests", totals.requests},
               {"compiled", totals.compiled},
               {"cached", totals.cached},
               {"skipped", totals.skipped},
               {"seconds", totals.seconds}});
}

std::string JsonString(const std::string& text) { return std::string(Trim(Line(text))); }

std::string SummaryJson(const LogSummary& summary) {
  Json slowest = Json::array();
  for (const LogLine& line : summary.slowest) {
    Strings kernels;
    for (const NamedKernel& kernel : line.kernels) kernels.push_back(kernel.ReadableName());
    slowest.push_back({{"name", line.name},
                       {"route", line.route},
                       {"seconds", line.seconds},
                       {"kernels", kernels}});
  }
  Json kernels = Json::array();
  for (const NamedKernel& kernel : summary.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"cpp_name", kernel.cpp_name},
                       {"digest", kernel.digest},
                       {"registers", kernel.registers},
                       {"local_bytes", kernel.local_bytes},
                       {"spills", kernel.spills},
                       {"rules", kernel.rules}});
  }
  Json savings = Json::object();
  for (const auto& [name, saving] : summary.savings) {
    savings[name] = {{"requests", saving.requests},
                     {"measured", saving.measured},
                     {"estimated", saving.estimated},
                     {"seconds", saving.seconds},
                     {"cost_seconds", saving.cost_seconds}};
  }
  return Line({{"compiles", summary.compiles},
               {"failures", summary.failures},
               {"hits", summary.hits},
               {"bypasses", summary.bypasses},
               {"seconds", summary.seconds},
               {"slowest", slowest},
               {"kernels", kernels},
               {"savings", savings},
               {"no_effect", summary.no_effect},
               {"bypass_reasons", summary.bypass_reasons},
               {"bypass_seconds", summary.bypass_seconds},
               {"miss_reasons", summary.miss_reasons}});
}

std::string TimelineJson(const std::vector<LogLine>& lines) {
  constexpr double kMicroseconds = 1e6;
  double first = lines.empty() ? 0 : lines[0].start;
  for (const LogLine& line : lines) first = std::min(first, line.start);
  Json events = Json::array();
  for (const LogLine& line : lines) {
    events.push_back({{"name", line.name},
                      {"cat", line.bypass.empty() ? line.cache : "bypass"},
                      {"ph", "X"},
                      {"ts", (line.start - first) * kMicroseconds},
                      {"dur", line.seconds * kMicroseconds},
                      {"pid", line.pid},
                      {"tid", line.thread},
                      {"args",
                       {{"thread", line.thread},
                        {"route", line.route},
                        {"shortcuts", line.shortcuts},
                        {"warnings", line.warnings},
                        {"error", line.error},
                        {"bypass", line.bypass}}}});
  }
  SpreadOverTracks(events);
  return Line({{"traceEvents", events}});
}

std::string RunJson(const std::string& kernel, int launches, double microseconds) {
  return Line({{"kernel", kernel}, {"launches", launches}, {"microseconds", microseconds}});
}

}  // namespace kiln::cli
