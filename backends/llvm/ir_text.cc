#include "kiln/backends/llvm/ir_text.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/Support/Error.h>

#include <algorithm>
#include <optional>

#include "kiln/backends/common/ir_words.h"

namespace kiln::ir {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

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

std::string WithTargetLinesFirst(std::string_view text) {
  Editor editor(text);
  std::string first;
  bool is_late = false;
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    const std::string_view next = Trim(rest.substr(word.size(), 64));
    const bool is_target =
        word == "target" && (next.starts_with("triple") || next.starts_with("datalayout"));
    const size_t open = is_target || word == "source_filename" ? rest.find('"') : kNowhere;
    const size_t close = open != kNowhere ? rest.find_first_of("\"\n", open + 1) : kNowhere;
    if (close == kNowhere) {
      is_late = true;
      return 0;
    }
    const std::string_view line = rest.substr(0, close + 1);
    if (is_late) {
      first += ReplaceAll(line, "\n", " ") + " ";
      editor.Replace(line, std::string(std::ranges::count(line, '\n'), '\n'));
    }
    return line.size();
  });
  return first + editor.Finish();
}

std::string WithoutNewerAttributes(std::string_view text) {
  if (!Contains(text, "denormal_fpenv")) return std::string(text);
  Editor editor(text);
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    const size_t end = word == "denormal_fpenv" ? rest.find_first_of(")\n") : kNowhere;
    if (end == kNowhere || rest[end] != ')') return 0;
    // A group of attributes must not be empty.
    editor.Replace(rest.substr(0, end + 1), R"("denormal-fp-math"="ieee")");
    return end + 1;
  });
  return editor.Finish();
}

std::string WithTypesInAttributes(std::string_view text) {
  if (!Contains(text, "byval") && !Contains(text, "sret")) return std::string(text);
  // For each open bracket: where its present item starts, and where that has its last star.
  struct Item {
    const char* start;
    const char* star = nullptr;
  };
  std::vector<Item> items = {{text.data()}};
  Editor editor(text);
  ForEachToken(text, [&](std::string_view token, std::string_view rest) -> size_t {
    const int change = DepthChange(token);
    if (change > 0) items.push_back({token.data() + 1});
    if (change < 0 && items.size() > 1) items.pop_back();
    Item& item = items.back();
    if (token == ",") item = {token.data() + 1};
    if (token == "*") item.star = token.data();
    if ((token == "byval" || token == "sret") && item.star != nullptr &&
        !Trim(rest.substr(token.size(), 16)).starts_with('(')) {
      std::string_view type = Trim({item.start, item.star});
      if (type.ends_with(')')) type = type.substr(0, type.rfind("addrspace"));
      editor.Replace(token, Fmt("{}({})", token, type));
    }
    return 0;
  });
  return editor.Finish();
}

std::string WithoutTypesInAttributes(std::string_view text) {
  Editor editor(text);
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    if ((word != "byval" && word != "sret") || !rest.substr(word.size()).starts_with('(')) return 0;
    size_t end = word.size();
    for (int depth = 0; end < rest.size() && (depth > 0 || end == word.size()); ++end) {
      depth += static_cast<int>(rest[end] == '(') - static_cast<int>(rest[end] == ')');
    }
    editor.Replace(rest.substr(0, end), word);
    return end;
  });
  return editor.Finish();
}

std::string WithNamesPrefixed(std::string_view text, std::string_view start,
                              std::string_view prefix) {
  Editor editor(text);
  ForEachToken(text, [&](std::string_view token, std::string_view rest) -> size_t {
    const size_t skipped = rest.substr(1).starts_with('"') ? 2 : 1;
    if (token[0] == start[0] && rest.substr(skipped).starts_with(start.substr(1))) {
      editor.Replace(rest.substr(skipped, 0), prefix);
    }
    return 0;
  });
  return editor.Finish();
}

std::string WithNvvmHeader(std::string_view text, std::string_view layout) {
  std::string result = Fmt(R"(target triple = "{}" target datalayout = "{}" )", kTriple, layout);
  Editor editor(text);
  ForEachToken(text, [&](std::string_view token, std::string_view rest) -> size_t {
    const std::string_view next = Trim(rest.substr(token.size(), 64));
    size_t end = kNowhere;
    if (token == "target" && (next.starts_with("triple") || next.starts_with("datalayout"))) {
      end = rest.find('"', rest.find('"') + 1);
    } else if (token == "!nvvmir.version") {
      end = rest.find('}');
    }
    if (end == kNowhere) return 0;
    const std::string_view part = rest.substr(0, end + 1);
    editor.Replace(part, std::string(std::ranges::count(part, '\n'), '\n'));
    return part.size();
  });
  result += editor.Finish();
  // The last two numbers are the version of the debug information.
  return result + "\n!nvvmir.version = !{!999999999}\n!999999999 = !{i32 2, i32 0, i32 3, i32 1}\n";
}

}  // namespace kiln::ir
