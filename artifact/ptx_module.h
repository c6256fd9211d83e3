// The top level of a module of PTX, for code that moves declarations from one module to another.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kiln/artifact/symbol.h"
#include "kiln/support/text.h"

namespace kiln {

// A function, its prototype, or a variable.
struct PtxDeclaration {
  Symbol symbol;
  size_t start = 0;
  size_t end = 0;
  bool is_kernel = false;
};

struct PtxModule {
  size_t body = 0;  // Where the text after the header starts.
  std::vector<PtxDeclaration> declarations;
  Strings section_labels;
  uint32_t last_file = 0;
  std::vector<std::string_view>
      line_tables;  // What `.loc` refers to: files, and a section of names.
  bool has_debug_info = false;
};

// The result points into `text`. Nothing if that has a statement which this reader does not know.
std::optional<PtxModule> ReadPtxModule(std::string_view text);

bool IsPtxName(std::string_view token);

// Changes to a piece of PTX.
struct PtxEdit {
  std::string Apply(std::string_view text) const;

  std::map<std::string, std::string, std::less<>> renamed;
  std::map<size_t, size_t> dropped;  // From the start of a declaration to its end.
  uint32_t file_shift = 0;           // It is added to the number of each source file.
};

}  // namespace kiln
