// The commands that nvcc runs for a call, as `nvcc --dryrun` lists them.
#pragma once

#include <string>
#include <vector>

#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln::nvcc {

// In a log and in a plan, this stands for the path of the call's output.
inline constexpr std::string_view kOutputName = "kiln-output";

struct Command {
  enum Kind : uint8_t {
    kPreprocessor,
    kHostFrontEnd,    // cudafe++
    kDeviceFrontEnd,  // cicc, which also optimises and writes PTX.
    kAssembler,       // ptxas
    kFatbinary,
    kHostCompiler,
    kOther,
  };

  bool IsFrontEnd() const { return kind == kHostFrontEnd || kind == kDeviceFrontEnd; }
  bool Has(std::string_view word) const { return Contains(words, word); }
  // The value that follows the flag, in the next word or after "=". Empty if it has none.
  std::string ValueOf(std::string_view flag) const;
  // Does nothing if the command lacks the flag.
  void SetValue(std::string_view flag, const std::string& value);

  Kind kind = kOther;
  Strings words;
};

struct Plan {
  // `arguments` start with nvcc's path. An empty `folder` is the working folder. The error holds
  // what nvcc said of a call that it refuses.
  static Result<Plan> Ask(const Strings& arguments, const Environment& environment,
                          const std::string& folder);
  // The pure part of `Ask`.
  static Plan Parse(std::string_view listing, const Environment& environment);

  // The first command of this kind, or null.
  const Command* Find(Command::Kind kind) const;
  // Puts the output and the temporary files into `folder`. Unless `keeps_names`, the latter are
  // then called the same for every source and every run of nvcc.
  void MoveFiles(const std::string& folder, bool keeps_names);

  Environment environment;  // As nvcc's profile changes it.
  std::vector<Command> commands;
  std::string messages;  // nvcc's own warnings.
  std::string source;
  std::string output;
  std::string dependency_file;  // Empty if nvcc writes none.
  // Why running the commands would not be the same as running nvcc; empty if it would be.
  std::string obstacle;
};

}  // namespace kiln::nvcc
