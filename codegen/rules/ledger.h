// Remembers which rules have matched a kernel, so that the others can be reported when a run ends.
// There is one ledger in each process. Under `kiln exec` it also writes into the session's folder.
#pragma once

#include <span>
#include <string>

#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/judge.h"

namespace kiln {

struct LedgerFolders {
  std::string session;  // Empty outside `kiln exec`.
  std::string lasting;  // In the disk cache, for the patterns that have ever matched; or empty.
};

// Enters the policy's rules, and those that these kernels have matched. Thread-safe.
void NoteRules(const CallPolicy& policy, std::span<const NamedKernel> kernels,
               const LedgerFolders& folders);

// The program has a cache of its own for this policy, from which kernels come unseen. A rule that
// has matched in an earlier run then counts as matched.
void NoteProgramsCache(const LedgerFolders& folders);

// Judges the rules that have matched nothing, and forgets them. With a `session` these are the
// rules of all its processes. Without one, those that belong to a session are left to it.
Verdict CloseLedger(const std::string& session = "");

}  // namespace kiln
