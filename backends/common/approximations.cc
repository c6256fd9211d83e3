#include "kiln/backends/common/approximations.h"

#include <algorithm>

namespace kiln {
namespace {

struct Approximation {
  std::string_view instruction;
  std::string_view functions;  // Each is also __nv_fast_NAME in libdevice.
};

constexpr Approximation kApproximations[] = {
    {"ex2.approx", "expf exp10f powf"},
    {"lg2.approx", "logf log2f log10f"},
    {"sin.approx", "sinf sincosf tanf"},
    {"cos.approx", "cosf"},
    {"tanh.approx", "tanhf"},
    {"div.approx", "fdividef"},
    {"div.full", ""},
    {"rcp.approx", ""},
    {"rsqrt.approx", ""},
    {"sqrt.approx", ""},
};

// The instruction that a word such as "__expf" or "llvm.nvvm.ex2.approx.f" stands for, or "".
std::string_view InstructionOf(std::string_view word) {
  if (word.starts_with("llvm.nvvm.")) word.remove_prefix(sizeof("llvm.nvvm"));
  if (word.ends_with(".d") || word.ends_with(".f64")) return "";
  const std::string_view prefix = word.starts_with("__nv_fast_") ? "__nv_fast_" : "__";
  for (const auto& [instruction, functions] : kApproximations) {
    if (word.starts_with(instruction) ||
        (word.starts_with(prefix) && IsOneOf(word.substr(prefix.size()), functions))) {
      return instruction;
    }
  }
  return "";
}

}  // namespace

Strings FindApproximations(std::string_view code) {
  Strings names;
  for (size_t start = 0, end = 0; start < code.size(); start = end + 1) {
    end = start;
    while (end < code.size() && (IsWordCharacter(code[end]) || code[end] == '.')) ++end;
    // The letter of an escape, as in "\tex2.approx", is no part of the word.
    const bool is_escaped = start > 0 && end > start && code[start - 1] == '\\';
    const std::string_view word = code.substr(start, end - start).substr(is_escaped ? 1 : 0);
    const std::string_view instruction = InstructionOf(word);
    const std::string_view name = word.starts_with(instruction) ? instruction : word;
    if (!instruction.empty() && !Contains(names, name)) names.emplace_back(name);
  }
  return names;
}

bool UsesApproximation(std::string_view ptx, std::string_view name) {
  return Contains(ptx, InstructionOf(name));
}

}  // namespace kiln
