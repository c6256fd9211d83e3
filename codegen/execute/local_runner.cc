#include "kiln/codegen/execute/local_runner.h"

#include <algorithm>

#include "kiln/codegen/execute/checks.h"
#include "kiln/codegen/execute/image_builder.h"
#include "kiln/codegen/execute/reproducer.h"
#include "kiln/codegen/execute/tool_command.h"

namespace kiln {
namespace {

constexpr size_t kMostRememberedFiles = 16384;

// The toolkit's folders of headers, also as the user's include_path spells them.
Strings ToolkitFolders(const Toolkit& toolkit, const Policy& policy) {
  Strings folders = toolkit.Paths("include");
  Strings real;
  for (const std::string& folder : folders) real.push_back(RealPath(folder));
  for (const std::string& folder : policy.Get(option::kIncludePath)) {
    if (folder.starts_with('/') && Contains(real, RealPath(folder))) folders.push_back(folder);
  }
  return folders;
}

// "__TIME" alone may be pasted together with more, but glibc's __TIMESIZE is harmless.
bool NamesTheClock(std::string_view text) {
  constexpr std::string_view kStart = "__TIME";
  for (size_t at = text.find(kStart); at != std::string_view::npos;
       at = text.find(kStart, at + 1)) {
    const std::string_view rest = text.substr(at + kStart.size());
    const std::string_view end(rest.begin(), std::ranges::find_if_not(rest, IsWordCharacter));
    if (std::string_view("__").starts_with(end) || std::string_view("STAMP__").starts_with(end)) {
      return true;
    }
  }
  return Contains(text, "__DATE__");
}

bool FileNamesTheClock(const std::string& path) {
  if (path.starts_with("/usr/include/") || path.starts_with("/usr/lib/")) return false;
  if (HoldsCompiledCodeOrScript(path)) return false;
  const Result<std::string> text = ReadFile(path);
  return !text || NamesTheClock(*text);
}

}  // namespace

const Status& LocalRunner::Load() {
  std::call_once(once_, [&] { loaded_ = registry_.Load(); });
  return loaded_;
}

Facts LocalRunner::Run(Job job) {
  if (job.deadline.HasPassed()) return Facts::Failure(job.Interrupted("waiting"));
  if (!Load()) return Facts::Failure(loaded_.error());
  if (job.sources.empty()) return ListBackends();
  const Result<Policy> policy =
      Policy::Merge(registry_.options(), {job.settings.begin(), job.settings.end()});
  if (!policy) return Facts::Failure(policy.error());
  if (job.folder.empty()) job.folder = CurrentFolder();
  const bool points_at_copies =
      !job.dump_folder.empty() && (policy->Get(option::kLineinfo) || policy->Get(option::kDebug));
  std::vector<Source> sources(job.sources.begin(), job.sources.end());
  for (Source& source : sources) {
    if (job.goal.command) break;  // Its tool reads the program's own file.
    Status status = CheckAndClean(source, *policy);
    if (status && points_at_copies && source.format == Format::kCuda) {
      status = PointLinesAtCopies(source, job);
    }
    if (!status) return Facts::Failure(status.error());
  }
  job.sources = sources;
  // A damaged work file can crash a library, which only a worker may risk.
  if (!registry_.installation().is_isolated) job.work_dir.clear();
  return Compile(job, *policy);
}

Facts LocalRunner::Compile(const Job& job, const Policy& policy) {
  Trace trace = {.job = job,
                 .policy = policy,
                 .registry = registry_,
                 .hooks = hooks_,
                 .files = FileSetBuilder(registry_.hashes(), job.folder)};
  trace.uses_the_clock = [&](FileSet files) {
    files.Extract(ToolkitFolders(registry_.installation().toolkit, policy));
    return UsesTheClock(job, files);
  };
  for (const Source& source : job.sources) {
    trace.record.sources.push_back({source.name, source.format});
  }
  const auto start = Deadline::Clock::now();
  const StepEnd end = job.goal.command ? RunToolCommand(trace) : BuildImage(trace);
  trace.record.seconds = std::chrono::duration<double>(Deadline::Clock::now() - start).count();
  const auto limit = static_cast<size_t>(policy.Get(option::kMaxLogSize).value_or(0));
  trace.record.contents.log = Shorten(trace.record.contents.log, limit);
  Facts facts = {.ending = end.ending,
                 .error = {end.error.code, Shorten(end.error.message, limit)},
                 .record = std::make_shared<const Record>(std::move(trace.record)),
                 .spoiled_worker = trace.spoiled_worker,
                 .shortcuts = std::move(trace.shortcuts)};
  if (facts.ending != Ending::kDone) return facts;
  Dependencies& needs = facts.dependencies;
  needs.own_files = trace.files.set();
  needs.toolkit_files =
      needs.own_files.Extract(ToolkitFolders(registry_.installation().toolkit, policy));
  needs.variables = std::move(trace.variables);
  facts.uncacheable = trace.uncacheable;
  if (UsesTheClock(job, needs.own_files))
    facts.uncacheable = "it names __TIME__, __DATE__ or __TIMESTAMP__";
  if (!trace.files.IsSteady()) facts.uncacheable = kFileChanged;
  return facts;
}

bool LocalRunner::UsesTheClock(const Job& job, const FileSet& files) {
  for (const Setting& setting : job.settings) {
    if (setting.name == option::kDefineMacro && std::ranges::any_of(setting.values, NamesTheClock))
      return true;
  }
  if (job.goal.command && std::ranges::any_of(job.goal.command->view, NamesTheClock)) return true;
  for (const Source& source : job.sources) {
    if (source.format == Format::kCuda && NamesTheClock(source.bytes)) return true;
    if (std::ranges::any_of(source.headers, NamesTheClock, &Source::Header::text)) return true;
  }
  const std::scoped_lock lock(mutex_);
  if (names_the_clock_.size() > kMostRememberedFiles) names_the_clock_.clear();
  return std::ranges::any_of(files.files, [&](const FileSet::File& file) {
    const auto [known, is_new] = names_the_clock_.emplace(file.content, false);
    if (is_new) known->second = FileNamesTheClock(file.path);
    return known->second;
  });
}

Facts LocalRunner::ListBackends() {
  const Result<std::vector<Backend*>> backends = registry_.Backends(/*with_ir_plugin=*/true);
  if (!backends) return Facts::Failure(backends.error());
  const auto record = std::make_shared<Record>();
  for (Backend* backend : *backends) {
    record->backends.push_back(
        {backend->declaration(), backend->IsAvailable(), std::string(Trim(backend->Open().log))});
  }
  return {.ending = Ending::kDone, .record = record};
}

}  // namespace kiln
