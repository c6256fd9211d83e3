// kiln warm: compiles recordings into the cache.
#include <csignal>

#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/exec/session.h"
#include "kiln/support/arch.h"

namespace kiln::cli {
namespace {

volatile std::sig_atomic_t interruption = 0;

Result<exec::Recordings::Shard> ParseShard(const std::string& text) {
  if (text.empty()) return exec::Recordings::Shard();
  const size_t slash = text.find('/');
  const int64_t index = ParseInteger(text.substr(0, slash)).value_or(-1);
  const int64_t count =
      slash != std::string::npos ? ParseInteger(text.substr(slash + 1)).value_or(0) : 0;
  if (index < 0 || count < 1 || index > count) {
    return Invalid(
        "--shard takes I/N, such as 3/8, with I from 0 to N - 1 or from 1 to N; not '{}'", text);
  }
  return exec::Recordings::Shard{static_cast<uint64_t>(index), static_cast<uint64_t>(count)};
}

}  // namespace

Result<int> Warm(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  for (const std::string& arch : arguments.archs) KILN_TRY(Arch::Parse(arch));
  KILN_TRY(const exec::Recordings::Shard shard, ParseShard(arguments.shard));
  exec::Session::Config config = {.config_file = arguments.config};
  KILN_TRY(config.options, ParseSettings(arguments));
  exec::Warmer::Config warming = {
      .archs = arguments.archs, .replaced = config.options, .is_logged = true};
  if (arguments.jobs > 0) config.options.emplace_back("workers", arguments.jobs);
  KILN_TRY(exec::Recordings recordings, exec::Recordings::Open(arguments.files, shard));
  bool is_whole = recordings.warnings().empty();
  for (const std::string& warning : recordings.warnings())
    PrintDiagnostic(Fmt("warning: {}\n", warning));

  WarmingTotals totals = {.requests =
                              recordings.size() * std::max<size_t>(arguments.archs.size(), 1)};
  std::optional<Diagnostics> diagnostics(totals.requests);
  warming.on_outcome = [&](const exec::Warmer::Outcome& outcome) {
    for (const std::string& warning : outcome.warnings) diagnostics->Warn(warning);
    if (!outcome.result) {
      ++totals.skipped;
      diagnostics->Warn(
          Fmt("skipped {}: {}", OnOneLine(outcome.name), Trim(outcome.result.error().message)));
    } else {
      ++(*outcome.result == CacheStatus::kHit ? totals.cached : totals.compiled);
    }
    diagnostics->Advance(OnOneLine(outcome.name), /*also_in_logs=*/true);
  };
  for (const int number : {SIGINT, SIGTERM}) {
    std::ignore = std::signal(number, [](int received) { interruption = received; });
  }
  KILN_TRY(std::unique_ptr<exec::Session> session, exec::Session::Start(std::move(config)));
  KILN_TRY(exec::Warmer* const warmer, session->Warm(std::move(recordings), std::move(warming)));
  warmer->Wait([] { return interruption != 0; });
  const bool is_strict = session->is_strict();
  session.reset();
  diagnostics.reset();

  totals.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  Print(arguments.json
            ? WarmingJson(totals)
            : Fmt("{} request{}: {} compiled, {} in the cache already, {} skipped, {:.2f} s\n",
                  totals.requests, totals.requests == 1 ? "" : "s", totals.compiled, totals.cached,
                  totals.skipped, totals.seconds));
  if (interruption != 0) return 128 + interruption;
  is_whole = is_whole && totals.skipped == 0;
  return !is_whole && (is_strict || totals.compiled + totals.cached == 0) ? 1 : 0;
}

}  // namespace kiln::cli
