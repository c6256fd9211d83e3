#include "kiln/backends/step.h"

#include "kiln/support/process.h"

namespace kiln {
namespace {

constexpr size_t kMostToolOutput = size_t{64} << 20;

template <class ItemAt>
Strings Collect(ItemAt item_at) {
  Strings items;
  while (const char* item = item_at(items.size())) items.emplace_back(item);
  return items;
}

}  // namespace

Strings Step::name_expressions() const {
  return {raw_->name_expressions, raw_->name_expressions + raw_->name_expression_count};
}

Strings Step::List(const char* option) const {
  return Collect([&](size_t i) { return raw_->option(raw_, option, i); });
}

std::string Step::Text(const char* option) const {
  const char* text = raw_->option(raw_, option, 0);
  return text != nullptr ? text : "";
}

Strings Step::Tools(const char* name) const {
  return Collect([&](size_t i) { return raw_->tool(raw_, name, i); });
}

Result<std::string> Step::Tool(const char* name) const {
  if (const char* path = raw_->tool(raw_, name, 0)) return std::string(path);
  return Decline("{} is not installed (looked in {}); set CUDA_HOME or the option toolkit", name,
                 Join(Tools("searched"), ", "));
}

Environment Step::environment() const {
  Environment environment;
  for (const std::string& entry : Collect([&](size_t i) { return raw_->variable(raw_, i); })) {
    environment.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }
  return environment;
}

Result<std::string> Step::TempDir() const {
  if (const char* path = raw_->temp_dir(raw_)) return std::string(path);
  return Error{ErrorCode::kSystem, "cannot make a temporary folder; set TMPDIR to a writable one"};
}

void Step::ReportFlags(const Strings& flags) const {
  for (const std::string& flag : flags) Report(KILN_REPORT_FLAG, flag);
}

void Flags::Switch(const char* option, std::string flag) {
  if (step_.Use(option)) Add(std::move(flag));
}

void Flags::Values(const char* option, std::string_view prefix) {
  step_.Honour(option);
  if (!step_.IsSet(option)) return;
  for (const std::string& value : step_.List(option)) Add(std::string(prefix) + value);
}

void Flags::Bit(const char* option, std::string_view prefix) {
  Add(Fmt("{}{:d}", prefix, step_.Use(option)));
}

void Flags::Extra() {
  step_.Honour("extra_options");
  for (std::string& flag : step_.List("extra_options")) {
    if (!Contains(flag, "=") || !Contains(list_, flag)) Add(std::move(flag));
  }
}

Strings PtxasFlags(const Step& step) {
  Flags own(step);
  own.Values("optimization_level", "--opt-level=");
  own.Switch("verbose", "--verbose");
  step.Honour("ptxas_options");

  Strings flags = own.list();
  for (const std::string& word : step.List("ptxas_options")) {
    // Some tools pass each flag on as one argument, so "--flag value" must become "--flag=value".
    const bool is_value = !word.starts_with('-') && flags.size() > own.list().size();
    if (is_value) {
      flags.back() += "=" + word;
    } else {
      flags.push_back(word);
    }
  }
  // The last of two values wins, and ptxas would warn about the first.
  Strings names, kept;
  for (auto flag = flags.rbegin(); flag != flags.rend(); ++flag) {
    const bool is_level = flag->size() == 3 && flag->starts_with("-O");
    std::string name = is_level ? "--opt-level" : flag->substr(0, flag->find('='));
    if (name == "-v") name = "--verbose";
    if (Contains(names, name) && !IsOneOf(name, "-e --entry")) continue;
    names.push_back(std::move(name));
    kept.insert(kept.begin(), *flag);
  }
  return kept;
}

Result<std::string> RunTool(const Strings& arguments, const Environment& environment,
                            const std::string& folder) {
  KILN_TRY(Process process, Process::Spawn({arguments, environment, folder}));
  const Process::Exit exit = process.Wait();
  std::string output = process.Output(kMostToolOutput);
  if (exit.succeeded) return output;
  if (exit.signalled || output.empty())
    output += Fmt("{} {}\n", NameOf(arguments[0]), exit.description);
  return Error{ErrorCode::kCompileFailed, output};
}

Result<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags) {
  KILN_TRY(const std::string program, step.Tool("ptxas"));
  // Fixed names in a folder of its own keep the output the same from run to run.
  KILN_TRY(const std::string folder, step.TempDir());
  KILN_TRY(WriteFile(folder + "/input.ptx", ptx));
  Strings arguments = {program, "input.ptx", "--output-file=output.cubin"};
  Append(arguments, flags);
  const Result<std::string> log = RunTool(arguments, step.environment(), folder);
  std::string text = ReplaceAll(log ? *log : log.error().message, "input.ptx", step.input().name);
  if (!log) return Error{log.error().code, text};
  KILN_TRY(std::string cubin, ReadFile(folder + "/output.cubin"));
  return Assembled{std::move(cubin), std::move(text)};
}

}  // namespace kiln
