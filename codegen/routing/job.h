// What a host asks of a worker, and what comes back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/artifact/image.h"
#include "kiln/backends/registry.h"
#include "kiln/codegen/explanation.h"
#include "kiln/codegen/source.h"
#include "kiln/config/setting.h"
#include "kiln/support/file_set.h"

namespace kiln {

struct Job {
  std::vector<Source> sources;  // With none, the job describes the backends.
  std::vector<Setting> settings;
  std::string arch;
  bool arch_is_of_device = false;  // Nobody named it, so PTX may stand in for a cubin.
  std::optional<Format> output;
  bool is_link = false;

  // These change no output.
  std::string folder;       // The host's working folder.
  std::string dump_folder;  // For a reproducer; empty for none.
  std::string work_dir;
  bool work_dir_lasts = false;
  bool may_wait = true;
  Strings crashed;  // Backends that took a worker down with this job.

  void Fields(auto& archive) {
    archive(sources, settings, arch, arch_is_of_device, output, is_link, folder, dump_folder,
            work_dir, work_dir_lasts, may_wait, crashed);
  }
};

// All that a cache hit must repeat.
struct Outcome {
  // A better reason than the general one why an option had no effect.
  struct Excuse {
    std::string option;
    std::string text;
    void Fields(auto& archive) { archive(option, text); }
  };

  Artifact::Contents contents;
  Strings honoured;
  std::vector<Excuse> excuses;
  Strings warnings;
  std::vector<Explanation::Step> steps;

  void Fields(auto& archive) { archive(contents, honoured, excuses, warnings, steps); }
};

struct JobResult {
  std::optional<Error> error;
  bool busy = false;  // Send it again later.
  Outcome outcome;    // After an error, only its steps.
  FileSet own_files;
  FileSet toolkit_files;
  bool cacheable = true;
  std::vector<BackendInfo> backends;

  void Fields(auto& archive) {
    archive(error, busy, outcome, own_files, toolkit_files, cacheable, backends);
  }
};

// Sent before each step, so that the host can name the one that took a worker down.
struct StepNotice {
  std::string backend;
  bool has_fallback = false;
  bool trusts_work_file = false;
  void Fields(auto& archive) { archive(backend, has_fallback, trusts_work_file); }
};

void Fields(auto& archive, Error& v) { archive(v.code, v.message); }
void Fields(auto& archive, Source::Header& v) { archive(v.name, v.text); }
void Fields(auto& archive, Source& v) {
  archive(v.format, v.name, v.bytes, v.headers, v.name_expressions);
}
void Fields(auto& archive, Explanation::Step& v) {
  archive(v.backend, v.input, v.output, v.reason, v.flags, v.notes);
}

}  // namespace kiln
