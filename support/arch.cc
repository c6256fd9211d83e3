#include "kiln/support/arch.h"

#include <algorithm>

#include "kiln/support/text.h"

namespace kiln {
namespace {

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string WithPrefix(std::string_view prefix, const Arch& arch) {
  std::string name = Fmt("{}_{}", prefix, arch.number);
  if (arch.suffix != 0) name += arch.suffix;
  return name;
}

}  // namespace

Result<Arch> Arch::Parse(std::string_view text) {
  const std::string lower = ReplaceAll(Lower(Trim(text)), ", ", ".");
  std::string_view rest = lower;
  // As Python prints a capability.
  if (rest.ends_with(')') && Consume(rest, "(")) rest.remove_suffix(1);
  Arch arch;
  arch.is_virtual = Consume(rest, "compute");
  if (arch.is_virtual || Consume(rest, "sm")) {
    std::ignore = Consume(rest, "_") || Consume(rest, "-") || Consume(rest, " ");
  } else if (rest.ends_with("-real") || rest.ends_with("-virtual")) {  // CMake's.
    arch.is_virtual = rest.ends_with("-virtual");
    rest = rest.substr(0, rest.rfind('-'));
  }
  if (rest.ends_with('a') || rest.ends_with('f')) {
    arch.suffix = rest.back();
    rest.remove_suffix(1);
  }
  std::string digits(rest);
  const bool dotted = digits.size() >= 3 && Contains("._", rest.substr(digits.size() - 2, 1));
  if (dotted) digits.erase(digits.size() - 2, 1);
  if (digits.size() < 2 || digits.size() > 3 || digits[0] == '0' ||
      !std::all_of(digits.begin(), digits.end(), IsDigit)) {
    return Invalid("'{}' is not an architecture such as sm_90, sm_90a or compute_90", text);
  }
  arch.number = static_cast<int>(ParseInteger(digits).value_or(0));
  return arch;
}

std::string Arch::Real() const { return WithPrefix("sm", *this); }

std::string Arch::Virtual() const { return WithPrefix("compute", *this); }

bool Arch::RunsOn(int device) const {
  if (suffix == 'a' || device <= number) return device == number;
  if (is_virtual && suffix == 0) return true;
  // Embedded devices share a major version with others, but neither machine code nor a family.
  const auto is_embedded = [](int n) {
    return n == 53 || n == 62 || n == 72 || n == 87 || n == 101;
  };
  return device / 10 == number / 10 && !is_embedded(device) && !is_embedded(number);
}

}  // namespace kiln
