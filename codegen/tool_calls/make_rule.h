// The dependency file that nvcc writes beside a compile, for make or ninja.
#pragma once

#include <string>

#include "kiln/support/text.h"

namespace kiln {

struct MakeRule {
  // `flags` are nvcc's, with response files expanded. The error says why only nvcc can write it.
  static Result<MakeRule> Of(const Strings& flags, const std::string& source, std::string path);

  // `included` is as KILN_REPORT_INCLUDED has it.
  Result<std::string> Text(const Strings& included) const;

  std::string path;
  std::string target;
  std::string source;
  bool lists_system_headers = true;
  bool has_empty_rules = false;  // One for each header, so that make survives its removal.
};

}  // namespace kiln
