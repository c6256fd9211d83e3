#include "kiln/cxx/lexer.h"

#include "kiln/cxx/name_uses.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// The tokens with | between them, and ? for one that is unclear.
std::string Lexed(std::string_view text, cxx::Lexer::Mode mode = cxx::Lexer::kWholeDirectives) {
  Strings tokens;
  cxx::Lexer lexer(text, mode);
  while (const cxx::Token token = lexer.Next()) {
    tokens.emplace_back(token.kind == cxx::Token::kUnclear ? "?" : token.text);
  }
  return Join(tokens, "|");
}

std::string UseOfT(std::string_view text) {
  cxx::NameUses uses;
  uses.Add(text, {"T"});
  if (!uses.inspected.empty()) return "inspected";
  return uses.written.empty() ? "none" : "written";
}

}  // namespace

TEST_CASE("literals and comments hide what they hold") {
  CHECK(Lexed("a '(' '\\'' \"\\\"//\" /* ' */ 1'000 // \"\nb") == "a|'('|'\\''|\"\\\"//\"|1'000|b");
  CHECK(Lexed("R\"x()\"\n#if\n)x\" b") == "R\"x()\"\n#if\n)x\"|b");
  CHECK(Lexed("// a \\\n b \\\r\n c\nd") == "d");
  CHECK(Lexed("/***\\\n|* a *|\n\\***/ b") == "b");
  // CUDA 13.5's cuda.h escapes a comment within a comment in this way.
  CHECK(Lexed("/* \\/\\* a \\*\\/ }\n   */ b") == "b");
}

TEST_CASE("a directive runs to the end of its logical line") {
  CHECK(Lexed(" #a \\\n b /* \n */ c\nd") == "#a \\\n b /* \n */ c\n|d");
  CHECK(Lexed("#error don't\n#\na") == "#error don't\n|#\n|a");
  CHECK(Lexed("#a b##c \\\n#d\ne", cxx::Lexer::kFlat) == "#|a|b|##|c|#|d|e");
  const cxx::Directive include = cxx::Directive::Of("# /**/ include <a/b.h> // c\n");
  CHECK(include.name == "include");
  CHECK(cxx::HeaderName(include.operands) == "<a/b.h>");
  CHECK(cxx::HeaderName(cxx::Directive::Of("#include NAME").operands).empty());
}

TEST_CASE("what a compiler might read in another way is unclear") {
  for (const char* text : {"a\\\nb", "/\\\n/ a", "/* *\\\n/ a */", "// a \\ \nb", "// ?\?/\nb",
                           "a # b", "%:define", "<%", "'a", "/* a", "R\"(a", "a\rb", "\xC3\xA9",
                           "/* *\\ \r\n\\\n/ a */", "#define F\\\n(x)", "#define J a#\\\n#b"}) {
    CAPTURE(text);
    CHECK(Contains(Lexed(text), "?"));
  }
}

TEST_CASE("a name that the preprocessor looks at is told from one that it only expands") {
  CHECK(UseOfT("// T\n#include <T>\n#if defined(TT)\n#pragma push_macro(\"U\")") == "none");
  CHECK(UseOfT("T x;\n#define F(T) T\nchar s[] = \"T\";") == "written");
  for (const char* text :
       {"#define T", "#undef T", "#if T", "#ifdef T", "#define H defined(T)", "#define H defined",
        "#define H(a, b) defined(a##b)", "#pragma pop_macro(\"T\")", "PRAGMA(push_macro(\"T\"))",
        "_Pragma(\"push_macro(\\\"T\\\")\")", "#define P(x) PRAGMA(push_macro(#x))", "%:ifdef T"}) {
    CAPTURE(text);
    CHECK(UseOfT(text) == "inspected");
  }
}

}  // namespace kiln::test
