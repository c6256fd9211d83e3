#include <array>

#include "kiln/backends/nvrtc/dialect/header_texts.h"
#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

constexpr auto kLimits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"CHAR_BIT", "8"},
    {"MB_LEN_MAX", "16"},
    {"SCHAR_MAX", "127"},
    {"SCHAR_MIN", "(-128)"},
    {"UCHAR_MAX", "255"},
    {"CHAR_MAX", "('\\xff' > 0 ? 255 : 127)"},
    {"CHAR_MIN", "('\\xff' > 0 ? 0 : -128)"},
    {"SHRT_MAX", "32767"},
    {"SHRT_MIN", "(-32768)"},
    {"USHRT_MAX", "65535"},
    {"INT_MAX", "2147483647"},
    {"INT_MIN", "(-INT_MAX - 1)"},
    {"UINT_MAX", "4294967295U"},
    {"LONG_MAX", "9223372036854775807L"},
    {"LONG_MIN", "(-LONG_MAX - 1)"},
    {"ULONG_MAX", "18446744073709551615UL"},
    {"SSIZE_MAX", "LONG_MAX"},
    {"LLONG_MAX", "9223372036854775807LL"},
    {"LLONG_MIN", "(-LLONG_MAX - 1)"},
    {"ULLONG_MAX", "18446744073709551615ULL"},
});

}  // namespace

std::string IntegerHeader() {
  std::string text, names;
  const auto add = [&](const std::string& stem, int bits) {
    const std::string_view type = bits == 8    ? "char"
                                  : bits == 16 ? "short"
                                  : bits == 32 ? "int"
                                               : "long";
    // See `LongLongFlag`.
    const auto define = [&](const std::string& name, std::string_view sign) {
      text +=
          Fmt("#ifndef __KILN_TYPE_{0}\n#define __KILN_TYPE_{0} {2}\n#endif\n"
              "typedef {1} __KILN_TYPE_{0} {0};\n",
              name, sign, type);
    };
    define(stem + "_t", "signed");
    define("u" + stem + "_t", "unsigned");
    const std::string_view suffix = bits == 64 ? "L" : "";
    const std::string unsigned_suffix = bits >= 32 ? Fmt("U{}", suffix) : "";
    const uint64_t most = UINT64_MAX >> (64 - bits);
    text += Fmt("#define {0}_MAX {1}{2}\n#define {0}_MIN (-{1}{2} - 1)\n#define U{0}_MAX {3}{4}\n",
                Upper(stem), most / 2, suffix, most, unsigned_suffix);
    if (!Contains(stem, "_") && stem != "intptr") {
      text += Fmt("#define {0}_C(n) n{1}\n#define U{0}_C(n) n{2}\n", Upper(stem),
                  bits == 64 ? "##L" : "", bits >= 32 ? "##" + unsigned_suffix : "");
    }
    names += Fmt("using ::{0}_t; using ::u{0}_t;\n", stem);
  };
  for (const int bits : {8, 16, 32, 64}) {
    add(Fmt("int{}", bits), bits);
    add(Fmt("int_least{}", bits), bits);
    add(Fmt("int_fast{}", bits), bits == 8 ? 8 : 64);
  }
  add("intptr", 64);
  add("intmax", 64);
  return text + Fmt("#define SIZE_MAX UINT64_MAX\n#define PTRDIFF_MIN INT64_MIN\n"
                    "#define PTRDIFF_MAX INT64_MAX\n"
                    "#define WCHAR_MIN (L'\\0' - 1 > 0 ? 0 : INT32_MIN)\n"
                    "#define WCHAR_MAX (L'\\0' - 1 > 0 ? UINT32_MAX : INT32_MAX)\nnamespace std "
                    "{{\n{0}}}\n"
                    "#define __KILN_INTEGER_NAMES {1}\n",
                    names, ReplaceAll(names, "\n", " "));
}

std::string FormatMacros() {
  std::string text = "#include <stdint.h>\n";
  for (const char letter : std::string_view("diouxX")) {
    for (const std::string& size : Split(
             "8 16 32 64 PTR MAX LEAST8 LEAST16 LEAST32 LEAST64 FAST8 FAST16 FAST32 FAST64", " ")) {
      const bool is_long = !IsOneOf(size, "8 16 32 LEAST8 LEAST16 LEAST32 FAST8");
      text += Fmt("#define PRI{0}{1} \"{2}{0}\"\n", letter, size, is_long ? "l" : "");
    }
  }
  return text;
}

std::string LimitsHeader() {
  std::string text;
  for (const auto& [name, value] : kLimits) {
    text += Fmt("#ifndef {0}\n#define {0} {1}\n#endif\n", name, value);
  }
  return text;
}

// Under NVRTC it defines the same names, with LONG_MAX as a long long. Some versions also
// define GCC's float limits.
std::string LibcudacxxLimits() {
  std::string forget;
  for (const auto& [name, value] : kLimits) forget += Fmt("#undef {}\n", name);
  std::string text = forget;
  for (const std::string& name :
       Split("FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON", " ")) {
    text += Fmt("#undef __{}__\n", name);
  }
  return text + "#include <./cuda/std/climits>\n" + forget + LimitsHeader() + GnuFloatLimits();
}

}  // namespace kiln::nvrtc
