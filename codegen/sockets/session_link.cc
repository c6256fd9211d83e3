#include "kiln/codegen/sockets/session_link.h"

#include <dlfcn.h>

#include "kiln/codegen/sockets/channel.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// exec/preload/environment.c reads these too. The state begins with the `Loss`, as a digit.
constexpr const char* kFolderVariable = "KILN_EXEC_FOLDER";
constexpr const char* kStateVariable = "KILN_EXEC_STATE";

std::string SandboxOfThisThread() {
  Hasher hasher;
  for (const char* path : {"/", "/proc/thread-self/ns/mnt", "/proc/thread-self/ns/user"}) {
    const FileStamp stamp = Stat(path).value_or(FileStatus()).stamp;
    hasher.Add(stamp.device).Add(stamp.inode);
  }
  // A thread must set NoNewPrivs before it can confine itself by Landlock, which shows nowhere.
  const Result<std::string> status = ReadFile("/proc/thread-self/status");
  for (const std::string_view line : Lines(status ? *status : std::string_view())) {
    const std::string_view name = line.substr(0, line.find(':'));
    if (IsOneOf(name, "Uid Gid Groups CapEff NoNewPrivs Seccomp Seccomp_filters")) hasher.Add(line);
  }
  return hasher.digest().Hex();
}

std::string DigestOfKilnsVariables(const Environment& environment) {
  Hasher hasher;
  for (const auto& [name, value] : environment) {
    if (name.starts_with("KILN_") && !name.starts_with("KILN_EXEC_")) hasher.Add(name).Add(value);
  }
  return hasher.digest().Hex();
}

}  // namespace

Environment ProgramEnvironment() {
  Environment environment = CurrentEnvironment();
  const auto* at_start = static_cast<char** const*>(dlsym(RTLD_DEFAULT, "kiln_exec_variables"));
  if (at_start == nullptr) dlerror();  // The program must not take that error for one of its own.
  if (at_start == nullptr || *at_start == nullptr) return environment;
  const bool was_cleared = !environment.contains(kFolderVariable);
  for (char* const* entry = *at_start; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (was_cleared || text.starts_with("KILN_EXEC_")) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

SessionLink SessionLink::Create(std::string folder, Loss loss, const Environment& environment) {
  return {std::move(folder), loss, SandboxOfThisThread(), DigestOfKilnsVariables(environment)};
}

std::optional<SessionLink> SessionLink::Find(const Environment& environment) {
  const std::string folder = Variable(environment, kFolderVariable);
  const Strings state = Split(Variable(environment, kStateVariable), ",");
  if (folder.empty() || state.size() != 3) return std::nullopt;
  return SessionLink{folder, static_cast<Loss>(ParseInteger(state[0]).value_or(0)), state[1],
                     state[2]};
}

void SessionLink::AddTo(Environment& environment) const {
  environment[kFolderVariable] = folder;
  environment[kStateVariable] = Fmt("{},{},{}", static_cast<int>(loss), sandbox, variables);
}

bool SessionLink::SharesSandbox() const { return SandboxOfThisThread() == sandbox; }

bool SessionLink::HasOwnVariables(const Environment& environment) const {
  return DigestOfKilnsVariables(environment) != variables;
}

Result<std::string> SessionLink::Ask(std::string_view socket, std::string_view message,
                                     const std::function<bool()>& gives_up) const {
  KILN_TRY(const Channel session, Channel::Connect(folder, socket));
  KILN_TRY(session.Send(message));
  while (gives_up && !session.WaitReadable(std::chrono::milliseconds(20))) {
    if (gives_up()) return Error{ErrorCode::kCancelled, "the compile was cancelled"};
  }
  return session.Receive();
}

}  // namespace kiln
