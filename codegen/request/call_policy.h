// A call's policy, merged once and then shared by every call with the same target and options.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "kiln/codegen/request/key.h"
#include "kiln/config/policy.h"

namespace kiln {

struct CallPolicy {
  // The `table` must outlive the result.
  static Result<CallPolicy> Create(const OptionTable& table, Settings settings);

  // The policy of a kernel for which these rules hold. It has no rules of its own.
  Result<CallPolicy> With(const std::vector<Setting>& rules) const;
  bool HasRules() const { return !settings.rules.empty(); }

  struct KnownSetting {
    Setting setting;
    const OptionSpec* spec;
  };

  const OptionTable* table = nullptr;
  Settings settings;
  Policy policy;  // Without the settings that are for one backend.
  bool has_backend_settings = false;
  std::vector<KnownSetting> reportable;  // The user must be told of these if they have no effect.
  // What the user has set that a vendor's tool would not do by itself. With none, a program's own
  // call gives the same code with or without Kiln. Every rule is one.
  std::vector<KnownSetting> overrides;
  std::vector<Setting> for_job;  // The settings, less those that may hold a password.
  KeyPart key;

  // Read on every call, so kept outside the policy's map.
  std::string arch;
  std::string dump_dir;
  std::string log_file;
  std::string record_file;
  bool uses_cache = true;
  std::string why_uncached;  // Unless it uses the cache.
  enum OnMiss : uint8_t { kCompile, kWarn, kRefuse } on_miss = kCompile;
  bool cache_ignores_paths = false;
  bool strict = false;
  bool embeds_folder = false;
  uint64_t max_source_size = 0;
  uint64_t memory_limit = 0;
  std::chrono::milliseconds timeout{0};
};

}  // namespace kiln
