#include "kiln/exec/session.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "kiln/codegen/rules/ledger.h"
#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/codegen/workers/locate.h"
#include "kiln/codegen/workers/shared_pool.h"
#include "kiln/config/variables.h"
#include "kiln/exec/client_interface.h"
#include "kiln/exec/program_caches.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

SessionLink::Loss LossWithoutSession(const CallPolicy& policy) {
  using enum SessionLink::Loss;
  const Verdict verdict = JudgeBypass(policy, "kiln exec is out of reach");
  if (!verdict.no_effect.empty()) return policy.strict ? kError : kOptions;
  const bool wants_to_see = !policy.log_file.empty() || !policy.record_file.empty() ||
                            policy.on_miss != CallPolicy::kCompile;
  return wants_to_see ? kLog : kNothing;
}

void AppendItem(std::string& list, const std::string& item) {
  if (!Contains(list, item)) list += (list.empty() ? "" : ":") + item;
}

}  // namespace

Session::Session(Config config)
    : config_(std::move(config)),
      own_environment_(CurrentEnvironment()),
      environment_(own_environment_) {}

Session::~Session() {
  warmer_.reset();
  tool_server_.reset();
  pool_server_.reset();
  if (!link_.folder.empty()) RemoveTree(link_.folder);
}

Result<std::unique_ptr<Session>> Session::Start(Config config) {
  std::unique_ptr<Session> session(new Session(std::move(config)));
  KILN_TRY(session->Open());
  return session;
}

Status Session::Open() {
  KILN_TRY(PassSettings());
  KILN_TRY(Setup setup, Setup::Read({{.environment = environment_, .tvm_variables = false}}));
  // A child with another HOME must find the same config file.
  Environment settings = setup.environment;
  if (!setup.config_file.empty()) {
    settings["KILN_CONFIG"] = JoinPath(CurrentFolder(), setup.config_file);
    if (environment_.contains("KILN_CONFIG")) environment_["KILN_CONFIG"] = settings["KILN_CONFIG"];
  }
  environment_[kSessionVariablesVariable] = PackSessionVariables(settings, CurrentFolder());

  const PooledRunner::Config pool = setup.PoolConfig();
  KILN_TRY(const std::unique_ptr<Engine> engine, Engine::Create(std::move(setup)));
  KILN_TRY(const std::shared_ptr<const CallPolicy> policy, engine->Merge({}));

  // The pool removes its own folder whenever it has no workers.
  const std::string folder = pool.worker_config.installation.temp_root + "-exec";
  if (mkdir(folder.c_str(), 0700) != 0) return SystemError("make", folder);
  link_ = SessionLink::Create(folder, LossWithoutSession(*policy), environment_);
  link_.AddTo(environment_);
  KILN_TRY(AddPreload(folder));
  for (const char* name : {KILN_CACHE_VARIABLES}) {
    const auto value = CacheVariableFor(name, environment_, engine->StampOf(*policy), folder);
    if (value) environment_[name] = *value;
    if (value && IsFolderOfPolicy(*value) && IsFolder(*value)) NoteProgramsCache({});
  }
  NoteRules(*policy, {}, {.lasting = engine->ledger_folders().lasting});

  if (config_.keeps_log) KILN_TRY(WriteFile(LogPath(), ""));
  // A run with no compile leaves an empty log. The first compile reports one that cannot be
  // written.
  if (!policy->log_file.empty() && !Stat(policy->log_file) &&
      MakeFolders(FolderOf(policy->log_file))) {
    const Descriptor log(open(policy->log_file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  }
  policy_ = policy;
  has_lasting_cache_ = engine->disk() != nullptr || policy->policy.IsSet(option::kCacheUrl);
  for_warmer_ = {
      .toolkit = pool.worker_config.installation.toolkit, .temp = folder, .threads = pool.size};
  KILN_TRY(pool_server_, ServePool(link_, pool));
  KILN_TRY(tool_server_,
           SocketServer::Start(folder, kToolSocket, std::bind_front(&Session::Answer, this)));
  return {};
}

Result<Warmer*> Session::Warm(Recordings recordings, Warmer::Config config) {
  if (!has_lasting_cache_) return Invalid("there is no cache to warm: set cache_dir or cache_url");
  config.environment = environment_;
  UseOwnVariables(config.environment);
  config.toolkit = for_warmer_.toolkit;
  config.temp = for_warmer_.temp;
  config.threads = for_warmer_.threads;
  warmer_ = std::make_unique<Warmer>(std::move(recordings), service_, std::move(config));
  return warmer_.get();
}

Result<Strings> Session::Conclude() {
  Strings warnings;
  for (const Verdict& verdict :
       {CloseLedger(link_.folder), JudgeDeferred(*policy_, service_.products().StillDeferred())}) {
    if (verdict.error) return *verdict.error;
    Append(warnings, verdict.warnings);
  }
  return warnings;
}

// The program's allocator, sanitizer and temporary folder are not those of Kiln's workers.
void Session::UseOwnVariables(Environment& environment) const {
  for (const char* name : {"LD_PRELOAD", "TMPDIR"}) {
    environment.erase(name);
    if (own_environment_.contains(name)) environment[name] = own_environment_.at(name);
  }
}

Status Session::PassSettings() {
  KILN_TRY(Strings words, ShellSplit(Variable(environment_, kSessionOptionsVariable)));
  for (const Option& option : config_.options) {
    Append(words, {option.name, option.values[0], CurrentFolder()});
  }
  if (!words.empty()) environment_[kSessionOptionsVariable] = ShellJoin(words);
  if (!config_.config_file.empty()) environment_["KILN_CONFIG"] = config_.config_file;
  environment_[kSessionVariablesVariable] = [&] {
    Environment settings = environment_;
    RestoreSessionVariables(settings);
    return PackSessionVariables(settings, CurrentFolder());
  }();
  return {};
}

// exec/preload/environment.c keeps both variables so in every later program.
Status Session::AddPreload(const std::string& folder) {
  KILN_TRY(std::string path, LocateCompanion(kPreloadName, "exec", environment_));
  // LD_PRELOAD has no way of quoting these.
  if (path.find_first_of(": $") != std::string::npos) {
    const std::string link = JoinPath(folder, kPreloadName);
    if (symlink(path.c_str(), link.c_str()) != 0) return SystemError("make", link);
    path = link;
  }
  AppendItem(environment_["LD_PRELOAD"], path);
  AppendItem(environment_["ASAN_OPTIONS"], "verify_asan_link_order=0");
  return {};
}

std::optional<std::string> Session::Answer(std::string_view message, const Channel& client) {
  std::optional<ToolCall> call = DecodeToolCall(message);
  if (!call) return std::nullopt;
  UseOwnVariables(call->environment);
  // A program hangs up when it is interrupted, as it does when it dies.
  const std::stop_source stop;
  const auto watch_client = [&] {
    if (client.WaitClosed({})) stop.request_stop();
  };
  const ToolResult result =
      service_.Answer(*call, {{.stop = stop.get_token(), .on_wait = watch_client}});
  if (stop.stop_requested()) return std::nullopt;
  // A hook raises its warnings in Python.
  if (!call->is_from_hook) std::ranges::for_each(result.warnings, [&](auto& text) { Warn(text); });
  return EncodeToolResult(result);
}

void Session::Warn(const std::string& warning) {
  const std::scoped_lock lock(mutex_);
  if (warnings_.insert(warning).second) config_.on_warning(warning);
}

}  // namespace kiln::exec
