#include "kiln/backends/llvm/ir_text.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/Support/Error.h>

#include <optional>

#include "kiln/support/text.h"

namespace kiln::ir {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsInWord(char c) { return IsWordCharacter(c) || c == '.' || c == '-' || c == '+'; }

// Calls `visit` with each keyword and number, and all the text from its start. Comments, strings,
// names and labels are passed over. `visit` returns how many characters it has dealt with, or 0.
template <class Visit>
void ForEachWord(std::string_view text, Visit visit) {
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == ';' || c == '"') {
      at = std::min(text.find(c == ';' ? '\n' : '"', at + 1), text.size()) + 1;
      continue;
    }
    const bool is_name = Contains("%@!#$^", std::string_view(&c, 1));
    size_t end = at + 1;
    while ((is_name || IsInWord(c)) && end < text.size() && IsInWord(text[end])) ++end;
    if (!is_name && IsInWord(c) && !text.substr(end).starts_with(':')) {
      end = std::max(end, at + visit(text.substr(at, end - at), text.substr(at)));
    }
    at = end;
  }
}

// Copies a text, with parts replaced from left to right.
class Editor {
 public:
  explicit Editor(std::string_view text) : rest_(text) {}
  void Replace(std::string_view part, std::string_view with) {
    const auto before = static_cast<size_t>(part.data() - rest_.data());
    done_.append(rest_.substr(0, before)).append(with);
    rest_.remove_prefix(before + part.size());
  }
  std::string Finish() { return std::move(done_.append(rest_)); }

 private:
  std::string done_;
  std::string_view rest_;
};

const llvm::fltSemantics* SemanticsOf(std::string_view type) {
  if (type == "float") return &llvm::APFloat::IEEEsingle();
  if (type == "double") return &llvm::APFloat::IEEEdouble();
  if (type == "half") return &llvm::APFloat::IEEEhalf();
  return type == "bfloat" ? &llvm::APFloat::BFloat() : nullptr;
}

std::optional<llvm::APInt> ParseHex(std::string_view digits, unsigned bits) {
  uint64_t value = 0;
  if (llvm::StringRef(digits).getAsInteger(16, value) || (bits < 64 && (value >> bits) != 0)) {
    return std::nullopt;
  }
  return llvm::APInt(bits, value);
}

std::optional<llvm::APFloat> ParseFloat(std::string_view literal, const llvm::fltSemantics& type) {
  const unsigned bits = llvm::APFloat::getSizeInBits(type);
  if (literal.starts_with("f0x")) {
    const auto pattern = ParseHex(literal.substr(3), bits);
    return pattern ? std::optional(llvm::APFloat(type, *pattern)) : std::nullopt;
  }
  const bool negative = literal.starts_with('-');
  const std::string_view body = literal.substr(negative || literal.starts_with('+') ? 1 : 0);
  if (body == "inf") return llvm::APFloat::getInf(type, negative);
  if (body == "qnan" || body == "nan") return llvm::APFloat::getQNaN(type, negative);
  if (body.ends_with(')') && Contains(body, "(0x")) {
    const size_t digits = body.find("(0x") + 3;
    const auto payload = ParseHex(body.substr(digits, body.size() - 1 - digits), bits);
    if (!payload) return std::nullopt;
    return body.starts_with('s') ? llvm::APFloat::getSNaN(type, negative, &*payload)
                                 : llvm::APFloat::getQNaN(type, negative, &*payload);
  }
  if (body.empty() || !IsDigit(body[0]) || !Contains(body, ".")) return std::nullopt;
  llvm::APFloat value(type);
  auto status = value.convertFromString(literal, llvm::APFloat::rmNearestTiesToEven);
  if (!status) {
    llvm::consumeError(status.takeError());
    return std::nullopt;
  }
  // Left as it is, a literal that is too large gets the parser's error.
  return value.isInfinity() ? std::nullopt : std::optional(value);
}

std::string Spell(const llvm::APFloat& value) {
  const uint64_t bits = value.bitcastToAPInt().getZExtValue();
  const llvm::fltSemantics* type = &value.getSemantics();
  if (type == &llvm::APFloat::IEEEhalf()) return Fmt("0xH{:04X}", bits);
  if (type == &llvm::APFloat::BFloat()) return Fmt("0xR{:04X}", bits);
  if (type == &llvm::APFloat::IEEEdouble()) return Fmt("0x{:016X}", bits);
  // A float is written as the double of the same value. Converting would make a NaN quiet.
  const uint64_t wide_nan = (bits >> 31 << 63) | (uint64_t{0x7FF} << 52) | (bits & 0x7FFFFF) << 29;
  if (value.isNaN()) return Fmt("0x{:016X}", wide_nan);
  llvm::APFloat wide = value;
  bool lost = false;
  wide.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &lost);
  return Fmt("0x{:016X}", wide.bitcastToAPInt().getZExtValue());
}

}  // namespace

bool UsesOpaquePointers(std::string_view text) {
  bool uses = false;
  ForEachWord(text, [&](std::string_view word, std::string_view rest) {
    uses = word == "ptr";
    return uses ? rest.size() : 0;
  });
  return uses;
}

std::string RespellFloats(std::string_view text) {
  Editor editor(text);
  const llvm::fltSemantics* type = nullptr;  // A literal always has the last type that was named.
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    const bool has_brackets = rest.substr(word.size()).starts_with('(');
    if (has_brackets && (word == "nofpclass" || word.ends_with("nan"))) {
      const size_t end = rest.find_first_of(")\n");
      if (end != kNowhere && rest[end] == ')') word = rest.substr(0, end + 1);
    }
    if (const llvm::fltSemantics* named = SemanticsOf(word)) {
      type = named;
    } else if (const auto value = type != nullptr ? ParseFloat(word, *type) : std::nullopt) {
      editor.Replace(word, Spell(*value));
    }
    return word.size();
  });
  return editor.Finish();
}

std::string FilterFastMathFlags(std::string_view text,
                                const std::function<bool(std::string_view flag)>& keeps) {
  constexpr std::string_view kFlags = "nnan ninf nsz arcp contract afn reassoc";
  Strings kept = Split(kFlags, " ");
  if (std::erase_if(kept, std::not_fn(keeps)) == 0) return std::string(text);
  Editor editor(text);
  ForEachWord(text, [&](std::string_view word, std::string_view) -> size_t {
    if (word == "fast") editor.Replace(word, Join(kept, " "));
    if (IsOneOf(word, kFlags) && !keeps(word)) editor.Replace(word, "");
    return 0;
  });
  return editor.Finish();
}

std::string WithNvvmHeader(std::string_view text, std::string_view layout) {
  std::string result = Fmt(R"(target triple = "{}" target datalayout = "{}" )", kTriple, layout);
  for (const std::string_view line : Lines(text)) {
    const std::string_view start = Trim(line);
    const bool is_header = start.starts_with("target triple") ||
                           start.starts_with("target datalayout") ||
                           start.starts_with("!nvvmir.version");
    result += is_header ? "\n" : line;
  }
  // The last two numbers are the version of the debug information.
  return result + "\n!nvvmir.version = !{!999999999}\n!999999999 = !{i32 2, i32 0, i32 3, i32 1}\n";
}

}  // namespace kiln::ir
