// What `kiln exec` holds while its command runs: a private folder, and the pool of workers.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "kiln/codegen/compiler.h"

namespace kiln {
class PoolServer;
}

namespace kiln::exec {

class Session {
 public:
  struct Config {
    std::string config_file;
    Options options;
    bool keeps_log = false;
    std::function<void(const std::string&)> on_warning;  // Called on other threads.
  };

  // Fails on a bad policy, before any command has run.
  static Result<std::unique_ptr<Session>> Start(const Config& config);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // This process's variables, with those that send the command's compiles here.
  const Environment& environment() const { return environment_; }
  // With `keeps_log`, the file that has each request so far.
  std::string LogPath() const;

 private:
  Session();
  Status PassOptions(const Config& config);
  Status AddInterposers();
  Status RedirectCaches();
  void Prepend(const std::string& variable, const std::string& item);

  Environment environment_;
  std::string folder_;
  std::unique_ptr<PoolServer> server_;
};

}  // namespace kiln::exec
