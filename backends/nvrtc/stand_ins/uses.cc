#include "kiln/backends/nvrtc/stand_ins/uses.h"

#include <algorithm>
#include <map>

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kIntegers =
    "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t";
constexpr std::string_view kTraits =
    "is_same is_same_v is_integral is_signed is_unsigned is_floating_point enable_if conditional";
constexpr std::string_view kInfinity =
    "INFINITY ( : : cuda : : std : : numeric_limits < float > : : infinity ( ) )";

std::string_view WithoutLeadingUnderscores(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('_'), name.size()));
}

// Walks the source up to its last include of libcu++. There, a macro or a declaration could change
// the real headers, so only the forms that TVM writes are taken.
class PrologueReader {
 public:
  PrologueReader(const Survey& survey, std::string_view library_text)
      : survey_(survey), tokens_(survey.tokens()), library_text_(library_text) {}

  Status Read() {
    size_t end = 0;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_[i].kind == Token::kDirective && IncludesLibcudacxx(survey_.DirectiveAt(i))) {
        end = i;
      }
    }
    for (const Directive& directive : survey_.flag_directives()) {
      // TVM defines these as nothing. The stand-ins give the warnings that follow from that.
      if (directive.name == "define" && directive.operands.size() == 1 &&
          directive.operands[0].text.starts_with("__NV_SILENCE_")) {
        MarkAllowed(directive.operands);
        continue;
      }
      KILN_TRY(CheckDirective(directive));
    }
    // Further declarations and definitions of the same forms may follow the last include.
    for (size_t i = 0; i < tokens_.size();) {
      const bool is_directive = tokens_[i].kind == Token::kDirective;
      const size_t size = is_directive ? 1 : TakeDeclarations(i);
      if (is_directive) KILN_TRY(CheckDirective(survey_.DirectiveAt(i), i < end));
      if (i < end && size == 0) return Invalid("the source has code before an include of libcu++");
      if (size == 0) break;
      i += size;
    }
    return {};
  }

  // How often `name` occurs in the forms that were taken.
  size_t AllowedCount(std::string_view name) const {
    return allowed_.contains(name) ? allowed_.at(name) : 0;
  }

 private:
  static bool IncludesLibcudacxx(const Directive& directive) {
    return directive.name == "include" && directive.operands[1].text == "cuda";
  }

  void MarkAllowed(std::span<const Token> tokens) {
    for (const Token& token : tokens) ++allowed_[token.text];
  }

  Status CheckDirective(const Directive& directive, bool libcudacxx_follows = true) {
    const std::string operands = cxx::Spelling(directive.operands);
    if ((directive.name == "define" && operands == kInfinity) ||
        (directive.name == "ifndef" && operands == "INFINITY")) {
      MarkAllowed(directive.operands);
      return {};
    }
    if (!libcudacxx_follows || !IsOneOf(directive.name, "define undef") ||
        directive.operands.empty() || operands == "__asm__ asm" ||
        operands == "__volatile__ volatile") {
      return {};
    }
    const std::string_view name = directive.operands[0].text;
    // NVRTC defines none of these, so it changes nothing to undefine one.
    if (directive.name == "undef" && name.starts_with("__CUDA_NO_")) return {};
    // Each costs a search through two megabytes.
    constexpr int kMostMacros = 32;
    if (++macro_count_ > kMostMacros) return Invalid("many macros come before libcu++");
    if (!cxx::ContainsWord(library_text_, name)) return {};
    return Invalid("libcu++ would see the macro {}", name);
  }

  std::string SpellingAt(size_t start, size_t size) const {
    return cxx::Spelling(std::span(tokens_).subspan(start, std::min(size, tokens_.size() - start)));
  }

  // These return how many tokens they took, which is 0 if the form is another.
  size_t TakeUsing(size_t start) {
    constexpr size_t kSize = 9;
    if (start + kSize > tokens_.size()) return 0;
    const std::string_view name = tokens_[start + kSize - 2].text;
    if ((!IsOneOf(name, kIntegers) && !IsOneOf(name, kTraits)) ||
        SpellingAt(start, kSize) != Fmt("using cuda : : std : : {} ;", name)) {
      return 0;
    }
    MarkAllowed(std::span(tokens_).subspan(start, kSize));
    return kSize;
  }

  size_t TakeDeclarations(size_t start) {
    if (SpellingAt(start, 3) != "namespace std {") return TakeUsing(start);
    size_t at = start + 3;
    while (const size_t size = TakeUsing(at)) at += size;
    if (SpellingAt(at, 1) != "}") return 0;
    ++allowed_["std"];
    return at + 1 - start;
  }

  const Survey& survey_;
  const std::vector<Token>& tokens_;
  std::string_view library_text_;
  std::map<std::string_view, size_t> allowed_;
  int macro_count_ = 0;
};

}  // namespace

bool OnlyLibcudacxxHas(std::string_view name) {
  if (IsOneOf(name, kIntegers) ||
      MatchesAny(name, "__CUDA_ARCH__ __CUDACC* __CUDA_NO_* CUDA_UNSUPPORTED_*")) {
    return false;
  }
  if (MatchesAny(name,
                 "cuda std nv offsetof max_align_t *_MAX *_MIN *KILN* *kiln* __ELF__ __STDCPP* "
                 "__alignof __cuda_std__ int_* intptr_t intmax_t uint_* uintptr_t uintmax_t")) {
    return true;
  }
  return MatchesAny(WithoutLeadingUnderscores(name),
                    "CCC* cccl* LIBCUDA* LIBCPP* CUDA_* NV_* nv_* INT8* INT16* INT32* INT64* INT_* "
                    "INTPTR* INTMAX* UINT* CHAR_* DBL_* FLT_* LDBL_* DECIMAL_DIG PTRDIFF_*");
}

bool FloatHeadersHave(std::string_view name) {
  if (MatchesAny(name, "__host__ __CUDA_NO_*")) return false;
  // Their overloads of functions that NVRTC has anyway, such as __shfl_sync, lose to the built-in
  // ones for any argument that is not of their types.
  return MatchesAny(name,
                    "*half* *HALF* *float16* *FLOAT16* *bf16* *BF16* *fp16* *FP16* *e8m0* __h* h2* "
                    "hceil hcos hexp* hfloor hlog* hrcp hrint hrsqrt hsin hsqrt htanh* htrunc "
                    "__low* __internal_* __bfloat* CUDART_* IF_DEVICE_OR_CUDACC __CPP_VERSION_*");
}

Status CheckUsesOfLibcudacxx(const Survey& survey, std::string_view library_text) {
  PrologueReader prologue(survey, library_text);
  KILN_TRY(prologue.Read());
  // libcu++ declares these two even where it does not include their header.
  if (survey.Count("__half") + survey.Count("__half2") > 0 &&
      !Contains(survey.includes(), "<cuda_fp16.h>")) {
    return Invalid("the source names __half or __half2, and does not include <cuda_fp16.h>");
  }
  // The macro that TVM defines is harmless only as long as nothing expands it.
  const bool defines_infinity = prologue.AllowedCount("numeric_limits") > 0;
  for (const auto& [name, count] : survey.names()) {
    const bool differs = OnlyLibcudacxxHas(name) || (name == "INFINITY" && defines_infinity) ||
                         (IsOneOf(name, kTraits) && prologue.AllowedCount(name) > 0);
    if (differs && count > prologue.AllowedCount(name)) return Invalid("the source names {}", name);
  }
  return {};
}

}  // namespace kiln::nvrtc
