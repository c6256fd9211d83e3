// The messages between a host and its worker.
//
// The host sends a WorkerConfig, then one Assignment at a time. For each, the worker sends Replies:
// any number with a notice, then one with the facts.
#pragma once

#include <optional>
#include <string_view>

#include "kiln/codegen/execute/trace.h"
#include "kiln/codegen/job/encoding.h"

namespace kiln {

struct WorkerConfig {
  uint32_t version = kEncodingVersion;
  int host = 0;
  Installation installation;
  Strings programs;  // Kiln's own files, which the fingerprint covers.

  Digest Fingerprint() const {
    // A preloaded library reaches the workers, since it may be needed to start one.
    const char* preloaded = FindVariable(installation.variables, "LD_PRELOAD");
    return Hasher()
        .Add(kiln::Fingerprint(installation.toolkit, programs, installation.plugins))
        .Add(preloaded != nullptr ? preloaded : "")
        .digest();
  }
  void Fields(auto& archive) { archive(version, host, installation, programs); }
};

struct Assignment {
  Strings variables;     // They replace those of the WorkerConfig.
  std::string_view job;  // Encoded.
  void Fields(auto& archive) { archive(variables, job); }
};

struct Reply {
  std::optional<StepNotice> notice;
  std::string_view facts;  // Encoded; empty with a notice.
  void Fields(auto& archive) { archive(notice, facts); }
};

}  // namespace kiln
