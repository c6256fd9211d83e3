#include "kiln/backends/common/ir_arithmetic.h"

#include "kiln/backends/common/ir_words.h"

namespace kiln::ir {

Arithmetic::Arithmetic(const Step& step)
    : fast_math(step.Use(option::kFastMath)),
      ftz(step.Use(option::kFtz)),
      prec_div(step.Use(option::kPrecDiv)),
      prec_sqrt(step.Use(option::kPrecSqrt)),
      fma(step.Use(option::kFma)) {}

bool Arithmetic::Allows(std::string_view flag) const {
  if (flag == "contract") return fma;
  if (flag == "reassoc") return fast_math && fma;
  if (flag == "arcp") return fast_math && !prec_div;
  if (flag == "afn") return fast_math && !prec_div && !prec_sqrt;
  return fast_math;
}

std::string FilterFastMathFlags(std::string_view text,
                                const std::function<bool(std::string_view flag)>& keeps) {
  constexpr std::string_view kFlags = "nnan ninf nsz arcp contract afn reassoc";
  Strings kept = Split(kFlags, " ");
  if (std::erase_if(kept, std::not_fn(keeps)) == 0) return std::string(text);
  Editor editor(text);
  ForEachWord(text, [&](std::string_view word, std::string_view) -> size_t {
    if (word == "fast") editor.Replace(word, Join(kept, " "));
    if (IsOneOf(word, kFlags) && !keeps(word)) editor.Replace(word, "");
    return 0;
  });
  return editor.Finish();
}

}  // namespace kiln::ir
