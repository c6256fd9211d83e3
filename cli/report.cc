// kiln report: what a request log says.
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/support/file.h"

namespace kiln::cli {
namespace {

std::string Counts(std::string_view title, const std::map<std::string, size_t>& counts) {
  std::string text = counts.empty() ? "" : Fmt("\n{}\n", title);
  for (const auto& [what, count] : counts) text += Fmt("  {:6}x  {}\n", count, OnOneLine(what));
  return text;
}

std::string Savings(const LogSummary& summary) {
  std::string text = summary.savings.empty() ? "" : "\nTime saved\n";
  bool all_are_known = true;
  for (const auto& [name, saving] : summary.savings) {
    const size_t known = saving.measured + saving.estimated;
    all_are_known = all_are_known && known == saving.requests;
    text += Fmt("  {:>9}  {}: {} of {} requests measured, {} estimated{}\n",
                known > 0 ? Fmt("{:.3f} s", saving.seconds) : "unknown", OnOneLine(name),
                saving.measured, saving.requests, saving.estimated,
                saving.cost_seconds > 0
                    ? Fmt("; it cost {:.3f} s where it did not pay", saving.cost_seconds)
                    : "");
  }
  if (all_are_known) return text;
  return text + "  To measure the rest, run again with KILN_SHORTCUTS=0 and the same log_file.\n";
}

// The source's name says little where a program gives every source the same.
std::string Title(const LogLine& line) {
  if (line.kernels.empty()) return line.name;
  const size_t others = line.kernels.size() - 1;
  return Fmt("{}{} in {}", line.kernels[0].ReadableName(),
             others > 0 ? Fmt(" and {} more", others) : "", line.name);
}

std::string Kernels(const std::vector<NamedKernel>& kernels) {
  constexpr size_t kMostKernels = 20;
  if (kernels.empty()) return "";
  std::string text = "\nKernels\n  registers  spills  local bytes  name@digest\n";
  for (size_t i = 0; i < kernels.size(); ++i) {
    const NamedKernel& kernel = kernels[i];
    if (i >= kMostKernels && kernel.rules.empty()) continue;
    text +=
        Fmt("  {:>9}  {:6}  {:11}  {}{}\n",
            kernel.registers > 0 ? std::to_string(kernel.registers) : "PTX", kernel.spills,
            kernel.local_bytes, OnOneLine(kernel.Label()),
            kernel.rules.empty() ? "" : OnOneLine(" (rules: " + Join(kernel.rules, ", ") + ")"));
  }
  if (kernels.size() <= kMostKernels) return text;
  return text + Fmt("  There are {} in all, which --json lists.\n", kernels.size());
}

std::string Text(const LogSummary& summary) {
  std::string text = summary.Totals() + "\n";
  if (!summary.slowest.empty()) text += "\nSlowest compiles\n";
  for (const LogLine& line : summary.slowest) {
    Strings notes = {line.bypass.empty() ? Join(line.route, " -> ") : "around Kiln",
                     line.ok == false ? "failed" : ""};
    std::erase(notes, "");
    text += Fmt("  {:7.3f} s  {}\n", line.seconds,
                OnOneLine(Fmt("{} ({})", Title(line), Join(notes, ", "))));
  }
  return text + Kernels(summary.kernels) + Savings(summary) +
         Counts("Why the cache missed", summary.miss_reasons) +
         Counts("Options that had no effect", summary.no_effect) +
         Counts("Went around Kiln", summary.bypass_reasons);
}

}  // namespace

Result<int> ReportOnLog(const Arguments& arguments) {
  const std::string& path = arguments.files[0];
  KILN_TRY(const RequestLog log, ReadLog(path));
  if (!log.unreadable.empty()) {
    const std::string problem = Fmt("{}:{} is not a line of Kiln's log", path, log.unreadable[0]);
    if (log.lines.empty()) return Error{ErrorCode::kCorrupt, problem};
    PrintDiagnostic(
        Fmt("warning: {}; such lines are left out, {} in all\n", problem, log.unreadable.size()));
  }
  if (!arguments.output.empty()) {
    if (RealPath(arguments.output) == RealPath(path)) {
      return Invalid("--timeline {} would overwrite the log", arguments.output);
    }
    KILN_TRY(WriteFile(arguments.output, TimelineJson(log.lines)));
  }
  const LogSummary summary = LogSummary::Of(log.lines);
  Print(arguments.json ? SummaryJson(summary) : Text(summary));
  return 0;
}

}  // namespace kiln::cli
