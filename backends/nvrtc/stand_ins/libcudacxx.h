// Identifies the libcu++ that a compile would read for the three headers that have stand-ins.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/support/file_set.h"

namespace kiln::nvrtc {

// How a release of libcu++ differs from the others in what the three headers make visible.
struct LibcudacxxRelease {
  std::string_view digest;
  // The toolkit's headers of small floating-point types that <cuda/std/limits> includes.
  std::string_view float_headers;
  bool type_traits_includes_them = false;
};

struct Libcudacxx {
  // Reads the three headers, and all that they include in any branch of libcu++ and of the headers
  // of small floating-point types.
  static Libcudacxx Read(const Strings& include_folders, FileHashes& hashes);

  Strings include_folders;
  FileSet files;
  std::string text;  // Of all the files.
  // The lines of those floating-point headers that warn unless __NV_SILENCE_DEPRECATION_BEGIN
  // silences them, each in a struct of its own and under its own file name and line number.
  std::string deprecated_lines;
  Digest digest;
  std::optional<LibcudacxxRelease> release;  // Absent for one that is new or was edited.
};

}  // namespace kiln::nvrtc
