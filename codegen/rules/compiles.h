// The plain compiles, each under one policy and each cached, that a request with rules is made of.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kiln/codegen/request/outcome.h"

namespace kiln {

// Runs and judges one job, without regard to the policy's rules.
using RunJob = std::function<Outcome(const Request&, const CallPolicy&)>;

struct Compiled {
  bool is_done() const { return facts.ending == Ending::kDone; }
  // It has ended for a reason that no other policy would change.
  bool is_interrupted() const;

  Facts facts;
  Verdict verdict;
};

class Compiles {
 public:
  Compiles(const PreparedRequest& prepared, const RunJob& run) : prepared_(prepared), run_(run) {}

  const Request& request() const { return prepared_.request; }
  const CallPolicy& policy() const { return *prepared_.policy; }

  // The request's own goal, with a program's command as it is under the policy.
  Result<Request> RequestUnder(const CallPolicy& policy) const;
  Compiled Run(const Request& request, const CallPolicy& policy);
  // The whole module, with these rules as plain settings.
  Compiled Whole(const std::vector<Setting>& rules, bool is_for_mixing = false);
  // The same as PTX, for its first arch. Empty if none can be made.
  std::string PtxUnder(const std::vector<Setting>& rules);

  // Makes the facts say whether any compile so far has missed the cache.
  void AddCacheStatus(Facts& facts) const;

 private:
  const PreparedRequest& prepared_;
  const RunJob& run_;
  std::optional<Facts> first_miss_;
};

// A setting of Kiln's own making, which beats every other and is never reported.
Setting Forced(OptionName key, Strings values);

}  // namespace kiln
