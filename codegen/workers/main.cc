// kiln-worker: the process in which vendor libraries run, so that the host survives them.
#include <cstdio>

#include "kiln/codegen/execute/local_runner.h"
#include "kiln/codegen/sockets/channel.h"
#include "kiln/codegen/workers/protocol.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr size_t kMostStrayOutput = 16 << 10;
constexpr uint64_t kRoomForWorkFiles = uint64_t{1} << 30;

// A host ends a worker by killing it, so a closed socket means that the host is gone.
[[noreturn]] void CleanUpAndExit(const WorkerConfig& worker_config) {
  // The second time takes what a running step made during the first.
  for (int i = 0; i < 2; ++i) RemoveTree(worker_config.installation.temp_root);
  KillOwnGroup();
}

void WatchHost(const Channel& channel, const WorkerConfig& worker_config) {
  // A forked child of the host may keep the socket open, hence the second test.
  while (!channel.WaitClosed(std::chrono::milliseconds(250)) &&
         ParentProcessId() == worker_config.host) {
  }
  CleanUpAndExit(worker_config);
}

// NVIDIA's linker tags the errors that it prints.
std::string TakePrinted() { return ReplaceAll(TakeOwnOutput(kMostStrayOutput), "@E@", ""); }

int Serve(const Channel& channel) {
  WorkerConfig worker_config;
  const Result<std::string> greeting = channel.Receive();
  if (!greeting || !Decode(*greeting, worker_config) || worker_config.version != kEncodingVersion) {
    std::ignore =
        fputs("kiln-worker is started by the Kiln of its own version, not by hand\n", stderr);
    return 2;
  }
  // The tools may have been replaced since the host looked. Their output must not get its keys.
  const std::string fingerprint = worker_config.Fingerprint(worker_config.Fingerprints());
  const bool tools_match_fingerprint =
      std::exchange(worker_config.installation.fingerprint, fingerprint) == fingerprint;
  const auto notify = [&, worker = ProcessId()](const StepNotice& notice) {
    // A step's forked children share the socket, and their faults are the step's to handle.
    if (ProcessId() == worker) std::ignore = channel.Send(Encode(Reply{.notice = notice}));
  };
  LocalRunner runner(worker_config.installation, {notify, TakePrinted});
  // Before any other thread starts, so that a backend can choose where its libraries go.
  std::ignore = runner.Load();
  Result<std::thread> watcher = StartThread([&] { WatchHost(channel, worker_config); });
  if (watcher) watcher->detach();

  while (true) {
    ReceivedJob received;
    Job& job = received.job;
    const Result<std::string> message = channel.Receive();
    Assignment assignment;
    if (!message || !Decode(*message, assignment) || !DecodeJob(assignment.job, received)) {
      CleanUpAndExit(worker_config);
    }
    runner.SetVariables(std::move(assignment.variables));
    if (!ChangeFolder(job.folder)) std::ignore = ChangeFolder("/");
    if (FileSizeLimit() < kRoomForWorkFiles) job.work_dir.clear();
    Facts facts = runner.Run(std::move(job));
    if (!tools_match_fingerprint) facts.uncacheable = "a tool was replaced while Kiln ran";
    const std::string encoded = EncodeFacts(facts);
    if (!channel.Send(Encode(Reply{.facts = encoded}))) CleanUpAndExit(worker_config);
  }
}

}  // namespace
}  // namespace kiln

int main() {
  kiln::PrepareForCompiling();
  return kiln::Serve(kiln::Channel(kiln::Descriptor(kiln::kPassedDescriptor)));
}
