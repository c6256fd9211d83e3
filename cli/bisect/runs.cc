#include "kiln/cli/bisect/runs.h"

#include <fcntl.h>

#include <chrono>
#include <csignal>

#include "kiln/cli/bisect/rules_file.h"
#include "kiln/cli/console.h"
#include "kiln/support/process.h"
#include "kiln/support/wire.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostErrorBytes = size_t{16} << 20;

volatile std::sig_atomic_t received_signal = 0;
volatile std::sig_atomic_t running_group = 0;

// A command that ignores the first signal is killed by the second.
void PassSignalOn(int number) {
  if (running_group != 0) kill(-running_group, received_signal != 0 ? SIGKILL : number);
  received_signal = number;
}

}  // namespace

std::string RunVerdict::ToString() const {
  return output.empty() ? ending : Fmt("{}, with the output {}", ending, output.substr(0, 8));
}

int Runs::interruption() { return received_signal; }

Result<Runs> Runs::Open(Config config) {
  Runs runs;
  runs.config_ = std::move(config);
  const std::string& folder = runs.config_.folder;
  KILN_TRY(MakeFolders(folder));
  KILN_TRY(runs.lock_, FileLock::Try(folder + "/lock", 0));
  if (!runs.lock_)
    return Invalid("another kiln bisect is using {}; give this one another -o", folder);
  std::pair<std::string, std::map<std::string, RunVerdict>> journal;
  const Result<std::string> bytes = ReadFile(folder + "/journal");
  const auto sealed = bytes ? Unseal(*bytes) : std::nullopt;
  if (sealed && Decode(*sealed, journal.first, journal.second) &&
      journal.first == runs.config_.identity) {
    runs.verdicts_ = std::move(journal.second);
    PrintDiagnostic(
        Fmt("Resuming after run {}. To start afresh, remove {}\n", runs.count(), folder));
  } else {
    for (const char* dumps : {"/with", "/without"}) RemoveTree(folder + dumps);
  }
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, PassSignalOn) == SIG_IGN) std::ignore = std::signal(number, SIG_IGN);
  }
  return runs;
}

std::string Runs::PathOf(std::string_view name, std::string_view ending) const {
  return Fmt("{}/{}.{}", config_.folder, name.empty() ? "latest" : name, ending);
}

std::vector<LogLine> Runs::LogOf(std::string_view name) const {
  Result<RequestLog> log = ReadLog(PathOf(name, "log"));
  return log ? std::move(log->lines) : std::vector<LogLine>();
}

void Runs::Finish() const {
  RemoveFile(config_.folder + "/journal");
  for (const char* ending : {"toml", "log", "out", "err"}) RemoveFile(PathOf("", ending));
}

Result<RunVerdict> Runs::Run(const Trial& trial) {
  const std::string key = Hasher().Add(trial.name).Add(trial.rules).digest().Hex();
  if (verdicts_.contains(key)) return verdicts_[key];
  const auto start = std::chrono::steady_clock::now();
  KILN_TRY(const RunVerdict verdict, Execute(trial));
  verdicts_[key] = verdict;
  KILN_TRY(PublishFile(config_.folder + "/journal", Seal(Encode(config_.identity, verdicts_))));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  PrintDiagnostic(Fmt("run {}, {}: {} ({:.1f} s)\n", count(), OnOneLine(trial.title),
                      verdict.ToString(), elapsed.count()));
  return verdict;
}

Result<RunVerdict> Runs::Execute(const Trial& trial) const {
  std::string text = ExtendsLine(config_.config_file) + trial.rules;
  // A rule that no run has had gives the program's own caches new keys.
  if (trial.sees_every_compile) {
    text += RulesText({TemporaryName("no kernel")}, {{.name = "fma", .values = {"true"}}});
  }
  KILN_TRY(WriteFile(PathOf("", "toml"), text));
  const std::string log = PathOf(trial.name, "log"), output = PathOf(trial.name, "out");
  RemoveFile(log);
  Strings words = {RealPath("/proc/self/exe"), "exec", "--config", PathOf("", "toml")};
  Options options = {{"log_file", log}, {"strict", false}, {"on_miss", "compile"}};
  options.insert(options.end(), trial.options.begin(), trial.options.end());
  for (const Option& option : options)
    Append(words, {"--set", Fmt("{}={}", option.name, option.values[0])});
  words.emplace_back("--");
  Append(words, config_.command);

  const Descriptor file(open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return SystemError("write", output);
  KILN_TRY(Process process, Process::Spawn({.arguments = words,
                                            .environment = CurrentEnvironment(),
                                            .own_group = true,
                                            .standard_output = &file}));
  running_group = process.id();
  const Process::Exit exit = received_signal != 0 ? process.Kill() : process.Wait();
  running_group = 0;
  if (received_signal != 0) {
    return Fail(ErrorCode::kCancelled, "interrupted; the same command goes on from run {}",
                count() + 1);
  }
  KILN_TRY(WriteFile(PathOf(trial.name, "err"), process.Output(kMostErrorBytes)));
  if (!config_.compares_output) return RunVerdict{exit.description};
  KILN_TRY(const Digest digest, HashFile(output));
  return RunVerdict{exit.description, digest.Hex()};
}

}  // namespace kiln::cli
