// NVIDIA does not document the container. This layout was measured on CUDA 13.0 and 13.5.
#include "kiln/artifact/fatbin.h"

#include <algorithm>
#include <array>

#include "kiln/artifact/byte_view.h"
#include "kiln/artifact/image.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

constexpr uint32_t kFatbinMagic = 0xba55ed50;
constexpr uint16_t kPtxEntry = 1;
constexpr uint16_t kCubinEntry = 2;
constexpr uint16_t kLtoIrEntry = 8;
constexpr uint16_t kGroupEntry = 256;  // nvcc --concat compresses several entries as one.
constexpr uint64_t kArchSpecificFlag = 0x100000;
constexpr uint64_t kFamilySpecificFlag = 0x200000;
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
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t arch;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t reserved;
  uint64_t full_size;
};

Error DamagedFatbin(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the fatbin is truncated or damaged: {}", what);
}

Result<std::string> Decompress(const EntryHeader& entry, std::string_view payload) {
  if ((entry.flags & (kLz4 | kZstd)) == 0) return std::string(payload);
  if (entry.compressed_size > payload.size() || entry.full_size > kLargestImage) {
    return DamagedFatbin("an entry's sizes do not add up");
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
  if (size != image.size()) return DamagedFatbin("an entry does not decompress");
  return image;
}

void AddEntry(std::string_view header, std::string_view payload,
              std::shared_ptr<const std::string> group, Fatbin& fatbin) {
  const EntryHeader entry = *ReadAt<EntryHeader>(header, 0);
  if (entry.kind != kPtxEntry && entry.kind != kCubinEntry && entry.kind != kLtoIrEntry) return;
  Arch arch = {.number = static_cast<int>(entry.arch), .is_virtual = entry.kind != kCubinEntry};
  if ((entry.flags & kFamilySpecificFlag) != 0) arch.suffix = 'f';
  if ((entry.flags & kArchSpecificFlag) != 0) arch.suffix = 'a';
  const Format portable = entry.kind == kPtxEntry ? Format::kPtx : Format::kLtoIr;
  fatbin.entries.push_back(
      {arch.is_virtual ? portable : Format::kCubin, arch, header, payload, std::move(group)});
}

// A name and a text of options may follow the fixed part. Each ends with a NUL and is padded.
uint64_t MemberHeaderSize(std::string_view header, const EntryHeader& member) {
  uint64_t end = sizeof(EntryHeader) - 1;
  if (member.name_offset != 0) end = uint64_t{member.name_offset} + member.name_size;
  const auto options = ReadAt<std::array<uint32_t, 2>>(header, member.options_offset);
  if (member.options_offset != 0 && options) end = uint64_t{(*options)[0]} + (*options)[1];
  return std::max(((end / 8) + 1) * 8, sizeof(EntryHeader));
}

// A count, a size and the members' headers follow the group's own. In each of those, the field for
// the header's size holds the member's offset in the unpacked payload.
Status AddGroup(std::string_view header, std::string_view payload, Fatbin& fatbin) {
  KILN_TRY(std::string unpacked, Decompress(*ReadAt<EntryHeader>(header, 0), payload));
  const auto group = std::make_shared<const std::string>(std::move(unpacked));
  const auto count = ReadAt<uint32_t>(header, sizeof(EntryHeader));
  if (!count) return DamagedFatbin("a group of entries has no list of them");
  uint64_t at = sizeof(EntryHeader) + (2 * sizeof(uint32_t));
  for (uint32_t i = 0; i < *count; ++i) {
    const auto member = ReadAt<EntryHeader>(header, at);
    const auto bytes =
        member ? Slice(*group, member->header_size, member->padded_size) : std::nullopt;
    if (!bytes) return DamagedFatbin("an entry lies outside its group");
    AddEntry(header.substr(at), *bytes, group, fatbin);
    at += MemberHeaderSize(header.substr(at), *member);
  }
  return {};
}

}  // namespace

bool LooksLikeFatbin(std::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == kFatbinMagic; }

Result<std::string> FatbinEntry::Unpack() const {
  if (group != nullptr) return std::string(payload);
  return Decompress(*ReadAt<EntryHeader>(header, 0), payload);
}

Result<Fatbin> ListFatbin(std::string_view bytes) {
  const auto header = ReadAt<FileHeader>(bytes, 0);
  auto rest = header ? Slice(bytes, header->header_size, header->size) : std::nullopt;
  if (!rest) return DamagedFatbin("it is shorter than its header says");
  if (header->magic != kFatbinMagic || header->header_size < sizeof(FileHeader)) {
    return DamagedFatbin("it has no header");
  }
  Fatbin fatbin = {.size = header->header_size + rest->size()};
  while (!rest->empty()) {
    const auto entry = ReadAt<EntryHeader>(*rest, 0);
    const auto payload =
        entry ? Slice(*rest, entry->header_size, entry->padded_size) : std::nullopt;
    if (!payload || entry->header_size < sizeof(EntryHeader)) {
      return DamagedFatbin("an entry lies outside the file");
    }
    const std::string_view entry_header = rest->substr(0, entry->header_size);
    if (entry->kind == kGroupEntry) KILN_TRY(AddGroup(entry_header, *payload, fatbin));
    AddEntry(entry_header, *payload, nullptr, fatbin);
    rest->remove_prefix(entry->header_size + payload->size());
  }
  return fatbin;
}

Result<std::vector<Artifact>> UnpackImages(const Fatbin& fatbin) {
  std::vector<Artifact> images;
  for (const FatbinEntry& entry : fatbin.entries) {
    if (entry.format == Format::kLtoIr) continue;
    KILN_TRY(std::string image, entry.Unpack());
    KILN_TRY(Artifact artifact, Artifact::Parse(std::move(image)));
    images.push_back(std::move(artifact));
  }
  return images;
}

}  // namespace kiln
