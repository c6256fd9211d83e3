// Runs nvcc's own commands, with its front end parked after the preamble of an earlier source.
//
// Every source still goes through nvcc's own preprocessor command, and a parked front end serves
// only if it has read exactly the start of what that gives. So it compiles the very bytes that a
// new one would, whatever happened to the headers.
//
// Preprocessing is a fifth of a compile. So meanwhile another thread guesses its result from the
// preamble's macros, and compiles that. The guess counts only if it turns out to be exact.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "kiln/backends/nvcc/commands.h"
#include "kiln/backends/nvcc/parking/front_end.h"

namespace kiln::nvcc {

// nvcc's commands for one source, with file names that are the same for every source.
struct Pipeline {
  Environment environment;
  Strings preprocessor;  // Without its output file.
  Strings front_end;
  Strings assembler;  // Empty for PTX.
  std::string front_end_input;
  Digest identity;  // Of all that the front end and the assembler depend on, but their input.
};

// One for each worker, which runs one job at a time.
class Parking {
 public:
  // The error says why nvcc itself must compile the step's input.
  static Status Allow(const Step& step);

  struct Request {
    std::string folder;  // The same for every request. It holds source/input.cu.
    std::string quoted_name;
    Digest flags;  // Of nvcc's arguments and variables.
    // Each of these is called at most once, and in this order.
    std::function<Result<Commands>()> list_commands;
    std::function<void()> on_preprocessed;
  };
  // Leaves the output where nvcc would, and returns what nvcc would print. After an error, nvcc
  // itself must compile the input.
  Result<std::string> Compile(const Step& step, const Request& request);

 private:
  struct Parked {
    Pipeline pipeline;
    std::string preamble;  // Preprocessed.
    std::unique_ptr<ParkedFrontEnd> front_end;
    std::chrono::milliseconds time_to_park{0};  // Which each later compile saves.

    // For a guess. A source is likely to fit if it has the same flags and the same first lines.
    Digest flags;
    std::string first_lines;
    std::string macros;  // Empty if there is to be no guess.

    // Runs the rest of the pipeline on the text.
    Result<std::string> Finish(std::string_view preprocessed) const;
    Result<std::string> GuessPreprocessed(std::string_view source, const Request& request) const;
  };

  Result<std::string> ParkAndFinish(const Step& step, const Request& request, Pipeline pipeline,
                                    const std::string& preprocessed);

  std::list<Parked> parked_;  // The most recently used first.
};

}  // namespace kiln::nvcc
