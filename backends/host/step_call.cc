#include "kiln/backends/host/step_call.h"

#include <cstring>
#include <list>

#include "kiln/support/process.h"

namespace kiln {
namespace {

class Files {
 public:
  explicit Files(const std::vector<NamedBytes>& files) {
    files_.reserve(files.size());
    for (const NamedBytes& file : files) {
      files_.push_back({sizeof(kiln_file), static_cast<uint32_t>(file.format), file.name.c_str(),
                        file.bytes.c_str(), file.bytes.size()});
      pointers_.push_back(&files_.back());
    }
  }
  const kiln_file* const* data() const { return pointers_.data(); }

 private:
  std::vector<kiln_file> files_;
  std::vector<const kiln_file*> pointers_;
};

struct StepState : kiln_step {
  const Installation& installation;
  const StepRequest& request;
  StepReply reply;
  std::string temp;
  std::list<std::string> programs;
};

StepState& CallOf(kiln_step* step) { return *static_cast<StepState*>(step); }

const char* ItemAt(const Strings& items, size_t index) {
  return index < items.size() ? items[index].c_str() : nullptr;
}

const char* OptionAt(kiln_step* step, const char* name, size_t index) {
  const Policy* policy = CallOf(step).request.policy;
  return policy != nullptr ? ItemAt(policy->List(name), index) : nullptr;
}

int OptionIsSet(kiln_step* step, const char* name) {
  const Policy* policy = CallOf(step).request.policy;
  return static_cast<int>(policy != nullptr && policy->IsSet(name));
}

const char* ToolAt(kiln_step* step, const char* name, size_t index) {
  return ItemAt(CallOf(step).installation.toolkit.Paths(name), index);
}

const char* VariableAt(kiln_step* step, size_t index) {
  CallOf(step).request.variables->AddAll(CallOf(step).installation.variables);
  return ItemAt(CallOf(step).installation.variables, index);
}

const char* GetVariable(kiln_step* step, const char* name) {
  CallOf(step).request.variables->Add(name, CallOf(step).installation.variables);
  return FindVariable(CallOf(step).installation.variables, name);
}

const char* FindProgramOnPath(kiln_step* step, const char* name) {
  StepState& call = CallOf(step);
  call.request.variables->AddProgram(name, call.installation.variables);
  const char* path = FindVariable(call.installation.variables, "PATH");
  return call.programs.emplace_back(FindProgram(name, path != nullptr ? path : "")).c_str();
}

void ReportOpenFile(kiln_step* step, const char* path, int descriptor) {
  CallOf(step).request.files->AddRead(path, descriptor);
}

const char* TempDir(kiln_step* step) {
  StepState& call = CallOf(step);
  if (call.temp.empty()) call.temp = TemporaryName(call.installation.temp_root + "/step");
  return MakeFolders(call.temp, 0700) ? call.temp.c_str() : nullptr;
}

Strings* ListFor(StepReply& reply, uint32_t kind) {
  switch (kind) {
    case KILN_REPORT_HONOURED:
      return &reply.honoured;
    case KILN_REPORT_IGNORED:
      return &reply.ignored;
    case KILN_REPORT_APPROXIMATION:
      return &reply.approximations;
    case KILN_REPORT_WARNING:
      return &reply.warnings;
    case KILN_REPORT_FLAG:
      return &reply.flags;
    case KILN_REPORT_NOTE:
      return &reply.notes;
    case KILN_REPORT_LOWERED_NAME:
      return &reply.lowered_names;
    case KILN_REPORT_KERNEL:
      return &reply.kernels;
    case KILN_REPORT_ARCH:
      return &reply.archs;
    case KILN_REPORT_RENAMED:
      return &reply.renamed;
    case KILN_REPORT_SHORTCUT_TAKEN:
      return &reply.shortcuts;
    case KILN_REPORT_SIGNATURE:
      return &reply.signatures;
    case KILN_REPORT_INCLUDED:
      return &reply.included;
    default:
      return nullptr;  // A later version's kind.
  }
}

void Report(kiln_step* step, uint32_t kind, const char* text) {
  StepState& call = CallOf(step);
  if (text == nullptr) return;
  if (kind == KILN_REPORT_LOG) {
    call.reply.log += text;
  } else if (kind == KILN_REPORT_PTX_OF_CUBIN) {
    call.reply.ptx_of_cubin = text;
  } else if (kind == KILN_REPORT_UNCACHEABLE) {
    call.reply.uncacheable = *text != '\0' ? text : "the backend says so";
  } else if (kind == KILN_REPORT_DOUBT) {
    call.reply.doubt = *text != '\0' ? text : "another backend may take it";
  } else if (kind == KILN_REPORT_WORK_FILE) {
    if (call.request.on_work_file) call.request.on_work_file();
  } else if (kind == KILN_REPORT_SHORTCUT) {
    if (call.request.on_shortcut) call.request.on_shortcut();
  } else if (kind == KILN_REPORT_DUMP) {
    const char* end = std::strchr(text, '\n');
    if (call.request.on_dump && end != nullptr) call.request.on_dump({text, end}, end + 1);
  } else if (kind == KILN_REPORT_WORKER_SPOILED) {
    call.reply.spoiled_worker = true;
  } else if (kind == KILN_REPORT_READ) {
    call.request.files->AddRead(text);
  } else if (kind == KILN_REPORT_ABSENT) {
    call.request.files->AddAbsent(text);
  } else if (Strings* list = ListFor(call.reply, kind)) {
    list->emplace_back(text);
    if (kind == KILN_REPORT_FLAG && call.request.on_flag) call.request.on_flag(*list);
  }
}

void AddOutput(kiln_step* step, const char* data, size_t size) {
  CallOf(step).reply.outputs.emplace_back(data != nullptr ? std::string_view(data, size) : "");
}

}  // namespace

StepReply CallStep(const Installation& installation, const StepRequest& request,
                   const std::function<int(kiln_step*)>& call) {
  const Files inputs(request.inputs);
  const Files headers(request.headers);
  const std::vector<const char*> expressions = Pointers(request.name_expressions);
  std::vector<const char*> command = Pointers(request.command);
  std::vector<const char*> command_variables = Pointers(request.command_variables);
  command.push_back(nullptr);
  command_variables.push_back(nullptr);
  const kiln_step step = {
      .struct_size = sizeof(kiln_step),
      .inputs = inputs.data(),
      .input_count = request.inputs.size(),
      .headers = headers.data(),
      .header_count = request.headers.size(),
      .name_expressions = expressions.data(),
      .name_expression_count = expressions.size(),
      .arch = request.arch.c_str(),
      .output_format = static_cast<uint32_t>(request.output),
      .is_part = static_cast<int>(request.is_part),
      .work_dir = request.work_dir.empty() ? nullptr : request.work_dir.c_str(),
      .work_dir_lasts = static_cast<int>(request.work_dir_lasts),
      .may_wait = static_cast<int>(request.may_wait),
      .fingerprint = installation.fingerprint.c_str(),
      .option = OptionAt,
      .option_is_set = OptionIsSet,
      .tool = ToolAt,
      .variable = VariableAt,
      .temp_dir = TempDir,
      .report = Report,
      .add_output = AddOutput,
      .get_variable = GetVariable,
      .report_open_file = ReportOpenFile,
      .is_isolated = static_cast<int>(installation.is_isolated),
      .command = command.data(),
      .command_variables = command_variables.data(),
      .find_program = FindProgramOnPath,
      .wants_ptx = static_cast<int>(request.wants_ptx),
  };
  StepState state = {step, installation, request, {}, {}, {}};
  const int status = call(&state);
  const bool is_known = status >= KILN_STEP_DONE && status <= KILN_STEP_BAD_OPTION;
  state.reply.status = is_known ? static_cast<kiln_step_status>(status) : KILN_STEP_FAILED;
  if (!state.temp.empty()) RemoveTree(state.temp);
  return std::move(state.reply);
}

}  // namespace kiln
