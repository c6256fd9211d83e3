#include "kiln/codegen/request/judge.h"

#include <algorithm>

#include "kiln/artifact/cubin.h"
#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/option_effects.h"
#include "kiln/config/values.h"
#include "kiln/support/arch.h"
#include "kiln/support/cuda_version.h"

namespace kiln {
namespace {

void AddOnce(Strings& list, std::string text) {
  if (!Contains(list, text)) list.push_back(std::move(text));
}

void AddWithheldVariables(const StepFacts& step, const HostFacts& host, Strings& warnings) {
  for (std::string_view rest = step.withheld_variables; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (!host.variables.contains(name)) continue;
    AddOnce(warnings, Fmt("the variable {} has no effect: Kiln withholds it from {}; unset it, and "
                          "give flags and folders by extra_options",
                          name, step.backend));
  }
}

// The warnings that `strict` turns into an error: something that the user asked for did not happen.
Strings WithoutEffect(const CallPolicy& call, const HostFacts& host, const Job& job,
                      const Facts& facts) {
  Strings warnings;
  for (const std::string& name : host.empty_homes) {
    warnings.push_back(Fmt("{}={} has no effect: there is no CUDA toolkit there{}", name,
                           host.variables.at(name),
                           host.toolkit.empty() ? "" : ", so Kiln uses " + host.toolkit));
  }
  if (host.overrides_isolation) {
    warnings.push_back(Fmt("isolation=none (from {}) has no effect: kiln exec compiles in its pool",
                           call.policy.Origin(option::kIsolation)));
  }
  if (facts.record == nullptr) return warnings;
  for (const StepFacts& step : facts.record->steps) {
    AddWithheldVariables(step, host, warnings);
    if (!step.is_on_route) continue;
    for (const std::string& text : step.warnings) AddOnce(warnings, text);
    if (step.approximations.empty()) continue;
    AddOnce(warnings, Fmt("reference_math does not reach {}, which {} spells out; approximate math "
                          "that is written so, or inlined from a library, stays approximate",
                          Join(step.approximations, ", "), step.input));
  }
  Append(warnings, facts.record->warnings);
  for (std::string& text : OptionsWithoutEffect(call, *facts.record, facts.ending, job.settled)) {
    AddOnce(warnings, std::move(text));
  }
  return warnings;
}

// `strict_origin` is empty unless that option is on.
Verdict VerdictOn(const std::string& strict_origin, Strings no_effect) {
  Verdict verdict = {.warnings = no_effect, .no_effect = std::move(no_effect)};
  if (!strict_origin.empty() && !verdict.no_effect.empty()) {
    verdict.error = Invalid("{}\nThat is an error under strict=true (from {})",
                            Join(verdict.no_effect, "\n"), strict_origin);
  }
  return verdict;
}

Verdict VerdictOn(const CallPolicy& call, Strings no_effect) {
  return VerdictOn(call.strict ? call.policy.Origin(option::kStrict) : "", std::move(no_effect));
}

// ptxas says only in passing that it has ignored setmaxnreg, or has serialised wgmma.
void AddPerformanceLosses(const Job& job, std::string_view log, Strings& warnings) {
  constexpr std::string_view kMark = "Potential Performance Loss: ";
  for (size_t at = log.find(kMark); at != std::string_view::npos; at = log.find(kMark, at)) {
    at += kMark.size();
    AddOnce(warnings, Fmt("ptxas has made slower code for {}: {}", job.Name(),
                          Trim(log.substr(at, log.find('\n', at) - at))));
  }
}

void JudgeMiss(const CallPolicy& call, std::string text, Verdict& verdict) {
  if (call.on_miss == CallPolicy::kRefuse) {
    verdict.error =
        Fail(ErrorCode::kCompileFailed, "{}\nThat is an error under on_miss=error (from {})", text,
             call.policy.Origin(option::kOnMiss));
  } else if (call.on_miss == CallPolicy::kWarn) {
    verdict.warnings.push_back(std::move(text));
  }
}

Error WithReproducer(Error error, const Job& job, const Facts& facts) {
  const bool has_run = facts.record != nullptr || error.code == ErrorCode::kCrashed ||
                       error.code == ErrorCode::kLimit;
  if (has_run && !job.dump_folder.empty()) {
    error.message += "\nThe reproducer is in " + job.dump_folder;
  } else if (error.code == ErrorCode::kCrashed) {
    error.message += "\nSet dump_dir to keep a reproducer";
  }
  return error;
}

}  // namespace

Error Verdict::ErrorWithWarnings() const {
  Error whole = *error;
  for (const std::string& text : warnings) {
    if (!Contains(whole.message, text)) whole.message += "\nwarning: " + text;
  }
  return whole;
}

Verdict Judge(const CallPolicy& call, const HostFacts& host, const Job& job, const Facts& facts,
              int driver_version) {
  Verdict verdict = VerdictOn(call, WithoutEffect(call, host, job, facts));
  Strings& warnings = verdict.warnings;
  warnings.clear();
  for (const auto& [store, cause] : facts.cache_trouble) {
    warnings.push_back(Fmt("trouble with the cache {}, so compiling without it: {}", store, cause));
  }
  Append(warnings, call.settings.warnings);
  if (host.remote_cache) {
    warnings.push_back(Fmt("cache_url (from {}) has no effect: {}",
                           call.policy.Origin(option::kCacheUrl), host.remote_cache->message));
  }
  for (const std::string& folder : host.absent_layers) {
    warnings.push_back(Fmt("cache_layers (from {}) has no effect: {} is no folder",
                           call.policy.Origin(option::kCacheLayers), folder));
  }
  if (!facts.miss_reason.empty() && !job.is_background) {
    JudgeMiss(call, Fmt("{} is not in the cache: {}", job.Name(), facts.miss_reason), verdict);
  }
  if (facts.is_refused) return verdict;
  if (facts.shared_pool_is_lost) {
    warnings.emplace_back("kiln exec no longer answers, so this process starts workers of its own");
  }
  Append(warnings, verdict.no_effect);
  if (facts.ending != Ending::kDone) {
    verdict.error = WithReproducer(facts.error, job, facts);
    const bool has_ir = std::ranges::count(job.sources, Format::kIr, &Source::format) > 0;
    if (has_ir && !host.has_ir_plugin) {
      warnings.emplace_back(
          "this Kiln lacks its LLVM plugin, without which only libNVVM's own dialect of IR is "
          "read; build Kiln with LLVM 22 (LLVM_CONFIG names its llvm-config), or use the wheel");
    }
    return verdict;
  }
  AddPerformanceLosses(job, facts.record->contents.log, warnings);
  if (facts.record->device_is_too_new) {
    warnings.push_back(
        Fmt("the toolkit cannot make a cubin for this {} device, so the output is {} "
            "PTX for the driver to compile",
            job.goal.arch, facts.record->contents.arch));
  }
  if (!DriverLoads(driver_version, host.toolkit_version)) {
    // The cubin has the last word, since `ptxas_program` may be of another release.
    const int version = ToolkitVersionOf(facts.record->contents.image);
    const Status fits = CheckDriverLoads(driver_version, version);
    if (!fits) warnings.push_back(fits.error().message);
  }
  return verdict;
}

Verdict JudgeBypass(const CallPolicy& call, std::string_view reason, const Strings& kept) {
  Strings warnings;
  for (const auto& [setting, spec] : call.overrides) {
    if (Contains(kept, setting.FullName())) continue;
    warnings.push_back(Fmt("{} has no effect on a compile that goes around Kiln: {}",
                           ShowSetting(setting, *spec), reason));
  }
  Verdict verdict = VerdictOn(call, std::move(warnings));
  JudgeMiss(call, Fmt("a compile goes around Kiln and its cache: {}", reason), verdict);
  return verdict;
}

Verdict JudgeRules(const CallPolicy& call, const std::string& name, const RuleFacts& facts,
                   std::span<const Verdict> of_compiles) {
  const auto show = [&](const Setting& setting) {
    return ShowSetting(setting, *call.table->Find(setting.name));
  };
  Strings no_effect;
  for (const Verdict& each : of_compiles) {
    for (const std::string& text : each.no_effect) AddOnce(no_effect, text);
  }
  if (facts.kernels_are_unknown) {
    no_effect.push_back(
        Fmt("no rule reaches {}, since Kiln cannot tell which kernels it has", name));
  }
  for (const Setting& rule : facts.matched) {
    if (facts.foreign_functions.empty()) break;
    no_effect.push_back(Fmt("{} does not reach {}, which {} calls in another module", show(rule),
                            Join(facts.foreign_functions, ", "), name));
  }
  for (const auto& [setting, kernel] : facts.overruled) {
    no_effect.push_back(Fmt("{} does not hold for {}, which must follow another kernel's rule",
                            show(setting), kernel));
  }
  Verdict verdict = VerdictOn(call, std::move(no_effect));
  for (const auto& [rule, reason] : facts.widened) {
    verdict.warnings.push_back(Fmt("{} {} {}: {}", show(rule), kHoldsForAll, name, reason));
  }
  for (const Verdict& each : of_compiles) {
    for (const std::string& text : each.warnings) AddOnce(verdict.warnings, text);
  }
  return verdict;
}

Verdict JudgeDeferred(const CallPolicy& call, const Strings& settings) {
  Strings warnings;
  for (const std::string& setting : settings) {
    warnings.push_back(
        Fmt("{} has no effect: the program has had its PTX or LTO IR assembled where "
            "Kiln did not see it, or not at all",
            setting));
  }
  return VerdictOn(call, std::move(warnings));
}

Verdict JudgeUnmatched(std::span<const UnmatchedRule> rules) {
  Strings warnings;
  std::string strict_origin;
  for (const UnmatchedRule& rule : rules) {
    warnings.push_back(Fmt("{} has no effect: it has matched no kernel{}", rule.text,
                           rule.namesake.empty() ? "" : ", though there is " + rule.namesake));
    if (strict_origin.empty()) strict_origin = rule.strict_origin;
  }
  return VerdictOn(strict_origin, std::move(warnings));
}

Verdict JudgeFinished(const CallPolicy& call, const std::string& name,
                      std::span<const std::string> archs, std::span<const Artifact> images) {
  Strings warnings;
  for (const auto& [setting, spec] : call.reportable) {
    if (setting.backend.empty() && !call.policy.IsDecidedBy(setting)) continue;
    const std::string line = Fmt(
        "\n{} = {}\n", spec->name,
        ShowValue(*spec, setting.backend.empty() ? call.policy.List(spec->name) : setting.values));
    const auto was_compiled_so = [&](const Artifact& image) {
      return Contains("\n" + image.contents().policy, line);
    };
    if (std::ranges::all_of(images, was_compiled_so)) continue;
    AddOnce(warnings, Fmt("{} does not reach {}, which is compiled already",
                          ShowSetting(setting, *spec), name));
  }
  if (archs.empty() && Arch::Parse(call.arch)) archs = {&call.arch, 1};
  for (const std::string& text : archs) {
    const Result<Arch> arch = Arch::Parse(text);
    if (!arch) return {.error = arch.error()};
    const auto serves = [&](const Artifact& image) {
      const Result<Arch> own = Arch::Parse(image.arch());
      return own && own->RunsOn(arch->number) && (own->is_virtual || !arch->is_virtual);
    };
    if (std::ranges::none_of(images, serves)) {
      warnings.push_back(Fmt("{} is compiled already, and has no code for {}", name, arch->Name()));
    }
  }
  return VerdictOn(call, std::move(warnings));
}

}  // namespace kiln
