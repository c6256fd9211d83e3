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

std::string OnOneLine(std::string_view text) {
  std::string line;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // Terminals also obey U+0080 to U+009F, which take two bytes in UTF-8.
    const bool is_wide_control =
        byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    line += byte < ' ' || byte == 0x7F || is_wide_control ? ' ' : text[i];
    if (is_wide_control) ++i;
  }
  return line;
}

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
  for (const std::string& warning : artifact.warnings()) Warn(warning);
}

void Diagnostics::Warn(std::string_view warning) { Once(Fmt("warning: {}\n", warning)); }

void Diagnostics::Show(const Error& error) {
  Once(Fmt("error: {}\n", error.message));
  status_ = std::max(status_, StatusOf(error));
}

void Diagnostics::Advance(std::string_view name, bool also_in_logs) {
  constexpr size_t kLongestName = 60;
  ClearLine();
  line_is_drawn_ = ++done_ < total_ && StandardErrorIsTerminal();
  name.remove_prefix(name.size() - std::min(name.size(), kLongestName));
  if (line_is_drawn_) PrintDiagnostic(Fmt("[{}/{}] {}", done_, total_, name));
  const bool ends_tenth = done_ < total_ && done_ * 10 / total_ > (done_ - 1) * 10 / total_;
  if (also_in_logs && ends_tenth && !line_is_drawn_)
    PrintDiagnostic(Fmt("[{}/{}]\n", done_, total_));
}

}  // namespace kiln::cli
