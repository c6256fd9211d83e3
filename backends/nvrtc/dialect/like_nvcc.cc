#include "kiln/backends/nvrtc/dialect/like_nvcc.h"

#include <algorithm>
#include <utility>

#include "kiln/backends/nvrtc/dialect/ambiguous_math.h"
#include "kiln/backends/nvrtc/dialect/host_headers.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

// What stands between each `before` in the log and the next double quote.
Strings QuotedAfter(std::string_view log, std::string_view before) {
  Strings names;
  for (size_t at = log.find(before); at != std::string_view::npos; at = log.find(before, at)) {
    at += before.size();
    names.emplace_back(log.substr(at, log.find('"', at) - at));
  }
  return names;
}

bool HasHeader(const std::vector<Program::Header>& headers, const std::string& name) {
  return std::ranges::any_of(headers, [&](const auto& header) { return header.name == name; });
}

// A header in memory would hide one of the user's on disk.
bool UserHas(const Step& step, const Program& program, const std::string& name) {
  Strings folders = step.Get(option::kIncludePath);
  folders.emplace_back(FolderOf(program.name));
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    const std::string path = JoinPath(folder, name);
    if (!IsFile(path)) step.Report(KILN_REPORT_ABSENT, path);
    return IsFile(path);
  });
}

Strings HeadersToPreInclude(const std::string& log) {
  Strings headers;
  for (const std::string& name : QuotedAfter(log, "identifier \"")) {
    headers.push_back(HostHeaderFor(name));
  }
  for (const std::string& name : QuotedAfter(log, "namespace \"std\" has no member \"")) {
    headers.push_back(HostHeaderFor(name, /*in_std=*/true));
    // nvcc's own headers bring these in.
    if (headers.back().empty()) Append(headers, {"type_traits", "utility", "limits", "algorithm"});
  }
  // NVRTC has the functions, but not their overloads for integers and mixed types.
  for (const std::string& name : QuotedAfter(log, kAmbiguousCall)) {
    if (HostHeaderFor(name) == "math.h") headers.emplace_back("math.h");
  }
  for (const std::string& name : QuotedAfter(log, "__host__ function(\"")) {
    if (HostHeaderFor(name.substr(0, name.find('('))) == "math.h") headers.emplace_back("math.h");
  }
  if (Contains(log, "<compare> must be included")) headers.emplace_back("compare");
  if (Contains(log, "explicitly marked as a __host__ function"))
    headers.emplace_back(kNoHostHeader);
  for (const std::string& name : QuotedAfter(log, "class \"cuda::std::")) {
    if (Contains(name, "numeric_limits<") && Contains(log, name + "\" cannot be specialized")) {
      headers.emplace_back(kNumericLimitsHeader);
    }
  }
  std::erase(headers, "");
  return headers;
}

}  // namespace

std::string NeedForNvcc(const std::string& log) {
  if (Contains(log, "__COUNTER__")) return "__COUNTER__";
  if (Contains(log, "cannot be specialized in the current scope")) return "specialising in std";
  for (const char* sign :
       {"kernel launch", "namespace \"std\" has no member", "identifier \"stderr\"",
        "identifier \"stdout\"", "identifier \"cuda", "exception handling", "/thrust/"}) {
    if (Contains(log, sign)) return "host code";
  }
  return "";
}

bool NvccMayTakeIt(const Step& step, const std::string& log) {
  // Whoever narrows NVRTC's language wants the error.
  for (const BoolKey key : {option::kDeviceAsDefaultExecutionSpace, option::kDeviceInt128,
                            option::kBuiltinMoveForward, option::kBuiltinInitializerList}) {
    if (step.IsSet(key) && !step.Get(key)) return false;
  }
  return !step.Get(option::kMinimal) && Contains(log, "detected in the compilation of");
}

std::optional<Program> MoreLikeNvcc(const Step& step, const Program& program,
                                    const std::string& log) {
  Program more = program;
  const auto add_flag = [&](const std::string& flag) {
    if (!Contains(more.flags, flag)) more.flags.push_back(flag);
  };
  for (const std::string& header : HeadersToPreInclude(log)) add_flag("--pre-include=" + header);

  for (const std::string& name : QuotedAfter(log, "invalid redeclaration of type name \"")) {
    const std::string flag = LongLongFlag(name);
    if (!flag.empty() && HasHeader(program.headers, "stdint.h")) add_flag(flag);
  }
  if (Contains(log, "\"byte\" is ambiguous")) add_flag(kLibcudacxxByteFlag);
  if (Contains(log, "\"register\" storage class specifier is not allowed")) add_flag("-Dregister=");

  const auto is_lacking = [&](const std::string& name) {
    return HasHeader(HostHeaders(), name) && !HasHeader(program.headers, name);
  };
  const bool wants_all_of_cub = Contains(program.source, "<cub/cub.cuh>");
  const bool needs_headers =
      wants_all_of_cub || more.flags.size() > program.flags.size() ||
      std::ranges::any_of(QuotedAfter(log, "open source file \""), is_lacking);
  for (const Program::Header& header : needs_headers ? HostHeaders() : decltype(more.headers)()) {
    // A user who has the toolkit on their path still needs the replacements for its cu* headers.
    const bool is_hidden = !header.name.starts_with("cu") && UserHas(step, program, header.name);
    if (is_lacking(header.name) && !is_hidden) more.headers.push_back(header);
  }

  const bool needs_language =
      Contains(log, "in JIT mode") || Contains(log, "int128") || Contains(log, "128-bit integer");
  if (needs_headers || needs_language) {
    if (!step.IsSet(option::kDeviceAsDefaultExecutionSpace)) {
      add_flag("--device-as-default-execution-space");
    }
    if (!step.IsSet(option::kDeviceInt128)) add_flag("--device-int128");
  }
  if (more.flags != program.flags || more.headers.size() != program.headers.size()) return more;
  more.source = WithoutAmbiguousMath(program, log);
  return more.source != program.source ? std::optional(std::move(more)) : std::nullopt;
}

}  // namespace kiln::nvrtc
