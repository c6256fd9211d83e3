// Public: what a Compiler has found and offers, for tools such as `kiln doctor` to show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

struct CompilerInfo {
  std::string config_file;  // Empty if none was read.
  // The toolkit's folder and the worker's program. An error says where Kiln looked.
  Result<std::string> toolkit = Error();
  Result<std::string> worker = Error();
  size_t workers = 0;  // The most compiles at once.
};

struct BackendInfo {
  std::string name;
  std::string description;
  std::vector<Format> reads;
  std::vector<Format> writes;
  bool available = false;
  std::string status;  // Its version, or what is missing.
};

struct OptionInfo {
  std::string name;
  std::string type;           // In words, such as "boolean" or "0 to 3".
  std::string default_value;  // Empty for none.
  std::string help;
  std::vector<std::string> aliases;
  bool in_targets = true;  // A target may set it.
};

// Of the disk cache.
struct CacheInfo {
  std::string folder;     // Empty if there is no place for one.
  uint64_t capacity = 0;  // 0 if it is off.
  uint64_t entries = 0;
  uint64_t entry_bytes = 0;
  uint64_t preamble_bytes = 0;
  Status writable;
};

}  // namespace kiln
