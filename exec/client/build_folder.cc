#include "build_folder.h"

#include <elf.h>
#include <sys/xattr.h>

#include <cstring>
#include <filesystem>

#include "kiln/exec/client_interface.h"
#include "kiln/exec/program_caches.h"
#include "kiln/support/file.h"
#include "offer.h"

namespace kiln::exec {
namespace {

constexpr const char* kAttribute = "user.kiln.options";
constexpr int kMostFiles = 100'000;

std::string MarkOf(const ToolResult& result) {
  Hasher hasher;
  for (const auto& [name, value] : result.overrides) hasher.Add(name).Add(value);
  return hasher.digest().Hex();
}

bool HasMark(const std::string& path, const std::string& mark) {
  std::string found(mark.size(), '\0');
  return getxattr(path.c_str(), kAttribute, found.data(), found.size()) > 0 && found == mark;
}

template <class T>
T ReadStruct(const std::string& path, uint64_t offset) {
  T value = {};
  const Result<std::string> bytes = ReadPart(path, offset, sizeof(T));
  if (bytes) std::memcpy(&value, bytes->data(), bytes->size());
  return value;
}

// It reads only the names of the sections, since a build folder may hold gigabytes.
bool HoldsDeviceCode(const std::string& path) {
  const auto header = ReadStruct<Elf64_Ehdr>(path, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return false;
  const uint64_t index = header.e_shstrndx == SHN_XINDEX
                             ? ReadStruct<Elf64_Shdr>(path, header.e_shoff).sh_link
                             : header.e_shstrndx;
  const auto table = ReadStruct<Elf64_Shdr>(path, header.e_shoff + (index * sizeof(Elf64_Shdr)));
  if (table.sh_size > Stat(path).value_or(FileStatus()).stamp.size) return false;
  const Result<std::string> names = ReadPart(path, table.sh_offset, table.sh_size);
  return names && (Contains(*names, ".nv_fatbin") || Contains(*names, "__nv_relfatbin"));
}

// PTX is as likely to be an input of the build, and `nvcc --keep` leaves the steps to an object.
bool IsOutputOfItsOwn(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return path.extension() != ".ptx" &&
         !IsFile(path.parent_path() / (name.substr(0, name.find('.')) + ".module_id"));
}

// CMake's own probes, and what a device link makes of the other objects.
bool IsNoCompile(const std::string& path) {
  return Contains(path, "/CompilerIdCUDA/") || Contains(NameOf(path), "dlink") ||
         Contains(NameOf(path), "device_link");
}

}  // namespace

void MarkObject(const std::string& path, const ToolResult& result) {
  const std::string mark = MarkOf(result);
  if (result.overrides.empty()) {
    removexattr(path.c_str(), kAttribute);
  } else {
    setxattr(path.c_str(), kAttribute, mark.data(), mark.size(), 0);
  }
}

bool CheckBuildFolder() {
  const std::string folder = CurrentFolder();
  if (Contains(folder, "/CMakeFiles/")) return true;
  const ToolResult policy =
      Offer({.action = ToolCall::Action::kListOverrides, .source = {.name = folder}});
  if (policy.overrides.empty() || IsFolderOfPolicy(folder)) return true;

  namespace fs = std::filesystem;
  Strings lacking;
  bool has_marked = false;
  std::error_code error;
  fs::recursive_directory_iterator each(folder, fs::directory_options::skip_permission_denied,
                                        error);
  for (int count = 0; each != end(each) && count < kMostFiles; each.increment(error), ++count) {
    const std::string path = each->path();
    const std::string extension = each->path().extension();
    if (!IsOneOf(extension, ".o .cubin .fatbin .ptx") || IsNoCompile(path) || !IsFile(path))
      continue;
    if (HasMark(path, MarkOf(policy))) {
      has_marked = true;
    } else if (extension == ".o" ? HoldsDeviceCode(path) : IsOutputOfItsOwn(each->path())) {
      lacking.push_back(path);
    }
  }
  if (has_marked) {
    Offer({.action = ToolCall::Action::kWarn,
           .bypass_reason = Fmt("the objects in {} have Kiln's options now, and a later build "
                                "without them will keep those objects; clean the folder before it",
                                folder)});
  }
  if (lacking.empty()) return true;
  const std::string reason =
      Fmt("the build has kept {} object{} in {} that Kiln has not compiled with this option, such "
          "as {}; clean the folder",
          lacking.size(), lacking.size() == 1 ? "" : "s", folder, NameOf(lacking[0]));
  return kiln_client_report_bypass(lacking[0].c_str(), reason.c_str()) != 0;
}

}  // namespace kiln::exec
