#include "kiln/backends/nvrtc/stand_ins/stand_ins.h"

#include <algorithm>

#include "kiln/backends/nvrtc/flags.h"
#include "kiln/backends/nvrtc/stand_ins/uses.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kCstdint = R"(#ifndef __KILN_CSTDINT
#define __KILN_CSTDINT
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
namespace cuda { namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
} }
#endif
)";

// Releases differ in whether the other two headers declare the integers.
constexpr std::string_view kAfterCstdint = R"(#ifndef __KILN_CSTDINT
#error The stand-ins need <cuda/std/cstdint> first.
#endif
)";

// The source only names these in using-declarations.
constexpr std::string_view kTypeTraits = R"(#ifndef __KILN_TYPE_TRAITS
#define __KILN_TYPE_TRAITS
namespace cuda { namespace std {
template <class, class> struct is_same;
template <class, class> constexpr bool is_same_v = false;
template <class> struct is_integral;
template <class> struct is_signed;
template <class> struct is_unsigned;
template <class> struct is_floating_point;
template <bool, class> struct enable_if;
template <bool, class, class> struct conditional;
} }
#endif
)";

bool IsOfLibcudacxx(const std::string& include) { return include.starts_with("<cuda/"); }

Status CheckOptions(const Step& step) {
  // The real headers leave unused variables, and their own names, in these outputs.
  if (!step.Writes(KILN_FORMAT_CUBIN | KILN_FORMAT_PTX) || step.raw().is_part != 0 ||
      step.Get(option::kExtensibleWholeProgram)) {
    return Invalid("the output will be linked");
  }
  if (step.Get(option::kDebug) || step.Get(option::kLineinfo)) {
    return Invalid("the output has debug information");
  }
  if (SetsOwnPch(step)) return Invalid("a pch option is set");
  // With these, the real headers may warn or fail.
  using namespace option;
  const std::initializer_list<OptionName> strict = {
      kDiagError,        kDiagWarn,          kBuiltinMoveForward, kBuiltinInitializerList,
      kFdeviceTimeTrace, kFdeviceSyntaxOnly, kOptimizationInfo,   kDumpDir};
  for (const OptionName key : strict) {
    if (step.IsSet(key)) return Invalid("{} is set", key.name);
  }
  if (step.IsSet(kStd) && !IsOneOf(step.Get(kStd), "c++17 c++20")) return Invalid("std is set");
  return {};
}

}  // namespace

Result<StandIns::Choice> StandIns::Choose(const Step& step, const Program& program,
                                          const Survey& survey) {
  if (std::ranges::none_of(survey.includes(), IsOfLibcudacxx)) {
    return Invalid("the source does not include libcu++");
  }
  KILN_TRY(CheckOptions(step));
  // These bring variables, for which `Confirm` would have the source compiled a second time.
  Strings with_variables = Split("__constant__ __managed__ printf assert sin cos", " ");
  if (!step.Get(option::kFastMath)) Append(with_variables, {"sinf", "cosf"});
  for (const std::string& name : with_variables) {
    if (survey.Count(name) > 0) return Invalid("the source uses {}", name);
  }
  const std::scoped_lock lock(mutex_);
  Strings folders;
  for (const std::string& flag : program.flags) {
    if (flag.starts_with("-I")) folders.push_back(flag.substr(2));
  }
  if (!library_ || library_->include_folders != folders ||
      !library_->files.IsCurrent("", hashes_)) {
    library_ = Libcudacxx::Read(folders, hashes_);
  }
  if (!library_->release) {
    return Invalid("Kiln does not know this libcu++, whose digest is {}", library_->digest.Hex());
  }
  KILN_TRY(CheckUsesOfLibcudacxx(survey, library_->text));
  // The result holds only as long as the real headers stay as they are.
  for (const FileSet::File& file : library_->files.files) step.Report(KILN_REPORT_READ, file.path);
  for (const std::string& path : library_->files.absent) step.Report(KILN_REPORT_ABSENT, path);

  const bool includes_more = std::ranges::any_of(
      survey.includes(), [](const std::string& header) { return header.ends_with(".h>"); });
  const bool may_see_floats =
      includes_more || std::ranges::any_of(survey.names(), [](const auto& name_and_count) {
        return FloatHeadersHave(name_and_count.first);
      });
  std::string floats;
  for (const std::string& header : Split(library_->release->float_headers, " ")) {
    if (may_see_floats) floats += Fmt("#include <{}>\n", header);
  }
  // TVM's flags turn that macro off, so a plain compile's log has warnings from those headers.
  if (!may_see_floats && survey.Count("__NV_SILENCE_DEPRECATION_BEGIN") > 0) {
    floats =
        Fmt("#ifndef __KILN_FLOATS\n#define __KILN_FLOATS\nnamespace __kiln {{\n{}}}\n#endif\n",
            library_->deprecated_lines);
  }
  const std::string floats_of_traits = library_->release->type_traits_includes_them ? floats : "";
  return Choice{.headers = {{"cuda/std/cstdint", std::string(kCstdint)},
                            {"cuda/std/limits", Fmt("{}{}", kAfterCstdint, floats)},
                            {"cuda/std/type_traits",
                             Fmt("{}{}{}", kAfterCstdint, floats_of_traits, kTypeTraits)}},
                .reads_real_headers = includes_more || (may_see_floats && !floats.empty())};
}

Status StandIns::Confirm(const Compiled& compiled) {
  if (!compiled.ok) return Invalid("the source does not compile with them");
  // The real headers add unused variables, which move the source's own.
  for (const std::string_view line : Lines(compiled.ptx)) {
    if (MatchesAny(line, ".global* .const*") ||
        (line.starts_with('.') && (Contains(line, " .global ") || Contains(line, " .const ")))) {
      return Invalid("the source has variables in global or constant memory");
    }
  }
  for (const std::string& path : compiled.files_read) {
    if (Contains(path, "/cuda/std/")) return Invalid("another header includes libcu++");
  }
  // The real headers may turn a warning off, or be named in it. That is not so for warnings of
  // unused names or of underflow, nor for those of the floating-point headers.
  for (const std::string_view line : Lines(compiled.log)) {
    if (Contains(line, "): ") &&
        !MatchesAny(
            line, "*#177-D* *#550-D* *#1046-D* *cuda_fp4.hpp(* *cuda_fp6.hpp(* *cuda_fp8.hpp(*")) {
      return Invalid("the source has warnings");
    }
  }
  return {};
}

}  // namespace kiln::nvrtc
