// Looks inside what device libraries ship: fatbins, host objects and static archives.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/artifact/fatbin.h"

namespace kiln {

enum class LibraryKind : uint8_t { kFatbin, kHostObject, kArchive };

// By the first bytes alone. Any ELF file that is not for a GPU counts as a host object.
std::optional<LibraryKind> SniffLibrary(std::string_view bytes);

struct DeviceLibrary {
  // The device code of one compiled source, for each arch that it was compiled for.
  struct Member {
    std::string name;  // Within an archive; otherwise empty.
    std::vector<FatbinEntry> entries;
  };

  std::vector<Member> members;
  // Those that were compiled without relocatable device code, which a linker passes over.
  std::vector<std::string> finished_members;
};

// The result points into `bytes`. Never reads outside them.
Result<DeviceLibrary> ReadDeviceLibrary(std::string_view bytes);

// Each cubin and PTX of a fatbin or a host object, finished or not. It fails if there is LTO IR.
Result<std::vector<std::string>> UnpackAll(std::string_view bytes);

}  // namespace kiln
