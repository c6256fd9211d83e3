// What happened when a job ran. Facts do not say where an option came from or what to tell the
// user, so the same stored ones serve every caller.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kiln/backends/host/declaration.h"
#include "kiln/config/setting.h"
#include "kiln/support/file_set.h"
#include "kiln/support/variable_set.h"

namespace kiln {

// How a step or a whole job ends.
enum class Ending : uint8_t {
  kDone,
  kFailed,
  kDeclined,  // Another must take the input: another backend, or for a job the program's own tool.
  kBusy,      // Another is doing work that this needs, and the caller cannot wait. Try again later.
};

// Why a backend was tried.
enum class Selection : uint8_t {
  kFirstChoice,
  kNextChoice,
  kBackendOption,
  kAssemblerOption,
  kRetry,
  kPreparer
};

struct UsedOption {
  std::string name;
  Strings values;
};

// Null if the list does not have it.
const UsedOption* FindUsed(const std::vector<UsedOption>& options, std::string_view name);

struct IgnoredOption {
  std::string name;
  std::string item;  // Words of a list; empty for the whole option.
  std::string reason;
};

struct StepFacts {
  std::string backend;
  Selection selection = Selection::kFirstChoice;
  std::string on_behalf_of;  // The backend whose failure it retries, or for which it prepares.
  std::optional<uint32_t> source;  // Which of the job's; none for a step that takes them all.
  Scope scope;
  std::string input;  // "a.cu (CUDA source)"
  Format output = Format::kCubin;

  Ending ending = Ending::kFailed;
  std::string trouble;       // Why it is not done.
  bool is_on_route = false;  // Its output was used, or its failure is the job's.
  std::string flags;  // With a NUL between two. A hit then decodes one string instead of dozens.
  Strings notes;
  // With the values that it used. Options that nobody set are left out, unless they must hold from
  // the first step.
  std::vector<UsedOption> honoured;
  std::vector<IgnoredOption> ignored;
  Strings approximations;
  std::string withheld_variables;  // Space-separated, set or not.
  Strings warnings;                // A plugin's own sentences.
};

struct SourceFacts {
  std::string name;
  Format format = Format::kCuda;
};

struct BackendFacts {
  Declaration declaration;
  bool is_available = false;
  std::string status;  // Its version, or what is missing.
};

// All that a cache hit repeats.
struct Record {
  Artifact::Contents contents;  // After a failure, only its route.
  std::string ptx_of_cubin;     // As KILN_REPORT_PTX_OF_CUBIN has it, or empty.
  Strings included;             // As KILN_REPORT_INCLUDED has them.
  Format output = Format::kCubin;
  std::vector<SourceFacts> sources;
  std::vector<StepFacts> steps;
  std::vector<UsedOption> honoured_by_route;  // Options such as `backend` and the register cap.
  Strings able_backends;  // If the named `backend` is not on the route, those that could have been.
  Strings warnings;       // Of the route as a whole.
  double seconds = 0;     // That its steps took, and that a cache hit saves.
  bool device_is_too_new = false;      // So the output is PTX of an older arch.
  std::vector<BackendFacts> backends;  // Of a job with no sources.
};

// What a record holds for, besides its job's key.
struct Dependencies {
  FileSet own_files;
  FileSet toolkit_files;
  VariableSet variables;
};

struct TakenShortcut {
  std::string name;
  std::optional<int64_t> saved_ms;  // Its backend's estimate.
};

struct CacheTrouble {
  std::string store;
  std::string cause;
};

struct Facts {
  static Facts Failure(Error error) { return {.error = std::move(error)}; }

  Ending ending = Ending::kFailed;
  Error error;                           // Of a failure, or why the job was declined.
  std::shared_ptr<const Record> record;  // Null if the job failed before or outside its steps.

  Dependencies dependencies;
  std::string uncacheable;  // Why the result may not be stored, or empty.
  bool spoiled_worker = false;
  std::vector<TakenShortcut> shortcuts;  // None on a cache hit.
  bool shared_pool_is_lost = false;      // Set for the first job that finds `kiln exec` gone.

  // The cache adds these.
  CacheStatus cache = CacheStatus::kOff;
  std::string miss_reason;
  bool is_refused = false;  // It has failed because it missed.
  std::vector<CacheTrouble> cache_trouble;
  // A hit shares these with its entry, in place of `dependencies`. Either may be null.
  std::shared_ptr<const FileSet> own_files_of_hit, toolkit_files_of_hit;

  // Every set of files that a finished job depends on, whether it was a hit or not.
  std::vector<const FileSet*> Files() const;
};

}  // namespace kiln
