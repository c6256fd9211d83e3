// Says which backends to try for each step, from formats and what the backends declare. It is pure:
// it runs no backend and knows none by name.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kiln/codegen/job/job.h"
#include "kiln/config/policy.h"
#include "kiln/support/arch.h"

namespace kiln {

struct Candidate {
  const Declaration* backend = nullptr;
  Format output = Format::kCubin;
  const Declaration* preparer = nullptr;  // Runs first, if there is one.
};

// The ways to take one step.
struct Choice {
  std::vector<Candidate> able;  // In order of preference.
  Format goal = Format::kCubin;
  bool is_part = false;  // As in `kiln_step`.

  // If an option names the backend, no other is tried.
  std::optional<TextKey> option;
  std::optional<Candidate> named;  // Empty if that backend cannot take this step.
};

// The arch to compile for. If nobody named one and the toolkit's `known` archs, such as "90", lack
// the device's, this is the newest older virtual arch, whose PTX the driver can still compile.
Result<Arch> ChooseArch(const Goal& goal, const Strings& known);

// What the inputs of a job are compiled as.
enum class Parts : uint8_t {
  kAsNeeded,      // One input is a whole program, and several are relocatable parts of a link.
  kRelocatable,   // Even one input is a part, and goes through a linker.
  kWholePrograms  // Each is a whole program in PTX, and the caller merges them.
};

class Router {
 public:
  // The `backends` are in order of preference, and must outlive the router. With `through_ptx`, the
  // route stops at PTX before it makes machine code. Fails on a name that is no backend's.
  static Result<Router> Create(std::vector<const Declaration*> backends, std::vector<Format> inputs,
                               const Arch& arch, const Goal& goal, const Policy& policy,
                               bool through_ptx = false, Parts parts = Parts::kAsNeeded);

  Format output() const { return output_; }

  // The next step for one input, which now has this format. Nothing once it is ready for the rest.
  std::optional<Choice> NextForOne(Format format, bool is_untouched) const;
  // The next step for all the inputs together. Nothing once they are the output.
  std::optional<Choice> NextForAll(std::span<const Format> formats) const;

  // The backends that could take the first input.
  Strings AbleBackends() const;

 private:
  using Formats = std::vector<Format>;

  std::optional<Candidate> Match(const Declaration& backend, std::span<const Format> formats,
                                 const Formats& goals) const;
  Choice Choose(std::span<const Format> formats, const Formats& goals, bool is_part) const;

  std::vector<const Declaration*> backends_;
  Formats inputs_;
  Format output_ = Format::kCubin;
  Formats first_goals_;  // What each input is taken to, the best first.
  bool makes_parts_ = false;
  bool through_ptx_ = false;
  bool needs_linker_ = false;
  const Declaration* first_ = nullptr;
  const Declaration* assembler_ = nullptr;
};

}  // namespace kiln
