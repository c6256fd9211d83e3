// Runs in nvcc or ptxas before its main function, and ends that process if Kiln takes the call.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "build_folder.h"
#include "kiln/exec/client_interface.h"
#include "kiln/support/file.h"
#include "offer.h"

namespace kiln::exec {
namespace {

// A hook sets this too, for a call that it has offered to Kiln already.
constexpr const char* kOfferedVariable = "KILN_EXEC_OFFERED";

// NOLINTBEGIN(concurrency-mt-unsafe): the process has one thread.

// Returns if the tool is to go on with its own arguments.
void ContinueAsTool(const ToolResult& result) {
  if (result.arguments.empty()) return;
  setenv(kOfferedVariable, "1", 1);
  // The new arguments hold what these said.
  unsetenv("NVCC_PREPEND_FLAGS");
  unsetenv("NVCC_APPEND_FLAGS");
  std::vector<const char*> words = Pointers(result.arguments);
  words.push_back(nullptr);
  execv(words[0], const_cast<char* const*>(words.data()));
  PrintError({ToolResult::Ending::kFailed, SystemError("run", words[0])});
  _exit(1);
}

// The tool goes on in a child, so that this process can tell the log how long it took, and can mark
// the output as one that has the user's options.
void RunAndTime(const ToolResult& result) {
  const BypassTimer timer(result);
  const pid_t child = fork();
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (child <= 0) return ContinueAsTool(result);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) _exit(1);
  timer.Report();
  for (size_t i = 1; status == 0 && i < result.arguments.size(); ++i) {
    if (IsOneOf(result.arguments[i - 1], "-o --output-file"))
      MarkObject(result.arguments[i], result);
  }
  if (WIFSIGNALED(status)) std::ignore = raise(WTERMSIG(status));
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

void TakeOver(ToolCall call) {
  if (getenv(kOfferedVariable) != nullptr) {
    unsetenv(kOfferedVariable);
    return;
  }
  // A process that ignores SIGCHLD cannot learn how its child ended.
  struct sigaction on_child = {};
  sigaction(SIGCHLD, nullptr, &on_child);
  const bool can_wait = call.reports_end = on_child.sa_handler != SIG_IGN;
  const ToolResult result = Offer(std::move(call));
  if (PrintError(result)) _exit(1);
  if (result.ending == ToolResult::Ending::kDone) {
    MarkObject(result.files.back().name, result);
    std::ignore = WriteAll(STDERR_FILENO, result.log, "");
    _exit(0);
  }
  result.bypass || (can_wait && !result.arguments.empty()) ? RunAndTime(result)
                                                           : ContinueAsTool(result);
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace kiln::exec

void kiln_client_program(int is_nvcc, const char* path, int count, char** words) {
  if (count < 2) return;
  kiln::exec::TakeOver({.tool = is_nvcc != 0 ? kiln::Tool::kNvcc : kiln::Tool::kPtxas,
                        .path = path,
                        .arguments = {words + 1, words + count}});
}
