#include "kiln/codegen/rules/mixing.h"

#include <algorithm>

#include "kiln/artifact/image.h"
#include "kiln/artifact/kernel_names.h"
#include "kiln/artifact/ptx_mix.h"
#include "kiln/codegen/rules/kernels.h"
#include "kiln/config/values.h"

namespace kiln {
namespace {

std::string_view FirstLines(std::string_view message) {
  const size_t first = message.find(":\n");
  return message.substr(0, message.find('\n', first == std::string_view::npos ? 0 : first + 2));
}

Status CheckCanBeMixed(const Request& request, const Policy& policy) {
  if (request.sources.view().size() > 1 && request.goal.output != Format::kPtx) {
    return Invalid("it is a link of several inputs");
  }
  for (const BoolKey key : {option::kRelocatableDeviceCode, option::kLinkTimeOptimization,
                            option::kExtensibleWholeProgram, option::kDebug}) {
    if (policy.Get(key)) return Invalid("policies cannot be mixed under {}=true", key.name);
  }
  if (request.goal.output == Format::kLtoIr) return Invalid("policies cannot be mixed in LTO IR");
  return {};
}

// The front end's part of one compile's log, and then what the last ptxas has said.
std::string JoinLogs(std::string_view whole, std::string_view assembler) {
  std::string log;
  for (const std::string_view line : Lines(whole)) {
    if (!line.starts_with("ptxas ") && !Contains(line, " bytes stack frame, ")) log += line;
  }
  return log.append(assembler);
}

class Mixer {
 public:
  Mixer(const std::vector<KernelGroup>& groups, Compiles& compiles)
      : groups_(groups), compiles_(compiles) {}

  Result<Mixed> Run() && {
    for (const KernelGroup& group : groups_) {
      KILN_TRY(CheckCanBeMixed(compiles_.request(), group.policy));
    }
    for (const KernelGroup& group : groups_) {
      Compiled whole = compiles_.Whole(group.rules, /*is_for_mixing=*/true);
      if (!whole.is_done()) return Mixed{std::move(whole.facts), {std::move(whole.verdict)}};
      KILN_TRY(TakeKernels(group, *whole.facts.record));
      if (mixed_.verdicts.empty()) mixed_.facts = std::move(whole.facts);
      mixed_.verdicts.push_back(std::move(whole.verdict));
    }
    const bool has_command = compiles_.request().goal.command.has_value();
    Record record = *mixed_.facts.record;
    record.ptx_of_cubin.clear();
    if (record.contents.format == Format::kPtx && modules_.size() == 1) {
      record.contents.image = modules_[0];
    } else {
      KILN_TRY(Compiled last, has_command ? RunCommand() : Assemble(record));
      if (last.is_interrupted()) return Mixed{std::move(last.facts), {std::move(last.verdict)}};
      if (!last.is_done()) {
        return Invalid("{}", ReplaceAll(FirstLines(last.facts.error.message), "\n", " "));
      }
      KILN_TRY(CheckCaps(last.facts.record->contents.image));
      TakeImage(last.facts.record->contents, has_command, record.contents);
      mixed_.verdicts.push_back(std::move(last.verdict));
    }
    for (const KernelGroup& group : groups_) AddToPolicyText(group, record.contents.policy);
    mixed_.facts.record = std::make_shared<const Record>(std::move(record));
    return std::move(mixed_);
  }

 private:
  Status TakeKernels(const KernelGroup& group, const Record& record) {
    const Strings modules = Split(record.ptx_of_cubin, kPtxSeparator);
    if (modules.empty()) {
      return Invalid("the route {} does not make it as a whole program from PTX",
                     Join(record.contents.route, " -> "));
    }
    if (modules_.empty()) {
      modules_ = modules;
      return {};
    }
    if (modules.size() != modules_.size()) return Invalid("its archs differ between the policies");
    for (size_t i = 0; i < modules.size(); ++i) {
      KILN_TRY(modules_[i], ReplaceKernels(modules_[i], modules[i], &group.kernels));
    }
    return {};
  }

  // ptxas gets the options that the first group's last step had, less those that the PTX now holds.
  Result<Compiled> Assemble(const Record& first) {
    const auto last =
        std::ranges::find(first.steps.rbegin(), first.steps.rend(), true, &StepFacts::is_on_route);
    const OptionTable& table = *compiles_.policy().table;
    KILN_TRY(const CallPolicy own, compiles_.policy().With(groups_[0].rules));
    KILN_TRY(const Policy seen, Policy::Merge(table, own.settings.list, last->scope));
    Settings settings = {.list = {Forced(option::kAssembler, {"ptxas"})}};
    for (const OptionSpec* spec : table.All()) {
      const bool is_for_earlier_step =
          spec->name == option::kExtraOptions && last->backend != "ptxas";
      if (seen.IsSet(spec->name) && !spec->Is(kOfKernel) && !spec->Is(kOfRoute) &&
          !is_for_earlier_step) {
        settings.list.push_back(Forced({spec->name.c_str()}, seen.List(spec->name)));
      }
    }
    KILN_TRY(const CallPolicy policy, CallPolicy::Create(table, std::move(settings)));
    Request request = compiles_.request();
    request.sources = SourceList({Source::Ptx(modules_[0], request.sources.view()[0].name)});
    request.goal = {.arch = request.goal.arch};
    request.settled.clear();
    return compiles_.Run(request, policy);
  }

  // The program's command runs once more, and gets the mixed modules in place of its own.
  Result<Compiled> RunCommand() {
    std::vector<Setting> settings = groups_[0].rules;
    settings.push_back(Forced(option::kFma, {"true"}));
    // Any cap takes the program's own flag out of the command, and an empty one then sets none.
    settings.push_back(Forced(option::kMaxRegisterCount, {"255"}));
    KILN_TRY(const CallPolicy for_command, compiles_.policy().With(settings));
    KILN_TRY(Request request, compiles_.RequestUnder(for_command));
    settings.back().values.clear();
    KILN_TRY(const CallPolicy policy, compiles_.policy().With(settings));
    std::vector<Source> sources = {request.sources.view()[0]};
    for (const std::string& module : modules_) sources.push_back(Source::Ptx(module, "mixed.ptx"));
    request.sources = SourceList(std::move(sources));
    request.settled.clear();
    return compiles_.Run(request, policy);
  }

  Status CheckCaps(std::string_view image) const {
    const auto kernels = KernelsOf(image, {}, {}, compiles_.policy());
    for (const NamedKernel& kernel : kernels.value_or(std::vector<NamedKernel>())) {
      for (const KernelGroup& group : groups_) {
        const std::optional<int64_t> cap = group.policy.Get(option::kMaxRegisterCount);
        if (cap && kernel.registers > *cap && !PassesRegisterFlagAsItIs(group.policy) &&
            group.kernels.contains(StableSymbol(kernel.name))) {
          return Invalid("{} cannot be held to {} registers by itself", kernel.ReadableName(),
                         *cap);
        }
      }
    }
    return {};
  }

  static void TakeImage(const Artifact::Contents& last, bool has_whole_log,
                        Artifact::Contents& contents) {
    std::vector<KernelInfo> kernels = last.kernels;
    for (KernelInfo& kernel : kernels) {
      const KernelInfo* typed = FindBySymbol(contents.kernels, kernel.name);
      if (typed != nullptr) kernel.types = typed->types;
    }
    contents.kernels = std::move(kernels);
    contents.image = last.image;
    contents.log = has_whole_log ? last.log : JoinLogs(contents.log, last.log);
    if (!Contains(contents.route, last.route.back())) contents.route.push_back(last.route.back());
  }

  void AddToPolicyText(const KernelGroup& group, std::string& text) const {
    for (const Setting& rule : group.rules) {
      const OptionSpec& spec = *compiles_.policy().table->Find(rule.name);
      const std::string line = Fmt("{} = {}\n", rule.FullName(), ShowValue(spec, rule.values));
      if (!Contains(text, line)) text += line;
    }
  }

  const std::vector<KernelGroup>& groups_;
  Compiles& compiles_;
  Strings modules_;  // One for each arch.
  Mixed mixed_;      // Its facts are at first those of the first group.
};

}  // namespace

Result<Mixed> Mix(const std::vector<KernelGroup>& groups, Compiles& compiles) {
  return Mixer(groups, compiles).Run();
}

}  // namespace kiln
