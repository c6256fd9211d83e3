// The one place that makes keys: those of Kiln's cache, and the stamp for a program's own.
//
// A key covers all that can change a job's record, except the files and variables that its tools
// read, which a cache entry lists, and the absolute paths that it names, which are its placement.
#pragma once

#include "kiln/codegen/job/job.h"
#include "kiln/config/policy.h"

namespace kiln {

// The tools or the policy, as a part of many keys.
struct KeyPart {
  // Equal for settings that compile alike, wherever they came from.
  static KeyPart Of(const OptionTable& table, const std::vector<Setting>& settings,
                    const Policy& merged);
  KeyPart() = default;
  KeyPart(std::vector<Trait> all_traits, Strings all_roots);

  std::vector<Trait> traits;
  Strings roots;
  Digest digest;  // Of the traits.
  Digest place;   // Of the roots.
};

// Fills in the job's `key`, `place` and `describe`. The parts must outlive the job.
void AddKey(const KeyPart& tools, const KeyPart& policy, bool embeds_folder, Job& job);

}  // namespace kiln
