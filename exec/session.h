// What `kiln exec` holds while its command runs: a private folder, the policy, the engines with
// their caches and the log, and the pool of workers. The command's processes only send it their
// calls.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "kiln/codegen/sockets/socket_server.h"
#include "kiln/codegen/tool_calls/tool_service.h"
#include "kiln/exec/warm/warmer.h"

namespace kiln::exec {

class Session {
 public:
  struct Config {
    std::string config_file;
    Options options;
    bool keeps_log = false;
    // Gets each different warning once, and one at a time, on other threads.
    std::function<void(const std::string&)> on_warning;
  };

  // Fails on a bad policy, before any command has run.
  static Result<std::unique_ptr<Session>> Start(Config config);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Starts to compile the recordings. It fills in the config's environment, toolkit, folder and
  // threads. The warmer belongs to the session.
  Result<Warmer*> Warm(Recordings recordings, Warmer::Config config);

  // Once the command has ended: a warning for each rule or option that none of its processes has
  // used, or under `strict` an error.
  Result<Strings> Conclude();

  // This process's variables, with those that send the command's compiles here.
  const Environment& environment() const { return environment_; }
  // With `keeps_log`, the file that has each request so far.
  std::string LogPath() const { return link_.LogPath(); }
  // Whether the user has set an option that changes code.
  bool HasOverrides() const { return link_.loss >= SessionLink::Loss::kOptions; }
  bool is_strict() const { return policy_->strict; }

 private:
  explicit Session(Config config);
  Status Open();
  Status PassSettings();
  void UseOwnVariables(Environment& environment) const;
  Status AddPreload(const std::string& folder);
  std::optional<std::string> Answer(std::string_view message, const Channel& client);
  void Warn(const std::string& warning);

  const Config config_;
  const Environment own_environment_;
  Environment environment_;
  SessionLink link_;
  ToolService service_;
  std::unique_ptr<SocketServer> pool_server_, tool_server_;
  Warmer::Config for_warmer_;
  std::unique_ptr<Warmer> warmer_;
  bool has_lasting_cache_ = false;
  std::shared_ptr<const CallPolicy> policy_;  // Its table of options is gone.

  std::mutex mutex_;
  std::set<std::string> warnings_;
};

}  // namespace kiln::exec
