#include "kiln/codegen/workers/locate.h"

#include "kiln/support/file.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

Strings RunfilesFolders(const std::string& module, const Environment& environment) {
  const std::string program = JoinPath(CurrentFolder(), StartedAs());
  Strings folders = {module + ".runfiles", program + ".runfiles"};
  // A tool inside another program's runfiles has none of its own.
  constexpr std::string_view kMark = ".runfiles/";
  if (const size_t at = program.rfind(kMark); at != std::string::npos) {
    folders.push_back(program.substr(0, at + kMark.size() - 1));
  }
  // The process's own count too, since a host may hand Kiln an environment without them.
  for (const Environment& variables : {environment, CurrentEnvironment()}) {
    Append(folders, {Variable(variables, "RUNFILES_DIR"), Variable(variables, "TEST_SRCDIR")});
  }
  return folders;
}

}  // namespace

Result<std::string> LocateCompanion(std::string_view name, std::string_view package,
                                    const Environment& environment) {
  const std::string module = ThisModulePath();
  const std::string home = FolderOf(module);
  const Strings places = {home, JoinPath(FolderOf(home), "libexec/kiln")};
  for (const std::string& place : places) {
    if (IsFile(JoinPath(place, name))) return JoinPath(place, name);
  }
  for (const std::string& runfiles : RunfilesFolders(module, environment)) {
    // The repository's name depends on how the host declared it.
    for (const std::string& repository : ListFolder(runfiles)) {
      const std::string path = Fmt("{}/{}/{}/{}", runfiles, repository, package, name);
      if (IsFile(path)) return RealPath(path);
    }
  }
  // A library that a stranger has loaded from Bazel's output tree has no runfiles.
  const std::string built = Fmt("{}/{}/{}", FolderOf(home), package, name);
  if (IsFile(built)) return built;
  return Fail(ErrorCode::kNotFound, "cannot find {} (looked in {} and Bazel's runfiles)", name,
              Join(places, ", "));
}

}  // namespace kiln
