// The judge, on made-up facts. No tool runs here.
#include "kiln/codegen/request/judge.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// `defaults` are the host's, and `options` the user's.
CallPolicy CallWith(const Options& options, const Options& defaults = {}) {
  static const OptionTable table;
  Settings settings;
  Must(settings.Add(AtLayer(defaults, Layer::kHost), table));
  Must(settings.Add(AtLayer(options, Layer::kCall), table));
  return Must(CallPolicy::Create(table, std::move(settings)));
}

// Those of a compile in one step, which is as `step` says.
Facts FactsOfStep(StepFacts step) {
  step.backend = "nvrtc";
  step.scope = {{"nvrtc"}};
  step.input = "k.cu (CUDA source)";
  step.ending = Ending::kDone;
  step.is_on_route = true;
  Record record = {.contents = {.route = {"nvrtc"}}, .sources = {{"k.cu"}}, .steps = {step}};
  return {.ending = Ending::kDone, .record = std::make_shared<const Record>(std::move(record))};
}

Verdict JudgeStep(const CallPolicy& call, const StepFacts& step, const HostFacts& host = {}) {
  return Judge(call, host, {}, FactsOfStep(step), /*driver_version=*/0);
}

}  // namespace

TEST_CASE("an option that no step has used is reported with its origin") {
  const CallPolicy call = CallWith({{"fma", false}});
  CHECK(JudgeStep(call, {.honoured = {{"fma", {"false"}}}}).warnings.empty());
  const Verdict verdict = JudgeStep(call, {});
  REQUIRE(verdict.warnings.size() == 1);
  CHECK_HOLDS(verdict.warnings[0], "fma=false (from the call) has no effect");
  CHECK(verdict.no_effect == verdict.warnings);
  CHECK_FALSE(verdict.error);
}

TEST_CASE("a host's default holds only where it applies") {
  CHECK(JudgeStep(CallWith({{"strict", true}}, {{"fma", false}}), {}).warnings.empty());
}

TEST_CASE("strict makes an error of a lost option, and not of trouble with the cache") {
  Facts facts = FactsOfStep({});
  facts.cache_trouble = {{"on disk", "it is full"}};
  const Verdict harmless = Judge(CallWith({{"strict", true}}), {}, {}, facts, 0);
  CHECK(harmless.warnings.size() == 1);
  CHECK_FALSE(harmless.error);
  const Verdict lost = Judge(CallWith({{"strict", true}, {"fma", false}}), {}, {}, facts, 0);
  REQUIRE(lost.error);
  CHECK_HOLDS(lost.ErrorWithWarnings().message, "fma=false", "strict=true", "it is full");
}

TEST_CASE("a failed job keeps its own error under strict") {
  Facts facts = FactsOfStep({.warnings = {"the plugin dropped a flag"}});
  facts.ending = Ending::kFailed;
  facts.error = {ErrorCode::kCompileFailed, "oops is undefined"};
  const Verdict verdict = Judge(CallWith({{"strict", true}}), {}, {}, facts, 0);
  REQUIRE(verdict.error);
  CHECK(verdict.error->code == ErrorCode::kCompileFailed);
  CHECK_HOLDS(verdict.ErrorWithWarnings().message, "oops is undefined", "dropped a flag");
}

TEST_CASE("a withheld variable is reported only while it is set") {
  const StepFacts step = {.withheld_variables = "FIRST SECOND"};
  const Verdict verdict = JudgeStep(CallWith({}), step, {.variables = {{"SECOND", "1"}}});
  REQUIRE(verdict.no_effect.size() == 1);
  CHECK_HOLDS(verdict.no_effect[0], "the variable SECOND has no effect");
}

TEST_CASE("a compile that goes around Kiln loses the user's options that change code") {
  CHECK(JudgeBypass(CallWith({{"strict", true}, {"cache", false}}, {{"fma", false}}), "why")
            .warnings.empty());
  const Verdict verdict = JudgeBypass(CallWith({{"fma", false}, {"lineinfo", true}}), "it is odd");
  CHECK(verdict.warnings.size() == 2);
  CHECK_HOLDS(Join(verdict.warnings, "\n"), "fma=false", "lineinfo=true", "it is odd");
  CHECK(JudgeBypass(CallWith({{"fma", false}, {"strict", true}}), "why").error);
}

TEST_CASE("a finished input is judged by the settings that hold, and not by overridden ones") {
  const auto warnings_under = [](const Options& options) {
    const std::vector<Artifact> images = {
        Artifact(std::make_shared<const Artifact::Contents>(
                     Artifact::Contents{.arch = "sm_90", .policy = "fma = false\n"}),
                 CacheStatus::kOff, {})};
    return JudgeFinished(CallWith(options), "k.cubin", {}, images).warnings;
  };
  CHECK(warnings_under({{"fma", true}, {"fma", false}}).empty());
  CHECK_HOLDS(Join(warnings_under({{"fma", true}}), ""), "does not reach k.cubin");
  CHECK_HOLDS(Join(warnings_under({{"arch", "sm_80"}}), ""), "has no code for sm_80");
}

}  // namespace kiln::test
