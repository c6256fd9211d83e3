#include "kiln/backends/nvrtc/dialect/ambiguous_math.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "kiln/backends/nvrtc/dialect/host_headers.h"

namespace kiln::nvrtc {
namespace {

// A diagnostic quotes the source's line with this indent, and puts a caret under the place.
constexpr size_t kIndent = 2;

// Where in the source the call is that one diagnostic complains of, if it may be qualified.
std::optional<size_t> FindCall(const Program& program, const std::vector<std::string_view>& source,
                               std::string_view diagnostic) {
  // In a template, another instance of the call may need argument-dependent lookup.
  if (!diagnostic.starts_with(program.name + "(") || Contains(diagnostic, "detected during") ||
      !Contains(diagnostic, kAmbiguousCall) || !Contains(diagnostic, "\"cuda::std::")) {
    return std::nullopt;
  }
  std::string_view name =
      diagnostic.substr(diagnostic.find(kAmbiguousCall) + kAmbiguousCall.size());
  name = name.substr(0, name.find('"'));
  const std::string_view place = diagnostic.substr(program.name.size() + 1);
  const int64_t number = ParseInteger(place.substr(0, place.find(')'))).value_or(0);
  const std::vector<std::string_view> lines = Lines(diagnostic);
  const auto caret = std::ranges::find(lines, "^", Trim);
  if (HostHeaderFor(name, /*in_std=*/true) != "math.h" || caret == lines.end() || number < 1 ||
      std::cmp_greater(number, source.size())) {
    return std::nullopt;
  }
  const std::string_view line = source[number - 1];
  const size_t column = caret->find('^') - kIndent;
  // The text is another after #line, and the name is another where a macro makes the call.
  if (Trim(*std::prev(caret)) != Trim(line) || column >= line.size() ||
      !line.substr(column).starts_with(name) || Trim(line.substr(0, column)).ends_with("::") ||
      !Trim(line.substr(column + name.size())).starts_with('(')) {
    return std::nullopt;
  }
  return line.data() + column - program.source.data();
}

}  // namespace

std::string WithoutAmbiguousMath(const Program& program, std::string_view log) {
  const std::vector<std::string_view> lines = Lines(program.source);
  std::set<size_t, std::greater<>> calls;
  while (!log.empty()) {
    const size_t end = std::min(log.find("\n\n"), log.size());
    if (const auto call = FindCall(program, lines, Trim(log.substr(0, end)))) calls.insert(*call);
    log.remove_prefix(std::min(end + 2, log.size()));
  }
  std::string source = program.source;
  for (const size_t call : calls) source.insert(call, " ::");
  return source;
}

}  // namespace kiln::nvrtc
