#include "kiln/codegen/execute/link_parts.h"

#include <algorithm>

#include "kiln/support/work_file.h"

namespace kiln {
namespace {

struct KeptPart {
  StepReply reply;
  FileSet files;
  VariableSet variables;
  void Fields(auto& archive) { archive(reply, files, variables); }
};

std::string PathOf(const Backend& backend, const StepRequest& request, const Trace& trace) {
  Hasher key;
  key.Add(trace.registry.installation().fingerprint).Add(backend.declaration().name);
  key.Add(Encode(request.inputs, request.headers, request.name_expressions, request.arch,
                 request.output, request.is_part, trace.job.folder));
  for (const OptionSpec* spec : trace.registry.options().All()) {
    if (!spec->ChangesOutput() || !request.policy->IsSet(spec->name)) continue;
    key.Add(spec->name).Add(Encode(request.policy->List(spec->name)));
  }
  return Fmt("{}/{}.part", request.work_dir, key.digest().Hex());
}

// If so, the part's files get their present stamps, which a `touch` may have changed.
bool IsCurrent(KeptPart& part, const Trace& trace) {
  FileSetBuilder now(trace.registry.hashes(), trace.job.folder);
  for (const FileSet::File& file : part.files.files) now.AddRead(file.path);
  for (const std::string& path : part.files.absent) now.AddAbsent(path);
  for (const std::string& path : part.files.folders) now.AddRead(path);
  if (!part.files.IsCurrent(trace.job.folder, trace.registry.hashes()) ||
      !part.variables.IsCurrent(trace.registry.installation().variables)) {
    return false;
  }
  part.files = now.set();
  return true;
}

}  // namespace

StepReply RunOrReuse(Backend& backend, StepRequest request, Trace& trace) {
  // The work folder lasts only for a job whose result may be cached.
  const bool is_link = trace.job.sources.size() > 1 && !trace.job.goal.command;
  if (!is_link || backend.declaration().links || !request.work_dir_lasts ||
      request.work_dir.empty() || !request.policy->Get(option::kShortcuts)) {
    return backend.Run(request);
  }
  const std::string path = PathOf(backend, request, trace);
  KeptPart part;
  if (ReadWorkFile(path, part) && IsCurrent(part, trace)) {
    part.reply.status = KILN_STEP_DONE;
    part.reply.notes = {"reused what this part compiled to in an earlier link"};
    part.reply.shortcuts = {"reused part"};
  } else {
    part = {};
    FileSetBuilder files(trace.registry.hashes(), trace.job.folder);
    request.files = &files;
    request.variables = &part.variables;
    part.reply = backend.Run(request);
    if (trace.hooks.take_printed) part.reply.log += trace.hooks.take_printed();
    part.files = files.set();
    if (!files.IsSteady()) trace.uncacheable = kFileChanged;
    if (part.reply.status == KILN_STEP_DONE && part.reply.uncacheable.empty() &&
        trace.uncacheable.empty() && !trace.uses_the_clock(part.files)) {
      WriteWorkFile(path, Encode(part));
    }
    part.reply.notes.emplace_back("no reused part: no earlier link had it as it is now");
  }
  trace.files.Add(part.files);
  trace.variables.Add(part.variables);
  return std::move(part.reply);
}

}  // namespace kiln
