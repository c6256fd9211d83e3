#include "kiln/backends/nvcc/name_expressions.h"

#include "kiln/artifact/ptx_tokens.h"

namespace kiln::nvcc {
namespace {

std::string VariableName(size_t index) { return Fmt("__kiln_name_expression_{}", index); }

std::string Variables(const Strings& expressions, std::string_view execution_space) {
  std::string text;
  for (size_t i = 0; i < expressions.size(); ++i) {
    text += Fmt("\n\n#line {} \"name expressions\"\n{}const void* {} = (const void*)({});\n", i + 1,
                execution_space, VariableName(i), expressions[i]);
  }
  return text;
}

}  // namespace

std::string Instantiations(const Strings& expressions) { return Variables(expressions, ""); }

std::string AddressVariables(const Strings& expressions) {
  return Variables(expressions, "__device__ ");
}

std::optional<Strings> SymbolsInAddressVariables(std::string_view ptx, size_t count) {
  Strings symbols;
  for (size_t i = 0; i < count; ++i) {
    const size_t at = ptx.find(VariableName(i) + " = ");
    if (at == std::string_view::npos) return std::nullopt;
    PtxTokens tokens(ptx.substr(ptx.find('=', at) + 1));
    if (tokens.Accept("generic")) tokens.Accept("(");
    const std::string_view symbol = tokens.Next();
    tokens.Accept(")");
    if (symbol.empty() || IsDigit(symbol[0]) || tokens.peek() != ";") return std::nullopt;
    symbols.emplace_back(symbol);
  }
  return symbols;
}

}  // namespace kiln::nvcc
