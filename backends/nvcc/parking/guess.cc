#include "kiln/backends/nvcc/parking/guess.h"

#include <algorithm>

#include "kiln/backends/nvcc/plan/host_compiler.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/support/process.h"
#include "kiln/support/wire.h"

namespace kiln::nvcc {
namespace {

constexpr std::string_view kInclude = "#include";

// Without its input and output.
Strings PreprocessorOf(const Plan& plan) {
  const Strings& words = plan.Find(Command::kPreprocessor)->words;
  return {words.begin(), words.end() - 3};
}

Digest FlagsOf(const Guess::Source& source) {
  const Result<std::string> own = ReadFile(source.temp + std::string(kOwnResponseFile));
  return Hash(Encode(PreprocessorOf(source.plan), own ? *own : ""));
}

// The text seems to lie beside the source, and what it reads is no dependency of the compile.
Result<std::string> PreprocessText(Strings command, std::string_view text,
                                   const Guess::Source& source) {
  const std::string path = source.temp + "/guess.cu";
  KILN_TRY(WriteFile(path, text));
  Environment environment = source.plan.environment;
  environment.erase("KILN_TRACE_FILE");
  environment["KILN_SOURCE_COPY"] = path;
  environment.emplace("KILN_SOURCE_AS", JoinPath(FolderOf(source.plan.source), ".kiln-guess.cu"));
  Append(command, {path, "-o", path + ".ii"});
  KILN_TRY(RunProgram({command, environment}));
  return ReadFile(path + ".ii");
}

}  // namespace

Result<Guess> Guess::Learn(const Source& source, std::string_view preprocessed) {
  const std::optional<PreambleEnd> end = FindPreambleEnd(preprocessed, source.quoted_name);
  if (!end) return Invalid("the end of the preamble was not found");
  Guess guess;
  guess.flags_ = FlagsOf(source);
  guess.first_lines_ = LinesBefore(source.text, end->line);
  const std::string_view rest = source.text.substr(guess.first_lines_.size());
  if (const size_t last = rest.rfind(kInclude); last != std::string_view::npos) {
    guess.skipped_includes_ = rest.substr(0, last + kInclude.size());
  }
  guess.preamble_ = preprocessed.substr(0, preprocessed.find('\n', end->offset) + 1);
  guess.quoted_name_ = source.quoted_name;
  const std::string open = OpenConditionals(guess.first_lines_);
  Strings command = PreprocessorOf(source.plan);
  command.emplace_back("-dD");
  KILN_TRY(
      const std::string dump,
      PreprocessText(command, guess.first_lines_ + ReplaceAll(open, "#if 1", "#endif"), source));
  guess.macros_ = MacrosOf(dump) + open;
  return guess;
}

bool Guess::IsLikelyToFit(const Source& source) const {
  const std::string start = first_lines_ + skipped_includes_;
  return source.text.starts_with(start) && !Contains(source.text.substr(start.size()), kInclude) &&
         flags_ == FlagsOf(source);
}

Result<std::string> Guess::Preprocess(const Source& source) const {
  const std::string marker =
      Fmt("# {} {}\n", std::ranges::count(first_lines_, '\n') + 1, source.quoted_name);
  const Strings whole = PreprocessorOf(source.plan);
  Strings command = {whole[0], "-E", "-xc++", "-undef", "-nostdinc", "-w"};
  std::ranges::copy_if(whole, std::back_inserter(command),
                       [](const std::string& word) { return word.starts_with("-std="); });
  KILN_TRY(const std::string text,
           PreprocessText(command,
                          Fmt("{}{}{}", macros_, marker, source.text.substr(first_lines_.size())),
                          source));
  const size_t at = text.find(marker);
  if (at == std::string::npos) return Invalid("the preprocessor dropped a line marker");
  return RenameInMarkers(preamble_, quoted_name_, source.quoted_name) +
         text.substr(at + marker.size());
}

}  // namespace kiln::nvcc
