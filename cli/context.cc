#include "kiln/cli/commands.h"

namespace kiln::cli {

Result<Options> ParseSettings(const Arguments& arguments) {
  Options options;
  for (const std::string& setting : arguments.settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) return Invalid("--set takes KEY=VALUE, not '{}'", setting);
    options.emplace_back(setting.substr(0, equals), setting.substr(equals + 1)).origin = "--set";
  }
  return options;
}

Result<Context> Context::Create(const Arguments& arguments) {
  CompilerConfig config = {.config_file = arguments.config};
  KILN_TRY(config.options, ParseSettings(arguments));
  const auto set = [&](const std::string& name, const std::string& value, const char* flag) {
    config.options.emplace_back(name, value).origin = flag;
  };
  if (arguments.archs.size() > 1 && arguments.emit != "bundle") {
    return Invalid("several --arch need --emit bundle");
  }
  if (!arguments.archs.empty()) set("arch", arguments.archs[0], "--arch");
  if (!arguments.backend.empty()) set("backend", arguments.backend, "--backend");
  if (arguments.jobs > 0) set("workers", std::to_string(arguments.jobs), "-j");

  CompileOptions call;
  KILN_TRY(call.emit, ParseEmit(arguments.emit == "bundle" ? "" : arguments.emit));
  KILN_TRY(Target target, Target::Parse(arguments.target));
  KILN_TRY(Compiler compiler, Compiler::Create(std::move(config)));
  return Context{std::move(compiler), std::move(target), std::move(call)};
}

Result<Source> Context::Read(const std::string& path, const Strings& name_expressions) const {
  Result<Source> source = compiler.ReadSource(path);
  if (source) source->name_expressions = name_expressions;
  return source;
}

}  // namespace kiln::cli
