// Runs nvcc's plan in nvcc's place, with the shortcuts that leave its output as it is.
#pragma once

#include <list>
#include <optional>

#include "kiln/backends/common/step.h"
#include "kiln/backends/nvcc/parking/guess.h"
#include "kiln/backends/nvcc/parking/parking.h"

namespace kiln::nvcc {

// What a worker keeps from one compile for the next.
struct Shortcuts {
  Parking parking;
  std::list<Guess> guesses;  // The newest first.
};

struct PlanRun {
  Plan plan;  // It has no obstacle.
  std::string temp;
  std::string quoted_name;  // Of the source, in line markers.
  std::optional<int64_t> register_cap;
  const Descriptor* standard_output = nullptr;  // If null, it is a part of the log.
  bool is_for_output = true;  // If not, it only finds the symbols of name expressions.
};

// An empty folder. In a worker it is the same for each compile, since a parked front end has been
// told its files' paths.
Result<std::string> MakeTempFolder(const Step& step);

// Makes the environment's programs load Kiln's library, if that is installed.
void AddPreload(const Step& step, const std::string& temp, Environment& environment);

// Leaves the output in `temp`, under `kOutputName`. Returns what nvcc would print, which is also
// the message of a failure.
Result<std::string> RunPlan(const Step& step, PlanRun run, Shortcuts& shortcuts);

}  // namespace kiln::nvcc
