#include "kiln/support/work_file.h"

#include <filesystem>

namespace kiln {

bool HasRoomForWorkFiles(const std::string& folder) {
  constexpr uintmax_t kRoomForEntries = uintmax_t{32} << 20;
  std::error_code error;
  return MakeFolders(folder, 0700) &&
         std::filesystem::space(folder, error).available >= kRoomForEntries;
}

uint32_t WorkFilePermissions(const std::string& folder) {
  const auto status = Stat(folder);
  return status ? status->permissions & 0666 : 0600;
}

void WriteWorkFile(const std::string& path, std::string_view bytes) {
  if (!HasRoomForWorkFiles(FolderOf(path))) return;
  std::ignore = PublishFile(path, Seal(std::string(bytes)), WorkFilePermissions(FolderOf(path)));
}

}  // namespace kiln
