// NVIDIA does not document the container. This layout was measured on CUDA 13.0.
#include "kiln/artifact/fatbin.h"

#include "kiln/artifact/byte_view.h"
#include "kiln/artifact/image.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

constexpr uint32_t kMagic = 0xba55ed50;
constexpr uint16_t kPtxEntry = 1;
constexpr uint16_t kCubinEntry = 2;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
constexpr uint64_t kLargestImage = uint64_t{1} << 30;

struct FileHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t size;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t unread[5];
  uint64_t flags;
  uint64_t reserved;
  uint64_t full_size;
};

Error Damaged(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the fatbin is truncated or damaged: {}", what);
}

Result<std::string> Unpack(const EntryHeader& entry, std::string_view payload) {
  if ((entry.flags & (kLz4 | kZstd)) == 0) return std::string(payload);
  if (entry.compressed_size > payload.size() || entry.full_size > kLargestImage) {
    return Damaged("an entry's sizes do not add up");
  }
  const bool is_zstd = (entry.flags & kZstd) != 0;
  const auto library = SharedLibrary::Open(is_zstd ? "libzstd.so.1" : "liblz4.so.1");
  if (!library) {
    return Fail(ErrorCode::kUnsupported, "the fatbin is compressed: {}", library.error().message);
  }
  std::string image(entry.full_size, '\0');
  size_t size = 0;
  if (is_zstd) {
    size_t (*decompress)(void*, size_t, const void*, size_t) = nullptr;
    KILN_TRY(library->Require(decompress, "ZSTD_decompress"));
    size = decompress(image.data(), image.size(), payload.data(), entry.compressed_size);
  } else {
    int (*decompress)(const char*, char*, int, int) = nullptr;
    KILN_TRY(library->Require(decompress, "LZ4_decompress_safe"));
    size = decompress(payload.data(), image.data(), static_cast<int>(entry.compressed_size),
                      static_cast<int>(image.size()));
  }
  if (size != image.size()) return Damaged("an entry does not decompress");
  return image;
}

}  // namespace

bool LooksLikeFatbin(std::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == kMagic; }

Result<std::vector<Artifact>> ReadFatbin(std::string_view bytes) {
  const auto header = ReadAt<FileHeader>(bytes, 0);
  auto rest = header ? Slice(bytes, header->header_size, header->size) : std::nullopt;
  if (!rest) return Damaged("it is shorter than its header says");
  std::vector<Artifact> images;
  while (!rest->empty()) {
    const auto entry = ReadAt<EntryHeader>(*rest, 0);
    const auto payload =
        entry ? Slice(*rest, entry->header_size, entry->padded_size) : std::nullopt;
    if (!payload || entry->header_size < sizeof(EntryHeader)) {
      return Damaged("an entry lies outside the file");
    }
    rest->remove_prefix(entry->header_size + payload->size());
    if (entry->kind != kPtxEntry && entry->kind != kCubinEntry) continue;
    KILN_TRY(std::string image, Unpack(*entry, *payload));
    KILN_TRY(Artifact artifact, Artifact::Parse(std::move(image)));
    images.push_back(std::move(artifact));
  }
  return images;
}

}  // namespace kiln
