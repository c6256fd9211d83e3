#include "kiln/backends/nvcc/commands.h"

#include <algorithm>

#include "kiln/backends/common/programs.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln::nvcc {

Result<Commands> ListCommands(const Step& step, Strings arguments, const Environment& environment) {
  arguments.emplace_back("--dryrun");
  KILN_TRY(const std::string listing, RunTool(step, arguments, environment, ""));
  Commands commands = {.environment = environment};
  for (std::string_view line : Lines(listing)) {
    commands.has_messages = commands.has_messages || !line.starts_with("#$ ");
    if (!line.starts_with("#$ ")) continue;
    line = Trim(line.substr(3));
    const size_t end = std::ranges::find_if_not(line, IsWordCharacter) - line.begin();
    if (line.substr(end).starts_with('=')) {
      commands.environment[std::string(line.substr(0, end))] = line.substr(end + 1);
      continue;
    }
    KILN_TRY(Strings words, ShellSplit(line));
    if (words.empty()) continue;
    words[0] = ReplaceAll(words[0], "$CICC_PATH", Variable(commands.environment, "CICC_PATH"));
    commands.lines.push_back(std::move(words));
  }
  return commands;
}

std::string FindProgram(const Step& step, const std::string& name, const Environment& environment) {
  if (Contains(name, "/")) return IsFile(name) ? name : "";
  for (const std::string& folder : Split(Variable(environment, "PATH"), ":")) {
    std::string path = JoinPath(folder, name);
    const auto status = Stat(path);
    if (status && status->is_file && (status->permissions & 0111) != 0) return path;
    step.Report(status ? KILN_REPORT_READ : KILN_REPORT_ABSENT, path);
  }
  return "";
}

void ReportPrograms(const Step& step, const Commands& commands) {
  const std::string profile = JoinPath(Variable(commands.environment, "_HERE_"), "nvcc.profile");
  step.Report(Stat(profile) ? KILN_REPORT_READ : KILN_REPORT_ABSENT, profile);
  for (const Strings& words : commands.lines) {
    const std::string program = FindProgram(step, words[0], commands.environment);
    if (program.empty()) continue;
    step.Report(KILN_REPORT_READ, program);
    if (!Contains(words, "-E")) continue;
    // This sees through wrappers such as ccache. Clang has no such program, and prints the name.
    const Result<std::string> said =
        RunTool(step, {program, "-print-prog-name=cc1plus"}, commands.environment, "");
    const std::string preprocessor(said ? Trim(*said) : "");
    if (preprocessor.starts_with('/')) step.Report(KILN_REPORT_READ, preprocessor);
  }
}

}  // namespace kiln::nvcc
