#include "kiln/backends/nvcc/parking/parking.h"

#include <algorithm>
#include <filesystem>
#include <future>

#include "kiln/backends/common/programs.h"
#include "kiln/backends/nvcc/parking/preprocessed.h"
#include "kiln/config/flags.h"
#include "kiln/support/memory.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln::nvcc {
namespace {

constexpr size_t kMostParked = 2;
// A front end that has read CUTLASS holds about this much.
constexpr uint64_t kTypicalBytes = uint64_t{256} << 20;

// One worker's share: a quarter of the memory, divided by the cores.
uint64_t MemoryBudget() { return UsableMemory() / 4 / UsableCores(); }

// nvcc puts its process number into the name of each temporary file: tmpxft_00005d8f_...
std::string WithFixedNames(std::string word) {
  constexpr std::string_view kStart = "tmpxft_";
  constexpr size_t kDigits = 8;
  const size_t at = word.rfind(kStart);
  if (at != std::string::npos) word.replace(at + kStart.size(), kDigits, kDigits, '0');
  return word;
}

Result<Pipeline> ReadPipeline(const Step& step, const Commands& commands) {
  std::vector<Strings> lines = commands.lines;
  const Error unknown = Invalid("nvcc would do more than preprocess, compile and assemble");
  if (commands.has_messages || lines.size() != (step.MakesMachineCode() ? 3 : 2)) return unknown;
  for (Strings& words : lines) {
    std::ranges::transform(words, words.begin(), WithFixedNames);
    words[0] = FindProgram(step, words[0], commands.environment);
  }
  lines.resize(3);
  Pipeline pipeline = {commands.environment, lines[0], lines[1], lines[2], lines[0].back()};
  Strings& preprocessor = pipeline.preprocessor;
  if (!Contains(preprocessor, "-E") || preprocessor[preprocessor.size() - 2] != "-o" ||
      NameOf(pipeline.front_end[0]) != "cicc" ||
      !Contains(pipeline.front_end, pipeline.front_end_input) ||
      (step.MakesMachineCode() && NameOf(pipeline.assembler[0]) != "ptxas")) {
    return unknown;
  }
  preprocessor.resize(preprocessor.size() - 2);
  Hasher identity;
  identity.Add(Encode(pipeline.front_end, pipeline.assembler, CurrentFolder()));
  for (const auto& [name, value] : pipeline.environment) identity.Add(name).Add(value);
  pipeline.identity =
      identity.Add(Encode(Stat(pipeline.front_end[0]).value_or(FileStatus()).stamp)).digest();
  return pipeline;
}

// Runs a preprocessor's command and returns its output. `log` gets what it printed.
Result<std::string> Preprocess(Strings command, const Environment& environment,
                               const std::string& output, std::string& log) {
  Append(command, {"-o", output});
  KILN_TRY(log, RunProgram(command, environment, ""));
  return ReadFile(output);
}

// Directives that leave the preprocessor as it is after the `first_lines`. Empty on failure.
std::string MacrosAfter(const std::string& first_lines, const Pipeline& pipeline,
                        const std::string& folder) {
  const std::string path = folder + "/source/first_lines.cu";
  const std::string open = OpenConditionals(first_lines);
  Strings command = pipeline.preprocessor;
  std::ranges::replace(command, folder + "/source/input.cu", path);
  Append(command, {"-dD", "-MF", path + ".d"});
  std::string log;
  if (!WriteFile(path, first_lines + ReplaceAll(open, "#if 1", "#endif"))) return "";
  const Result<std::string> dump = Preprocess(command, pipeline.environment, path + ".ii", log);
  return dump ? MacrosOf(*dump) + open : "";
}

}  // namespace

Status Parking::Allow(const Step& step) {
  if (!step.Get(option::kShortcuts)) return Invalid("shortcuts is false");
  if (!step.Get(option::kPrecompilePreamble)) return Invalid("precompile_preamble is false");
  if (step.raw().is_isolated == 0) return Invalid("there is no worker to hold it");
  if (step.Tools("parking").empty()) return Invalid("libkiln_parking.so is not installed");
  // The front end derives the names that keep linked parts apart from its file names.
  if (!step.Writes(KILN_FORMAT_CUBIN | KILN_FORMAT_PTX) || step.raw().is_part != 0) {
    return Invalid("the output will be linked");
  }
  if (step.Get(option::kDebug) || step.IsSet(option::kTime) ||
      step.IsSet(option::kFdeviceTimeTrace) || step.IsSet(option::kSplitCompile)) {
    return Invalid("debug, split_compile or an option for timing is set");
  }
  for (const GivenFlag& flag : ReadFlagsLeniently(step.Get(option::kExtraOptions))) {
    if (!flag.Is(kKeepsSteps)) return Invalid("extra_options has {}", flag.words[0]);
  }
  if (MemoryBudget() < kTypicalBytes) return Invalid("there is too little memory to hold it");
  return {};
}

Result<std::string> Parking::Parked::Finish(std::string_view preprocessed) const {
  KILN_TRY(WriteFile(pipeline.front_end_input, preprocessed));
  KILN_TRY(const std::string compiled, front_end->Finish());
  if (UsableCores() > 1 && 2 * front_end->ResidentBytes() * kMostParked <= MemoryBudget()) {
    front_end->ForkAhead();
  }
  if (pipeline.assembler.empty()) return compiled;
  const Result<std::string> assembled = RunProgram(pipeline.assembler, pipeline.environment, "");
  if (!assembled) return Invalid("ptxas failed");
  return compiled + *assembled;
}

Result<std::string> Parking::Parked::GuessPreprocessed(std::string_view source,
                                                       const Request& request) const {
  const std::string path = request.folder + "/guess.cu";
  const std::string marker =
      Fmt("# {} {}\n", std::ranges::count(first_lines, '\n') + 1, request.quoted_name);
  KILN_TRY(WriteFile(path, Fmt("{}{}{}", macros, marker, source.substr(first_lines.size()))));
  Strings command = {pipeline.preprocessor[0], "-E", "-xc++", "-undef", "-nostdinc", "-w", path};
  for (const std::string& word : pipeline.preprocessor) {
    if (word.starts_with("-std=")) command.push_back(word);
  }
  std::string log;
  KILN_TRY(const std::string text, Preprocess(command, pipeline.environment, path + ".ii", log));
  const size_t at = text.find(marker);
  if (at == std::string::npos) return Invalid("the preprocessor dropped a line marker");
  return preamble + text.substr(at + marker.size());
}

Result<std::string> Parking::Compile(const Step& step, const Request& request) {
  step.Report(KILN_REPORT_SHORTCUT, "a parked front end");
  std::erase_if(parked_, [](const Parked& parked) { return !parked.front_end->IsWaiting(); });
  const std::string_view source = BytesOf(step.input());
  const auto likely = std::ranges::find_if(parked_, [&](const Parked& parked) {
    return !parked.macros.empty() && parked.flags == request.flags &&
           source.starts_with(parked.first_lines);
  });
  std::string guess;
  Result<std::string> log_of_guess = Error();
  std::future<void> guessing;
  if (likely != parked_.end()) {
    guessing = std::async(std::launch::async | std::launch::deferred, [&] {
      const Result<std::string> text = likely->GuessPreprocessed(source, request);
      if (text) log_of_guess = likely->Finish(guess = *text);
    });
  }

  KILN_TRY(const Commands commands, request.list_commands());
  KILN_TRY(Pipeline pipeline, ReadPipeline(step, commands));
  std::string log;
  const Result<std::string> preprocessed =
      Preprocess(pipeline.preprocessor, pipeline.environment, request.folder + "/whole.ii", log);
  if (!preprocessed) return Invalid("the preprocessor failed");
  request.on_preprocessed();
  if (guessing.valid()) guessing.get();

  const auto fitting = std::ranges::find_if(parked_, [&](const Parked& parked) {
    return parked.pipeline.identity == pipeline.identity &&
           preprocessed->starts_with(parked.preamble) &&
           FindPreambleEnd(*preprocessed, request.quoted_name).value_or(PreambleEnd()).offset ==
               parked.preamble.size();
  });
  const bool guessed_right = likely != parked_.end() && fitting == likely && guess == *preprocessed;
  // After a wrong guess, this front end gets no further one.
  if (likely != parked_.end() && !guessed_right) likely->macros.clear();
  if (fitting == parked_.end()) {
    KILN_TRY(const std::string rest, ParkAndFinish(step, request, pipeline, *preprocessed));
    step.Report(KILN_REPORT_NOTE, "parked nvcc's front end after the preamble");
    return log + rest;
  }
  parked_.splice(parked_.begin(), parked_, fitting);
  KILN_TRY(const std::string rest,
           guessed_right ? std::move(log_of_guess) : fitting->Finish(*preprocessed));
  step.Report(KILN_REPORT_NOTE, guessed_right ? "used a parked front end, while preprocessing"
                                              : "used a parked front end");
  step.Report(KILN_REPORT_SHORTCUT_TAKEN,
              Fmt("parked front end\n{}", fitting->time_to_park.count()));
  return log + rest;
}

Result<std::string> Parking::ParkAndFinish(const Step& step, const Request& request,
                                           Pipeline pipeline, const std::string& preprocessed) {
  const std::optional<PreambleEnd> end = FindPreambleEnd(preprocessed, request.quoted_name);
  if (!end) return Invalid("the end of the preamble was not found");
  if (parked_.size() >= kMostParked) parked_.pop_back();
  Parked parked = {.pipeline = std::move(pipeline),
                   .preamble = preprocessed.substr(0, end->offset),
                   .flags = request.flags,
                   .first_lines = std::string(LinesBefore(BytesOf(step.input()), end->line))};
  // A guess gains nothing without a second core.
  std::future<std::string> macros = std::async(std::launch::async | std::launch::deferred, [&] {
    return UsableCores() > 1 ? MacrosAfter(parked.first_lines, parked.pipeline, request.folder)
                             : "";
  });
  // The loader splits LD_PRELOAD at spaces and colons, which the folder's path does not have.
  const std::string library = request.folder + "/libkiln_parking.so";
  std::error_code exists;
  std::filesystem::create_symlink(RealPath(step.Tools("parking")[0]), library, exists);
  const Pipeline& commands = parked.pipeline;
  KILN_TRY(WriteFile(commands.front_end_input, preprocessed));
  const auto start = std::chrono::steady_clock::now();
  KILN_TRY(parked.front_end, ParkedFrontEnd::Start(commands.front_end, commands.environment,
                                                   library, commands.front_end_input, end->offset));
  parked.time_to_park = std::chrono::duration_cast<std::chrono::milliseconds>(
      std::chrono::steady_clock::now() - start);
  Result<std::string> log = parked.Finish(preprocessed);
  parked.macros = macros.get();
  parked_.push_front(std::move(parked));

  uint64_t held = 0;
  std::erase_if(parked_, [&](const Parked& each) {
    held += each.front_end->ResidentBytes();
    return held > MemoryBudget();
  });
  return log;
}

}  // namespace kiln::nvcc
