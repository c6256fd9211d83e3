// The messages between a host and its worker.
//
// The host sends a Hello, then one Job at a time. For each, the worker sends Replies: any number
// with a notice, then one with the result.
#pragma once

#include <optional>

#include "kiln/codegen/routing/job.h"

namespace kiln {

// Raise it with any change to a struct that workers or cache entries carry.
inline constexpr uint32_t kProtocolVersion = 2;

struct Hello {
  uint32_t version = kProtocolVersion;
  int host = 0;
  Installation installation;
  Strings programs;  // What the fingerprint covers besides the toolkit.
  void Fields(auto& archive) { archive(version, host, installation, programs); }
};

struct Reply {
  std::optional<StepNotice> notice;
  std::optional<JobResult> result;
  void Fields(auto& archive) { archive(notice, result); }
};

}  // namespace kiln
