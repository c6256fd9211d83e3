#include "kiln/codegen/execute/checks.h"

#include <algorithm>

#include "kiln/artifact/bundle_file.h"
#include "kiln/artifact/cubin.h"
#include "kiln/artifact/image.h"
#include "kiln/artifact/ptx.h"
#include "kiln/cxx/lexer.h"

namespace kiln {
namespace {

size_t LineAt(std::string_view text, size_t offset) {
  return 1 + std::count(text.begin(), text.begin() + offset, '\n');
}

// PTX has the comments and strings of C++. So has IR, whose comments also start at a semicolon.
Status CheckNesting(std::string_view text, Format format, const std::string& name, int64_t limit) {
  const auto opens = [](char c) { return c == '(' || c == '[' || c == '{'; };
  if (std::ranges::count_if(text, opens) <= limit) return {};
  int64_t depth = 0;
  cxx::Lexer lexer(text, cxx::Lexer::kFlat);
  while (const cxx::Token token = lexer.Next()) {
    if (token.kind != cxx::Token::kMark) continue;
    const char c = token.text[0];
    if (c == ';' && format == Format::kIr) lexer.SkipLine();
    if (c == ')' || c == ']' || c == '}') depth = std::max<int64_t>(depth - 1, 0);
    if (opens(c) && ++depth > limit) {
      return Fail(ErrorCode::kLimit, "{}:{}: brackets nest deeper than max_nesting={}", name,
                  LineAt(text, lexer.offset()), limit);
    }
  }
  return {};
}

// NVRTC and ptxas do not end a line at a CR alone. A stray one may be part of a string, and stays.
bool EndsLinesInCr(std::string_view text) {
  ptrdiff_t alone = 0;
  for (size_t i = text.find('\r'); i != std::string_view::npos; i = text.find('\r', i + 1)) {
    if (!text.substr(i).starts_with("\r\n")) ++alone;
  }
  return alone > 1 && alone > std::ranges::count(text, '\n');
}

// Text with a stray NUL has no other control characters near its start.
bool IsBinary(std::string_view bytes) {
  constexpr size_t kSample = 512;
  const std::string_view start = bytes.substr(0, kSample);
  const auto is_control = [](char c) { return c > 0 && c < ' ' && !IsSpace(c); };
  return Contains(bytes, {"\0", 1}) &&
         (std::ranges::any_of(start, is_control) || Contains(start, {"\0\0\0", 3}));
}

Error UnknownBinary(std::string_view bytes, const std::string& name) {
  if (LooksLikeBundle(bytes)) {
    return Fail(ErrorCode::kCompileFailed,
                "{} is a bundle, whose code is finished; load it as it is", name);
  }
  std::string start;
  for (const char byte : bytes.substr(0, 4)) start += Fmt(" {:02x}", static_cast<uint8_t>(byte));
  return Fail(ErrorCode::kCompileFailed,
              "{} is a binary file of a kind that Kiln does not know; it starts with{}. Kiln reads "
              "source, IR, PTX, LTO IR, cubins, fatbins, host objects and static archives",
              name, start);
}

Status CleanText(std::string& text, Format format, const std::string& name, const Policy& policy) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return Fail(ErrorCode::kCompileFailed, "{} is UTF-16; save it as UTF-8", name);
  }
  if (IsBinary(PtxText(text))) return UnknownBinary(text, name);
  if (const std::string_view clean = PtxText(text); clean.size() != text.size()) {
    text = std::string(clean);
  }
  if (EndsLinesInCr(text)) text = ReplaceAll(ReplaceAll(text, "\r\n", "\n"), "\r", "\n");
  // The vendors' libraries would stop reading there, and compile half a file.
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    return Fail(ErrorCode::kCompileFailed, "{}:{}: the text holds a NUL byte", name,
                LineAt(text, nul));
  }
  return CheckNesting(text, format, name, policy.Get(option::kMaxNesting).value_or(INT64_MAX));
}

Status CheckFinalCubin(const Artifact::Contents& contents, const std::string& name,
                       const Policy& policy) {
  if (contents.kernels.empty()) {
    return Fail(ErrorCode::kCompileFailed,
                "{} has no kernel. Name a template kernel by a name expression; for a library of "
                "device functions, set relocatable_device_code or emit PTX or LTO IR",
                name);
  }
  KILN_TRY(const Cubin cubin, ReadCubin(contents.image));
  if (!cubin.undefined.empty() && !policy.Get(option::kExtensibleWholeProgram)) {
    return Fail(ErrorCode::kCompileFailed, "{} calls what nothing defines: {}", name,
                Join(cubin.undefined, ", "));
  }
  return {};
}

}  // namespace

Status CheckAndClean(Source& source, const Policy& policy) {
  if (policy.IsSet(option::kName)) source.name = policy.Get(option::kName);
  if (source.format != Format::kCuda &&
      !(source.headers.empty() && source.name_expressions.empty())) {
    return Invalid("{} is {}; headers and name expressions are for CUDA source", source.name,
                   FormatName(source.format));
  }
  if (source.format == Format::kCubin) {
    return Invalid(
        "{} is a finished cubin; only one made with relocatable_device_code can be linked",
        source.name);
  }
  if (source.format == Format::kLibrary) return {};  // The linker's step reads it, for its arch.
  if (source.format == Format::kObject) {
    if (!source.bytes.starts_with("\177E") && IsBinary(source.bytes)) {
      return UnknownBinary(source.bytes, source.name);
    }
    // nvJitLink crashes on many a damaged cubin, and accepts others.
    const Result<Cubin> cubin = ReadCubin(source.bytes);
    if (!cubin)
      return Fail(ErrorCode::kCompileFailed, "{}: {}", source.name, cubin.error().message);
  }
  for (Source::Header& header : source.headers)
    KILN_TRY(CleanText(header.text, source.format, header.name, policy));
  const bool is_bitcode = source.format == Format::kIr && SniffFormat(source.bytes) == Format::kIr;
  if (is_bitcode || source.format == Format::kObject || source.format == Format::kLtoIr) return {};
  return CleanText(source.bytes, source.format, source.name, policy);
}

Result<Artifact::Contents> CheckOutput(const Unit& unit, const Trace& trace) {
  const NamedBytes& image = unit.files[0];
  const Policy& policy = trace.policy;
  const Strings& route = trace.record.contents.route;
  if (policy.Get(option::kFdeviceSyntaxOnly) && trace.job.sources[0].format == Format::kCuda) {
    return Artifact::Contents{
        .format = Format::kPtx, .image = image.bytes, .arch = trace.arch.Virtual()};
  }
  const std::string maker = route.empty() ? "the caller" : route.back();
  Result<Artifact::Contents> contents = ReadImage(image.bytes);
  if (!contents || contents->format != image.format) {
    return Fail(
        ErrorCode::kCompileFailed, "{} gave no usable {} for {}: {}", maker,
        FormatName(image.format), image.name,
        contents ? Fmt("it is {}", FormatName(contents->format)) : contents.error().message);
  }
  if (image.format == Format::kLtoIr) {
    contents->arch = trace.arch.Virtual();
    return contents;
  }
  // Not every tool records the suffix.
  if (image.format != Format::kPtx && !route.empty()) contents->arch = trace.arch.Real();
  Strings wanted;
  for (const StepFacts& step : trace.record.steps) {
    const UsedOption* kept = FindUsed(step.honoured, option::kKernelsUsed);
    if (kept != nullptr) wanted = kept->values;
  }
  for (const std::string& name : unit.kernels) {
    const auto is_it = [&](const KernelInfo& kernel) { return kernel.name == name; };
    if ((wanted.empty() || Contains(wanted, name)) &&
        std::none_of(contents->kernels.begin(), contents->kernels.end(), is_it)) {
      return Fail(ErrorCode::kCompileFailed, "the route {} lost the kernel {} of {}",
                  Join(route, " -> "), name, image.name);
    }
  }
  if (image.format == Format::kCubin && !policy.Get(option::kLikeVendor)) {
    KILN_TRY(CheckFinalCubin(*contents, image.name, policy));
  }
  return contents;
}

std::string BlamePaths(std::string_view log, const Job& job, const Policy& policy) {
  const BoolKey key = policy.Get(option::kDebug) ? option::kDebug : option::kLineinfo;
  if (!policy.Get(key) || !Contains(log, "Parsing error")) return "";
  Strings paths;
  for (const Source& source : job.sources) {
    if (source.format != Format::kCuda) continue;
    paths.push_back(source.name);
    for (const Source::Header& header : source.headers) paths.push_back(header.name);
    Append(paths, policy.Get(option::kPreInclude));
    Append(paths, policy.Get(option::kIncludePath));
  }
  for (const std::string& path : paths) {
    const std::string whole = JoinPath(job.folder, path);
    if (!Contains(whole, "\"")) continue;
    return Fmt(
        "\n{} (from {}) puts paths into PTX, which cannot hold a double quote; rename or move {}",
        key.name, policy.Origin(key), whole);
  }
  return "";
}

bool HoldsError(std::string_view log) {
  for (const std::string_view line : Lines(log)) {
    // An indented line quotes the source, and so may the text of a warning.
    const size_t at = std::min(line.find("error:"), line.find("error   :"));
    if (at == std::string_view::npos || IsSpace(line[0]) || (at > 0 && line[at - 1] != ' '))
      continue;
    const std::string before = Lower(line.substr(0, at));
    if (!Contains(before, "warning") && !Contains(before, "remark") && !Contains(before, "note")) {
      return true;
    }
  }
  return false;
}

std::string Shorten(const std::string& log, size_t limit) {
  if (limit == 0 || log.size() <= limit) return log;
  return Fmt("{}\n[{} cut here by max_log_size]\n{}", log.substr(0, limit / 2),
             ByteCount(log.size() - limit), log.substr(log.size() - (limit / 2)));
}

}  // namespace kiln
