// For random layers, routes and inputs, a hit is reported as a miss is, whoever filled the cache,
// and an artifact's policy is what its steps were told.
#include <random>

#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

struct Choice {
  const char* option;
  Strings values;
};

const std::vector<Choice> kChoices = {
    {"fast_math", {"true", "false"}},   {"ftz", {"true", "false"}},
    {"prec_div", {"true", "false"}},    {"prec_sqrt", {"true", "false"}},
    {"fma", {"true", "false"}},         {"lineinfo", {"true", "false"}},
    {"optimization_level", {"1", "2"}}, {"max_register_count", {"32", "64"}},
    {"std", {"c++17", "c++20"}},        {"define_macro", {"A=1", "B=2"}},
    {"use_libdevice", {"true"}},        {"disable_warnings", {"true", "false"}},
};

enum Place : uint8_t { kHost, kFile, kTarget, kVariable, kCall, kTable };

struct Given {
  std::string option;
  std::string value;
  Place place;
  std::string table;
};

struct Request {
  std::vector<Source> sources;
  Options route;  // Always of the call.
  std::vector<Given> given;
};

struct Outcome {
  Result<Artifact> lenient = Error();
  std::string strict;  // The error, if any.
  Explanation explanation;
};

Outcome Run(const Request& what, const Scratch& home, const std::string& cache) {
  Environment variables;
  std::string top;
  std::map<std::string, std::string> tables;
  Options target = {{"arch", "sm_90"}};
  CompileOptions call = {what.route};
  for (const auto& [option, value, place, table] : what.given) {
    if (place == kHost) call.defaults.emplace_back(option, value);
    if (place == kFile) top += Fmt("{} = '{}'\n", option, value);
    if (place == kTable) tables[table] += Fmt("{} = '{}'\n", option, value);
    if (place == kTarget) target.emplace_back(option, value);
    if (place == kVariable) variables["KILN_" + Upper(option)] = value;
    if (place == kCall) call.options.emplace_back(option, value);
  }
  for (const auto& [name, lines] : tables) top += Fmt("[backend.{}]\n{}", name, lines);
  home.Write("config/kiln/kiln.toml", top);
  const Compiler compiler = CompilerIn(home, {{"cache_dir", home / cache}}, variables);
  Outcome outcome = {compiler.Link(what.sources, Target(target), call)};
  outcome.explanation = Must(compiler.Explain(what.sources, Target(target), call));
  call.options.emplace_back("strict", true);
  const Result<Artifact> strict = compiler.Link(what.sources, Target(target), call);
  if (!strict) outcome.strict = strict.error().message;
  return outcome;
}

// The value that a step's own flags show, from the tools' documented defaults; "" if they cannot.
std::string ValueInFlags(const Explanation::Step& step, const std::string& option) {
  const auto after = [&](const std::string& prefix) {
    std::string value;
    for (const std::string& flag : step.flags) {
      const size_t at = flag.find(prefix);
      if (at != std::string::npos) value = flag.substr(at + prefix.size());
    }
    return value;
  };
  if (option == "optimization_level") return after("--opt-level=");
  if (option == "std") return after("--std=");
  const std::string dashed = Fmt("-{}=", ReplaceAll(option, "_", "-"));
  if (step.backend == "nvvm" && IsOneOf(option, "ftz prec_div prec_sqrt fma")) {
    return after(dashed) == "1" ? "true" : "false";
  }
  const auto has = [&](const char* flag) { return Contains(step.flags, flag); };
  if (step.backend == "llvm") return option == "fma" ? Fmt("{}", has("-fp-contract=fast")) : "";
  if (!IsOneOf(step.backend, "nvrtc nvcc ptxas")) return "";
  if (option == "fma") return Fmt("{}", !has("--fmad=false"));
  if (option == "lineinfo") return Fmt("{}", has("--generate-line-info"));
  if (step.backend == "ptxas") return "";
  const bool is_fast = has("--use_fast_math");
  if (option == "fast_math") return Fmt("{}", is_fast);
  if (!IsOneOf(option, "ftz prec_div prec_sqrt")) return "";
  return after(dashed).empty() ? Fmt("{}", is_fast == (option == "ftz")) : after(dashed);
}

// Returns how many of the policy's lines the flags could show.
int CheckPolicy(const Artifact& artifact, const Explanation& explanation) {
  int checked = 0;
  for (const std::string& line : Split(artifact.contents().policy, "\n")) {
    const std::string option = line.substr(0, line.find(" = "));
    const std::string value = line.substr(option.size() + 3);
    for (const Explanation::Step& step : explanation.steps) {
      if (step.output.empty() || step.backend == "llvm-prepare") continue;
      const std::string seen = ValueInFlags(step, option);
      // IR's first step applies these inside the IR, where no flag shows them.
      if (seen.empty() && IsOneOf(step.backend, "nvvm llvm") &&
          IsOneOf(option, "lineinfo fast_math ftz prec_div prec_sqrt"))
        break;
      if (seen.empty()) continue;
      CHECK_MESSAGE((value == seen || Contains(value, Fmt("{} ({})", seen, step.backend))),
                    Fmt("{}, but {} had {}", line, step.backend, seen));
      ++checked;
      break;
    }
  }
  return checked;
}

}  // namespace

TEST_CASE("property: a hit is reported as a miss is, and the policy is what the steps used" *
          doctest::skip(!IsInstalled("llvm") || !IsInstalled("nvcc"))) {
  std::mt19937 random(11);  // NOLINT(bugprone-random-generator-seed)
  const auto pick = [&](const auto& list) { return list[random() % list.size()]; };
  const Source cuda = Case("math/kernel.cu"), ir = Case("math/typed.ll");
  const Source caller = Case("link/caller.cu"), callee = Case("link/callee.ll");
  const Source ptx = Source::Ptx(PtxOf(Case("link/callee.cu"), {{"rdc", true}}));
  const std::vector<Request> routes = {{{cuda}},
                                       {{cuda}, {{"backend", "nvcc"}}},
                                       {{cuda}, {{"assembler", "ptxas"}}},
                                       {{cuda}, {{"lto", true}}},
                                       {{ir}},
                                       {{ir}, {{"backend", "llvm"}}},
                                       {{Case("plain/kernel.ptx")}},
                                       {{caller, ptx}},
                                       {{caller, callee}},
                                       {{caller, callee}, {{"lto", true}}}};
  int foreign_hits = 0, refusals = 0, passes = 0, checked_values = 0;
  for (int round = 0; round < 120; ++round) {
    Request what = routes[round % routes.size()];
    for (auto count = 1 + (random() % 4); count > 0; --count) {
      const Choice choice = pick(kChoices);
      const Given given = {choice.option, pick(choice.values),
                           static_cast<Place>(std::min<size_t>(random() % 7, kTable)),
                           pick(Strings{"nvrtc", "nvvm", "ptxas", "nvjitlink"})};
      const auto clashes = [&](const Given& other) {
        return other.option == given.option && other.place == given.place;
      };
      if (std::ranges::none_of(what.given, clashes)) what.given.push_back(given);
    }
    // Another user gives the same values from other places, or as the host's unreported defaults.
    Request filler = what;
    const auto has_place = [&](Place place) {
      return std::ranges::count(what.given, place, &Given::place) > 0;
    };
    std::ranges::stable_sort(filler.given, {}, &Given::place);
    for (Given& given : filler.given) {
      if (!has_place(kTable)) given.place = round % 3 == 0 ? kCall : kHost;
    }
    const Scratch home;
    const Outcome miss = Run(what, home, "cold");
    Run(filler, home, "shared");
    const Outcome hit = Run(what, home, "shared");
    CAPTURE(round);
    CAPTURE(miss.explanation.ToString());
    CHECK(Must(miss.lenient).cache() == CacheStatus::kMiss);
    CHECK(Must(hit.lenient).warnings() == miss.lenient->warnings());
    CHECK(hit.strict == miss.strict);
    CHECK(miss.strict.empty() == miss.lenient->warnings().empty());
    CHECK(hit.lenient->contents().policy == miss.lenient->contents().policy);
    CHECK(CodeOf(*hit.lenient) == CodeOf(*miss.lenient));
    foreign_hits += hit.lenient->cache() == CacheStatus::kHit && !has_place(kTable) ? 1 : 0;
    ++(miss.strict.empty() ? passes : refusals);
    checked_values += CheckPolicy(*miss.lenient, miss.explanation);
  }
  MESSAGE(Fmt("{} hits on another's entry, {} refused and {} passed by strict, {} values checked",
              foreign_hits, refusals, passes, checked_values));
  CHECK(std::min({foreign_hits, refusals, passes, checked_values / 10}) >= 20);
}

}  // namespace kiln::test
