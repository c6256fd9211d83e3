// One value that someone gave, checked, with where it came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kiln/config/option.h"
#include "kiln/config/option_table.h"

namespace kiln {

// Lowest first.
enum class Layer : uint8_t { kHost, kFile, kTarget, kHostVariable, kVariable, kCall };

struct Setting {
  std::string name;
  Strings values;
  Layer layer = Layer::kCall;
  std::string origin;
  std::string backend;      // If not empty, the setting holds only on routes through this backend.
  bool appends = false;     // The option is a list.
  bool is_reported = true;  // A host's default, or a backend's table, holds only where it applies.
  std::string kernel;       // If not empty, this is a rule for the kernels that match this pattern.

  // Of two settings, that with the higher rank wins. Within a layer, a rule beats a plain setting.
  int Rank() const { return (2 * static_cast<int>(layer)) + (kernel.empty() ? 0 : 1); }
  // As a user writes it: "fma", or "kernel.softmax*.fma" for a rule.
  std::string FullName() const { return kernel.empty() ? name : Fmt("kernel.{}.{}", kernel, name); }
  bool operator==(const Setting&) const = default;
  void Fields(auto& archive) {
    archive(name, values, layer, origin, backend, appends, is_reported, kernel);
  }
};

// An option as it was found, before its name and value are checked.
struct RawSetting {
  Option option;
  Layer layer = Layer::kCall;
  std::string backend;
  std::string folder;  // What its paths are relative to.
  bool is_reported = true;
  bool is_meant_for_kiln = false;  // So in a target too, an unknown name is an error.
};
using RawSettings = std::vector<RawSetting>;

// Gives each option the layer, and the layer's name as its origin where it has none.
RawSettings AtLayer(const Options& options, Layer layer, const std::string& folder = "");

struct Settings {
  std::vector<Setting> list;
  std::vector<Setting> rules;  // The settings for some kernels, which are not in `list`.
  Strings warnings;
  // The path and text of each options file that was read; no text where one was sought in vain.
  std::vector<std::pair<std::string, std::optional<std::string>>> options_files;

  // Checks each name and value, reads options files, and turns vendor flags into options.
  // `home` is what "~" means.
  Status Add(const RawSettings& raw, const OptionTable& table, std::string_view home = "");
  // Whether the options files would read the same again.
  bool OptionsFilesAreCurrent() const;
};

// A step's place on its route, which decides the settings that it sees. A backend's own settings
// also hold for the steps after it, so that a route has one arithmetic.
struct Scope {
  Strings backends;  // Those that the code has been through, and last the step's own.
  bool is_first_step = true;

  bool Covers(const Setting& setting) const;
  void Fields(auto& archive) { archive(backends, is_first_step); }
};

}  // namespace kiln
