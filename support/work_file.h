// Files in a work folder, which only speed later compiles up. Trouble with one is never an error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kiln/support/file.h"
#include "kiln/support/wire.h"

namespace kiln {

// Whether the folder's disk has room for work files, beyond what cache entries need.
bool HasRoomForWorkFiles(const std::string& folder);

// Whoever may read or write the folder may do so with its files.
uint32_t WorkFilePermissions(const std::string& folder);

// Writes the bytes with a checksum, whole or not at all.
void WriteWorkFile(const std::string& path, std::string_view bytes);

// False if the file is absent or damaged. Also marks it as used.
template <class T>
bool ReadWorkFile(const std::string& path, T& value) {
  const Result<std::string> bytes = ReadAndTouch(path);
  const auto sealed = bytes ? Unseal(*bytes) : std::nullopt;
  return sealed && Decode(*sealed, value);
}

}  // namespace kiln
