#include "kiln/codegen/request/key.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/codegen/job/encoding.h"
#include "kiln/codegen/paths/path_map.h"
#include "kiln/config/flags.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

Strings WithoutPaths(const OptionSpec& spec, Strings values, Strings& roots) {
  if (spec.type == OptionType::kFlags) return kiln::WithoutPaths(values, roots);
  const bool names_file = spec.type == OptionType::kPath || spec.name == option::kPreInclude;
  for (std::string& value : values) {
    if (spec.type == OptionType::kPaths) value = WithoutFolder(value, roots);
    if (names_file) value = WithoutFolderOfFile(value, roots);
  }
  return values;
}

// A bundle asks for a cubin by name, and a plain compile gets one without asking.
uint64_t OutputOf(const Goal& goal) {
  const bool is_usual =
      goal.output == Format::kCubin && !goal.arch_is_of_device && goal.arch.starts_with("sm_");
  return goal.output && !is_usual ? static_cast<uint64_t>(*goal.output) : 0;
}

// Triton's PTX ends with the path of the kernel's Python file.
std::string_view DebugTailOf(const Source& source) {
  return source.format == Format::kPtx ? DebugTail(source.bytes) : std::string_view();
}

Digest InputOf(const Job& job) {
  Hasher hasher;
  hasher.Add(kEncodingVersion);
  for (const Source& source : job.sources) {
    const std::string_view bytes = source.bytes;
    hasher.Add(static_cast<uint64_t>(source.format));
    hasher.Add(bytes.substr(0, bytes.size() - DebugTailOf(source).size()));
    hasher.Add(source.headers.size()).Add(source.name_expressions.size());
    for (const auto& [name, text] : source.headers) hasher.Add(name).Add(text);
    for (const std::string& expression : source.name_expressions) hasher.Add(expression);
  }
  return hasher.digest();
}

// Only a compile of source writes its working folder into debug information.
bool HasDebugFlag(const Job& job) {
  const auto is_debug = [](const std::string& word) {
    return IsDebugFlag(word) || IsOneOf(word, "-generate-line-info --generate-line-info");
  };
  return job.goal.command && job.sources[0].format == Format::kCuda &&
         std::ranges::any_of(job.goal.command->view, is_debug);
}

// The sources' names, and then what the tool of a program's own command sees.
std::vector<Trait> TraitsWithPaths(const Job& job, Strings& roots) {
  std::vector<Trait> traits = {{"the source's name"}};
  for (const Source& source : job.sources) {
    traits[0].words.push_back(WithoutFolderOfFile(source.name, roots));
  }
  if (const std::optional<ToolCommand>& command = job.goal.command) {
    traits.push_back(
        {Fmt("what {} runs", command->backend), kiln::WithoutPaths(command->view, roots)});
    Append(traits.back().words, command->options);
  }
  return traits;
}

Description Describe(const KeyPart& tools, const KeyPart& policy, const Job& job) {
  const Goal& goal = job.goal;
  Description description = {.input = InputOf(job)};
  Placement& placement = description.placement;
  placement.roots = tools.roots;
  Append(placement.roots, policy.roots);
  std::vector<Trait>& traits = description.traits = TraitsWithPaths(job, placement.roots);
  traits.push_back({"the arch", {goal.arch + (goal.arch_is_of_device ? " of the device" : "")}});
  traits.push_back(
      {"the output", {OutputOf(goal) != 0 ? FormatName(*goal.output) : "the default"}});
  if (goal.is_link) traits.push_back({"the kind of call", {"link"}});
  if (goal.is_for_mixing) traits.push_back({"the module", {"rules for some of its kernels"}});
  for (const KeyPart* part : {&policy, &tools}) {
    traits.insert(traits.end(), part->traits.begin(), part->traits.end());
  }

  for (const std::string& root : placement.roots) {
    placement.real_roots.push_back(Stat(root) ? RealPath(root) : "");
  }
  for (const Source& source : job.sources) {
    placement.source_paths.push_back(goal.command ? RealPath(JoinPath(job.folder, source.name))
                                                  : source.name);
    const std::string_view tail = Trim(DebugTailOf(source));
    const Strings pieces = Split(tail.substr(0, tail.find('\n')), "\"");
    placement.debug_tails.push_back(
        Fmt("{}\n{}", pieces.size() > 1 ? pieces[1] : "none", Hash(tail).Hex()));
  }
  if (job.embeds_folder) placement.folder = job.folder;
  return description;
}

}  // namespace

KeyPart::KeyPart(std::vector<Trait> all_traits, Strings all_roots)
    : traits(std::move(all_traits)),
      roots(std::move(all_roots)),
      digest(Hash(Encode(traits, roots.size()))),
      place(Hash(Encode(roots))) {}

KeyPart KeyPart::Of(const OptionTable& table, const std::vector<Setting>& settings,
                    const Policy& merged) {
  std::vector<Trait> traits;
  Strings roots;
  for (const OptionSpec* spec : table.All()) {
    // The job's goal has the arch.
    if (spec->Is(kInKey) ||
        (spec->ChangesOutput() && merged.IsSet(spec->name) && spec->name != option::kArch)) {
      traits.push_back(
          {"the option " + spec->name, WithoutPaths(*spec, merged.List(spec->name), roots)});
    }
  }
  if (PassesRegisterFlagAsItIs(merged))
    traits.push_back({"the register cap", {"nvcc's own meaning"}});
  // What a backend's own settings come to depends on the route, and on their order among the rest.
  if (std::ranges::any_of(settings, [](const Setting& each) { return !each.backend.empty(); })) {
    Trait& all = traits.emplace_back(Trait{"the list of settings"});
    for (const Setting& setting : settings) {
      const OptionSpec& spec = *table.Find(setting.name);
      if (!spec.ChangesOutput() || spec.name == option::kArch) continue;
      all.words.push_back(
          Fmt("{}:{}.{}:{}", setting.Rank(), setting.backend, setting.name, setting.values.size()));
      Append(all.words, WithoutPaths(spec, setting.values, roots));
    }
  }
  return {std::move(traits), std::move(roots)};
}

void AddKey(const KeyPart& tools, const KeyPart& policy, bool embeds_folder, Job& job) {
  const Goal& goal = job.goal;
  Hasher key, place;
  key.Add(InputOf(job)).Add(tools.digest).Add(policy.digest).Add(goal.arch);
  key.Add((OutputOf(goal) * 8) + (goal.arch_is_of_device ? 1 : 0) + (goal.is_link ? 2 : 0) +
          (goal.is_for_mixing ? 4 : 0));
  place.Add(tools.place).Add(policy.place);
  for (const Source& source : job.sources) place.Add(DebugTailOf(source));
  job.embeds_folder = embeds_folder || HasDebugFlag(job);
  if (job.embeds_folder) place.Add(job.folder);
  // Most requests have one relative name, and a hit is too quick to spend time on lists.
  if (!goal.command && job.sources.size() == 1 && !job.sources[0].name.starts_with('/')) {
    key.Add(job.sources[0].name);
  } else {
    Strings roots;
    key.Add(Encode(TraitsWithPaths(job, roots)));
    place.Add(Encode(roots));
  }
  job.key = key.digest();
  job.place = place.digest();
  job.describe = [&tools, &policy](const Job& each) { return Describe(tools, policy, each); };
}

}  // namespace kiln
