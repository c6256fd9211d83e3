// Turns a vendor tool's flags into Kiln's options. It takes only the flags that it lists, in the
// spellings that the tool takes, so any other call is left to the tool itself.
#pragma once

#include <string>

#include "kiln/codegen/compiler.h"
#include "kiln/codegen/job/job.h"
#include "kiln/codegen/tool_calls/make_rule.h"
#include "kiln/config/tool.h"
#include "kiln/support/text.h"

namespace kiln {

struct CommandLine {
  // The error says why Kiln cannot take the call. With `is_lenient`, flags that it does not list
  // become extra_options, so the code is the tool's own, but its log and errors may not be.
  static Result<CommandLine> Parse(Tool tool, const Strings& arguments, bool is_lenient = false);

  // The values that the option of this name was given.
  Strings ValuesOf(std::string_view name) const;

  Options options;   // Those of the tool's defaults that differ from Kiln's come first.
  std::string arch;  // Empty for the tool's default.
  Emit emit = Emit::kAuto;
  bool has_automatic_pch = false;  // NVRTC's --pch, which is not among the options.
  std::string input;               // A program's files.
  std::string output;

  // Set where the backend is to run the program's own command line, in place of `options`.
  std::optional<ToolCommand> command;
  Format format_of_command = Format::kLibrary;
  std::optional<MakeRule> make_rule;
};

// Whether nvcc would only print something, such as its version.
bool OnlyAsksNvcc(const Strings& arguments);

}  // namespace kiln
