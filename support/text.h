// Formatting, splitting and comparing text. Nothing here depends on the locale.
#pragma once

// fmt 11 moved its smallest header, and a WORKSPACE host may bring an older release.
#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

using Strings = std::vector<std::string>;

// Only the file that defines this reads fmt's large headers.
std::string FormatArguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string Fmt(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return FormatArguments(pattern, fmt::make_format_args(arguments...));
}

// Errors are rare, so the code that makes them is kept out of their callers.
template <class... Args>
[[gnu::cold, gnu::noinline]] Error Fail(ErrorCode code, fmt::format_string<Args...> pattern,
                                        Args&&... arguments) {
  return {code, FormatArguments(pattern, fmt::make_format_args(arguments...))};
}

template <class... Args>
[[gnu::cold, gnu::noinline]] Error Invalid(fmt::format_string<Args...> pattern,
                                           Args&&... arguments) {
  return {ErrorCode::kInvalidArgument,
          FormatArguments(pattern, fmt::make_format_args(arguments...))};
}

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool IsWordCharacter(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}
constexpr bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
bool Contains(const Strings& list, std::string_view item);
// Whether `word` is one of the space-separated `words`.
bool IsOneOf(std::string_view word, std::string_view words);

std::string_view Trim(std::string_view text);
std::string_view WithoutBom(std::string_view text);
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

// Splits at any of the `separators` and leaves out empty parts.
Strings Split(std::string_view text, std::string_view separators);
// Each line with its line ending.
std::vector<std::string_view> Lines(std::string_view text);
std::string Join(const Strings& parts, std::string_view separator);
void Append(Strings& list, const Strings& more);
// For a C interface. They point into `list`.
std::vector<const char*> Pointers(const Strings& list);

// Splits by a POSIX shell's quoting rules. Expands nothing.
Result<Strings> ShellSplit(std::string_view text);
// The inverse of `ShellSplit`.
std::string ShellJoin(const Strings& words);

std::optional<int64_t> ParseInteger(std::string_view text);
// true, false, 1, 0, on, off, yes, no and their like, in any case.
std::optional<bool> ParseBoolean(std::string_view text);
// "512 bytes", "1.5 MiB".
std::string ByteCount(uint64_t bytes);

struct Match {
  std::string name;
  size_t edits = SIZE_MAX;
};
// The candidate that the fewest insertions, deletions, changes and swaps turn into `word`.
Match Nearest(std::string_view word, const Strings& candidates);

}  // namespace kiln
