#include "kiln/codegen/recording/recorder.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "kiln/backends/host/toolkit.h"
#include "kiln/codegen/paths/path_map.h"
#include "kiln/codegen/recording/frames.h"
#include "kiln/config/flags.h"
#include "kiln/config/option_table.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

// Where a request is cached or logged is for whoever warms it to say, and may hold a password.
bool ShapesResult(const Option& option) {
  const OptionSpec* spec = OptionTable().Find(option.name.substr(option.name.rfind('.') + 1));
  return spec == nullptr || spec->ChangesOutput() || spec->Is(kInKey) ||
         spec->name == option::kPlugins;
}

// What a package has installed will be there again, and is far too much to carry.
bool IsInstalled(const std::string& path, const Strings& toolkit_folders) {
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") ||
         Contains(path, "/site-packages/") || Contains(path, "/dist-packages/") ||
         std::ranges::any_of(toolkit_folders, [&](auto& folder) { return IsWithin(path, folder); });
}

bool IsProgram(const std::string& path) {
  return (Stat(path).value_or(FileStatus()).permissions & 0111) != 0 &&
         HoldsCompiledCodeOrScript(path);
}

const FileSet& OwnFilesOf(const Facts& facts) {
  return facts.own_files_of_hit != nullptr ? *facts.own_files_of_hit : facts.dependencies.own_files;
}

Strings WordsOf(const RecordedRequest& request) {
  Strings words = request.arguments;
  for (const auto& [name, value] : request.variables) Append(words, Split(value, ": "));
  ForEachLayer(request, [&](const Options& layer) {
    for (const Option& option : layer) {
      for (const std::string& value : option.values) {
        Append(words, value.starts_with('-') ? Split(value, " ") : Strings{value});
      }
    }
  });
  return words;
}

// The folders that the program itself names, as opposed to those that its tools search unasked.
void FindRoots(RecordedRequest& request) {
  Strings roots;
  WithoutPaths(WordsOf(request), roots);
  for (const Source& source : request.sources) WithoutFolderOfFile(source.name, roots);
  for (std::string& root : roots) {
    if (!IsFolder(root) || Contains(request.roots, root)) continue;
    if (Toolkit::IsIncludeFolder(root)) request.toolkit_folders.push_back(root);
    request.roots.push_back(std::move(root));
  }
}

void FindGeneratedFiles(RecordedRequest& request, const Job& job, const Facts& facts) {
  const auto is_generated = [&](const std::string& path) {
    const std::string whole = JoinPath(request.folder, path);
    const auto holds_it = [&](const std::string& root) { return IsWithin(path, root); };
    if (IsInstalled(whole, request.toolkit_folders) ||
        (path.starts_with('/') && std::ranges::none_of(request.roots, holds_it)) ||
        std::ranges::count(request.files, path, &RecordedRequest::File::path) > 0) {
      return false;
    }
    return Stat(whole) && !IsProgram(whole);
  };
  for (const FileSet::File& file : OwnFilesOf(facts).files) {
    if (is_generated(file.path)) request.files.push_back({file.path, file.content});
  }
  // A program's input is no dependency, since the key holds its text.
  for (const std::string& path : FilesNamedBy(request.arguments, request.folder)) {
    const std::string& input = job.sources[0].bytes;
    const std::string whole = JoinPath(request.folder, path);
    if (Stat(whole).value_or(FileStatus()).stamp.size != input.size() || !is_generated(path))
      continue;
    const Result<Digest> content = HashFile(whole);
    if (content && *content == HashAsFile(input)) request.files.push_back({path, *content});
  }
}

// It leaves out the paths, which are new for each call of many a program.
Digest IdOf(RecordedRequest request, const Job& job, const Facts& facts) {
  Hasher hasher;
  Digest sum;  // The order in which a shortcut reads the files does not count.
  for (const FileSet::File& file : OwnFilesOf(facts).files) {
    // Which programs ran depends on the shortcuts too.
    const std::string name = NameOf(file.path);
    if (!Contains(name, ".") && IsProgram(JoinPath(request.folder, file.path))) continue;
    const Digest both = Hasher().Add(IsRandomName(name) ? "" : name).Add(file.content).digest();
    sum = {sum.high + both.high, sum.low + both.low};
  }
  hasher.Add(sum);
  for (const Source& source : job.sources) hasher.Add(source.bytes);
  Strings roots;
  for (Source& source : request.sources) source.name = WithoutFolderOfFile(source.name, roots);
  // Whether the output exists already must not matter.
  for (size_t i = 1; i < request.arguments.size(); ++i) {
    if (IsOneOf(request.arguments[i - 1], "-o --output-file")) request.arguments[i].clear();
  }
  request.arguments = WithoutPaths(request.arguments, roots);
  ForEachLayer(request, [&](Options& layer) {
    for (Option& option : layer) {
      if (option.name == option::kIncludePath) option.values = WithoutPaths(option.values, roots);
    }
  });
  request.folder.clear();
  request.roots.clear();
  request.files.clear();
  request.seconds = 0;
  return hasher.Add(Encode(request)).digest();
}

// The lock ends with the descriptor. A writer that is stopped while it holds it stops nobody.
void LockBriefly(const Descriptor& file) {
  struct flock whole = {};
  whole.l_type = F_WRLCK;
  for (int attempt = 0; attempt < 2000 && fcntl(file.get(), F_OFD_SETLK, &whole) != 0; ++attempt) {
    if (errno != EAGAIN && errno != EACCES) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

std::string RecordedRequest::Name() const {
  if (!sources.empty() && !sources[0].name.empty()) return sources[0].name;
  const auto input = std::ranges::find_if(arguments, [](const std::string& word) {
    return word.ends_with(".cu") || word.ends_with(".ptx");
  });
  return input != arguments.end() ? *input : tool;
}

Status Recorder::Add(const std::string& path, RecordedRequest request, const Job& job,
                     const Facts& facts) {
  ForEachLayer(request, [](Options& layer) { std::erase_if(layer, std::not_fn(ShapesResult)); });
  const Digest id = IdOf(request, job, facts);
  const std::scoped_lock lock(mutex_);
  const auto now = Stat(path);
  const Known& known = known_[path];
  if (now && now->stamp == known.stamp && known.frames.contains(id)) return {};
  if (request.folder.empty()) request.folder = CurrentFolder();
  request.seconds = facts.record->seconds;
  FindRoots(request);
  FindGeneratedFiles(request, job, facts);
  return Append(path, id, request);
}

Status Recorder::Append(const std::string& path, const Digest& id, const RecordedRequest& request) {
  std::ignore = MakeFolders(FolderOf(path));
  const Descriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return SystemError("open", path);
  LockBriefly(file);
  const FileStamp stamp = Stat(file.get()).value_or(FileStatus()).stamp;
  Known& known = known_[path];
  if (stamp.inode != known.stamp.inode || stamp.size < known.stamp.size) known = {};
  ScanFrames(file, known.stamp.size, stamp.size,
             [&](const Frame& frame) { known.frames.insert(frame.id); });
  if (const Result<std::string> start = ReadPart(path, 0, 1);
      start && !start->empty() && known.frames.empty() && *start != "\x89") {
    return Invalid("{} is no recording, and is left as it is", path);
  }
  known.stamp = stamp;
  if (known.frames.contains(id)) return {};

  std::string frames;
  for (const auto& [name, content] : request.files) {
    if (known.frames.contains(content)) continue;
    KILN_TRY(const std::string bytes, ReadFile(JoinPath(request.folder, name)));
    if (HashAsFile(bytes) != content) return Invalid("{} has changed since it was compiled", name);
    frames += Frame::Encode(Frame::kFile, content, bytes);
  }
  frames += Frame::Encode(Frame::kRequest, id, Encode(request));
  // A write past the limit would end the host by SIGXFSZ.
  if (stamp.size + frames.size() > FileSizeLimit()) {
    return Fail(ErrorCode::kLimit, "{} has reached the limit of ulimit -f", path);
  }
  return WriteAll(file.get(), frames, path);
}

}  // namespace kiln
