#include "kiln/backends/nvcc/parking/source_names.h"

#include <algorithm>
#include <array>

#include "kiln/support/file.h"

namespace kiln::nvcc {
namespace {

constexpr size_t kPlaceholderSize = 1000;
constexpr std::array kNameFlags = {"--orig_src_file_name", "--orig_src_path_name"};

std::string Padded(std::string text) {
  text.resize(kPlaceholderSize, '~');
  return text;
}

uint32_t Crc32(std::string_view text) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : text) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
  }
  return ~crc;
}

}  // namespace

Command WithPlaceholders(Command front_end) {
  for (size_t i = 0; i < kNameFlags.size(); ++i) {
    front_end.SetValue(kNameFlags[i], Padded(Fmt("kiln-placeholder-{}", i)));
  }
  return front_end;
}

std::string NamesFor(const Command& front_end) {
  std::string names;
  for (const char* flag : kNameFlags) {
    const std::string name = front_end.ValueOf(flag);
    const bool is_ascii = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
    if (name.size() >= kPlaceholderSize || !is_ascii) return "";
    names += Padded(name + '\0');
  }
  return names;
}

std::string StartOfModuleId(const Command& front_end) {
  std::string name = NameOf(front_end.ValueOf(kNameFlags[0]));
  std::ranges::replace_if(name, [](char c) { return !IsWordCharacter(c) || c == '$'; }, '_');
  return Fmt("_{:08x}_{}_{}_", Crc32(front_end.ValueOf(kNameFlags[1])), name.size(), name);
}

}  // namespace kiln::nvcc
