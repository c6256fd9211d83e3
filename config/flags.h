// The table of the vendor's flags, and the one way to read and to spell them.
#pragma once

#include "kiln/config/option_keys.h"
#include "kiln/config/tool.h"

namespace kiln {

enum class Arity : uint8_t {
  kSwitch,    // Takes no value.
  kBoolean,   // Takes true or false; libNVVM and nvJitLink spell them 1 and 0.
  kOptional,  // Takes a value, which `extra_options` may leave out.
  kValue,
  kList,  // Takes a value, and each use adds to the earlier ones.
};

enum FlagTrait : uint16_t {
  kExact = 1,               // Kiln can stand in for a call that has it.
  kSafeInTarget = 2,        // Known to name no file and no program, whatever its value.
  kNamesFile = 4,           // Its value is a file, a folder or a program.
  kForwards = 8,            // Its value holds flags for another tool.
  kOnlyAsks = 16,           // The tool prints something and compiles nothing.
  kJoined = 32,             // The value may follow the short name directly, as in -DN.
  kNeedsEquals = 64,        // NVRTC does not take its value from the next word.
  kNegates = 128,           // A switch that turns its option off.
  kForHost = 256,           // It concerns only nvcc's host side.
  kNeedlessInNvrtc = 512,   // NVRTC refuses it, and gives the device code that nvcc gives with it.
  kPicksOutput = 1024,      // It says what the output is, or where it goes.
  kMakesOtherFiles = 2048,  // With it, the tool makes more than one finished cubin or PTX file.
  kActsBeyondPlan = 4096,   // nvcc does something for it that its --dryrun does not list.
};

struct VendorFlag {
  std::string name;        // Spelled with two dashes.
  std::string short_name;  // Spelled with one. libNVVM and nvJitLink take only this.
  uint8_t tools = 0;       // A bit for each `Tool`. With none, only a lenient reading finds it.
  Arity arity = Arity::kSwitch;
  uint16_t traits = 0;
  OptionName option = {""};  // The option of Kiln's that it sets, if any.

  // Whether it has any of these traits.
  bool Is(int any) const { return (traits & any) != 0; }
  bool IsOf(Tool tool) const { return (tools & (1 << static_cast<int>(tool))) != 0; }
  bool SetsOption() const { return *option.name != '\0'; }
};

const std::vector<VendorFlag>& VendorFlags();

// One flag of a command line, with its value. For a flag that the table lacks, and for a word that
// is no flag, the `VendorFlag` is empty.
struct GivenFlag : VendorFlag {
  std::string spelling;  // Its name as written, without dashes. Empty for a word that is no flag.
  std::optional<std::string> value;
  Strings words;  // The one or two words that it was read from.
};

// Reads words as `tool` does. Each word ends up in one `GivenFlag`, and no value is checked.
std::vector<GivenFlag> ReadFlags(const Strings& words, Tool tool);
// Reads words as people write them: either name may have one dash or two, and a switch that sets an
// option may have a value. Without a `tool`, a name that tools use differently has nvcc's meaning.
std::vector<GivenFlag> ReadFlagsLeniently(const Strings& words, std::optional<Tool> tool = {});

// Takes the flags of an option out of those that `flag` forwards to ptxas, if it is such a flag.
// Returns whether any words are left of it.
bool DropFromPtxasFlags(GivenFlag& flag, OptionName key);

// Splits flags where a path may start or end, as after "-I", "=", "," and "@". The pieces of a word
// add up to that word. A macro's definition stays whole, since its text may reach the code.
Strings SplitAtPaths(const Strings& words);
// Those pieces that name a file now, for a tool in `folder`. This alone looks at the disk.
Strings FilesNamedBy(const Strings& words, const std::string& folder = "");

// Whether the word makes a host compiler, or a step of nvcc's, write debug information.
bool IsDebugFlag(std::string_view word);

// The word that gives `tool` this value of the option; a switch leaves the value out.
// Throws std::logic_error if the tool has no flag for the option.
std::string SpellFlag(Tool tool, OptionName key, std::string_view value = "");

}  // namespace kiln
