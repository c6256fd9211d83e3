#include "kiln/backends/nvrtc/reference_math.h"

#include <algorithm>

#include "kiln/backends/common/approximations.h"
#include "kiln/backends/common/math_functions.h"
#include "kiln/cxx/lexer.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kHeaderName = "__kiln_reference_math.h";

std::string Define(const MathFunction& function) {
  Strings parameters, arguments;
  std::string results;
  for (const char kind : function.parameters) {
    const size_t i = parameters.size();
    parameters.push_back(Fmt("{} __a{}",
                             kind == 'i'   ? "int"
                             : kind == 'p' ? "float*"
                                           : "float",
                             i));
    arguments.push_back(kind == 'p' ? Fmt("&__wide[{}]", i)
                                    : Fmt("{}__a{}", kind == 'f' ? "(double)" : "", i));
    if (kind == 'p') results += Fmt(" *__a{0} = (float)__wide[{0}];", i);
  }
  // powi is pow with an integer exponent.
  const std::string_view name = function.name == "powi" ? "pow" : function.name;
  const std::string call = Fmt("{}({})", name, Join(arguments, ", "));
  const std::string body = results.empty() ? Fmt("return (float){};", call)
                                           : Fmt("double __wide[3]; {};{}", call, results);
  const auto define = [&](std::string_view linkage, std::string_view as) {
    return Fmt("{}__device__ __forceinline__ {} {}({}) {{ {} }}\n", linkage,
               results.empty() ? "float" : "void", as, Join(parameters, ", "), body);
  };
  std::string text = define("extern \"C\" ", Fmt("{}f", function.name));
  text += define("extern \"C\" ", Fmt("__nv_{}f", function.name));
  const bool has_overload = !IsOneOf(function.name, "rhypot norm3d rnorm3d norm4d rnorm4d");
  if (has_overload) text += define("", name);
  return text;
}

void AppendWithoutComments(std::string_view text, std::string& code) {
  cxx::Lexer lexer(text, cxx::Lexer::kFlat);
  while (const cxx::Token token = lexer.Next()) code.append(token.text).push_back(' ');
}

}  // namespace

void AddReferenceMath(Program& program) {
  std::string text = "#define __KILN_REFERENCE_MATH\n";
  for (const MathFunction& function : kMathFunctions) text += Define(function);
  program.headers.push_back({std::string(kHeaderName), std::move(text)});
  program.flags.insert(program.flags.begin(), Fmt("--pre-include={}", kHeaderName));
  program.keep_ptx = true;
}

void ReportApproximations(const Step& step, const Compiled& compiled) {
  std::string code = Join(step.Get(option::kDefineMacro), " ") + " ";
  AppendWithoutComments(BytesOf(step.input()), code);
  for (const kiln_file* header : step.headers()) AppendWithoutComments(BytesOf(*header), code);
  Strings toolkit = step.Tools("include");
  for (std::string& folder : toolkit) folder = RealPath(folder) + "/";
  for (const std::string& path : compiled.files_read) {
    const std::string real = RealPath(path);
    if (std::ranges::any_of(toolkit, [&](auto& folder) { return real.starts_with(folder); })) {
      continue;
    }
    if (const Result<std::string> text = ReadFile(path)) AppendWithoutComments(*text, code);
  }
  for (const std::string& name : FindApproximations(code)) {
    // LTO IR cannot be searched.
    if (step.Writes(KILN_FORMAT_LTOIR) || UsesApproximation(compiled.ptx, name)) {
      step.Report(KILN_REPORT_APPROXIMATION, name);
    }
  }
}

}  // namespace kiln::nvrtc
