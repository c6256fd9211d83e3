#include "kiln/codegen/recording/frames.h"

#include <unistd.h>

#include <algorithm>

#include "kiln/support/compression.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "\x89KILNREC";
constexpr size_t kFieldsSize = 32;
constexpr size_t kHeaderSize = kMagic.size() + kFieldsSize + sizeof(Digest);
constexpr size_t kBlockSize = 1 << 16;

std::string ReadAt(const Descriptor& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(file.get(), bytes.data() + done, size - done, static_cast<off_t>(offset + done)));
    if (count <= 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

// Over blocks, so that a damaged size costs no memory.
Digest ChecksumOf(std::string_view fields, uint64_t size, const auto& read_block) {
  Hasher hasher;
  hasher.Add(fields);
  for (uint64_t at = 0; at < size; at += kBlockSize) {
    hasher.Add(read_block(at, std::min<uint64_t>(kBlockSize, size - at)));
  }
  return hasher.digest();
}

// The offset of the first magic word from `start` on, or `end`.
uint64_t FindMagic(const Descriptor& file, uint64_t start, uint64_t end) {
  constexpr size_t kStep = 4096;
  for (; start < end; start += kStep) {
    const size_t at = ReadAt(file, start, kStep + kMagic.size()).find(kMagic);
    if (at != std::string::npos) return std::min(start + at, end);
  }
  return end;
}

}  // namespace

std::string Frame::Encode(Kind kind, const Digest& id, std::string_view content) {
  const std::string data = Compress(content);
  const std::string fields = kiln::Encode(kRecordingVersion, kind, id, uint64_t{data.size()});
  const Digest checksum = ChecksumOf(fields, data.size(), [&](uint64_t at, uint64_t size) {
    return std::string_view(data).substr(at, size);
  });
  return std::string(kMagic) + fields + kiln::Encode(checksum) + data;
}

Result<std::string> Frame::Read(const Descriptor& file) const {
  std::optional<std::string> content = Decompress(ReadAt(file, offset, size));
  if (!content) return Error{ErrorCode::kCorrupt, "the recording has changed while it was read"};
  return std::move(*content);
}

uint64_t ScanFrames(const Descriptor& file, uint64_t start, uint64_t end,
                    const std::function<void(const Frame&)>& visit) {
  uint64_t damaged = 0;
  while (start < end) {
    const std::string header = ReadAt(file, start, kHeaderSize);
    Frame frame = {.offset = start + kHeaderSize};
    Digest checksum;
    const bool fits = header.starts_with(kMagic) && frame.offset <= end &&
                      Decode(std::string_view(header).substr(kMagic.size()), frame.version,
                             frame.kind, frame.id, frame.size, checksum) &&
                      frame.size <= end - frame.offset;
    const auto read_block = [&](uint64_t at, uint64_t size) {
      return ReadAt(file, frame.offset + at, size);
    };
    if (fits &&
        ChecksumOf(header.substr(kMagic.size(), kFieldsSize), frame.size, read_block) == checksum) {
      visit(frame);
      start = frame.offset + frame.size;
    } else {
      const uint64_t next = FindMagic(file, start + 1, end);
      damaged += next - start;
      start = next;
    }
  }
  return damaged;
}

}  // namespace kiln
