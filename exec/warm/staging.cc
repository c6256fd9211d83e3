#include "kiln/exec/warm/staging.h"

#include <algorithm>
#include <filesystem>

#include "kiln/codegen/paths/path_map.h"
#include "kiln/codegen/tool_calls/adapter.h"
#include "kiln/config/flags.h"
#include "kiln/support/arch.h"
#include "kiln/support/shared_library.h"

namespace kiln::exec {
namespace {

// The same file among the Python packages that hold Kiln, or "".
std::string AmongOwnPackages(const std::string& path) {
  constexpr std::string_view kMark = "-packages/";
  const std::string own = ThisModulePath();
  if (!Contains(path, kMark) || !Contains(own, kMark)) return "";
  const std::string moved = own.substr(0, own.rfind(kMark)) + path.substr(path.rfind(kMark));
  return Stat(moved) ? moved : "";
}

std::string InToolkit(const std::string& folder, const Toolkit& toolkit) {
  for (const std::string& own : toolkit.Paths("include")) {
    if ((NameOf(own) == "cccl") == (NameOf(folder) == "cccl")) return own;
  }
  return "";
}

// However many ".." the path has, the result lies within `temp`.
std::string CopyOf(const std::string& path, const std::string& temp) {
  return temp + std::filesystem::path(JoinPath("/", path)).lexically_normal().string();
}

void MovePaths(const PathMap& map, RecordedRequest& request) {
  for (std::string& word : request.arguments) {
    Strings pieces = SplitAtPaths({word});
    for (std::string& piece : pieces) piece = map.Path(piece);
    word = Join(pieces, "");
  }
  for (auto& [name, value] : request.variables) value = map.Text(value);
  for (Source& source : request.sources) source.name = map.Path(source.name);
  ForEachLayer(request, [&](Options& layer) {
    for (Option& option : layer) {
      if (option.name == option::kDefineMacro) continue;
      for (std::string& value : option.values) value = map.Text(value);
    }
  });
}

// Gives each arch in the text the number and the suffix of `arch`.
std::string WithArch(std::string text, const Arch& arch) {
  const std::string ending = arch.Real().substr(arch.Real().find('_'));
  for (const std::string_view start : {"sm_", "compute_", "lto_"}) {
    for (size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
      const size_t underscore = at + start.size() - 1;
      text.replace(underscore, text.find_first_not_of("0123456789af", underscore + 1) - underscore,
                   ending);
    }
  }
  return text;
}

}  // namespace

Result<RecordedRequest> Stage(RecordedRequest request, const Recordings& recordings,
                              const Toolkit& toolkit, const std::string& temp) {
  const PathMap by_root(request.roots, request.roots);
  const auto root_of = [&](const std::string& path) {
    const PathMap::Move* root = by_root.Find(path);
    return root != nullptr ? root->from : "";
  };
  Strings to_copy;  // The empty root stands for the working folder.
  if (!IsFolder(request.folder)) to_copy.emplace_back();
  for (const auto& [path, content] : request.files) {
    const Result<Digest> found = HashFile(JoinPath(request.folder, path));
    if (!found || *found != content) to_copy.push_back(root_of(path));
  }

  Strings moved = request.roots;
  for (std::string& root : moved) {
    if (IsFolder(root) && !Contains(to_copy, root)) continue;
    std::string installed = AmongOwnPackages(root);
    if (installed.empty() && Contains(request.toolkit_folders, root))
      installed = InToolkit(root, toolkit);
    if (installed.empty()) to_copy.push_back(root);
    root = installed.empty() ? CopyOf(root, temp) : installed;
    if (root.ends_with('/')) root.pop_back();
    if (installed.empty()) KILN_TRY(MakeFolders(root, 0700));
  }
  for (const auto& [path, content] : request.files) {
    if (!Contains(to_copy, root_of(path))) continue;
    KILN_TRY(const std::string bytes, recordings.ReadGeneratedFile(content));
    const std::string copy = CopyOf(JoinPath(request.folder, path), temp);
    KILN_TRY(MakeFolders(FolderOf(copy), 0700));
    KILN_TRY(WriteFile(copy, bytes));
  }
  if (Contains(to_copy, "")) {
    request.folder = CopyOf(request.folder, temp);
    KILN_TRY(MakeFolders(request.folder, 0700));
  }
  MovePaths(PathMap(request.roots, moved), request);

  if (!request.tool.empty() && !IsFile(request.tool_path)) {
    request.tool_path = AmongOwnPackages(request.tool_path);
    const Strings& own = toolkit.Paths(request.tool);
    if (request.tool_path.empty() && !own.empty()) request.tool_path = own[0];
    if (request.tool_path.empty())
      return Fail(ErrorCode::kNotFound, "this machine has no {}", request.tool);
  }
  return request;
}

RecordedRequest Retarget(RecordedRequest request, const std::string& arch) {
  const Arch parsed = *Arch::Parse(arch);
  if (request.tool.empty()) {
    request.arch = parsed.is_virtual ? parsed.Name() : WithArch(request.arch, parsed);
    return request;
  }
  Strings arguments, archs;
  for (GivenFlag& flag :
       ReadFlags(request.arguments, ToolNamed(request.tool).value_or(Tool::kNvcc))) {
    if (flag.option == option::kArch.name || IsOneOf(flag.name, "generate-code gpu-code")) {
      flag.words.back() = WithArch(flag.words.back(), parsed);
      if (Contains(archs, Join(flag.words, "="))) continue;
      archs.push_back(Join(flag.words, "="));
    }
    Append(arguments, flag.words);
  }
  request.arguments = std::move(arguments);
  return request;
}

}  // namespace kiln::exec
