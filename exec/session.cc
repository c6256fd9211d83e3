#include "kiln/exec/session.h"

#include <sys/stat.h>

#include "kiln/codegen/engine.h"
#include "kiln/codegen/workers/locate.h"
#include "kiln/codegen/workers/shared_pool.h"
#include "kiln/config/variables.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {

Session::Session() : environment_(CurrentEnvironment()) {}

Session::~Session() {
  server_.reset();
  if (!folder_.empty()) RemoveTree(folder_);
}

Result<std::unique_ptr<Session>> Session::Start(const Config& config) {
  std::unique_ptr<Session> session(new Session);
  KILN_TRY(session->PassOptions(config));
  KILN_TRY(Setup setup, Setup::Read({.environment = session->environment_}));
  const PooledRunner::Config pool = setup.PoolConfig();
  KILN_TRY(Engine::Create(std::move(setup)));

  // The pool removes its own folder whenever it has no workers.
  const std::string folder = pool.hello.installation.temp_root + "-exec";
  if (mkdir(folder.c_str(), 0700) != 0) return SystemError("make", folder);
  session->environment_[kSessionVariable] = session->folder_ = folder;
  if (config.keeps_log) KILN_TRY(WriteFile(session->LogPath(), ""));
  KILN_TRY(session->AddInterposers());
  KILN_TRY(session->RedirectCaches());
  KILN_TRY(session->server_, PoolServer::Start(folder, pool, config.on_warning));
  return session;
}

std::string Session::LogPath() const { return JoinPath(folder_, kSessionLogName); }

Status Session::PassOptions(const Config& config) {
  KILN_TRY(Strings words, ShellSplit(Variable(environment_, kSessionOptionsVariable)));
  for (const Option& option : config.options) {
    Append(words, {option.name, option.values[0], CurrentFolder()});
  }
  if (!words.empty()) environment_[kSessionOptionsVariable] = ShellJoin(words);
  if (!config.config_file.empty()) environment_["KILN_CONFIG"] = config.config_file;
  // Programs change their folder, as DeepGEMM does for each call of nvcc.
  for (const char* name : {"KILN_CONFIG", "KILN_LOG_FILE", "KILN_CACHE_DIR", "KILN_DUMP_DIR"}) {
    const std::string path = Variable(environment_, name);
    if (!path.empty() && !Contains("~\"' ", path.substr(0, 1))) {
      environment_[name] = JoinPath(CurrentFolder(), path);
    }
  }
  return {};
}

void Session::Prepend(const std::string& variable, const std::string& item) {
  std::string& list = environment_[variable];
  if (!Contains(Split(list, ":"), item)) list = list.empty() ? item : Fmt("{}:{}", item, list);
}

Status Session::AddInterposers() {
  KILN_TRY(const std::string audit, LocateCompanion("libkiln_audit.so", "exec", environment_));
  if (Contains(audit, ":")) return Invalid("LD_AUDIT cannot name {}, which has a colon", audit);
  Prepend("LD_AUDIT", audit);
  Prepend("PYTHONPATH", JoinPath(FolderOf(audit), "site"));
  // With an auditor, glibc sizes the static thread-local storage before it has seen the program's
  // libraries, and some then fail to load: jemalloc, and the sanitizers' runtimes.
  if (!Contains(Variable(environment_, "GLIBC_TUNABLES"), "optional_static_tls")) {
    Prepend("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192");
  }
  return {};
}

// These caches know no policy. Each lasts for one session, and Kiln's own answers in its place.
// sitecustomize.py keeps apart the processes that have different variables.
Status Session::RedirectCaches() {
  for (const char* name : {"CUPY_CACHE_DIR", "DG_JIT_CACHE_DIR", "CACHEDB"}) {
    environment_[name] = Fmt("{}/caches/{}", folder_, Lower(name));
  }
  environment_["USE_PYTORCH_KERNEL_CACHE"] = "0";
  return MakeFolders(folder_ + "/caches");
}

}  // namespace kiln::exec
