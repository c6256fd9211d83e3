// Turns the log of a compile with a precompiled preamble into that of a plain compile.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln::nvrtc {

struct SplitLog {
  std::string preamble;
  std::string body;

  // Splits at NVRTC's line about the file, which is dropped. Nothing if there is no such line.
  // `verb` is "creating" or "using".
  static std::optional<SplitLog> At(const std::string& log, std::string_view verb,
                                    const std::string& file);
  std::string Joined() const;
};

}  // namespace kiln::nvrtc
