#include "kiln/backends/nvcc/plan/plan.h"

#include <algorithm>

#include "kiln/backends/nvcc/plan/host_compiler.h"
#include "kiln/config/flags.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"

namespace kiln::nvcc {
namespace {

// A temporary file is called like tmpxft_00005d8f_00000000-6_STEM.ptx, with nvcc's process number.
constexpr std::string_view kTemporaryStart = "tmpxft_";
constexpr std::string_view kDependencyStep = "-- Filter Dependencies -- > ";

// Whether a shell would do more with the line than split it into words.
bool NeedsShell(std::string_view line) {
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool starts_word = i == 0 || IsSpace(line[i - 1]);
    if (c == '\\' && quote != '\'') {
      ++i;
    } else if ((c == '"' || c == '\'') && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : '\0';
    } else if ((quote != '\'' && (c == '$' || c == '`')) ||
               (quote == 0 && Contains(starts_word ? ";&|<>()*?[{~#" : ";&|<>()*?[{", {&c, 1}))) {
      return true;
    }
  }
  return false;
}

Command::Kind KindOf(const Strings& words) {
  const std::string program = NameOf(words[0]);
  if (program == "cudafe++") return Command::kHostFrontEnd;
  if (program == "cicc") return Command::kDeviceFrontEnd;
  if (program == "ptxas") return Command::kAssembler;
  if (program == "fatbinary") return Command::kFatbinary;
  // Both end with their input, "-o" and their output.
  if (words.size() < 5 || words[words.size() - 2] != "-o") return Command::kOther;
  if (words.back().ends_with(".ii") && Contains(words, "-E")) return Command::kPreprocessor;
  const bool reads_front_ends_output = words[words.size() - 3].ends_with(".cudafe1.cpp");
  return reads_front_ends_output && Contains(words, "-c") ? Command::kHostCompiler
                                                          : Command::kOther;
}

// `line` is one of nvcc's, without its "#$ ".
void AddLine(std::string_view line, Plan& plan) {
  const size_t end = std::ranges::find_if_not(line, IsWordCharacter) - line.begin();
  if (line.substr(end).starts_with('=')) {
    plan.environment[std::string(line.substr(0, end))] = line.substr(end + 1);
    return;
  }
  if (line.starts_with(kDependencyStep)) {
    plan.dependency_file = line.substr(kDependencyStep.size());
    return;
  }
  constexpr std::string_view kCicc = "\"$CICC_PATH/cicc\"";
  const bool is_cicc = line.starts_with(kCicc);
  const std::string_view rest = is_cicc ? line.substr(kCicc.size()) : line;
  Result<Strings> words = ShellSplit(rest);
  if (!words || NeedsShell(rest)) plan.obstacle = "a shell would act on one of nvcc's commands";
  if (!words) words = Split(rest, " ");
  if (words->empty() || words->front() == "rm") return;
  if (is_cicc) words->insert(words->begin(), Variable(plan.environment, "CICC_PATH") + "/cicc");
  plan.commands.push_back({KindOf(*words), std::move(*words)});
}

// Finds the source and the output, and returns the obstacle if there is one.
std::string CheckCommands(Plan& plan) {
  Strings sources, outputs;
  for (const Command& command : plan.commands) {
    if (command.IsFrontEnd()) sources.push_back(command.ValueOf("--orig_src_file_name"));
    for (const char* flag : {"-o", "-olto", "--create"}) {
      const std::string file = command.ValueOf(flag);
      if (!file.empty() && !NameOf(file).starts_with(kTemporaryStart)) outputs.push_back(file);
    }
  }
  if (!sources.empty()) plan.source = sources[0];
  if (!outputs.empty()) plan.output = outputs.back();
  if (plan.Find(Command::kDeviceFrontEnd) == nullptr) return "its input is not CUDA source";
  if (std::ranges::count(sources, plan.source) != std::ssize(sources)) {
    return "it has several sources";
  }
  if (const Command* other = plan.Find(Command::kOther)) {
    return Fmt("it also links, or has another step that runs {}", NameOf(other->words[0]));
  }
  if (outputs.size() != 1 || plan.Find(Command::kPreprocessor) == nullptr) {
    return "it makes more than one file";
  }
  for (const Command& command : plan.commands) {
    if (command.kind != Command::kPreprocessor && command.kind != Command::kHostCompiler) continue;
    if (const std::string flag = FirstUnclearHostFlag(command); !flag.empty()) {
      return Fmt("the host compiler's flag {} may read or write other files", flag);
    }
  }
  return "";
}

}  // namespace

std::string Command::ValueOf(std::string_view flag) const {
  for (size_t i = words.size(); i-- > 1;) {
    if (words[i - 1] == flag) return words[i];
    const bool is_joined = words[i].starts_with(flag) && words[i][flag.size()] == '=';
    if (is_joined) return words[i].substr(flag.size() + 1);
  }
  return "";
}

void Command::SetValue(std::string_view flag, const std::string& value) {
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == flag) words[i] = value;
    if (words[i].starts_with(Fmt("{}=", flag))) words[i] = Fmt("{}={}", flag, value);
  }
}

Result<Plan> Plan::Ask(const Strings& arguments, const Environment& environment,
                       const std::string& folder) {
  Strings asked;
  std::string obstacle;
  for (const GivenFlag& flag : ReadFlags(arguments, Tool::kNvcc)) {
    // That flag changes only how nvcc runs the commands.
    if (flag.name != "threads" || !ParseInteger(flag.value.value_or(""))) Append(asked, flag.words);
    if (flag.Is(kActsBeyondPlan) || Contains(Join(flag.words, ""), "\n")) {
      obstacle = Fmt("nvcc's plan does not show all that {} does", flag.words[0]);
    }
  }
  asked.insert(asked.begin() + 1, "--dryrun");
  KILN_TRY(const std::string listing, RunProgram({asked, environment, folder}));
  Plan plan = Parse(listing, environment);
  if (!obstacle.empty()) plan.obstacle = obstacle;
  return plan;
}

Plan Plan::Parse(std::string_view listing, const Environment& environment) {
  Plan plan = {.environment = environment};
  for (const std::string_view line : Lines(listing)) {
    if (line.starts_with("#$ ")) {
      AddLine(line.substr(3, line.find('\n') - 3), plan);
    } else {
      plan.messages += line;
    }
  }
  if (std::string obstacle = CheckCommands(plan); plan.obstacle.empty()) {
    plan.obstacle = std::move(obstacle);
  }
  return plan;
}

const Command* Plan::Find(Command::Kind kind) const {
  const auto found = std::ranges::find(commands, kind, &Command::kind);
  return found != commands.end() ? &*found : nullptr;
}

void Plan::MoveFiles(const std::string& folder, bool keeps_names) {
  const std::string first = Find(Command::kPreprocessor)->words.back();
  const std::string old_folder = first.substr(0, first.rfind('/') + 1);
  const std::string old_start = NameOf(first).substr(0, NameOf(first).find('-') + 1);
  const std::string old_path_start = old_folder + old_start;
  const std::string stem = StemOf(source);
  const std::string moved_output = JoinPath(folder, kOutputName);
  for (Command& command : commands) {
    for (const char* flag : {"-o", "-olto", "--create"}) {
      if (command.ValueOf(flag) == output) command.SetValue(flag, moved_output);
    }
    // nvcc has ptxas check the PTX that is its output.
    if (command.kind == Command::kAssembler)
      std::ranges::replace(command.words, output, moved_output);
    for (std::string& word : command.words) {
      word = ReplaceAll(word, old_path_start, JoinPath(folder, old_start));
      const size_t at = word.find(old_start);
      if (keeps_names || at == std::string::npos) continue;
      const size_t stem_at = word.find('_', at + old_start.size()) + 1;
      if (word.substr(stem_at).starts_with(stem)) word.replace(stem_at, stem.size(), "source");
      word.replace(at, old_start.size(), Fmt("{}00000000_00000000-", kTemporaryStart));
    }
  }
  output = moved_output;
}

}  // namespace kiln::nvcc
