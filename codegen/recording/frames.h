// A recording is a row of frames, each of which can be checked by itself. So any number of
// processes can append to one, recordings can be joined with `cat`, and damage costs only the
// frames it hits.
//
//   "\x89KILNREC"  version (4 bytes)  kind (4)  id (16)  size (8)  checksum (16)  Zstandard data
//
// Numbers are little-endian. The checksum covers the header's fields before it, and the data.
#pragma once

#include <functional>
#include <string>

#include "kiln/support/file.h"

namespace kiln {

inline constexpr uint32_t kRecordingVersion = 1;

struct Frame {
  enum Kind : uint32_t { kRequest = 1, kFile = 2 };  // NOLINT(performance-enum-size)

  static std::string Encode(Kind kind, const Digest& id, std::string_view content);
  // The content of a frame that `ScanFrames` has found.
  Result<std::string> Read(const Descriptor& file) const;

  uint32_t version = 0;
  Kind kind = kRequest;
  Digest id;            // Equal frames have one id. A file's is the `HashAsFile` of its bytes.
  uint64_t offset = 0;  // Of its data.
  uint64_t size = 0;
};

// Visits each whole frame from `start` to `end`, and returns how many bytes belong to none. It
// takes linear time, and holds one frame at a time.
uint64_t ScanFrames(const Descriptor& file, uint64_t start, uint64_t end,
                    const std::function<void(const Frame&)>& visit);

}  // namespace kiln
