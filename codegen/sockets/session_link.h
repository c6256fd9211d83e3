// How a process finds the `kiln exec` above it, and talks to it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "kiln/support/environment.h"

namespace kiln {

// The library that `kiln exec` puts into LD_PRELOAD.
inline constexpr std::string_view kPreloadName = "libkiln_preload.so";

// This process's variables. Under `kiln exec` they include those of Kiln's that the process started
// with, if it has cleared its environment since.
Environment ProgramEnvironment();

struct SessionLink {
  // What it costs when a compile cannot reach the session, as the judge found at its start.
  enum class Loss : uint8_t { kNothing, kLog, kOptions, kError };

  // For the session that the calling process is about to start with these variables.
  static SessionLink Create(std::string folder, Loss loss, const Environment& environment);
  // Nothing if the variables name no session.
  static std::optional<SessionLink> Find(const Environment& environment);
  void AddTo(Environment& environment) const;

  // Whether the calling thread sees the session's files, with the same rights. If not, the session
  // could read other headers than the program would, and even connecting may be forbidden.
  bool SharesSandbox() const;
  // Whether the program has set or changed one of Kiln's variables.
  bool HasOwnVariables(const Environment& environment) const;

  // Sends a message to one of the session's sockets, and waits for the answer. While it waits it
  // calls `gives_up`, if there is one, and fails with kCancelled once that returns true.
  Result<std::string> Ask(std::string_view socket, std::string_view message,
                          const std::function<bool()>& gives_up = {}) const;
  // Where each process appends its requests, if the file exists.
  std::string LogPath() const { return folder + "/log"; }

  std::string folder;
  Loss loss = Loss::kNothing;
  std::string sandbox;    // A digest of the session's own.
  std::string variables;  // A digest of Kiln's variables, as the command got them.
};

}  // namespace kiln
