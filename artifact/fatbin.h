// Unpacks the container that nvcc writes with -fatbin.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/support/arch.h"

namespace kiln {

bool LooksLikeFatbin(std::string_view bytes);

struct FatbinEntry {
  // A compressed one needs the system's libzstd or liblz4.
  Result<std::string> Unpack() const;

  Format format = Format::kCubin;  // kCubin, finished or not; kPtx; or kLtoIr.
  Arch arch;
  std::string_view header;
  std::string_view payload;
  // What `payload` points into, for an entry that was compressed together with others.
  std::shared_ptr<const std::string> group;
};

struct Fatbin {
  std::vector<FatbinEntry> entries;
  size_t size = 0;  // In bytes, with its header.
};

// Of the fatbin that `bytes` start with. The result points into them.
Result<Fatbin> ListFatbin(std::string_view bytes);

// Its cubins and PTX.
Result<std::vector<Artifact>> UnpackImages(const Fatbin& fatbin);

}  // namespace kiln
