#include "kiln/codegen/rules/apply.h"

#include <algorithm>
#include <map>

#include "kiln/artifact/kernel_names.h"
#include "kiln/codegen/rules/kernels.h"
#include "kiln/codegen/rules/mixing.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

bool Holds(const std::vector<Setting>& rules, const Setting& rule) {
  return std::ranges::find(rules, rule) != rules.end();
}

// Each kernel's folder has its source and its PTX.
Status Dump(const NamedKernel& kernel, const std::string& parent, const Request& request,
            const std::string& ptx) {
  const std::string folder = JoinPath(parent, kernel.FolderName());
  KILN_TRY(MakeFolders(folder));
  for (const Source& source : request.sources.view()) {
    const char* name = source.format == Format::kCuda  ? "source.cu"
                       : source.format == Format::kPtx ? "source.ptx"
                                                       : "source.ll";
    // The first is the kernel's, where a program adds libraries to it.
    if (source.format <= Format::kPtx && !IsFile(JoinPath(folder, name))) {
      KILN_TRY(WriteFile(JoinPath(folder, name), source.bytes));
    }
  }
  return ptx.empty() ? Status() : WriteFile(folder + "/kernel.ptx", ptx);
}

class RuleRunner {
 public:
  RuleRunner(const PreparedRequest& prepared, const RunJob& run)
      : compiles_(prepared, run),
        policy_(*prepared.policy),
        sources_(prepared.request.sources.view()),
        identity_(IdentityOf(sources_, prepared.request.goal, policy_)) {}

  Outcome Run() && {
    FindKernels();
    Outcome outcome = plain_ && plain_->is_interrupted() ? Conclude(*plain_) : Compile();
    compiles_.AddCacheStatus(outcome.facts);
    outcome.kernels = kernels_;
    if (outcome.facts.ending != Ending::kDone) return outcome;
    const Artifact::Contents& contents = outcome.facts.record->contents;
    outcome.kernels =
        KernelsOf(contents.image, contents.names, identity_, policy_).value_or(kernels_);
    DumpKernels(outcome.verdict);
    return outcome;
  }

 private:
  const Compiled& Plain() {
    if (!plain_) plain_ = compiles_.Whole({});
    return *plain_;
  }

  void FindKernels() {
    std::optional<std::vector<NamedKernel>> kernels;
    const auto read = [&](std::string_view image, std::span<const LoweredName> names = {}) {
      kernels = KernelsOf(image, names, identity_, policy_);
      if (kernels) facts_.foreign_functions = ForeignFunctionsOf(image);
    };
    if (sources_.size() == 1 && sources_[0].format == Format::kPtx) {
      read(sources_[0].bytes);
    } else if (Plain().is_done()) {
      read(plain_->facts.record->contents.image, plain_->facts.record->contents.names);
    }
    // LTO IR shows no kernels, and a rule may be just what ptxas needs to succeed.
    if (!kernels && !Plain().is_interrupted()) read(compiles_.PtxUnder({}));
    facts_.kernels_are_unknown = !kernels;
    if (kernels) kernels_ = std::move(*kernels);
    if (facts_.foreign_functions.empty()) return;
    for (const NamedKernel& kernel : kernels_) {
      for (const Setting& rule : RulesOf(kernel)) {
        if (!Holds(facts_.matched, rule)) facts_.matched.push_back(rule);
      }
    }
  }

  // Those that bear on the code.
  std::vector<Setting> RulesOf(const NamedKernel& kernel) const {
    std::vector<Setting> rules = RulesFor(kernel, policy_);
    std::erase_if(rules, [](const Setting& rule) { return rule.name == option::kDumpDir; });
    return rules;
  }

  Outcome Compile() {
    Result<std::vector<KernelGroup>> groups = Group();
    if (groups && groups->size() > 1) {
      Widen([&](const Setting& rule) {
        return policy_.table->Find(rule.name)->Is(kOfKernel)
                   ? ""
                   : Fmt("{} cannot differ within a module", rule.name);
      });
      groups = Group();
    }
    if (groups && groups->size() > 1) {
      Result<Mixed> mixed = Mix(*groups, compiles_);
      if (mixed) return Conclude(std::move(mixed->facts), mixed->verdicts);
      Widen([&](const Setting&) { return mixed.error().message; });
      groups = Group();
    }
    if (!groups)
      return {.facts = Facts::Failure(groups.error()), .verdict = {.error = groups.error()}};
    const bool is_plain = groups->empty() || groups->front().rules.empty();
    return Conclude(is_plain ? Plain() : compiles_.Whole(groups->front().rules));
  }

  // Gives every kernel those of the matched rules for which there is a reason to.
  void Widen(const std::function<std::string(const Setting&)>& reason_for) {
    for (const Setting& rule : policy_.settings.rules) {
      const auto matches = [&](const NamedKernel& kernel) {
        return Contains(kernel.rules, rule.kernel);
      };
      if (rule.name == option::kDumpDir || Holds(widened_, rule) ||
          std::ranges::none_of(kernels_, matches)) {
        continue;
      }
      std::string reason = reason_for(rule);
      if (reason.empty()) continue;
      widened_.push_back(rule);
      if (!std::ranges::all_of(kernels_, matches))
        facts_.widened.emplace_back(rule, std::move(reason));
    }
  }

  // A group with no rules comes first, so that the module is described by the plain policy.
  Result<std::vector<KernelGroup>> Group() {
    facts_.overruled.clear();
    std::vector<KernelGroup> groups;
    std::map<Strings, size_t> by_patterns;
    std::map<std::string, size_t> by_key;
    for (const NamedKernel& kernel : kernels_) {
      if (!by_patterns.contains(kernel.rules)) {
        const std::vector<Setting> own = RulesOf(kernel);
        std::vector<Setting> rules;
        std::ranges::copy_if(
            policy_.settings.rules, std::back_inserter(rules),
            [&](const Setting& rule) { return Holds(own, rule) || Holds(widened_, rule); });
        KILN_TRY(const CallPolicy merged, policy_.With(rules));
        if (rules != own) KILN_TRY(FindOverruled(kernel, own, merged.policy));
        const auto [known, is_new] =
            by_key.emplace(merged.key.digest.Hex() + merged.key.place.Hex(), groups.size());
        if (is_new) groups.push_back({std::move(rules), {}, merged.policy});
        by_patterns[kernel.rules] = known->second;
      }
      groups[by_patterns[kernel.rules]].kernels.insert(StableSymbol(kernel.name));
    }
    std::ranges::stable_sort(groups, {},
                             [](const KernelGroup& group) { return group.rules.size(); });
    return groups;
  }

  Status FindOverruled(const NamedKernel& kernel, const std::vector<Setting>& own,
                       const Policy& given) {
    KILN_TRY(const CallPolicy wanted, policy_.With(own));
    for (const auto& [setting, spec] : wanted.overrides) {
      const bool is_known = std::ranges::any_of(
          facts_.overruled, [&](const auto& each) { return each.first == setting; });
      if (!spec->IsList() && setting.backend.empty() && given.List(spec->name) != setting.values &&
          !is_known) {
        facts_.overruled.emplace_back(setting, kernel.ReadableName());
      }
    }
    return {};
  }

  Outcome Conclude(const Compiled& compiled) {
    return Conclude(compiled.facts, {compiled.verdict});
  }

  Outcome Conclude(Facts facts, const std::vector<Verdict>& verdicts) const {
    if (facts.ending != Ending::kDone) return {.facts = std::move(facts), .verdict = verdicts[0]};
    return {.facts = std::move(facts),
            .verdict = JudgeRules(policy_, sources_[0].name, facts_, verdicts)};
  }

  void DumpKernels(Verdict& verdict) {
    for (const NamedKernel& kernel : kernels_) {
      for (const Setting& rule : RulesFor(kernel, policy_)) {
        if (rule.name != option::kDumpDir || rule.values.empty()) continue;
        const Status status = Dump(kernel, JoinPath(compiles_.request().folder, rule.values[0]),
                                   compiles_.request(), compiles_.PtxUnder(RulesOf(kernel)));
        if (status) continue;
        verdict.warnings.push_back(Fmt("{} (from {}) has no effect: {}", rule.FullName(),
                                       rule.origin, status.error().message));
      }
    }
  }

  Compiles compiles_;
  const CallPolicy& policy_;
  const std::span<const Source> sources_;
  const Digest identity_;
  std::optional<Compiled> plain_;  // Without any rule.
  std::vector<NamedKernel> kernels_;
  std::vector<Setting> widened_;
  RuleFacts facts_;
};

}  // namespace

Outcome ApplyRules(const PreparedRequest& prepared, const RunJob& run) {
  return RuleRunner(prepared, run).Run();
}

}  // namespace kiln
