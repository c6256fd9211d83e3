#include "kiln/tests/helpers.h"

#include "kiln/artifact/cubin.h"
#include "kiln/codegen/engine.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"

namespace kiln::test {

void RequireOk(const Error* error) {
  if (error != nullptr) FAIL(error->message);
}

doctest::String Lacking(std::string_view text, const Strings& parts) {
  for (const std::string& part : parts) {
    if (!Contains(text, part)) return Fmt("no '{}' in: {}", part, text.substr(0, 4000)).c_str();
  }
  return "";
}

Scratch::Scratch() {
  const std::string root = Variable(CurrentEnvironment(), "TEST_TMPDIR");
  path_ = TemporaryName(JoinPath(root.empty() ? "/tmp" : root, "kiln-test"));
  std::ignore = MakeFolders(path_, 0700);
}

Scratch::~Scratch() { RemoveTree(path_); }

std::string Scratch::Write(std::string_view name, std::string_view text) const {
  std::string path = *this / name;
  Must(MakeFolders(FolderOf(path)));
  Must(WriteFile(path, text));
  return path;
}

std::string Scratch::WriteScript(std::string_view name, std::string_view commands) const {
  std::string path = Write(name, Fmt("#!/bin/sh\n{}\n", commands));
  SetPermissions(path, 0700);
  return path;
}

CompilerConfig ConfigIn(const Scratch& home, Options options, const Environment& more) {
  Environment environment = CurrentEnvironment();
  std::erase_if(environment, [](const auto& entry) {
    return entry.first.starts_with("KILN_") || entry.first.starts_with("TVM_");
  });
  environment["XDG_CACHE_HOME"] = home.path();
  environment["XDG_CONFIG_HOME"] = home / "config";
  for (const auto& [name, value] : more) environment[name] = value;
  return {.options = std::move(options), .environment = std::move(environment)};
}

Compiler CompilerIn(const Scratch& home, Options options, const Environment& more) {
  return Must(Compiler::Create(ConfigIn(home, std::move(options), more)));
}

const Compiler& SharedCompiler() {
  static const Scratch home;
  static const Compiler compiler = *Compiler::Create(ConfigIn(home));
  return compiler;
}

bool IsInstalled(const std::string& backend) {
  static const std::vector<BackendInfo> all = *SharedCompiler().ListBackends();
  return std::ranges::any_of(all, [&](auto& b) { return b.name == backend && b.available; });
}

std::string ToolPath(const char* part) {
  const Strings& paths =
      Engine::Of(SharedCompiler()).setup().worker_config.installation.toolkit.Paths(part);
  return paths.empty() ? "" : paths[0];
}

std::string ProgramPath(std::string_view name) {
  for (const std::string& folder : Split(Variable(CurrentEnvironment(), "PATH"), ":")) {
    if (IsFile(JoinPath(folder, name))) return JoinPath(folder, name);
  }
  return "";
}

Source MadeByNvcc(const Source& file, const std::string& name, const Strings& flags) {
  const Scratch scratch;
  Strings command = {ToolPath("nvcc"), file.name, "-o", scratch / name};
  Append(command, flags);
  Process nvcc = Must(Process::Spawn({command, CurrentEnvironment()}));
  const bool succeeded = nvcc.Wait().succeeded;
  REQUIRE_MESSAGE(succeeded, nvcc.Output(9999));
  return Source::Detect(Must(ReadFile(scratch / name)), name);
}

bool NvccHas(std::string_view flag) {
  Result<Process> nvcc = Process::Spawn({{ToolPath("nvcc"), "--help"}, CurrentEnvironment()});
  return nvcc && nvcc->Wait().succeeded && Contains(nvcc->Output(1 << 20), flag);
}

Target Sm90() { return Target({{"arch", "sm_90"}}); }

Result<Artifact> Compile(const Source& source, Options options, Emit emit) {
  return SharedCompiler().Compile(source, Sm90(), {std::move(options), emit});
}

Result<Artifact> Link(const std::vector<Source>& sources, Options options, Emit emit) {
  return SharedCompiler().Link(sources, Sm90(), {std::move(options), emit});
}

std::string PtxOf(const Source& source, Options options) {
  return Must(Compile(source, std::move(options), Emit::kPtx)).image();
}

Source Case(const std::string& name) { return Must(Source::FromFile("tests/cases/" + name)); }

Source Storing(const std::string& expression, const std::string& preamble) {
  return Source::Cuda(
      Fmt("{}\nextern \"C\" __global__ void k(int* out) {{ *out = {}; }}\n", preamble, expression));
}

std::string WarningsOf(const Artifact& artifact) { return Join(artifact.warnings(), "\n"); }

std::string Explained(const Compiler& compiler, const Source& source, Options options) {
  const Explanation explanation =
      Must(compiler.Explain({&source, 1}, Sm90(), {std::move(options)}));
  Must(explanation.status);
  return explanation.ToString();
}

std::map<std::string, std::string> CodeOf(const Artifact& cubin) {
  std::map<std::string, std::string> code;
  const Cubin read = Must(ReadCubin(cubin.image()));
  for (const KernelInfo& kernel : read.kernels) {
    code[kernel.name] = Hash(read.Find(".text." + kernel.name)->bytes).Hex();
  }
  return code;
}

std::vector<int> Children() {
  std::vector<int> ids;
  for (const std::string& name : ListFolder("/proc")) {
    const Result<std::string> status =
        IsDigit(name[0]) ? ReadFile(Fmt("/proc/{}/status", name)) : Error();
    if (status && Contains(*status, Fmt("\nPPid:\t{}\n", ProcessId())))
      ids.push_back(std::stoi(name));
  }
  return ids;
}

}  // namespace kiln::test
