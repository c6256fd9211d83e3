#include "kiln/cli/log_summary.h"

#include <algorithm>

#include "kiln/cli/console.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostSlowest = 10;

bool IsCompile(const LogLine& line) { return line.bypass.empty() && line.cache != "hit"; }

std::string Count(size_t count, std::string_view noun) {
  return Fmt("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::map<std::string, LogSummary::Saving> SavingsOf(const std::vector<LogLine>& lines) {
  std::map<std::string, double> fastest_plain;  // By input.
  for (const LogLine& line : lines) {
    if (!IsCompile(line) || line.ok != true || !line.shortcuts.empty()) continue;
    double& seconds = fastest_plain.emplace(line.input, line.seconds).first->second;
    seconds = std::min(seconds, line.seconds);
  }
  std::map<std::string, LogSummary::Saving> savings;
  for (const LogLine& line : lines) {
    const std::string name = line.cache == "hit" ? "cache" : Join(line.shortcuts, " + ");
    if (name.empty()) continue;
    LogSummary::Saving& saving = savings[name];
    ++saving.requests;
    const bool is_measured = fastest_plain.contains(line.input);
    if (!is_measured && !line.saved_seconds) continue;
    ++(is_measured ? saving.measured : saving.estimated);
    const double saved =
        is_measured ? fastest_plain[line.input] - line.seconds : *line.saved_seconds;
    saving.seconds += saved;
    saving.cost_seconds += std::max(-saved, 0.0);
  }
  return savings;
}

}  // namespace

LogSummary LogSummary::Of(const std::vector<LogLine>& lines) {
  LogSummary summary = {.savings = SavingsOf(lines)};
  for (const LogLine& line : lines) {
    summary.seconds += line.seconds;
    for (const std::string& text : line.no_effect) ++summary.no_effect[text];
    if (IsCompile(line)) {
      ++summary.compiles;
      if (line.ok == false) ++summary.failures;
      if (!line.miss_reason.empty()) ++summary.miss_reasons[line.miss_reason];
      summary.slowest.push_back(line);
    } else if (line.bypass.empty()) {
      ++summary.hits;
    } else {
      ++summary.bypasses;
      summary.bypass_seconds += line.seconds;
      summary.slowest.push_back(line);
      ++summary.bypass_reasons[line.bypass];
    }
  }
  std::map<std::string, const NamedKernel*> by_digest;
  for (const LogLine& line : lines) {
    for (const NamedKernel& kernel : line.kernels) {
      // The PTX of a cubin is logged after it, and has no registers.
      const NamedKernel*& known = by_digest[kernel.digest];
      if (known == nullptr || kernel.registers > 0) known = &kernel;
    }
  }
  for (const auto& [digest, kernel] : by_digest) summary.kernels.push_back(*kernel);
  std::ranges::stable_sort(summary.kernels, std::greater(), [](const NamedKernel& kernel) {
    return std::pair(kernel.spills, kernel.registers);
  });
  std::ranges::stable_sort(summary.slowest, std::greater(), &LogLine::seconds);
  summary.slowest.resize(std::min(summary.slowest.size(), kMostSlowest));
  return summary;
}

std::string LogSummary::Totals() const {
  std::string text = Count(compiles, "compile");
  if (failures > 0) text += Fmt(" ({} failed)", failures);
  text += Fmt(", {}, {:.2f} s, {} went around Kiln", Count(hits, "hit"), seconds, bypasses);
  if (bypasses == 0) return text;
  const auto commonest = std::ranges::max_element(
      bypass_reasons, {}, [](const auto& reason_and_count) { return reason_and_count.second; });
  return Fmt("{} ({}{})", text, bypass_reasons.size() > 1 ? "most often: " : "",
             OnOneLine(commonest->first));
}

}  // namespace kiln::cli
