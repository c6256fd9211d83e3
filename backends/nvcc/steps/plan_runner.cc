#include "kiln/backends/nvcc/steps/plan_runner.h"

#include <algorithm>
#include <filesystem>
#include <future>

#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_mix.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/backends/nvcc/steps/schedule.h"
#include "kiln/support/core_reservation.h"
#include "kiln/support/this_process.h"

namespace kiln::nvcc {
namespace {

constexpr size_t kMostGuesses = 2;
constexpr auto kOnAnotherThread = std::launch::async | std::launch::deferred;

class PlanRunner {
 public:
  PlanRunner(const Step& step, PlanRun run, Shortcuts& shortcuts)
      : step_(step),
        run_(std::move(run)),
        plan_(run_.plan),
        shortcuts_(shortcuts),
        may_overlap_(kIsTestedProcessor && step.Get(option::kShortcuts) &&
                     !step.Tools("parking").empty()),
        may_park_(Parking::Allow(step, plan_)),
        texts_(plan_.commands.size()),
        source_{plan_, BytesOf(step.input()), run_.quoted_name, run_.temp} {}

  Result<std::string> Run() {
    plan_.MoveFiles(run_.temp, /*keeps_names=*/!may_park_);
    for (Command& command : plan_.commands) {
      command.words[0] = FindProgram(command.words[0], Variable(plan_.environment, "PATH"));
      step_.Report(KILN_REPORT_READ, command.words[0]);
    }
    if (may_overlap_) step_.Report(KILN_REPORT_SHORTCUT, "parked and overlapped steps");
    if (!may_park_)
      step_.Report(KILN_REPORT_NOTE, "no parked front end: " + may_park_.error().message);

    // A guess gains nothing without a second core.
    const bool may_guess = may_park_ && plan_.Find(Command::kHostFrontEnd) == nullptr &&
                           CountOf(Command::kPreprocessor) == 1 && HasSpareCores(2);
    std::list<Guess>& guesses = shortcuts_.guesses;
    const auto guess = std::ranges::find_if(
        guesses, [&](const Guess& each) { return may_guess && each.IsLikelyToFit(source_); });
    const bool has_guess = guess != guesses.end();
    Strings guessed(texts_.size());
    std::future<std::vector<CommandEnd>> ends_of_guess;
    if (has_guess) {
      ends_of_guess = std::async(kOnAnotherThread, [&] {
        Result<std::string> text = guess->Preprocess(source_);
        if (text) guessed[0] = std::move(*text);
        return text ? RunRest(guessed) : std::vector<CommandEnd>();
      });
    }
    const std::vector<CommandEnd> preprocessors = Preprocess();
    std::vector<CommandEnd> ends = has_guess ? ends_of_guess.get() : std::vector<CommandEnd>();
    for (const CommandEnd& end : preprocessors) {
      if (!end.log) return Conclude(preprocessors);
    }

    if (has_guess && guessed == texts_) {
      for (CommandEnd& end : ends) end.note += end.note.empty() ? "" : ", while preprocessing";
    } else {
      if (has_guess) guesses.erase(guess);
      std::future<Result<Guess>> learned;
      if (may_guess && !has_guess) {
        learned = std::async(kOnAnotherThread, [&] { return Guess::Learn(source_, texts_[0]); });
      }
      ends = RunRest(texts_);
      if (Result<Guess> next = learned.valid() ? learned.get() : Error()) {
        guesses.push_front(std::move(*next));
        if (guesses.size() > kMostGuesses) guesses.pop_back();
      }
    }
    for (size_t i = 0; i < ends.size(); ++i) {
      if (plan_.commands[i].kind == Command::kPreprocessor) ends[i] = preprocessors[i];
    }
    return Conclude(ends);
  }

 private:
  ptrdiff_t CountOf(Command::Kind kind) const {
    return std::ranges::count(plan_.commands, kind, &Command::kind);
  }

  bool HasSpareCores(ptrdiff_t count) const {
    return may_overlap_ && UsableCores() >= count &&
           std::cmp_equal(CoreReservation(static_cast<int>(count)).size(), count);
  }

  CommandEnd PreprocessOne(size_t index) {
    // A guess may be using the plan's own file.
    Strings words = plan_.commands[index].words;
    words.back() += ".whole.ii";
    Result<std::string> log = RunProgram({.arguments = words,
                                          .environment = plan_.environment,
                                          .standard_output = run_.standard_output});
    Result<std::string> text = log ? ReadFile(words.back()) : log.error();
    if (!text) return {text.error()};
    RemoveFile(words.back());
    // The folder in which a copy seems to lie must not keep it from a parked front end.
    const std::string seeming_path = Variable(plan_.environment, "KILN_SOURCE_AS");
    texts_[index] = seeming_path.empty() ? std::move(*text)
                                         : RenameInMarkers(*text, QuotedName(seeming_path),
                                                           QuotedName(NameOf(plan_.source)));
    return {std::move(log)};
  }

  std::vector<CommandEnd> Preprocess() {
    const bool at_once = CountOf(Command::kPreprocessor) > 1 && HasSpareCores(2);
    std::vector<std::future<CommandEnd>> running(plan_.commands.size());
    for (size_t i = 0; i < running.size(); ++i) {
      if (plan_.commands[i].kind != Command::kPreprocessor) continue;
      running[i] = std::async(at_once ? kOnAnotherThread : std::launch::deferred,
                              [this, i] { return PreprocessOne(i); });
    }
    std::vector<CommandEnd> ends(running.size());
    for (size_t i = 0; i < running.size(); ++i) {
      if (running[i].valid()) ends[i] = running[i].get();
    }
    return ends;
  }

  std::vector<CommandEnd> RunRest(const Strings& texts) const {
    // A wrong guess may have left one.
    RemoveFile(plan_.Find(Command::kDeviceFrontEnd)->ValueOf("--module_id_file_name"));
    std::vector<std::string_view> replacements;
    for (const kiln_file* file : step_.inputs().subspan(1)) replacements.push_back(BytesOf(*file));
    return RunAfterPreprocessor(
        {plan_, texts, run_.quoted_name, may_park_ ? &shortcuts_.parking : nullptr, may_overlap_,
         run_.register_cap, run_.standard_output, replacements, step_.raw().wants_ptx != 0});
  }

  // It reports all modules or none.
  void ReportPtx(const std::vector<CommandEnd>& ends) const {
    Strings modules;
    for (const Command& command : plan_.commands) {
      if (command.kind != Command::kDeviceFrontEnd) continue;
      const std::string path = command.ValueOf("-o");
      const auto assembler = std::ranges::find_if(plan_.commands, [&](const Command& other) {
        return other.kind == Command::kAssembler && other.Has(path);
      });
      Result<std::string> ptx = ReadFile(path);
      if (assembler != plan_.commands.end() && path != plan_.output) {
        ptx = ends[assembler - plan_.commands.begin()].assembled_ptx;
      } else if (ptx) {
        ptx = WithFlagsAsDirectives(*ptx, !command.Has("-fmad=0"), std::nullopt);
      }
      if (!ptx || !LooksLikePtx(*ptx)) return;
      modules.push_back(std::move(*ptx));
    }
    step_.Report(KILN_REPORT_PTX_OF_CUBIN, Join(modules, kPtxSeparator));
  }

  Result<std::string> Conclude(const std::vector<CommandEnd>& ends) const {
    std::string log = plan_.messages;
    for (const CommandEnd& end : ends) {
      log += ReplaceAll(end.log ? *end.log : end.log.error().message, plan_.output, kOutputName);
      if (!end.note.empty()) step_.Report(KILN_REPORT_NOTE, end.note);
      if (!end.log) return Error{end.log.error().code, log};
      if (!end.shortcut.empty()) {
        step_.Report(KILN_REPORT_SHORTCUT_TAKEN,
                     end.saved ? Fmt("{}\n{}", end.shortcut, end.saved->count()) : end.shortcut);
      }
      for (const std::string& kernel : end.uncapped_kernels) {
        step_.Report(KILN_REPORT_WARNING, WhyCapDoesNotHold(kernel, *run_.register_cap));
      }
    }
    if (step_.raw().wants_ptx != 0 && run_.is_for_output) ReportPtx(ends);
    if (plan_.dependency_file.empty()) return log;
    for (const std::string& file : IncludedFiles(texts_)) step_.Report(KILN_REPORT_INCLUDED, file);
    return log;
  }

  const Step& step_;
  PlanRun run_;
  Plan& plan_;
  Shortcuts& shortcuts_;
  const bool may_overlap_;
  const Status may_park_;
  Strings texts_;  // What each preprocessor command has made, by the command's index.
  const Guess::Source source_;
};

}  // namespace

Result<std::string> MakeTempFolder(const Step& step) {
  if (step.raw().is_isolated == 0) return step.TempDir();
  KILN_TRY(const std::string worker, step.WorkerDir());
  const std::string folder = worker + "/nvcc";
  RemoveTree(folder);
  KILN_TRY(MakeFolders(folder, 0700));
  return folder;
}

void AddPreload(const Step& step, const std::string& temp, Environment& environment) {
  if (step.Tools("parking").empty()) return;
  // The loader splits LD_PRELOAD at spaces and colons, which the folder's path does not have.
  const std::string link = temp + "/libkiln_parking.so";
  std::error_code exists;
  std::filesystem::create_symlink(RealPath(step.Tools("parking")[0]), link, exists);
  std::string& list = environment["LD_PRELOAD"];
  list += (list.empty() ? "" : ":") + link;
}

Result<std::string> RunPlan(const Step& step, PlanRun run, Shortcuts& shortcuts) {
  return PlanRunner(step, std::move(run), shortcuts).Run();
}

}  // namespace kiln::nvcc
