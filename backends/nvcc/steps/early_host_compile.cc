#include "kiln/backends/nvcc/steps/early_host_compile.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "kiln/artifact/cubin.h"
#include "kiln/backends/nvcc/plan/host_compiler.h"
#include "kiln/config/flags.h"

namespace kiln::nvcc {
namespace {

constexpr std::string_view kLastLineOfStub = "#pragma GCC diagnostic pop";

// The C file that fatbinary writes has its data as assembly text, in lines like ".quad 0x1, 0x2\n".
struct FatbinSource {
  explicit FatbinSource(std::string_view text) {
    for (const std::string_view line : Lines(text)) {
      if (line.starts_with("\".quad ") && line.ends_with("\\n\"\n")) {
        if (data.empty()) frame += Fmt("\".include \\\"/dev/fd/{}\\\"\\n\"\n", kPassedDescriptor);
        data.append(line.substr(1, line.size() - 5)) += '\n';
        size += sizeof(uint64_t) * (std::ranges::count(line, ',') + 1);
      } else if (const size_t at = line.find(" fatbinData["); at != std::string_view::npos) {
        frame.append(line.substr(0, at)) += " fatbinData[];\n";  // Only its address is used.
      } else {
        frame += line;
      }
    }
  }

  std::string frame;
  std::string data;
  size_t size = 0;  // In bytes, once assembled.
};

// With several archs, the host half includes the stub of the last.
const Command* WriterOfStub(const Plan& plan) {
  const std::string name = plan.Find(Command::kHostFrontEnd)->ValueOf("--stub_file_name");
  const auto found = std::ranges::find_if(plan.commands, [&](const Command& command) {
    return command.kind == Command::kDeviceFrontEnd &&
           NameOf(command.ValueOf("--stub_file_name")) == name;
  });
  return found != plan.commands.end() ? &*found : nullptr;
}

}  // namespace

bool EarlyHostCompile::Suits(const Plan& plan) {
  const Command* host = plan.Find(Command::kHostCompiler);
  if (host == nullptr || plan.Find(Command::kHostFrontEnd) == nullptr ||
      plan.Find(Command::kFatbinary) == nullptr || WriterOfStub(plan) == nullptr) {
    return false;
  }
  // Debug information and sanitizers hold the files' paths and the data's size. A wrapper such as
  // ccache could keep the object without having seen its data.
  const auto sees_more = [](const std::string& word) {
    return IsDebugFlag(word) || word.starts_with("-fsanitize");
  };
  return std::ranges::none_of(host->words, sees_more) && !IsWrapper(host->words[0]) &&
         !Contains(NameOf(RealPath(host->words[0])), "clang");
}

bool EarlyHostCompile::StubIsReady(const Plan& plan) {
  return IsFile(WriterOfStub(plan)->ValueOf("--gen_c_file_name") + ".closed");
}

Result<std::unique_ptr<EarlyHostCompile>> EarlyHostCompile::Start(const Plan& plan,
                                                                  SpawnOptions spawn) {
  const std::string folder = FolderOf(plan.output) + "/early";
  const auto moved = [&](const std::string& path) { return JoinPath(folder, NameOf(path)); };
  KILN_TRY(MakeFolders(folder));

  const std::string stub_path = WriterOfStub(plan)->ValueOf("--stub_file_name");
  KILN_TRY(std::string stub, ReadFile(stub_path));
  if (!Trim(stub).ends_with(kLastLineOfStub)) stub += Fmt("\n{}\n", kLastLineOfStub);
  KILN_TRY(WriteFile(moved(stub_path), stub));

  Command fatbinary = *plan.Find(Command::kFatbinary);
  const std::string fatbin_path = moved(fatbinary.ValueOf("--embedded-fatbin"));
  fatbinary.SetValue("--embedded-fatbin", fatbin_path);
  std::erase_if(fatbinary.words, [](const auto& word) { return word.starts_with("--image"); });
  KILN_TRY(RunProgram({fatbinary.words, plan.environment}));
  KILN_TRY(const std::string empty_fatbin, ReadFile(fatbin_path));
  const std::string frame = FatbinSource(empty_fatbin).frame;
  KILN_TRY(WriteFile(fatbin_path, frame));

  Strings& words = spawn.arguments;
  std::string& input = words[words.size() - 3];
  if (symlink(input.c_str(), moved(input).c_str()) != 0) return SystemError("make", moved(input));
  input = moved(input);
  words.back() = moved(plan.output);
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("make", "a pipe");
  const Descriptor theirs(ends[0]);
  Descriptor ours(ends[1]);
  KILN_TRY(Process compiler,
           Process::Spawn({.arguments = words, .environment = spawn.environment, .pass = &theirs}));
  auto early = std::make_unique<EarlyHostCompile>(plan, std::move(compiler), std::move(ours));
  early->stub_ = std::move(stub);
  early->frame_ = frame;
  return early;
}

Result<std::string> EarlyHostCompile::Finish() {
  KILN_TRY(const std::string stub, ReadFile(WriterOfStub(plan_)->ValueOf("--stub_file_name")));
  KILN_TRY(const std::string text,
           ReadFile(plan_.Find(Command::kFatbinary)->ValueOf("--embedded-fatbin")));
  const FatbinSource fatbin(text);
  if (stub != stub_ || fatbin.frame != frame_) return Invalid("its input has changed since");
  KILN_TRY(WriteAll(pipe_.get(), fatbin.data, "the assembler's pipe"));
  pipe_ = {};
  if (!compiler_.Wait().succeeded) return Invalid("the host compiler failed");

  const std::string folder = FolderOf(plan_.output) + "/early";
  const std::string path = JoinPath(folder, NameOf(plan_.output));
  KILN_TRY(const std::string object, ReadFile(path));
  KILN_TRY(const std::vector<Cubin::Section> sections, ReadElfSections(object));
  const auto holds_data = [&](const Cubin::Section& section) {
    return IsOneOf(section.name, ".nv_fatbin __nv_relfatbin") && section.size == fatbin.size;
  };
  if (std::ranges::none_of(sections, holds_data)) return Invalid("the object lacks its fatbin");
  KILN_TRY(RenameFile(path, plan_.output));
  return ReplaceAll(compiler_.Output(SIZE_MAX), folder, FolderOf(plan_.output));
}

}  // namespace kiln::nvcc
