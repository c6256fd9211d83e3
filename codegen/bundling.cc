// The Compiler's calls that make bundles.
#include <algorithm>

#include "kiln/artifact/bundle_file.h"
#include "kiln/artifact/fatbin.h"
#include "kiln/codegen/batch.h"
#include "kiln/codegen/request/judge.h"

namespace kiln {
namespace {

// One request for each distinct arch, or for the policy's if `archs` is empty.
Result<std::vector<PreparedRequest>> PrepareEach(Engine& engine, std::span<const std::string> archs,
                                                 Request request) {
  std::vector<PreparedRequest> requests;
  Strings seen;
  for (const std::string& arch :
       archs.empty() ? Strings{""} : Strings(archs.begin(), archs.end())) {
    request.goal.arch = arch;
    KILN_TRY(PreparedRequest prepared, engine.Prepare(request));
    Goal& goal = prepared.request.goal;
    // A bundle holds finished cubins, so even one relocatable source is linked.
    if (prepared.policy->policy.Get(option::kRelocatableDeviceCode)) goal.is_link = true;
    if (Contains(seen, goal.arch)) continue;
    seen.push_back(goal.arch);
    requests.push_back(std::move(prepared));
  }
  return requests;
}

// `results` has one image for each of the requests.
Result<Bundle> ModuleOf(std::span<const Result<Artifact>> results,
                        const std::vector<PreparedRequest>& requests) {
  std::vector<Artifact> images;
  for (const Result<Artifact>& image : results) {
    if (!image) {
      return Fail(image.error().code, "for {}: {}", requests[images.size()].request.goal.arch,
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
  Verdict verdict = JudgeFinished(policy, source.name, archs, bundle->images());
  if (verdict.error) return *verdict.error;
  std::vector<Bundle> modules = bundle->modules();
  std::vector<Artifact> images = modules[0].images();
  images[0] = Artifact(std::make_shared<const Artifact::Contents>(images[0].contents()),
                       CacheStatus::kOff, std::move(verdict.warnings));
  KILN_TRY(modules[0], Bundle::Create(std::move(images)));
  return Bundle::Join(modules);
}

}  // namespace

Result<Bundle> Compiler::CompileBundle(std::span<const Source> sources,
                                       std::span<const std::string> archs, const Target& target,
                                       const CompileOptions& call) const {
  Engine& engine = Engine::Of(*this);
  KILN_TRY(const std::vector<PreparedRequest> each_arch,
           PrepareEach(
               engine, archs,
               engine.RequestFor(SourceList::Borrow(sources), target, call, sources.size() > 1)));
  return ModuleOf(RunAll(engine, {each_arch.begin(), each_arch.end()}, call), each_arch);
}

Result<Bundle> Compiler::CompileModules(std::span<const Source> sources,
                                        std::span<const std::string> archs, const Target& target,
                                        const CompileOptions& call) const {
  Engine& engine = Engine::Of(*this);
  const Request request = engine.RequestFor({}, target, call);
  KILN_TRY(const std::shared_ptr<const CallPolicy> policy, engine.Merge(request.layers));
  std::vector<PreparedRequest> each_arch;  // Finished code needs no arch and no device.
  if (!std::ranges::all_of(sources, IsFinished)) {
    KILN_TRY(each_arch, PrepareEach(engine, archs, request));
  }
  std::vector<Result<PreparedRequest>> requests;
  for (const Source& source : sources) {
    if (IsFinished(source)) continue;
    for (PreparedRequest prepared : each_arch) {
      prepared.request.sources = SourceList::Borrow({&source, 1});
      requests.emplace_back(std::move(prepared));
    }
  }
  const std::vector<Result<Artifact>> results = RunAll(engine, std::move(requests), call);

  std::span<const Result<Artifact>> rest = results;
  std::vector<Bundle> parts;
  for (const Source& source : sources) {
    const bool is_finished = IsFinished(source);
    KILN_TRY(Bundle part, is_finished ? TakeAsItIs(source, *policy, archs)
                                      : ModuleOf(rest.first(each_arch.size()), each_arch));
    if (!is_finished) rest = rest.subspan(each_arch.size());
    parts.push_back(std::move(part));
  }
  return Bundle::Join(parts);
}

}  // namespace kiln
