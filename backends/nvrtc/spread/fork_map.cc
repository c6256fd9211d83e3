#include "kiln/backends/nvrtc/spread/fork_map.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>

#include "kiln/support/file.h"
#include "kiln/support/process.h"

namespace kiln::nvrtc {

std::optional<Strings> ForkMap(size_t count, size_t at_once,
                               const std::function<std::optional<std::string>(size_t)>& work) {
  Strings results(count);
  std::map<pid_t, std::pair<size_t, Descriptor>> running;
  bool failed = false;
  for (size_t next = 0; (next < count && !failed) || !running.empty();) {
    if (next < count && !failed && running.size() < at_once) {
      Descriptor output(memfd_create("kiln-part", MFD_CLOEXEC));
      const pid_t child = output ? fork() : -1;
      if (child == 0) {
        const std::optional<std::string> result = work(next);
        _exit(result && WriteAll(output.get(), *result, "the result") ? 0 : 1);
      }
      failed = child < 0;
      if (!failed) running[child] = {next++, std::move(output)};
      continue;
    }
    int status = 0;
    const pid_t child = waitpid(-1, &status, 0);
    if (child < 0 && errno != EINTR) return std::nullopt;
    if (const auto done = running.extract(child)) {
      failed = failed || status != 0;
      results[done.mapped().first] = CapturedOutput(done.mapped().second.get(), SIZE_MAX);
    }
  }
  return failed ? std::nullopt : std::optional(std::move(results));
}

}  // namespace kiln::nvrtc
