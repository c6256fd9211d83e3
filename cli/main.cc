#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln::cli {
namespace {

// `bazel run` starts a program in its runfiles, where the user's relative paths mean nothing.
void ReturnToUsersFolder() {
  const std::string folder = Variable(CurrentEnvironment(), "BUILD_WORKING_DIRECTORY");
  if (!folder.empty() && Contains(CurrentFolder(), "/kiln.runfiles/")) {
    std::ignore = ChangeFolder(folder);
  }
}

// Otherwise the first file that Kiln opens would take a closed stream's number, and get its text.
// For the command of `kiln exec`, the stream is closed again.
void FillClosedStreams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

int RunCommand(int count, char** words) {
  Arguments arguments;
  if (const std::optional<int> status = ParseArguments(count, words, arguments)) return *status;
  ReturnToUsersFolder();
  const std::map<std::string, Result<int> (*)(const Arguments&)> commands = {
      {"compile", Compile},   {"link", Link},
      {"explain", Explain},   {"inspect", Inspect},
      {"run", Run},           {"backends", Backends},
      {"doctor", Doctor},     {"options", ListOptions},
      {"cache", ManageCache}, {"exec", Exec},
      {"warm", Warm},         {"report", ReportOnLog},
      {"bundle", MakeBundle}, {"bisect", Bisect}};
  const Result<int> status = commands.at(arguments.command)(arguments);
  if (!status) return Report(status.error());
  if (*status != 0 || IsOneOf(arguments.command, "exec warm bisect")) return *status;
  const Result<Strings> unmatched = CheckRules();
  if (!unmatched) return Report(unmatched.error());
  for (const std::string& text : *unmatched) PrintDiagnostic(Fmt("warning: {}\n", text));
  return 0;
}

int Main(int count, char** words) {
  FillClosedStreams();
  const int status = RunCommand(count, words);
  return OutputStatus() ? status : std::max(status, Report(OutputStatus().error()));
}

}  // namespace
}  // namespace kiln::cli

int main(int count, char** words) { return kiln::cli::Main(count, words); }
