// The messages between a host and its worker.
//
// The host sends a WorkerConfig, then one Assignment at a time. For each, the worker sends Replies:
// any number with a notice, then one with the facts.
#pragma once

#include <optional>
#include <string_view>

#include "kiln/codegen/execute/trace.h"
#include "kiln/codegen/job/encoding.h"
#include "kiln/support/wire.h"

namespace kiln {

struct WorkerConfig {
  uint32_t version = kEncodingVersion;
  int host = 0;
  Installation installation;
  Strings programs;  // Kiln's own files, which the fingerprint covers.

  std::map<std::string, Digest> Fingerprints() const {
    auto digests = kiln::Fingerprints(installation.toolkit, programs, installation.plugins);
    // A preloaded library reaches the workers, since it may be needed to start one.
    if (const char* preloaded = FindVariable(installation.variables, "LD_PRELOAD")) {
      Hasher names;
      for (const std::string& path : Split(preloaded, ": ")) names.Add(NameOf(path));
      digests["LD_PRELOAD"] = names.digest();
    }
    return digests;
  }
  // For `Installation`. Work files name the toolkit's headers by path, so their place counts too.
  std::string Fingerprint(const std::map<std::string, Digest>& digests) const {
    return Hash(Encode(digests, installation.toolkit.Paths("include"))).Hex();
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
