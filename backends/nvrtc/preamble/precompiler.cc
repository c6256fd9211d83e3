#include "kiln/backends/nvrtc/preamble/precompiler.h"

#include <chrono>
#include <thread>

#include "kiln/backends/nvrtc/preamble/pch_folder.h"
#include "kiln/backends/nvrtc/preamble/preamble.h"

namespace kiln::nvrtc {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr std::string_view kHeaderName = "__kiln_preamble.h";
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

struct SplitLog {
  std::string preamble;
  std::string body;
};

// Splits at NVRTC's line about the file, which is dropped. Nothing if there is no such line.
std::optional<SplitLog> SplitAtMessage(const std::string& log, std::string_view verb,
                                       const std::string& file) {
  const size_t at = log.find(Fmt("{} precompiled header file \"{}\"\n", verb, file));
  if (at == std::string::npos) return std::nullopt;
  return SplitLog{log.substr(0, log.rfind('\n', at) + 1), log.substr(log.find('\n', at) + 1)};
}

// NVRTC adds its hint about -diag-suppress to the first warning only.
std::string JoinLogs(const std::string& preamble, std::string body) {
  constexpr std::string_view kHint = "Remark: The warnings can be suppressed";
  if (const size_t at = body.find(kHint); at != std::string::npos && Contains(preamble, kHint)) {
    body.erase(at, body.find("\n\n", at) + 2 - at);
  }
  return preamble + body;
}

// Whether __FILE__, from a macro used in the preamble, put the header's name into the code.
bool NamesHeader(std::string_view ptx) {
  std::string as_bytes;
  for (const char c : kHeaderName) as_bytes += Fmt("{}, ", static_cast<int>(c));
  return Contains(ptx, as_bytes.substr(0, as_bytes.size() - 2)) || Contains(ptx, kHeaderName);
}

// One program's way through the folder.
class Attempt {
 public:
  Attempt(const Step& step, const Library& library, const Program& program,
          std::map<std::string, FileStamp>& verified, FileHashes& hashes)
      : step_(step),
        library_(library),
        program_(program),
        verified_(verified),
        hashes_(hashes),
        folder_(step.raw().work_dir),
        // Beside the source, so that its quoted includes are looked for in the same place.
        header_name_(JoinPath(FolderOf(program.name), kHeaderName)),
        // Line tables, unique symbol names and compressed output all hold the file's name.
        keeps_name_(step.Get(option::kLineinfo) || step.raw().is_part != 0),
        cuts_(FindCuts(program.source)) {}

  Precompiler::Outcome Run(bool has_own_core) {
    if (cuts_.empty() ||
        (program_.name + header_name_).find_first_of("\"\\\n") != std::string::npos) {
      return {};
    }
    MakeKeys();
    const size_t last = cuts_.size() - 1;
    const Digest& key = keys_[last];
    for (const auto start = Clock::now(); Clock::now() - start < kLongestWait;) {
      if (const auto index = Find(last)) return {Use(last, *index)};

      // A shorter preamble's file serves until the time spent on it would have paid for this one.
      std::optional<PchIndex> shorter;
      size_t cut = last;
      while (cut > 0 && !shorter) shorter = Find(--cut);
      const int64_t time_lost = folder_.TimeLost(key);
      const bool pays =
          shorter ? time_lost >= shorter->cost_ms : time_lost > 0 || IsWorthAFirstTry();

      bool someone_is_making_it = false;
      if (pays && !folder_.IsBad(key)) {
        const auto lock = folder_.TryLock(key);
        if (lock && lock->has_value()) {
          const auto index = Find(last);
          return {index ? Use(last, *index) : MakeAndCompile(last)};
        }
        someone_is_making_it = lock.ok();
      }
      if (shorter || !someone_is_making_it) {
        const auto began = Clock::now();
        auto compiled = shorter ? Use(cut, *shorter) : std::nullopt;
        folder_.AddTimeLost(key, MillisecondsSince(began) + 1);
        return {std::move(compiled)};
      }
      // Making the file takes longer than a plain compile, which is worth a core that would idle.
      if (has_own_core && folder_.MakingFor(key) < kJustBegun) return {};
      if (step_.raw().may_wait == 0) return {.busy = true};
      std::this_thread::sleep_for(kPollInterval);
    }
    return {};
  }

 private:
  bool IsWorthAFirstTry() const {
    return step_.raw().work_dir_lasts != 0 && folder_.CountWasted() < kMostWasted;
  }

  void MakeKeys() {
    Hasher common;
    common.Add(step_.raw().fingerprint).Add(library_.address()).Add(header_name_);
    common.Add(keeps_name_ ? program_.name : "");
    if (step_.Get(option::kLineinfo)) common.Add(CurrentFolder());
    for (const std::string& flag : program_.flags) common.Add(flag);
    for (const auto& [name, text] : program_.headers) common.Add(name).Add(text);
    for (const Cut& cut : cuts_) {
      const std::string_view text = std::string_view(program_.source).substr(0, cut.offset);
      keys_.push_back(Hasher(common).Add(text).digest());
    }
  }

  // NVRTC itself would use a file whose headers have changed, so they are checked here.
  std::optional<PchIndex> Find(size_t cut) {
    std::optional<PchIndex> index = folder_.ReadIndex(keys_[cut]);
    if (!index) return std::nullopt;
    // Reported first and checked second: a header that changes in between spoils the check.
    for (const FileSet::File& file : index->depends_on.files) {
      if (Stat(file.path)) step_.Report(KILN_REPORT_READ, file.path);
    }
    if (!index->depends_on.IsCurrent("", hashes_)) return std::nullopt;
    const std::string path = folder_.FileOf(keys_[cut], *index);
    const auto status = Stat(path);
    if (!status) return std::nullopt;
    if (verified_[path] != status->stamp) {
      const Result<Digest> checksum = HashFile(path);
      if (!checksum || *checksum != index->checksum) return std::nullopt;
      verified_[path] = status->stamp;
    }
    for (const std::string& absent : index->depends_on.absent) {
      step_.Report(KILN_REPORT_ABSENT, absent);
    }
    return index;
  }

  Compiled CompileSplit(const Program& program, size_t cut, const std::string& flag,
                        const std::string& file, FileSetBuilder* files) const {
    Program split = program;
    const std::string line = keeps_name_ ? Fmt("#line 1 \"{}\"\n", program_.name) : "";
    split.headers.push_back({header_name_, line + HeaderAt(program_.source, cuts_[cut])});
    split.source = BodyAt(program.source, cuts_[cut], header_name_);
    // Templates are then instantiated when a plain compile would do it.
    Append(split.flags, {flag + file, "--instantiate-templates-in-pch=false"});
    // It says that the body's #line ends precompiling, which the pragma before it has done already.
    split.flags.emplace_back("--diag-suppress=20283");
    split.keep_ptx = true;
    Compiled compiled = library_.Compile(split, [&](const std::string& path, int descriptor) {
      if (path == file) return;
      ReportFile(step_, path, descriptor);
      // Once the file is written, what NVRTC reads belongs to the body.
      if (files == nullptr || Stat(file).value_or(FileStatus()).stamp.size > 0) return;
      descriptor >= 0 ? files->AddRead(path, descriptor) : files->AddAbsent(path);
    });
    return compiled;
  }

  std::optional<Compiled> Finish(Compiled compiled, const SplitLog& log) const {
    if (NamesHeader(compiled.ptx)) return std::nullopt;
    compiled.log = ReplaceAll(JoinLogs(log.preamble, log.body), header_name_, program_.name);
    return compiled;
  }

  std::optional<Compiled> Use(size_t cut, const PchIndex& index) const {
    const std::string file = folder_.FileOf(keys_[cut], index);
    // NVRTC maps the file, so damage from now on can crash it.
    step_.Report(KILN_REPORT_WORK_FILE, file);
    Compiled compiled = CompileSplit(program_, cut, "--use-pch=", file, nullptr);
    // It may have been damaged since its checksum was verified.
    if (const auto now = Stat(file); now && now->stamp != verified_[file]) return std::nullopt;
    const std::optional<SplitLog> log = SplitAtMessage(compiled.log, "using", file);
    if (!log) {
      if (compiled.ok && Stat(file)) GiveUp(cut);
      return std::nullopt;
    }
    step_.Report(KILN_REPORT_NOTE, "used a precompiled preamble");
    for (const FileSet::File& read : index.depends_on.files)
      compiled.files_read.push_back(read.path);
    return Finish(std::move(compiled), {index.log, log->body});
  }

  // Others may be waiting for the file, so a long body does not come first.
  std::optional<Compiled> MakeAndCompile(size_t cut) {
    folder_.Discard(keys_[cut]);
    folder_.MarkMaking(keys_[cut]);
    if (program_.source.size() - cuts_[cut].offset < kLongBody) return Make(cut, program_);
    Program preamble = program_;
    preamble.source.resize(cuts_[cut].offset);
    for (size_t i = 0; i < cuts_[cut].open_conditionals; ++i) preamble.source += "#endif\n";
    preamble.name_expressions.clear();
    Make(cut, preamble);
    const std::optional<PchIndex> index = Find(cut);
    return index ? Use(cut, *index) : std::nullopt;
  }

  // The compile that makes the file also gives the program's output.
  std::optional<Compiled> Make(size_t cut, const Program& program) const {
    const std::string file = folder_.ScratchFile(keys_[cut]);
    FileSetBuilder files(hashes_);
    const auto start = Clock::now();
    Compiled compiled = CompileSplit(program, cut, "--create-pch=", file, &files);
    const std::optional<SplitLog> log = SplitAtMessage(compiled.log, "creating", file);
    if (compiled.made_pch && !compiled.met_trouble && log && files.IsSteady()) {
      folder_.Publish(keys_[cut], file, {{}, files.set(), log->preamble, MillisecondsSince(start)});
    }
    RemoveFile(file);
    if (!compiled.ok) return compiled;
    if (!compiled.made_pch || !log) {
      GiveUp(cut);
      return std::nullopt;
    }
    step_.Report(KILN_REPORT_NOTE, "precompiled the preamble");
    return Finish(std::move(compiled), *log);
  }

  void GiveUp(size_t cut) const {
    folder_.Discard(keys_[cut]);
    folder_.MarkBad(keys_[cut]);
  }

  const Step& step_;
  const Library& library_;
  const Program& program_;
  std::map<std::string, FileStamp>& verified_;
  FileHashes& hashes_;
  PchFolder folder_;
  std::string header_name_;
  bool keeps_name_;
  std::vector<Cut> cuts_;
  std::vector<Digest> keys_;
};

}  // namespace

Precompiler::Outcome Precompiler::Compile(const Step& step, const Library& library,
                                          const Program& program, bool has_own_core) {
  constexpr size_t kMostRemembered = 256;
  if (verified_.size() > kMostRemembered) verified_.clear();
  return Attempt(step, library, program, verified_, hashes_).Run(has_own_core);
}

}  // namespace kiln::nvrtc
