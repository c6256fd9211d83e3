// Runs nvcc's front ends, and keeps them parked after a source's preamble for later sources.
//
// Every source still goes through nvcc's own preprocessor command, and a parked front end serves
// only if it has read exactly the start of what that gives, but for the source's name. So it
// compiles the very tokens that a new one would, whatever happened to the headers.
#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

#include "kiln/backends/common/step.h"
#include "kiln/backends/nvcc/parking/front_end.h"
#include "kiln/backends/nvcc/plan/plan.h"

namespace kiln::nvcc {

// Parking and overlapping reach into nvcc's programs, and have been compared with nvcc only there.
#ifdef __x86_64__
inline constexpr bool kIsTestedProcessor = true;
#else
inline constexpr bool kIsTestedProcessor = false;
#endif

// One for each worker, which runs one job at a time. The job's front ends may run at once.
class Parking {
 public:
  // The error says why the plan's front ends must be run plainly.
  static Status Allow(const Step& step, const Plan& plan);

  struct Input {
    const Command& command;  // Its temporary files must be called the same for every source.
    const Environment& environment;
    const std::string& path;  // Of the preprocessed file.
    std::string_view text;
    std::string quoted_name;
    bool has_spare_core = false;
    bool is_only_front_end = false;  // Of its plan, and it makes PTX.
  };
  struct Outcome {
    std::string log;
    bool has_parked = false;             // If not, it has used one that was parked before.
    std::chrono::milliseconds saved{0};  // Negative for what parking has cost.
  };
  // Leaves the files that the command would. After an error, the command itself must run.
  Result<Outcome> Run(const Input& input);

  // Call while no `Run` is under way. It ends those that hold too much memory, and with a spare
  // core it prepares the others' next fork.
  void Tidy(bool has_spare_core);

 private:
  struct Parked {
    Digest identity;  // Of all that the front end depends on, but its input.
    std::string preamble;
    std::string quoted_name;
    std::string names;  // As `NamesFor` gave them.
    bool may_rename = false;
    std::string module_id;  // If it was made within the preamble.
    std::string start_of_id;
    std::unique_ptr<ParkedFrontEnd> front_end;
    std::chrono::milliseconds time_to_park{0};  // Which each later compile saves.
  };

  // Moves the entry that fits into `taken`. If none does, returns where in the text to park.
  Result<size_t> Choose(const Input& input, const Digest& identity, std::list<Parked>& taken);
  static Result<Parked> Park(const Input& input, const Digest& identity, size_t offset);
  static Result<std::string> Finish(const Parked& parked, const Input& input);

  std::mutex mutex_;
  std::list<Parked> parked_;  // The most recently used first.
  int parked_in_vain_ = 0;    // Since one was last used again.
  std::unordered_set<Digest, Digest::Bucket> seen_preambles_;
};

// Roughly what a front end needs for a preprocessed text of this size.
uint64_t MemoryOfFrontEnd(size_t text_size);

}  // namespace kiln::nvcc
