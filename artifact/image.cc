#include "kiln/artifact/image.h"

#include <algorithm>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/device_library.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/signature.h"
#include "kiln/support/text.h"

namespace kiln {

std::optional<Format> SniffFormat(std::string_view bytes) {
  constexpr size_t kElfType = 16;
  if (SniffLibrary(bytes)) return Format::kLibrary;
  if (bytes.starts_with("\177ELF")) {
    return bytes.size() > kElfType && bytes[kElfType] == 1 ? Format::kObject : Format::kCubin;
  }
  if (bytes.starts_with("\355CN\177")) return Format::kLtoIr;
  if (bytes.starts_with("BC\300\336") || bytes.starts_with("\336\300\027\013")) return Format::kIr;
  if (LooksLikePtx(bytes)) return Format::kPtx;
  return std::nullopt;
}

Result<Artifact::Contents> ReadImage(std::string image) {
  const std::optional<Format> format = SniffFormat(image);
  if (!format || format == Format::kIr) {
    return Fail(ErrorCode::kCorrupt, "{} are no cubin, PTX or LTO IR",
                image.empty() ? "0 bytes" : "the bytes");
  }
  if (format == Format::kLibrary) {
    return Error{ErrorCode::kCorrupt,
                 "a fatbin, an archive or an ELF file for another machine is no cubin; link it"};
  }
  Artifact::Contents contents = {.format = *format};
  if (format == Format::kPtx) {
    image = PtxText(image);
    KILN_TRY(Ptx ptx, ReadPtx(image));
    contents.arch = ptx.arch.Virtual();
    for (Ptx::Entry& entry : ptx.entries) contents.kernels.push_back(std::move(entry.info));
  } else if (format != Format::kLtoIr) {
    KILN_TRY(Cubin cubin, ReadCubin(image));
    contents.arch = cubin.arch.Real();
    contents.kernels = std::move(cubin.kernels);
  }
  for (KernelInfo& kernel : contents.kernels) LearnTypesFromName(kernel);
  std::sort(contents.kernels.begin(), contents.kernels.end(),
            [](const KernelInfo& a, const KernelInfo& b) { return a.name < b.name; });
  contents.image = std::move(image);
  return contents;
}

std::string ToString(const Dim3& size) { return Fmt("{}x{}x{}", size.x, size.y, size.z); }

}  // namespace kiln
