#include "kiln/backends/nvrtc/minimal.h"

#include "kiln/backends/nvrtc/flags.h"

namespace kiln::nvrtc {

bool MinimalAffects(std::string_view name) {
  if (MatchesAny(name, "*MINIMAL* *INDIRECT_FUNCTIONS*")) return true;
  // The first is libcu++'s namespace. NVRTC defines the others itself, and fp16 headers test them.
  if (MatchesAny(name, "cuda __CUDA_ARCH* __CUDACC* __CUDA_NO_* CUDA_UNSUPPORTED_HALF_MATH_*")) {
    return false;
  }
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return MatchesAny(name,
                    "cuda* CU* tex* surf* nv_tex* nv_itex* nv_surf* nv_isurf* libraryPropertyType* "
                    "MAJOR_VERSION MINOR_VERSION PATCH_LEVEL");
}

Status AllowMinimal(const Step& step, const Library& library, const Survey& survey) {
  if (!library.has_minimal() || !library.is_known()) {
    return Invalid("Kiln does not know what it does in this version of NVRTC");
  }
  if (step.IsSet(option::kMinimal)) return Invalid("minimal is set");
  if (step.Get(option::kDebug) || step.Get(option::kLineinfo)) {
    return Invalid("the output has debug information");
  }
  if (SetsOwnPch(step)) return Invalid("a pch option is set");
  if (step.raw().is_part != 0) return Invalid("the output will be linked");
  for (const auto& [name, count] : survey.names()) {
    // The constants of math_constants.h are the same with the flag.
    const bool is_math_constant = name.starts_with("CUDART_") && MatchesAny(name, "*_F *INF *NAN");
    if (MinimalAffects(name) && !is_math_constant) return Invalid("the source names {}", name);
  }
  // A flag's macro is defined before the built-in header is read, the removed parts included.
  for (const Directive& directive : survey.flag_directives()) {
    const std::string_view name = directive.operands.empty() ? "" : directive.operands[0].text;
    if (name.empty() || MatchesAny(name, "__NV_SILENCE_* __CUDA_NO_*")) continue;
    if (cxx::ContainsWord(library.BuiltinHeader(), name)) {
      return Invalid("NVRTC's built-in header would see the macro {}", name);
    }
  }
  // A kernel launch calls the runtime API without naming it.
  const std::vector<Token>& tokens = survey.tokens();
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i].text == "<" && tokens[i - 1].text == "<" && tokens[i - 2].text == "<") {
      return Invalid("the source launches a kernel");
    }
  }
  return {};
}

}  // namespace kiln::nvrtc
