// One compile or link, and the interface of whatever runs it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "kiln/codegen/job/facts.h"
#include "kiln/codegen/source.h"

namespace kiln {

// A program's own command line, which a backend runs as it is, on the program's own file.
struct ToolCommand {
  std::string backend;
  Strings arguments;  // The first is the tool's path. The policy has been applied to the rest.
  Strings variables;  // As NAME=VALUE.
  Strings options;    // The names of those that the arguments put into effect.
  // What the tool says that it would run and search. It stands for the fields above in a key.
  Strings view;
};

// What a call asks for, besides its policy and sources.
struct Goal {
  std::string arch;
  bool arch_is_of_device = false;  // Nobody named it, so PTX may stand in for a cubin.
  std::optional<Format> output;
  bool is_link = false;
  std::optional<ToolCommand> command;  // Any sources after its first are as in `kiln_step`.
  // The record is to have `ptx_of_cubin`, in a form that needs no flag for arithmetic or registers.
  bool is_for_mixing = false;
};

// When a caller stops waiting.
struct Deadline {
  using Clock = std::chrono::steady_clock;

  std::chrono::milliseconds timeout{0};  // 0 for none.
  Clock::time_point start;
  std::stop_token stop;
  std::function<void()> on_wait;

  Clock::time_point end() const {
    return timeout.count() > 0 ? start + timeout : Clock::time_point::max();
  }
  bool HasPassed() const { return stop.stop_requested() || Clock::now() > end(); }
  // The same for a thread that has been waiting, which first calls `on_wait`.
  bool Poll() const {
    if (on_wait) on_wait();
    return HasPassed();
  }
};

// One thing that a key covers, by a name for messages.
struct Trait {
  std::string name;
  Strings words;
  bool is_opaque = false;  // Its words are digests.

  bool operator==(const Trait&) const = default;
  void Fields(auto& archive) { archive(name, words, is_opaque); }
};

// The paths that a key leaves out.
struct Placement {
  Strings roots;       // See codegen/paths/path_map.h.
  Strings real_roots;  // With links resolved. Empty for one that does not exist.
  Strings source_paths;
  std::string folder;   // The working folder, if the output holds it.
  Strings debug_tails;  // Of each source that is PTX: its first `.file`, and a digest of the rest.
};

// A job's key in full, which only a miss and a moved result need.
struct Description {
  Digest input;  // Of the sources' texts alone.
  std::vector<Trait> traits;
  Placement placement;
};

// Where a program runs its tools one after another, an option may be another tool's to honour. This
// says that one is not reported as without effect, and what else is to be said of it.
struct SettledOption {
  std::string name;
  std::string value;      // Empty for any.
  std::string unreached;  // What the program has decided against it, if anything.
};

// The sources and settings belong to the caller.
struct Job {
  std::span<const Source> sources;  // With none, the job lists the backends.
  std::span<const Setting> settings;
  Goal goal;
  // The caller's working folder; empty for the calling thread's, which spares a hit a system call.
  std::string folder;

  // These change no output.
  std::string dump_folder;  // For a reproducer; empty for none.
  std::string work_dir;     // As in `kiln_step`; empty for none.
  bool work_dir_lasts = false;
  bool may_wait = true;  // If not, the job may end as busy instead of waiting for another's work.
  bool is_background = false;    // It warms the cache, so any other job goes first.
  Strings crashed;               // Backends that took a worker down with this job.
  bool shortcut_failed = false;  // One took a worker down with this job, or ran short of memory.

  // These stay in the host.
  std::optional<Digest> key;  // Without one, the cache is bypassed.
  Digest place;               // Of its placement.
  std::function<Description(const Job&)> describe;
  std::span<const SettledOption> settled;
  bool embeds_folder = false;
  bool ignores_paths = false;
  bool refuses_miss = false;
  uint64_t memory_limit = 0;  // 0 for none.
  Deadline deadline;

  // For messages.
  std::string Name() const;
  // The error of a job whose deadline passed during `activity`, such as "nvrtc".
  Error Interrupted(std::string_view activity) const;
};

// The cache, the pool of workers and the executor each implement this, and wrap the next.
class JobRunner {
 public:
  virtual ~JobRunner() = default;
  // Thread-safe. Every fault is in the facts.
  virtual Facts Run(Job job) = 0;
};

}  // namespace kiln
