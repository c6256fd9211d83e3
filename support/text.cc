#include "kiln/support/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

namespace kiln {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    older.swap(previous);
    previous.swap(row);
  }
  return previous.back();
}

}  // namespace

bool Contains(const Strings& list, std::string_view item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

bool IsOneOf(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const size_t end = std::min(words.find(' '), words.size());
    if (words.substr(0, end) == word) return true;
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return false;
}

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view WithoutBom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string Upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return upper;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != kNowhere;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

Strings Split(std::string_view text, std::string_view separators) {
  Strings parts;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != kNowhere;) {
    const size_t end = text.find_first_of(separators, start);
    parts.emplace_back(text.substr(start, end - start));
    start = end;
  }
  return parts;
}

std::vector<std::string_view> Lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size()) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string Join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

void Append(Strings& list, const Strings& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::vector<const char*> Pointers(const Strings& list) {
  std::vector<const char*> pointers;
  pointers.reserve(list.size());
  for (const std::string& text : list) pointers.push_back(text.c_str());
  return pointers;
}

Result<Strings> ShellSplit(std::string_view text) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool continued = quote != '\'' && text.substr(i).starts_with("\\\n");
    if (continued) {
      ++i;
      continue;
    }
    if (quote == 0 && IsSpace(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes =
        c == '\\' && i + 1 < text.size() &&
        (quote == 0 || (quote == '"' && Contains("\"\\$`", text.substr(i + 1, 1))));
    if (escapes) {
      words.back() += text[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return Invalid("the quote {} is never closed in: {}", quote, text);
  return words;
}

std::string ShellJoin(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), [](char c) {
      return (IsWordCharacter(c) && c != '$') || Contains("-+=/.,:@%", {&c, 1});
    });
    quoted.push_back(plain ? word : "'" + ReplaceAll(word, "'", "'\\''") + "'");
  }
  return Join(quoted, " ");
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  int64_t value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = Lower(Trim(text));
  if (IsOneOf(word, "true t 1 on yes y enable enabled")) return true;
  if (IsOneOf(word, "false f 0 off no n disable disabled")) return false;
  return std::nullopt;
}

std::string ByteCount(uint64_t bytes) {
  if (bytes < 1024) return Fmt("{} bytes", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return Fmt("{:.4g} {}", amount, kUnits[unit]);
}

Match Nearest(std::string_view word, const Strings& candidates) {
  constexpr size_t kLongestCompared = 64;
  Match best;
  for (const std::string& candidate : candidates) {
    const size_t edits = EditDistance(word.substr(0, kLongestCompared), candidate);
    if (edits < best.edits) best = {candidate, edits};
  }
  return best;
}

}  // namespace kiln
