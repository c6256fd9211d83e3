#include "kiln/backends/nvrtc/preamble/precompiler.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "kiln/backends/nvrtc/flags.h"
#include "kiln/backends/nvrtc/preamble/pch_folder.h"
#include "kiln/backends/nvrtc/preamble/pch_log.h"
#include "kiln/backends/nvrtc/preamble/preamble.h"
#include "kiln/backends/nvrtc/preamble/tuning_macros.h"
#include "kiln/backends/nvrtc/preamble/type_aliases.h"
#include "kiln/cxx/name_uses.h"
#include "kiln/support/memory.h"
#include "kiln/support/work_file.h"

namespace kiln::nvrtc {
namespace {

using Clock = std::chrono::steady_clock;
using Outcome = Precompiler::Outcome;
using Hint = Precompiler::Hint;
using std::chrono::milliseconds;

constexpr std::string_view kHeaderName = "__kiln_preamble.h";
constexpr std::string_view kLeftOpen = "a header leaves a scope or a declaration open";
// Making a file adds about a third to a compile, and each use saves most of one. So the first sight
// of a preamble is enough, unless this many recent files went unused.
constexpr int kMostWasted = 6;
constexpr milliseconds kLongestWait(60'000);
constexpr milliseconds kPollInterval(2);
constexpr milliseconds kJustBegun(200);
// A body of this size takes as long as starting one more compile.
constexpr size_t kLongBody = 16 << 10;

int64_t MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration_cast<milliseconds>(Clock::now() - start).count();
}

Outcome No(std::string why) { return {.why_not = std::move(why)}; }

// What the attempts at one program share.
struct Context {
  const Step& step;
  const Library& library;
  std::map<std::string, FileStamp>& verified;
  FileHashes& hashes;
  PchFolder folder;
  bool folder_lasts;
};

// Finds, makes or skips the precompiled preamble of one program.
class Attempt {
 public:
  Attempt(const Context& context, MovedMacros moved, const Strings& pinned)
      : context_(context),
        step_(context.step),
        folder_(context.folder),
        moved_(std::move(moved)),
        program_(moved_.program),
        // Beside the source, so that its quoted includes are looked for in the same place.
        header_name_(JoinPath(FolderOf(program_.name), kHeaderName)),
        cuts_(FindCuts(program_.source)) {
    if (cuts_.back().follows_code && !step_.Get(option::kLineinfo) && step_.raw().is_part == 0) {
      aliases_ =
          MoveAliases(std::string_view(program_.source).substr(0, cuts_.back().offset), pinned);
    }
    Hasher key;
    key.Add(step_.raw().fingerprint).Add(context.library.addresses()).Add(header_name_);
    if (step_.Get(option::kLineinfo)) key.Add(CurrentFolder());
    for (const std::string& flag : program_.flags) key.Add(flag);
    for (const auto& [name, text] : program_.headers) key.Add(name).Add(text);
    for (size_t cut = 0; cut < cuts_.size(); ++cut) {
      keys_.push_back(
          Hasher(key).Add(PreambleAt(cut)).Add(KeepsName(cut) ? program_.name : "").digest());
    }
  }

  // The same for all values of the macros that were moved.
  const Digest& key() const { return keys_.back(); }
  // After `Run`: macros that were moved, and turned out to matter to the preamble.
  const Strings& must_stay() const { return must_stay_; }

  Outcome Run(Hint hint) {
    const size_t last = cuts_.size() - 1;
    for (const auto start = Clock::now(); Clock::now() - start < kLongestWait;) {
      if (const auto index = Find(last)) return Use(last, *index);

      // A shorter preamble's file serves until the time spent on it would have paid for this one.
      std::optional<PchIndex> shorter;
      size_t cut = last;
      while (cut > 0 && !shorter) shorter = Find(--cut);
      const int64_t time_lost = folder_.TimeLost(key());
      const bool pays =
          hint == Hint::kReusedAtOnce ||
          (shorter ? time_lost >= shorter->cost_ms : time_lost > 0 || IsWorthAFirstTry());
      const std::string trouble = folder_.WhyBad(key());

      bool someone_is_making_it = false;
      if (pays && trouble.empty()) {
        const auto lock = folder_.TryLock(key());
        if (lock && lock->has_value()) {
          const auto index = Find(last);
          return index ? Use(last, *index) : MakeAndCompile(last);
        }
        someone_is_making_it = lock.ok();
      }
      if (shorter || !someone_is_making_it) {
        const auto began = Clock::now();
        Outcome outcome =
            shorter ? Use(cut, *shorter) : No(trouble.empty() ? "the preamble is new" : trouble);
        folder_.AddTimeLost(key(), MillisecondsSince(began) + 1);
        return outcome;
      }
      // Making the file takes longer than a plain compile, which is worth a core that would idle.
      if (hint == Hint::kHasIdleCore && folder_.MakingFor(key()) < kJustBegun) break;
      if (step_.raw().may_wait == 0) return {.busy = true};
      std::this_thread::sleep_for(kPollInterval);
    }
    return No("another worker is still making it");
  }

 private:
  bool IsWorthAFirstTry() const {
    return context_.folder_lasts && folder_.CountWasted() < kMostWasted;
  }

  // Line tables and unique symbol names hold the source's name, and so does __FILE__ from a macro
  // that the preamble's own code uses.
  bool KeepsName(size_t cut) const {
    return step_.Get(option::kLineinfo) || step_.raw().is_part != 0 ||
           (cuts_[cut].follows_code && !MovesAliases(cut));
  }

  bool MovesAliases(size_t cut) const { return aliases_ && cut + 1 == cuts_.size(); }

  std::string_view PreambleAt(size_t cut) const {
    return MovesAliases(cut) ? aliases_->preamble
                             : std::string_view(program_.source).substr(0, cuts_[cut].offset);
  }

  // NVRTC itself would use a file whose headers have changed, so they are checked here.
  std::optional<PchIndex> Find(size_t cut) const {
    std::optional<PchIndex> index = folder_.ReadIndex(keys_[cut]);
    if (!index) return std::nullopt;
    // Reported first and checked second: a header that changes in between spoils the check.
    for (const FileSet::File& file : index->depends_on.files) {
      if (Stat(file.path)) step_.Report(KILN_REPORT_READ, file.path);
    }
    if (!index->depends_on.IsCurrent("", context_.hashes)) return std::nullopt;
    const std::string path = folder_.FileOf(keys_[cut], *index);
    const auto status = Stat(path);
    if (!status) return std::nullopt;
    if (context_.verified[path] != status->stamp) {
      const Result<Digest> checksum = HashFile(path);
      if (!checksum || *checksum != index->checksum) return std::nullopt;
      context_.verified[path] = status->stamp;
    }
    for (const std::string& absent : index->depends_on.absent) {
      step_.Report(KILN_REPORT_ABSENT, absent);
    }
    return index;
  }

  Compiled CompileSplit(const Program& program, size_t cut, const std::string& flag,
                        const std::string& file, FileSetBuilder* files) const {
    step_.Report(KILN_REPORT_SHORTCUT, "a precompiled preamble");
    Program split = program;
    std::string header = HeaderOf(PreambleAt(cut), cuts_[cut], KeepsName(cut) ? program_.name : "");
    std::string definitions = moved_.definitions;
    if (MovesAliases(cut)) {
      header.insert(0, "#define __kiln_unclosed(x)\n");
      definitions += aliases_->declarations;
    }
    split.headers.push_back({header_name_, std::move(header)});
    split.source = BodyAt(program.source, cuts_[cut], header_name_, definitions);
    // Templates are then instantiated when a plain compile would do it.
    Append(split.flags, {flag + file, "--instantiate-templates-in-pch=false"});
    // It says that the body's #line ends precompiling, which the pragma before it has done already.
    split.flags.emplace_back("--diag-suppress=20283");
    return context_.library.Compile(split, [&](const std::string& path, int descriptor) {
      if (path == file) return;
      ReportFile(step_, path, descriptor);
      // Once the file is written, what NVRTC reads belongs to the body.
      if (files == nullptr || Stat(file).value_or(FileStatus()).stamp.size > 0) return;
      descriptor >= 0 ? files->AddRead(path, descriptor) : files->AddAbsent(path);
    });
  }

  Outcome Finish(size_t cut, Compiled compiled, const SplitLog& log, std::string note) const {
    compiled.log = ReplaceAll(log.Joined(), header_name_, program_.name);
    // A plain compile leaves the file out where a message refers to another line of the same one.
    if (Contains(compiled.log, Fmt(" of {})", program_.name))) {
      return No("a message refers to a line of the preamble");
    }
    if (Contains(compiled.log, kScopeProbeName)) return No(std::string(kLeftOpen));
    // The warning would name the line to which the macro was moved.
    if ((!moved_.names.empty() || aliases_) && Contains(compiled.log, "redefinition of macro")) {
      return No("the source redefines a macro");
    }
    if (!moved_.names.empty()) note += " that holds for any " + Join(moved_.names, ", ");
    if (MovesAliases(cut)) note += ", whatever the type of " + Join(aliases_->names, ", ");
    compiled.notes.push_back(std::move(note));
    return {std::move(compiled)};
  }

  Outcome Use(size_t cut, const PchIndex& index) const {
    const std::string file = folder_.FileOf(keys_[cut], index);
    const auto start = Clock::now();
    Compiled compiled = CompileSplit(program_, cut, "--use-pch=", file, nullptr);
    // Making the file added about a third to a plain compile.
    const int64_t saved_ms = (index.cost_ms * 3 / 4) - MillisecondsSince(start);
    compiled.shortcuts = {Fmt("precompiled preamble\n{}", std::max<int64_t>(saved_ms, 0))};
    if (const auto now = Stat(file); now && now->stamp != context_.verified[file]) {
      return No("its file changed during the compile");
    }
    const std::optional<SplitLog> log = SplitLog::At(compiled.log, "using", file);
    if (!log) {
      constexpr std::string_view kWhy = "NVRTC did not take its file";
      return compiled.ok && Stat(file) ? GiveUp(cut, kWhy) : No(std::string(kWhy));
    }
    for (const FileSet::File& read : index.depends_on.files) {
      compiled.files_read.push_back(read.path);
    }
    return Finish(cut, std::move(compiled), {index.log, log->body}, "used a precompiled preamble");
  }

  // Others may be waiting for the file, so a long body does not come first.
  Outcome MakeAndCompile(size_t cut) {
    if (!HasRoomForWorkFiles(folder_.path())) return No("the cache's disk is nearly full");
    folder_.Discard(keys_[cut]);
    folder_.MarkMaking(keys_[cut]);
    if (program_.source.size() - cuts_[cut].offset < kLongBody) return Make(cut, program_);
    Program preamble = program_;
    preamble.source.resize(cuts_[cut].offset);
    for (size_t i = 0; i < cuts_[cut].open_conditionals; ++i) preamble.source += "#endif\n";
    preamble.name_expressions.clear();
    const std::string why_not = Make(cut, preamble).why_not;
    const std::optional<PchIndex> index = Find(cut);
    return index ? Use(cut, *index) : No(why_not.empty() ? "it could not be made" : why_not);
  }

  // Fails if a header could tell that it was precompiled, and fills `must_stay_`.
  Status CheckHeaders(const FileSet& headers) {
    const Strings toolkit = step_.Tools("include");
    const Strings aliases = aliases_ ? aliases_->names : Strings();
    Strings names = moved_.names;
    Append(names, aliases);
    cxx::NameUses uses;
    if (!moved_.names.empty()) uses.Add(context_.library.BuiltinHeader(), moved_.names);
    for (const Program::Header& header : program_.headers) uses.Add(header.text, names);
    Status status;
    for (const FileSet::File& file : headers.files) {
      const bool is_toolkits = std::ranges::any_of(
          toolkit, [&](const std::string& folder) { return file.path.starts_with(folder + "/"); });
      if (is_toolkits && names.empty()) continue;
      KILN_TRY(const std::string text, ReadFile(file.path));
      uses.Add(text, names);
      if (is_toolkits || !status) continue;
      status = CheckHeaderText(file.path, text, context_.library.may_have_counter());
    }
    for (const std::string& name : names) {
      // Short names are often a macro's parameters. The placeholder catches those that are
      // expanded.
      const bool is_alias = Contains(aliases, name);
      if ((is_alias ? uses.inspected : uses.written).contains(name)) must_stay_.push_back(name);
    }
    return status;
  }

  // The compile that makes the file also gives the program's output.
  Outcome Make(size_t cut, const Program& program) {
    const std::string file = folder_.ScratchFile(keys_[cut]);
    FileSetBuilder files(context_.hashes);
    const auto start = Clock::now();
    Compiled compiled = CompileSplit(program, cut, "--create-pch=", file, &files);
    const int64_t cost_ms = MillisecondsSince(start);
    const std::optional<SplitLog> log = SplitLog::At(compiled.log, "creating", file);
    Status status = CheckHeaders(files.set());
    const bool expanded_placeholder = Contains(compiled.log, "unrecognized token") ||
                                      Contains(compiled.log, "improperly terminated macro");
    const bool probe_failed = Contains(compiled.log, kScopeProbeName);
    if (must_stay_.empty() && !log && (expanded_placeholder || (probe_failed && aliases_))) {
      must_stay_ = aliases_ ? aliases_->names : moved_.names;
    }
    if (probe_failed) status = Invalid("{}", kLeftOpen);
    if (compiled.met_trouble || !HasRoomForWorkFiles(folder_.path())) {
      status = Invalid("there was too little memory or disk space for it");
    }
    if (status && compiled.ok && (!compiled.made_pch || !log)) {
      status = Invalid("NVRTC cannot precompile this preamble");
    }
    if (status && must_stay_.empty() && compiled.made_pch && log && files.IsSteady()) {
      folder_.Publish(keys_[cut], file, {{}, files.set(), log->preamble, cost_ms});
    }
    RemoveFile(file);
    if (!must_stay_.empty()) return No("a header uses " + Join(must_stay_, ", "));
    if (!status) return GiveUp(cut, status.error().message);
    if (!compiled.ok || !log) return {std::move(compiled)};
    return Finish(cut, std::move(compiled), *log, "made a precompiled preamble");
  }

  Outcome GiveUp(size_t cut, std::string_view why) const {
    folder_.Discard(keys_[cut]);
    folder_.MarkBad(keys_[cut], why);
    return No(std::string(why));
  }

  const Context& context_;
  const Step& step_;
  const PchFolder& folder_;
  const MovedMacros moved_;
  const Program& program_;
  std::string header_name_;
  std::vector<Cut> cuts_;
  std::optional<MovedAliases> aliases_;  // Only for the last cut.
  std::vector<Digest> keys_;
  Strings must_stay_;
};

Status CheckProgram(const Step& step, const Library& library, const Program& program) {
  if (!step.Get(option::kPrecompilePreamble)) return Invalid("precompile_preamble is false");
  if (step.raw().work_dir == nullptr) return Invalid("there is no folder for its file");
  if (!library.has_pch() || !library.sees_files()) return Invalid("this NVRTC cannot make one");
  if (AddressSpaceIsLimited()) return Invalid("the address space is limited, as by ulimit -v");
  // Full debug information describes the files themselves, and timings should show the real work.
  if (SetsOwnPch(step) || step.Get(option::kDebug) || step.IsSet(option::kTime) ||
      step.IsSet(option::kFdeviceTimeTrace)) {
    return Invalid("debug, or an option for pch or for timing, is set");
  }
  if (program.name.find_first_of("\"\\\n") != std::string::npos) {
    return Invalid("the source's name cannot stand in a directive");
  }
  for (const auto& [name, text] : program.headers) {
    KILN_TRY(CheckHeaderText(name, text, library.may_have_counter()));
  }
  return CheckHeaderText("a flag", Join(program.flags, " "), library.may_have_counter());
}

}  // namespace

Outcome Precompiler::Compile(const Step& step, const Library& library, const Program& program,
                             Hint hint) {
  if (const Status allowed = CheckProgram(step, library, program); !allowed) {
    return No(allowed.error().message);
  }
  const std::vector<Cut> cuts = FindCuts(program.source);
  if (cuts.empty()) return No("the source does not start with includes");
  constexpr size_t kMostRemembered = 256;
  if (verified_.size() > kMostRemembered) verified_.clear();
  // At addresses of its own, a worker makes files that fit no other process.
  const bool is_shared = library.why_not_placed().empty();
  const Result<std::string> folder =
      is_shared ? std::string(step.raw().work_dir) : step.WorkerDir();
  if (!folder) return No(folder.error().message);
  const Context context = {step,
                           library,
                           verified_,
                           hashes_,
                           PchFolder(*folder),
                           is_shared && step.raw().work_dir_lasts != 0};

  const size_t size = cuts.back().offset;
  const Digest key_without_pins = Attempt(context, MoveMacros(program, size, {}), {}).key();
  // Each round pins at least one more macro.
  for (Strings pinned = context.folder.PinnedMacros(key_without_pins);;) {
    Attempt attempt(context, MoveMacros(program, size, pinned), pinned);
    Outcome outcome = attempt.Run(hint);
    if (attempt.must_stay().empty()) return outcome;
    Append(pinned, attempt.must_stay());
    context.folder.PinMacros(key_without_pins, pinned);
  }
}

}  // namespace kiln::nvrtc
