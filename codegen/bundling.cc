// The Compiler's calls that make bundles.
#include <algorithm>

#include "kiln/artifact/bundle_file.h"
#include "kiln/artifact/fatbin.h"
#include "kiln/codegen/batch.h"
#include "kiln/codegen/request/report.h"

namespace kiln {
namespace {

// One call for each distinct arch, or for the policy's if `archs` is empty.
Result<std::vector<Engine::Call>> PrepareEach(Engine& engine, std::span<const std::string> archs,
                                              const Target& target, const CompileOptions& call,
                                              bool is_link) {
  std::vector<Engine::Call> calls;
  Strings seen;
  for (const std::string& arch :
       archs.empty() ? Strings{""} : Strings(archs.begin(), archs.end())) {
    KILN_TRY(Engine::Call prepared, engine.Prepare(target, call, is_link, arch));
    // A bundle holds finished cubins, so even one relocatable source is linked.
    if (prepared.policy->policy.Get(option::kRelocatableDeviceCode)) prepared.goal.is_link = true;
    if (Contains(seen, prepared.goal.arch)) continue;
    seen.push_back(prepared.goal.arch);
    calls.push_back(std::move(prepared));
  }
  return calls;
}

// `results` has one image for each of the calls.
Result<Bundle> ModuleOf(std::span<const Result<Artifact>> results,
                        const std::vector<Engine::Call>& calls) {
  std::vector<Artifact> images;
  for (const Result<Artifact>& image : results) {
    if (!image) {
      return Fail(image.error().code, "for {}: {}", calls[images.size()].goal.arch,
                  image.error().message);
    }
    images.push_back(*image);
  }
  return Bundle::Create(std::move(images));
}

bool IsFinished(const Source& source) {
  return source.format == Format::kCubin || LooksLikeBundle(source.bytes) ||
         LooksLikeFatbin(source.bytes);
}

// Its first image carries a warning for each option that cannot reach it.
Result<Bundle> TakeAsItIs(const Source& source, const CallPolicy& policy,
                          std::span<const std::string> archs) {
  const Result<Bundle> bundle = Bundle::Parse(source.bytes);
  if (!bundle) return Fail(bundle.error().code, "{}: {}", source.name, bundle.error().message);
  KILN_TRY(Strings warnings, ReportOnFinished(policy, source.name, archs, bundle->images()));
  std::vector<Bundle> modules = bundle->modules();
  std::vector<Artifact> images = modules[0].images();
  images[0] = Artifact(std::make_shared<const Artifact::Contents>(images[0].contents()),
                       CacheStatus::kOff, std::move(warnings));
  KILN_TRY(modules[0], Bundle::Create(std::move(images)));
  return Bundle::Join(modules);
}

}  // namespace

Result<Bundle> Compiler::CompileBundle(std::span<const Source> sources,
                                       std::span<const std::string> archs, const Target& target,
                                       const CompileOptions& call) const {
  Engine& engine = Engine::Of(*this);
  KILN_TRY(const auto calls, PrepareEach(engine, archs, target, call, sources.size() > 1));
  std::vector<Request> requests;
  requests.reserve(calls.size());
  for (const Engine::Call& prepared : calls) requests.push_back({&prepared, sources});
  return ModuleOf(RunAll(engine, requests, {}, call.on_wait), calls);
}

Result<Bundle> Compiler::CompileModules(std::span<const Source> sources,
                                        std::span<const std::string> archs, const Target& target,
                                        const CompileOptions& call) const {
  Engine& engine = Engine::Of(*this);
  KILN_TRY(const std::shared_ptr<const CallPolicy> policy, engine.Merge(target, call));
  std::vector<Engine::Call> calls;  // Finished code needs no arch and no device.
  if (!std::ranges::all_of(sources, IsFinished)) {
    KILN_TRY(calls, PrepareEach(engine, archs, target, call, /*is_link=*/false));
  }
  std::vector<Request> requests;
  for (const Source& source : sources) {
    if (IsFinished(source)) continue;
    for (const Engine::Call& prepared : calls) requests.push_back({&prepared, {&source, 1}});
  }
  const std::vector<Result<Artifact>> results = RunAll(engine, requests, {}, call.on_wait);

  std::span<const Result<Artifact>> rest = results;
  std::vector<Bundle> parts;
  for (const Source& source : sources) {
    const bool is_finished = IsFinished(source);
    KILN_TRY(Bundle part, is_finished ? TakeAsItIs(source, *policy, archs)
                                      : ModuleOf(rest.first(calls.size()), calls));
    if (!is_finished) rest = rest.subspan(calls.size());
    parts.push_back(std::move(part));
  }
  return Bundle::Join(parts);
}

}  // namespace kiln
