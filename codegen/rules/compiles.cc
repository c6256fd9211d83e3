#include "kiln/codegen/rules/compiles.h"

#include "kiln/artifact/ptx_mix.h"

namespace kiln {

bool Compiled::is_interrupted() const {
  return facts.ending == Ending::kBusy || facts.is_refused ||
         (facts.ending == Ending::kFailed && facts.error.code == ErrorCode::kCancelled);
}

Setting Forced(OptionName key, Strings values) {
  return {.name = key.name,
          .values = std::move(values),
          .origin = "the rules",
          .is_reported = false,
          .kernel = "*"};
}

Result<Request> Compiles::RequestUnder(const CallPolicy& policy) const {
  Request request = prepared_.request;
  if (request.goal.command) {
    KILN_TRY(request.goal.command, prepared_.command_under(policy));
  }
  return request;
}

Compiled Compiles::Run(const Request& request, const CallPolicy& policy) {
  Outcome outcome = run_(request, policy);
  if (outcome.facts.cache != CacheStatus::kHit && !first_miss_) {
    first_miss_ = {.cache = outcome.facts.cache, .miss_reason = outcome.facts.miss_reason};
  }
  return {std::move(outcome.facts), std::move(outcome.verdict)};
}

Compiled Compiles::Whole(const std::vector<Setting>& rules, bool is_for_mixing) {
  if (rules.empty() && !is_for_mixing) return Run(request(), policy());
  const Result<CallPolicy> own = policy().With(rules);
  Result<Request> request = own ? RequestUnder(*own) : own.error();
  if (!request) return {Facts::Failure(request.error()), {.error = request.error()}};
  request->goal.is_for_mixing = is_for_mixing;
  return Run(*request, *own);
}

std::string Compiles::PtxUnder(const std::vector<Setting>& rules) {
  if (request().goal.command) {
    const Compiled compiled = Whole(rules, /*is_for_mixing=*/true);
    const std::string modules = compiled.is_done() ? compiled.facts.record->ptx_of_cubin : "";
    return modules.substr(0, modules.find(kPtxSeparator));
  }
  std::vector<Setting> settings = rules;
  if (policy().policy.Get(option::kLinkTimeOptimization)) {
    settings.push_back(Forced(option::kLinkTimeOptimization, {"false"}));
    settings.push_back(Forced(option::kRelocatableDeviceCode, {"true"}));
  }
  const Result<CallPolicy> own = policy().With(settings);
  if (!own) return "";
  Request as_ptx = request();
  as_ptx.goal.output = Format::kPtx;
  const Compiled compiled = Run(as_ptx, *own);
  return compiled.is_done() ? compiled.facts.record->contents.image : "";
}

void Compiles::AddCacheStatus(Facts& facts) const {
  if (!first_miss_ || facts.cache != CacheStatus::kHit) return;
  facts.cache = first_miss_->cache;
  facts.miss_reason = first_miss_->miss_reason;
}

}  // namespace kiln
