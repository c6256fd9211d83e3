// Results go to standard output; diagnostics and progress to standard error.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "kiln/artifact/artifact.h"

namespace kiln::cli {

// Once a write has failed it prints no more, and `OutputStatus` has the error.
void Print(std::string_view text);
const Status& OutputStatus();
void PrintDiagnostic(std::string_view text);
// With a space for each control character, so that text from a file cannot drive the terminal.
std::string OnOneLine(std::string_view text);
// Prints it, and returns its exit status: 2 for bad usage or policy, else 1.
int Report(const Error& error);

// Says each warning or error once, however many files it holds for.
class Diagnostics {
 public:
  explicit Diagnostics(size_t total = 1);
  Diagnostics(const Diagnostics&) = delete;
  Diagnostics& operator=(const Diagnostics&) = delete;
  ~Diagnostics();

  void Show(const Artifact& artifact);
  void Show(const Error& error);
  void Warn(std::string_view warning);
  // On a terminal, redraws the line of progress. Elsewhere, `also_in_logs` prints one for each
  // tenth.
  void Advance(std::string_view name, bool also_in_logs = false);
  int status() const { return status_; }

 private:
  void ClearLine();
  void Once(const std::string& text);

  size_t total_;
  size_t done_ = 0;
  bool line_is_drawn_ = false;
  int status_ = 0;
  std::set<std::string> said_;
};

}  // namespace kiln::cli
