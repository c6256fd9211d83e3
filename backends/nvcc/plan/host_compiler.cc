#include "kiln/backends/nvcc/plan/host_compiler.h"

#include <algorithm>

#include "kiln/config/flags.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"

namespace kiln::nvcc {
namespace {

constexpr std::string_view kFlagsWithValue =
    "-x -D -U -I -include -isystem -iquote -idirafter -isysroot --sysroot --param -target";

// GCC's manual has hundreds of -f flags, and these words name those that use further files, or that
// put the command line or the clock into the result.
constexpr std::string_view kWordsOfUnclearFeatures =
    "dump profile plugin usage callgraph coverage opt save time report record module modules deps "
    "probabilities lto pch preprocessed directives compare syntax embed list ignorelist "
    "blacklist file mapper stats instrument";

bool IsClear(std::string_view flag) {
  if (flag.starts_with("-f")) {
    const std::string_view name = flag.substr(2, flag.find('=') - 2);
    const auto is_unclear = [](auto& word) { return IsOneOf(word, kWordsOfUnclearFeatures); };
    return name.starts_with("no-") || name.ends_with("-prefix-map") ||
           (std::ranges::none_of(Split(name, "-"), is_unclear) && !flag.ends_with("-file"));
  }
  // -Wp, -Wa and -Wl pass flags on to other programs.
  if (flag.starts_with("-W")) return !Contains(flag, ",") || flag.starts_with("-Wp,-D");
  const auto starts = [&](const std::string& start) { return flag.starts_with(start); };
  return IsOneOf(flag, "-E -c -w -g -g0 -g1 -g2 -g3 -ggdb -pthread -pipe -rdynamic -shared -pg") ||
         std::ranges::any_of(Split("-D -U -I -O -m -std= -stdlib= -isystem -iquote -idirafter -B "
                                   "--sysroot= --param= --target= --gcc-toolchain= -gdwarf- "
                                   "-pedantic -nostdinc -L -l -Qunused-arguments",
                                   " "),
                             starts);
}

// GCC lists all of its flags, and so those that a wrapper has added, on a line of its own.
Status CheckFlagsOfWrapper(std::string_view said) {
  constexpr std::string_view kStart = "COLLECT_GCC_OPTIONS=";
  for (const std::string_view line : Lines(said)) {
    if (!line.starts_with(kStart)) continue;
    KILN_TRY(const Strings flags, ShellSplit(line.substr(kStart.size())));
    for (const std::string& flag : flags) {
      if (!flag.starts_with('-') || IsClear(flag) || IsOneOf(flag, kFlagsWithValue) ||
          IsOneOf(flag, "-v -o -shared-libgcc -dumpdir -dumpbase -dumpbase-ext")) {
        continue;
      }
      return Invalid("the host compiler's flag {} may read or write other files", flag);
    }
  }
  return {};
}

}  // namespace

std::string FirstUnclearHostFlag(const Command& command) {
  for (size_t i = 1; i + 3 < command.words.size(); ++i) {
    if (IsOneOf(command.words[i], kFlagsWithValue)) {
      ++i;
    } else if (!IsClear(command.words[i]) && !command.words[i].ends_with(kOwnResponseFile)) {
      return command.words[i];
    }
  }
  return "";
}

Result<Strings> AskHostCompiler(const Plan& plan, const std::string& folder) {
  const Strings& words = plan.Find(Command::kPreprocessor)->words;
  Strings command = {FindProgram(words[0], Variable(plan.environment, "PATH"), folder)};
  for (size_t i = 1; i + 3 < words.size(); ++i) {
    if (words[i] == "-include") {
      ++i;  // Reading the header would take most of the time.
    } else {
      command.push_back(words[i]);
    }
  }
  Append(command, {"-v", "/dev/null", "-o", "/dev/null"});
  Environment environment = plan.environment;
  environment["LC_ALL"] = "C";
  // A wrapper may treat preprocessing and compiling differently.
  const bool is_wrapper = IsWrapper(command[0]);
  std::string said;
  for (const bool compiles : {false, true}) {
    if (compiles) std::ranges::replace(command, std::string("-E"), std::string("-c"));
    if (!compiles && !is_wrapper) continue;
    const Result<std::string> more = RunProgram({command, environment, folder});
    if (!more) return Invalid("its host compiler does not say what it searches");
    if (is_wrapper) KILN_TRY(CheckFlagsOfWrapper(*more));
    said += *more;
  }

  // Commands and folders are indented.
  Strings answer = {command[0]};
  for (const std::string_view line : Lines(said)) {
    if (line.starts_with(" /") && IsFolder(std::string(Trim(line)))) {
      answer.emplace_back(Trim(line));
    } else if (line.starts_with(' ')) {
      const Result<Strings> parts = ShellSplit(line);
      Append(answer, parts ? *parts : Split(line, " \n"));
    } else if (Contains(line, " version ") || Contains(line, " checksum: ")) {
      answer.emplace_back(line);
    }
  }
  // The assembly code goes through a file with a random name.
  std::erase_if(answer, [](const std::string& word) { return word.ends_with(".s"); });
  return answer;
}

std::string HostCompilerOf(const Strings& arguments, const Environment& environment,
                           const std::string& folder) {
  std::string compiler = Variable(environment, "NVCC_CCBIN");
  for (const GivenFlag& flag : ReadFlags(arguments, Tool::kNvcc)) {
    if (flag.name == "compiler-bindir") compiler = flag.value.value_or("");
  }
  if (compiler.empty()) return "gcc";
  return IsFolder(JoinPath(folder, compiler)) ? JoinPath(compiler, "gcc") : compiler;
}

bool IsWrapper(const std::string& program) {
  const Result<std::string> start = ReadPart(program, 0, 4);
  const auto names_compiler = [](auto& word) { return IsOneOf(word, "gcc g++ clang clang++"); };
  return !start || *start != "\177ELF" ||
         std::ranges::none_of(Split(NameOf(RealPath(program)), "-"), names_compiler);
}

}  // namespace kiln::nvcc
