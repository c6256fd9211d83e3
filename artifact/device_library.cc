#include "kiln/artifact/device_library.h"

#include <ar.h>
#include <elf.h>

#include <algorithm>
#include <cstddef>

#include "kiln/artifact/byte_view.h"
#include "kiln/artifact/cubin.h"

namespace kiln {
namespace {

constexpr std::string_view kThinArchive = "!<thin>\n";

Error DamagedLibrary(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "it is truncated or damaged: {}", what);
}

Status AddFatbin(std::string_view bytes, const std::string& name, DeviceLibrary& library) {
  KILN_TRY(Fatbin fatbin, ListFatbin(bytes));
  if (bytes.find_first_not_of('\0', fatbin.size) != std::string_view::npos) {
    return Invalid(
        "{} has more after its first fatbin, as `ld -r` leaves it, and a linker reads only that "
        "one; "
        "link the objects that it was made of",
        name.empty() ? "it" : "its member " + name);
  }
  library.members.push_back({name, std::move(fatbin.entries)});
  return {};
}

Status AddObject(std::string_view bytes, const std::string& name, DeviceLibrary& library) {
  if (ReadAt<uint16_t>(bytes, offsetof(Elf64_Ehdr, e_type)) != ET_REL) {
    return Invalid("it is a program or a shared library, whose device code is linked already");
  }
  const Result<std::vector<Cubin::Section>> sections = ReadElfSections(bytes);
  if (!sections) return DamagedLibrary("its sections cannot be read");
  const size_t before = library.members.size();
  bool has_finished_code = false;
  for (const Cubin::Section& section : *sections) {
    if (section.name == "__nv_relfatbin") KILN_TRY(AddFatbin(section.bytes, name, library));
    has_finished_code = has_finished_code || section.name == ".nv_fatbin";
  }
  if (has_finished_code && library.members.size() == before) {
    library.finished_members.push_back(name);
  }
  return {};
}

// GNU ar ends a name with a slash, and keeps long ones in a member of their own.
std::string MemberName(std::string_view field, std::string_view long_names) {
  if (const auto offset = field.starts_with('/') ? ParseInteger(field.substr(1)) : std::nullopt) {
    field = long_names.substr(std::min<uint64_t>(*offset, long_names.size()));
  }
  return std::string(field.substr(0, field.find_first_of("/\n")));
}

Status AddArchive(std::string_view bytes, DeviceLibrary& library) {
  if (bytes.starts_with(kThinArchive)) {
    return Invalid("it is a thin archive, which only names its members; link those instead");
  }
  std::string_view long_names;
  for (uint64_t at = SARMAG; at < bytes.size();) {
    const auto header = ReadAt<ar_hdr>(bytes, at);
    if (!header) return DamagedLibrary("a member's header is cut short");
    const auto size = ParseInteger(Trim({header->ar_size, sizeof(header->ar_size)}));
    const auto member = size ? Slice(bytes, at + sizeof(ar_hdr), *size) : std::nullopt;
    if (!member) return DamagedLibrary("a member lies outside the file");
    at += sizeof(ar_hdr) + member->size() + (member->size() % 2);

    const std::string_view field = Trim({header->ar_name, sizeof(header->ar_name)});
    if (field == "//") long_names = *member;
    const std::string name = MemberName(field, long_names);
    if (SniffLibrary(*member) == LibraryKind::kHostObject) {
      KILN_TRY(AddObject(*member, name, library));
    } else if (member->starts_with(ELFMAG) || LooksLikeFatbin(*member)) {
      return Invalid("its member {} is no host object, and a linker reads only those", name);
    }
  }
  return {};
}

}  // namespace

std::optional<LibraryKind> SniffLibrary(std::string_view bytes) {
  if (LooksLikeFatbin(bytes)) return LibraryKind::kFatbin;
  if (bytes.starts_with(ARMAG) || bytes.starts_with(kThinArchive)) return LibraryKind::kArchive;
  const auto machine = ReadAt<uint16_t>(bytes, offsetof(Elf64_Ehdr, e_machine));
  if (bytes.starts_with(ELFMAG) && machine && *machine != kCudaMachine) {
    return LibraryKind::kHostObject;
  }
  return std::nullopt;
}

Result<DeviceLibrary> ReadDeviceLibrary(std::string_view bytes) {
  DeviceLibrary library;
  const std::optional<LibraryKind> kind = SniffLibrary(bytes);
  if (!kind) return Invalid("it is no fatbin, host object or static archive");
  if (kind == LibraryKind::kFatbin) KILN_TRY(AddFatbin(bytes, "", library));
  if (kind == LibraryKind::kHostObject) KILN_TRY(AddObject(bytes, "", library));
  if (kind == LibraryKind::kArchive) KILN_TRY(AddArchive(bytes, library));
  return library;
}

Result<std::vector<std::string>> UnpackAll(std::string_view bytes) {
  std::vector<std::string_view> fatbins = {bytes};
  if (!LooksLikeFatbin(bytes)) {
    KILN_TRY(const std::vector<Cubin::Section> sections, ReadElfSections(bytes));
    fatbins.clear();
    for (const Cubin::Section& section : sections) {
      if (IsOneOf(section.name, ".nv_fatbin __nv_relfatbin")) fatbins.push_back(section.bytes);
    }
  }
  Strings images;
  for (const std::string_view each : fatbins) {
    KILN_TRY(const Fatbin fatbin, ListFatbin(each));
    for (const FatbinEntry& entry : fatbin.entries) {
      if (entry.format == Format::kLtoIr) return Error{ErrorCode::kUnsupported, "it holds LTO IR"};
      KILN_TRY(images.emplace_back(), entry.Unpack());
    }
  }
  return images;
}

}  // namespace kiln
