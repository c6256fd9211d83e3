#include "kiln/cli/bisect/search.h"

#include <algorithm>
#include <numeric>

#include "kiln/config/option_keys.h"

namespace kiln::cli {
namespace {

// One thing that the options change. The part that has fast_math's name is the functions alone.
struct Part {
  Setting setting;
  bool is_kept = true;
};

Setting Switch(BoolKey key, bool value) { return {.name = key.name, .values = {Fmt("{}", value)}}; }

bool IsOn(const Setting& setting) { return BoolKey::Read(setting.values); }

// What an option implies comes after it, and what the user has named stays as they gave it.
std::vector<Part> PartsOf(const std::vector<Setting>& settings) {
  std::vector<Part> parts;
  parts.reserve(settings.size());
  for (const Setting& setting : settings) parts.push_back({setting});
  const auto imply = [&](BoolKey key, bool value) {
    const auto is_it = [&](const Part& part) { return part.setting.name == key; };
    if (std::ranges::none_of(parts, is_it)) parts.push_back({Switch(key, value)});
  };
  for (size_t i = 0; i < parts.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows.
    const Setting setting = parts[i].setting;
    if (setting.name == option::kReferenceMath && IsOn(setting)) {
      imply(option::kFastMath, false);
      imply(option::kFma, false);
    } else if (setting.name == option::kFastMath) {
      imply(option::kFtz, IsOn(setting));
      imply(option::kPrecDiv, !IsOn(setting));
      imply(option::kPrecSqrt, !IsOn(setting));
    }
  }
  return parts;
}

bool Keeps(const std::vector<Part>& parts, BoolKey key) {
  return std::ranges::any_of(
      parts, [&](const Part& part) { return part.is_kept && part.setting.name == key; });
}

// A part that is left out is set back wherever a part that is kept would imply it.
std::vector<Setting> SettingsOf(const std::vector<Part>& parts) {
  std::vector<Setting> settings;
  for (const auto& [setting, is_kept] : parts) {
    const bool is_implied =
        IsOneOf(setting.name, "ftz prec_div prec_sqrt")
            ? Keeps(parts, option::kFastMath)
            : setting.name == option::kFma && Keeps(parts, option::kReferenceMath);
    if (is_kept) settings.push_back(setting);
    if (!is_kept && is_implied)
      settings.push_back(Switch({{setting.name.c_str()}}, !IsOn(setting)));
  }
  return settings;
}

std::string Describe(const Setting& setting) {
  if (setting.name != option::kFastMath)
    return Fmt("{}={}", setting.name, Join(setting.values, " "));
  return Fmt("the {} functions, such as exp and sin", IsOn(setting) ? "approximate" : "precise");
}

}  // namespace

Result<std::vector<size_t>> FindCulprits(size_t count, const KernelTest& test) {
  std::vector<size_t> found;
  const auto with_first = [&](size_t number) {
    std::vector<size_t> set(number);
    std::iota(set.begin(), set.end(), 0);
    set.insert(set.end(), found.rbegin(), found.rend());
    return set;
  };
  // The shortest run of candidates that passes beside those found so far ends in a culprit.
  for (bool suffices = false; !suffices;) {
    if (count == 0) return std::vector<size_t>();
    size_t fails = 0, passes = count;
    while (passes - fails > 1) {
      const size_t middle = std::midpoint(fails, passes);
      KILN_TRY(const bool has_passed, test(with_first(middle)));
      (has_passed ? passes : fails) = middle;
    }
    if (found.empty() && passes == count) {
      KILN_TRY(const bool all_pass, test(with_first(count)));
      if (!all_pass) return found;
    }
    found.push_back(count = passes - 1);
    KILN_TRY(suffices, test(with_first(0)));
  }
  // One culprit may undo another, and the search above assumes that none does.
  std::ranges::sort(found);
  for (size_t i = 0; found.size() > 1 && i < found.size(); ++i) {
    std::vector<size_t> fewer = found;
    std::erase(fewer, found[i]);
    KILN_TRY(const bool suffices, test(fewer));
    if (!suffices) continue;
    found = std::move(fewer);
    --i;
  }
  return found;
}

Result<Narrowed> Narrow(const std::vector<Setting>& settings,
                        const std::function<Result<bool>(const std::vector<Setting>&)>& test) {
  std::vector<Part> parts = PartsOf(settings);
  for (Part& part : parts) {
    const bool is_needed =
        std::ranges::count(parts, true, &Part::is_kept) == 1 ||
        (part.setting.name == option::kFastMath && Keeps(parts, option::kReferenceMath));
    if (is_needed) continue;
    part.is_kept = false;
    KILN_TRY(const bool suffices, test(SettingsOf(parts)));
    part.is_kept = !suffices;
  }
  if (std::ranges::all_of(parts, &Part::is_kept)) return Narrowed{settings};
  Narrowed narrowed = {SettingsOf(parts)};
  for (const auto& [setting, is_kept] : parts) {
    if (is_kept) narrowed.parts.push_back(Describe(setting));
  }
  return narrowed;
}

}  // namespace kiln::cli
