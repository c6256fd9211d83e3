// What the tests share. They run in the root of the checkout, or of Bazel's runfiles.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "doctest/doctest.h"
#include "kiln/codegen/compiler.h"
#include "kiln/support/file.h"
#include "kiln/support/text.h"

namespace kiln::test {

void RequireOk(const Error* error);

template <class T>
T Must(Result<T> result) {  // NOLINT(performance-unnecessary-value-param)
  RequireOk(result ? nullptr : &result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// The message of a result that must be an error.
template <class T>
std::string Failure(const Result<T>& result) {
  REQUIRE_FALSE(result.ok());
  return result.error().message;
}

// For CHECK: shows the text when it does not hold each of the parts.
doctest::String Lacking(std::string_view text, const Strings& parts);
#define CHECK_HOLDS(text, ...) CHECK(::kiln::test::Lacking(text, {__VA_ARGS__}) == "")

// A folder that is removed at the end of its scope.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return JoinPath(path_, name); }
  // Makes the file's folders, and returns its path.
  std::string Write(std::string_view name, std::string_view text) const;
  // The same for a shell script that can be run.
  std::string WriteScript(std::string_view name, std::string_view commands) const;

 private:
  std::string path_;
};

// The process's variables less Kiln's and TVM's, with `home` for the user's config and cache.
CompilerConfig ConfigIn(const Scratch& home, Options options = {}, const Environment& more = {});
Compiler CompilerIn(const Scratch& home, Options options = {}, const Environment& more = {});
// One for the whole program.
const Compiler& SharedCompiler();
bool IsInstalled(const std::string& backend);
// Of a part of the toolkit, such as "ptxas"; or nothing.
std::string ToolPath(const char* part);
// The path of a program on PATH, or nothing.
std::string ProgramPath(std::string_view name);

// What nvcc makes of the file with these flags, as a source of this name.
Source MadeByNvcc(const Source& file, const std::string& name, const Strings& flags);
// Whether nvcc is installed and its help names the flag.
bool NvccHas(std::string_view flag);

// With the shared compiler. The arch is sm_90 unless the options name another.
Result<Artifact> Compile(const Source& source, Options options = {}, Emit emit = Emit::kAuto);
Result<Artifact> Link(const std::vector<Source>& sources, Options options = {},
                      Emit emit = Emit::kAuto);
std::string PtxOf(const Source& source, Options options = {});

Target Sm90();
// A file under tests/cases.
Source Case(const std::string& name);
// A kernel `k` that stores the expression as an int, after the `preamble`.
Source Storing(const std::string& expression, const std::string& preamble = "");

std::string WarningsOf(const Artifact& artifact);
// Each step's flags and notes, as text.
std::string Explained(const Compiler& compiler, const Source& source, Options options = {});
// Each kernel's instructions.
std::map<std::string, std::string> CodeOf(const Artifact& cubin);
// The ids of this process's children.
std::vector<int> Children();

}  // namespace kiln::test
