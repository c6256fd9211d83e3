// kiln exec: runs an unedited program, with its compiles going through Kiln.
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/log_summary.h"
#include "kiln/exec/session.h"
#include "kiln/exec/supervise.h"
#include "kiln/support/this_process.h"

namespace kiln::cli {
namespace {

// The program runs whatever is wrong with its recording, which its first run may be about to make.
void StartWarming(const Strings& paths, exec::Session& session) {
  Result<exec::Recordings> recordings = exec::Recordings::Open(paths, {});
  Strings warnings = recordings ? recordings->warnings() : Strings();
  const Result<exec::Warmer*> warmer =
      recordings ? session.Warm(std::move(*recordings), {}) : recordings.error();
  if (!warmer) warnings.push_back("--warm has no effect: " + warmer.error().message);
  for (const std::string& text : warnings) PrintDiagnostic(Fmt("kiln: warning: {}\n", text));
}

}  // namespace

Result<int> Exec(const Arguments& arguments) {
  if (const std::optional<int> status = exec::SplitOffReaper()) return exec::EndLike(*status);
  exec::Session::Config config = {.config_file = arguments.config,
                                  .keeps_log = StandardErrorIsTerminal(),
                                  .on_warning = [](const auto& text) {
                                    exec::PrintToErrors(Fmt("kiln: warning: {}\n", text));
                                  }};
  KILN_TRY(config.options, ParseSettings(arguments));
  KILN_TRY(std::unique_ptr<exec::Session> session, exec::Session::Start(std::move(config)));
  if (!arguments.recordings.empty()) StartWarming(arguments.recordings, *session);
  const Result<int> status = exec::Supervise(arguments.values, session->environment(),
                                             /*keeps_errors=*/session->HasOverrides());
  if (!status) {
    Report(status.error());
    return status.error().code == ErrorCode::kNotFound ? 127 : 126;  // As a shell has them.
  }
  if (const Result<RequestLog> log = ReadLog(session->LogPath())) {
    PrintDiagnostic(Fmt("kiln: {}\n", LogSummary::Of(log->lines).Totals()));
  }
  const Result<Strings> unused = session->Conclude();
  session.reset();
  for (const std::string& text : unused ? *unused : Strings()) {
    exec::PrintToErrors(Fmt("kiln: warning: {}\n", text));
  }
  if (!unused) exec::PrintToErrors(Fmt("kiln: error: {}\n", unused.error().message));
  return !unused && *status == 0 ? 2 : exec::EndLike(*status);
}

}  // namespace kiln::cli
