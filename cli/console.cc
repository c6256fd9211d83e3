#include "kiln/cli/console.h"

#include <unistd.h>

#include <algorithm>

#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln::cli {
namespace {

int StatusOf(const Error& error) { return error.code == ErrorCode::kInvalidArgument ? 2 : 1; }

Status output_status;

}  // namespace

void Print(std::string_view text) {
  if (output_status) output_status = WriteAll(STDOUT_FILENO, text, "standard output");
}

const Status& OutputStatus() { return output_status; }

void PrintDiagnostic(std::string_view text) { std::ignore = WriteAll(STDERR_FILENO, text, ""); }

int Report(const Error& error) {
  PrintDiagnostic(Fmt("error: {}\n", error.message));
  return StatusOf(error);
}

Diagnostics::Diagnostics(size_t total) : total_(total) {
  line_is_drawn_ = StandardErrorIsTerminal();
  if (line_is_drawn_) PrintDiagnostic(Fmt("[0/{}] compiling", total_));
}

Diagnostics::~Diagnostics() { ClearLine(); }

void Diagnostics::ClearLine() {
  if (std::exchange(line_is_drawn_, false)) PrintDiagnostic("\r\033[K");
}

void Diagnostics::Once(const std::string& text) {
  ClearLine();
  if (said_.insert(text).second) PrintDiagnostic(text);
}

void Diagnostics::Show(const Artifact& artifact) {
  Once(artifact.log());
  for (const std::string& warning : artifact.warnings()) Once(Fmt("warning: {}\n", warning));
}

void Diagnostics::Show(const Error& error) {
  Once(Fmt("error: {}\n", error.message));
  status_ = std::max(status_, StatusOf(error));
}

void Diagnostics::Advance(std::string_view name) {
  constexpr size_t kLongestName = 60;
  ClearLine();
  line_is_drawn_ = ++done_ < total_ && StandardErrorIsTerminal();
  name.remove_prefix(name.size() - std::min(name.size(), kLongestName));
  if (line_is_drawn_) PrintDiagnostic(Fmt("[{}/{}] {}", done_, total_, name));
}

}  // namespace kiln::cli
