#include "kiln/codegen/routing/router.h"

#include <algorithm>

namespace kiln {
namespace {

bool IsHighLevel(Format format) { return format == Format::kCuda || format == Format::kIr; }

Result<const Declaration*> FindNamed(const std::vector<const Declaration*>& backends,
                                     const Policy& policy, TextKey key) {
  const std::string name = policy.Get(key);
  if (name.empty() || name == "auto") return nullptr;
  Strings names;
  for (const Declaration* backend : backends) {
    if (backend->name == name) return backend;
    if (!backend->OnlyPrepares()) names.push_back(backend->name);
  }
  return Invalid("{}={} (from {}) is no backend; there are {}", key.name, name, policy.Origin(key),
                 Join(names, ", "));
}

Result<Format> ChooseOutput(Format first_input, const Arch& arch, const Goal& goal,
                            const Policy& policy) {
  if (policy.Get(option::kFdeviceSyntaxOnly) && first_input == Format::kCuda) return Format::kPtx;
  if (arch.is_virtual && goal.output == Format::kCubin) {
    return Invalid("{} is a virtual architecture, which has no cubin; use {}, or emit PTX",
                   arch.Name(), arch.Real());
  }
  const Format output = goal.output.value_or(arch.is_virtual ? Format::kPtx : Format::kCubin);
  const bool stays_open = policy.Get(option::kRelocatableDeviceCode) && !goal.is_link &&
                          !policy.Get(option::kLinkTimeOptimization);
  return output == Format::kCubin && stays_open ? Format::kObject : output;
}

}  // namespace

Result<Arch> ChooseArch(const Goal& goal, const Strings& known) {
  KILN_TRY(const Arch arch, Arch::Parse(goal.arch));
  if (!goal.arch_is_of_device || goal.output.value_or(Format::kPtx) != Format::kPtx) return arch;
  int64_t newest = 0;
  for (const std::string& text : known) {
    const int64_t number = ParseInteger(text).value_or(0);
    if (number <= arch.number) newest = std::max(newest, number);
  }
  if (newest == 0 || newest == arch.number) return arch;
  return Arch{.number = static_cast<int>(newest), .is_virtual = true};
}

Result<Router> Router::Create(std::vector<const Declaration*> backends, std::vector<Format> inputs,
                              const Arch& arch, const Goal& goal, const Policy& policy,
                              bool through_ptx, Parts parts) {
  Router router;
  KILN_TRY(router.first_, FindNamed(backends, policy, option::kBackend));
  KILN_TRY(router.assembler_, FindNamed(backends, policy, option::kAssembler));
  KILN_TRY(const Format output, ChooseOutput(inputs[0], arch, goal, policy));
  const bool assembles_apart =
      router.assembler_ != nullptr && !router.assembler_->Reads(Format::kCuda);
  const bool is_link =
      parts == Parts::kRelocatable || (parts == Parts::kAsNeeded && inputs.size() > 1);
  through_ptx = through_ptx || parts == Parts::kWholePrograms;
  Formats& goals = router.first_goals_;
  if (output == Format::kLtoIr) {
    goals = {Format::kLtoIr};
  } else if (policy.Get(option::kLinkTimeOptimization) && !policy.Get(option::kFdeviceSyntaxOnly)) {
    goals = {Format::kLtoIr, Format::kPtx};
  } else if (output == Format::kPtx || through_ptx || (!is_link && assembles_apart)) {
    goals = {Format::kPtx};
  } else {
    goals = {is_link ? Format::kObject : output, Format::kPtx};
  }
  router.makes_parts_ = is_link || goals[0] == Format::kLtoIr ||
                        (policy.Get(option::kRelocatableDeviceCode) && !goal.is_link);
  router.backends_ = std::move(backends);
  router.inputs_ = std::move(inputs);
  router.output_ = output;
  router.needs_linker_ = parts == Parts::kRelocatable;
  router.through_ptx_ = through_ptx;
  return router;
}

std::optional<Candidate> Router::Match(const Declaration& backend, std::span<const Format> formats,
                                       const Formats& goals) const {
  const auto goal = std::ranges::find_if(goals, [&](Format f) { return backend.Writes(f); });
  if (goal == goals.end() || (formats.size() > 1 && !backend.links) ||
      !std::ranges::all_of(formats, [&](Format f) { return backend.Reads(f); })) {
    return std::nullopt;
  }
  const auto preparer = std::ranges::find_if(backends_, [&](const Declaration* other) {
    return backend.Reads(kPreparedIr) && other->OnlyPrepares() && other->Reads(formats[0]);
  });
  return Candidate{&backend, *goal, preparer != backends_.end() ? *preparer : nullptr};
}

Choice Router::Choose(std::span<const Format> formats, const Formats& goals, bool is_part) const {
  Choice choice = {.goal = goals[0], .is_part = is_part};
  for (const Declaration* backend : backends_) {
    if (const auto candidate = Match(*backend, formats, goals)) choice.able.push_back(*candidate);
  }
  return choice;
}

std::optional<Choice> Router::NextForOne(Format format, bool is_untouched) const {
  Choice choice = Choose({&format, 1}, first_goals_, makes_parts_);
  // A named linker is the first step and the last, so it takes all the inputs together.
  if (is_untouched && first_ != nullptr && first_->Reads(format) && !first_->links) {
    // It may also rewrite the code without lowering it.
    Formats goals = first_goals_;
    goals.insert(goals.end(), {Format::kIr, Format::kCuda});
    choice.option = option::kBackend;
    choice.named = Match(*first_, {&format, 1}, goals);
    return choice.named || IsHighLevel(format) ? std::optional(choice) : std::nullopt;
  }
  if (!IsHighLevel(format)) return std::nullopt;
  if (assembler_ != nullptr && assembler_->Reads(format)) {
    choice.option = option::kAssembler;
    choice.named = Match(*assembler_, {&format, 1}, first_goals_);
  }
  return choice;
}

std::optional<Choice> Router::NextForAll(std::span<const Format> formats) const {
  if (formats.size() == 1 && formats[0] == output_) return std::nullopt;
  const bool all_lto = std::ranges::count(formats, Format::kLtoIr) == std::ssize(formats);
  const Formats goals = {through_ptx_ && all_lto ? Format::kPtx : output_};
  Choice choice = Choose(formats, goals, goals[0] == Format::kObject);
  if (needs_linker_) {
    std::erase_if(choice.able, [](const Candidate& other) { return !other.backend->links; });
  }
  const bool first_links = first_ != nullptr && first_->links &&
                           std::ranges::any_of(inputs_, [&](Format f) { return first_->Reads(f); });
  const Declaration* named = first_links ? first_ : assembler_;
  if (named != nullptr && (!through_ptx_ || all_lto || named->Reads(Format::kPtx))) {
    choice.option = first_links ? option::kBackend : option::kAssembler;
    choice.named = Match(*named, formats, goals);
  }
  return choice;
}

Strings Router::AbleBackends() const {
  Strings names;
  for (const Candidate& candidate :
       Choose({inputs_.data(), 1}, {output_, Format::kPtx}, false).able) {
    names.push_back(candidate.backend->name);
  }
  return names;
}

}  // namespace kiln
