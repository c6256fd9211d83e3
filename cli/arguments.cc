#include "kiln/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <sstream>

#include "kiln/cli/console.h"

#define KILN_QUOTE(words) #words
#define KILN_TEXT_OF(macro) KILN_QUOTE(macro)

namespace kiln::cli {
namespace {

constexpr const char* kValuesHelp = R"(The kernel's arguments, in order:
  in:FILE.npy              an array to read
  out:FILE.npy:TYPE:SHAPE  an array to write, such as out:y.npy:float32:64x8
  inout:FILE.npy:TO.npy    an array to read, then write to TO.npy
  TYPE:NUMBER              a scalar, such as float32:2.5 or int32:7
"-" for an output file prints the values.)";

// Each use takes one value, which is never split.
void AddRepeated(CLI::App& app, const char* flag, Strings& values, const char* type,
                 const char* help) {
  app.add_option_function<std::string>(
         flag, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse()
      ->type_name(type);
}

void AddLayers(CLI::App& app, Arguments& a) {
  AddRepeated(app, "--set", a.settings, "KEY=VALUE", "Set an option; repeat to append to a list");
  app.add_option("--config", a.config, "The kiln.toml to read")->type_name("FILE");
}

void AddSettings(CLI::App& app, Arguments& a) {
  AddLayers(app, a);
  app.add_flag("--json", a.json, "Print JSON on standard output");
}

void AddPolicy(CLI::App& app, Arguments& a) {
  AddRepeated(app, "--arch", a.archs, "ARCH", "Such as sm_90; several for a bundle");
  app.add_option("--target", a.target, "'cuda -arch=sm_90 -fast_math=0', or JSON");
  app.add_option("--backend", a.backend, "The first step")->type_name("NAME");
  AddRepeated(app, "--kernel", a.kernels, "EXPR",
              "A kernel to instantiate, such as 'fill<float, 4>'");
  app.add_option("-j,--jobs", a.jobs, "Compiles at once")->check(CLI::Range(1, 1024));
  AddSettings(app, a);
}

void AddBuild(CLI::App& app, Arguments& a, const char* name, const char* help, bool needs_file) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("FILE", a.files,
                  "CUDA source, IR, PTX, LTO IR, a relocatable cubin, a fatbin, a host object or "
                  "an archive")
      ->required(needs_file);
  AddPolicy(command, a);
  command.add_option("--emit", a.emit, "The output")
      ->transform(CLI::IsMember({"cubin", "ptx", "ltoir", "bundle"}, CLI::ignore_case));
  CLI::Option* output =
      command.add_option("-o,--output", a.output, "The output; - for standard output");
  command.add_option("--out-dir", a.out_dir, "Name each output after its input, in this folder")
      ->excludes(output);
}

void AddBundle(CLI::App& app, Arguments& a) {
  CLI::App& command = *app.add_subcommand("bundle", "Put the files in a bundle, a module each");
  command.add_option("FILE", a.files, "What `compile` takes, or a cubin, fatbin or bundle")
      ->required();
  AddPolicy(command, a);
  command.add_option("-o,--output", a.output, "The bundle; - for standard output")->required();
  command.callback([&a] { a.emit = "bundle"; });
}

void AddRun(CLI::App& app, Arguments& a, std::string& file) {
  CLI::App& run = *app.add_subcommand("run", "Compile, load, launch and time a kernel");
  run.add_option("FILE", file, "What `compile` takes, or a cubin, fatbin or bundle")->required();
  run.add_option("ARGUMENT", a.values, kValuesHelp);
  AddPolicy(run, a);
  run.add_option("--grid", a.grid, "Blocks, such as 128 or 16x8");
  run.add_option("--block", a.block, "Threads; by default the kernel's launch bounds");
  run.add_option("--cluster", a.cluster, "Blocks in a cluster");
  run.add_option("--shared", a.shared_bytes, "Dynamic shared bytes");
  run.add_flag("--cooperative", a.cooperative, "Launch cooperatively");
  run.add_option("--repeat", a.repeat, "Time this many more launches, after the outputs are saved")
      ->check(CLI::NonNegativeNumber);
}

void AddWarm(CLI::App& app, Arguments& a) {
  CLI::App& warm =
      *app.add_subcommand("warm", "Compile what record_file has recorded into the cache");
  warm.add_option("FILE", a.files, "A recording")->required();
  AddRepeated(warm, "--arch", a.archs, "ARCH",
              "Compile for this arch in place of the recorded ones");
  warm.add_option("--shard", a.shard, "Compile only share I of N")->type_name("I/N");
  warm.add_option("-j,--jobs", a.jobs, "Compiles at once")->check(CLI::Range(1, 1024));
  AddSettings(warm, a);
}

void AddBisect(CLI::App& app, Arguments& a) {
  CLI::App& bisect = *app.add_subcommand(
      "bisect", "Find the kernels for which an option changes a command's result");
  bisect.usage("Usage: kiln bisect --set KEY=VALUE... [OPTIONS] -- COMMAND...");
  AddLayers(bisect, a);
  bisect.add_option("-o,--output", a.output, "Where to write the rules; by default rules.toml")
      ->type_name("FILE");
  bisect.add_flag("--compare-output", a.compares_output,
                  "Compare the command's standard output too, and not only its exit status");
}

// The words from the command on are not Kiln's to parse.
int CountExecsOwnWords(int count, char** words) {
  int own = 2;
  while (own < count && words[own][0] == '-' && std::string_view(words[own]) != "--") {
    own += IsOneOf(words[own], "--set --config --warm -o --output") ? 2 : 1;
  }
  return std::min(own, count);
}

}  // namespace

std::optional<int> ParseArguments(int count, char** words, Arguments& a) {
  CLI::App app("Kiln compiles, caches, loads and launches GPU kernels.", "kiln");
  app.require_subcommand(1);
  app.set_version_flag("--version", "kiln " KILN_TEXT_OF(KILN_VERSION));
  std::string file;
  AddBuild(app, a, "compile", "Compile each file by itself", true);
  AddBuild(app, a, "link", "Link the files into one image", true);
  AddBundle(app, a);
  AddBuild(app, a, "explain", "Show each option's origin, the route and its exact flags", false);
  AddRun(app, a, file);
  CLI::App& inspect = *app.add_subcommand("inspect", "List the kernels of a compiled file");
  inspect.add_option("FILE", file, "A cubin, PTX, fatbin or bundle")->required();
  inspect.add_flag("--json", a.json, "Print JSON on standard output");
  AddSettings(*app.add_subcommand("backends", "List the backends, and which are installed"), a);
  CLI::App& options = *app.add_subcommand("options", "List every option");
  AddSettings(options, a);
  options.add_flag("--markdown", a.markdown, "Print the reference page's table");
  AddSettings(*app.add_subcommand("doctor", "Check the set-up, from the toolkit to a launch"), a);
  CLI::App& cache =
      *app.add_subcommand("cache", "Look at the disk cache, empty it, or push it to cache_url");
  cache.add_option("ACTION", a.action)
      ->required()
      ->check(CLI::IsMember({"stats", "prune", "clear", "push"}));
  cache.add_option("--max-size", a.max_size, "What prune leaves; by default cache_size");
  AddSettings(cache, a);
  CLI::App& exec =
      *app.add_subcommand("exec", "Run a program with its compiles going through Kiln");
  exec.usage("Usage: kiln exec [OPTIONS] -- COMMAND...");
  AddLayers(exec, a);
  AddRepeated(exec, "--warm", a.recordings, "FILE", "Compile this recording beside the program");
  AddBisect(app, a);
  AddWarm(app, a);
  CLI::App& report = *app.add_subcommand("report", "Sum up what log_file has recorded");
  report.add_option("FILE", file, "The log")->required();
  report.add_option("--timeline", a.output, "Write a trace for Perfetto")->type_name("FILE");
  report.add_flag("--json", a.json, "Print JSON on standard output");
  if (count > 1 && IsOneOf(words[1], "exec bisect")) {
    const int own_count = CountExecsOwnWords(count, words);
    const bool has_separator = own_count < count && std::string_view(words[own_count]) == "--";
    a.values.assign(words + own_count + (has_separator ? 1 : 0), words + count);
    count = own_count;
  }
  Strings commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  if (count > 1 && words[1][0] != '-' && !Contains(commands, words[1])) {
    return Report(Invalid("there is no command {}; did you mean {}?", words[1],
                          Nearest(words[1], commands).name));
  }
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    const int status = app.exit(error, help);
    Print(help.str());
    return status == 0 ? 0 : 2;
  }
  a.command = app.get_subcommands()[0]->get_name();
  if (IsOneOf(a.command, "exec bisect") && a.values.empty()) {
    return Report(
        Invalid("kiln {0} needs a command, as in: kiln {0} -- python train.py", a.command));
  }
  if (!file.empty() || a.command == "report") a.files = {file};
  return std::nullopt;
}

}  // namespace kiln::cli
