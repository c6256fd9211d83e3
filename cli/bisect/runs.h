// Runs the command of `kiln bisect` under `kiln exec`, and keeps a journal of the verdicts, from
// which an interrupted search goes on.
#pragma once

#include <map>
#include <optional>

#include "kiln/codegen/log/request_log.h"
#include "kiln/config/option.h"
#include "kiln/support/file_lock.h"

namespace kiln::cli {

struct Trial {
  std::string title;  // For the line of progress.
  std::string rules;  // As `RulesText` gives them.
  Options options;    // For all kernels.
  // A trial with a name runs even if an equal one has run, and keeps its files under that name.
  std::string name;
  // No cache of the program's own may answer, so that the log has every kernel.
  bool sees_every_compile = false;
};

struct RunVerdict {
  bool operator==(const RunVerdict&) const = default;
  std::string ToString() const;
  void Fields(auto& archive) { archive(ending, output); }

  std::string ending;  // Such as "exited with status 1".
  std::string output;  // A digest, where the output counts.
};

class Runs {
 public:
  struct Config {
    Strings command;
    std::string folder;       // For the journal and for what the runs leave.
    std::string config_file;  // The user's, which each trial's rules extend; or empty.
    std::string identity;     // A journal that has another is of another search.
    bool compares_output = false;
  };

  static Result<Runs> Open(Config config);

  // It fails with kCancelled once SIGINT or SIGTERM has come.
  Result<RunVerdict> Run(const Trial& trial);
  // A file of the trial with this name. The `ending` is "log", "out" or "err".
  std::string PathOf(std::string_view name, std::string_view ending) const;
  std::vector<LogLine> LogOf(std::string_view name) const;
  // Removes the journal, so that the next search starts afresh.
  void Finish() const;

  size_t count() const { return verdicts_.size(); }
  // The signal that has come, or 0.
  static int interruption();

 private:
  Result<RunVerdict> Execute(const Trial& trial) const;

  Config config_;
  std::optional<FileLock> lock_;
  std::map<std::string, RunVerdict> verdicts_;  // By a digest of the trial.
};

}  // namespace kiln::cli
