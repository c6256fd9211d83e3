#include "kiln/capi/kiln.h"

#include <cstring>
#include <exception>

#include "kiln/codegen/compiler.h"
#include "kiln/runtime/module.h"
#include "kiln/support/text.h"

struct kiln_error {
  kiln::Error value;
};
struct kiln_compiler {
  kiln::Compiler value;
};
struct kiln_artifact {
  kiln::Artifact value;
};
struct kiln_module {
  kiln::Module value;
};
struct kiln_kernel {
  kiln::Kernel value;
};

namespace kiln {
namespace {

// The barrier for exceptions. None of the `needed` pointers may be null.
template <class Body>
kiln_error* Call(const char* function, std::initializer_list<const void*> needed, Body body) {
  Status status;
  try {
    const bool is_complete = std::find(needed.begin(), needed.end(), nullptr) == needed.end();
    status = is_complete ? body() : Invalid("{} was given a null pointer", function);
  } catch (const std::exception& exception) {
    status = Error{ErrorCode::kSystem, exception.what()};
  }
  return status ? nullptr : new kiln_error{status.error()};
}

template <class Handle, class T>
Status Give(Result<T> result, Handle** handle) {
  *handle = nullptr;
  if (!result) return result.error();
  *handle = new Handle{std::move(*result)};
  return {};
}

Strings ListOf(const char* const* texts) {
  Strings list;
  while (texts != nullptr && *texts != nullptr) list.emplace_back(*texts++);
  return list;
}

Result<Options> OptionsOf(const char* const* texts) {
  Options options;
  for (const std::string& text : ListOf(texts)) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) return Invalid("an option is name=value, not '{}'", text);
    options.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  return options;
}

struct Request {
  static Result<Request> From(const kiln_request& raw) {
    if (raw.struct_size < offsetof(kiln_request, emit) + sizeof(raw.emit)) {
      return Invalid("kiln_request.struct_size is not set");
    }
    if (raw.data == nullptr) return Invalid("kiln_request.data is null");
    Request request = {
        Source::Detect({raw.data, raw.size}, raw.name != nullptr ? raw.name : "kernel")};
    request.source.name_expressions = ListOf(raw.name_expressions);
    KILN_TRY(request.target, Target::Parse(raw.target != nullptr ? raw.target : ""));
    KILN_TRY(request.call.options, OptionsOf(raw.options));
    KILN_TRY(request.call.emit, ParseEmit(raw.emit != nullptr ? raw.emit : ""));
    return request;
  }

  Source source;
  Target target;
  CompileOptions call;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
Dim3 SizeOf(const uint32_t (&size)[3]) {
  if (size[0] == 0 && size[1] == 0 && size[2] == 0) return kNotGiven;
  if (size[2] != 0) return {size[0], size[1], size[2]};
  return {size[0], std::max(size[1], 1U), 1};
}

}  // namespace
}  // namespace kiln

using kiln::Call;
using kiln::Give;
using kiln::Status;

int kiln_error_code(const kiln_error* error) {
  return error != nullptr ? static_cast<int>(error->value.code) : 0;
}

const char* kiln_error_message(const kiln_error* error) {
  return error != nullptr ? error->value.message.c_str() : "";
}

kiln_error* kiln_compiler_create(const char* const* options, kiln_compiler** compiler) {
  return Call(__func__, {compiler}, [&]() -> Status {
    KILN_TRY(kiln::Options parsed, kiln::OptionsOf(options));
    return Give(kiln::Compiler::Create({.options = std::move(parsed)}), compiler);
  });
}

kiln_error* kiln_compile(const kiln_compiler* compiler, const kiln_request* request,
                         kiln_artifact** artifact) {
  return Call(__func__, {compiler, request, artifact}, [&]() -> Status {
    KILN_TRY(const auto asked, kiln::Request::From(*request));
    return Give(compiler->value.Compile(asked.source, asked.target, asked.call), artifact);
  });
}

kiln_error* kiln_explain(const kiln_compiler* compiler, const kiln_request* request, char** text) {
  return Call(__func__, {compiler, request, text}, [&]() -> Status {
    KILN_TRY(const auto asked, kiln::Request::From(*request));
    KILN_TRY(const auto explanation,
             compiler->value.Explain({&asked.source, 1}, asked.target, asked.call));
    std::string all = explanation.ToString();
    for (const std::string& warning : explanation.warnings) all += "warning: " + warning + "\n";
    if (!explanation.status) all += "error: " + explanation.status.error().message + "\n";
    *text = strdup(all.c_str());
    return {};
  });
}

const char* kiln_artifact_image(const kiln_artifact* artifact, size_t* size) {
  if (size != nullptr) *size = artifact != nullptr ? artifact->value.image().size() : 0;
  return artifact != nullptr ? artifact->value.image().c_str() : nullptr;
}

const char* kiln_artifact_log(const kiln_artifact* artifact) {
  return artifact != nullptr ? artifact->value.log().c_str() : "";
}

const char* kiln_artifact_warning(const kiln_artifact* artifact, size_t index) {
  if (artifact == nullptr || index >= artifact->value.warnings().size()) return nullptr;
  return artifact->value.warnings()[index].c_str();
}

kiln_error* kiln_module_load(const kiln_artifact* artifact, kiln_module** module) {
  return Call(__func__, {artifact, module},
              [&] { return Give(kiln::Module::Load(artifact->value), module); });
}

kiln_error* kiln_module_load_bytes(const void* data, size_t size, kiln_module** module) {
  return Call(__func__, {data, module}, [&]() -> Status {
    KILN_TRY(auto bundle, kiln::Bundle::Parse({static_cast<const char*>(data), size}));
    return Give(kiln::Module::Load(std::move(bundle)), module);
  });
}

kiln_error* kiln_module_get_kernel(const kiln_module* module, const char* name,
                                   kiln_kernel** kernel) {
  return Call(__func__, {module, name, kernel},
              [&] { return Give(module->value.GetKernel(name), kernel); });
}

kiln_error* kiln_launch(const kiln_kernel* kernel, const kiln_launch_config* config,
                        const kiln_argument* arguments, size_t count) {
  const void* list = count > 0 ? static_cast<const void*>(arguments) : "";
  return Call(__func__, {kernel, config, list}, [&]() -> Status {
    if (config->struct_size < offsetof(kiln_launch_config, priority) + sizeof(void*)) {
      return kiln::Invalid("kiln_launch_config.struct_size is not set");
    }
    kiln::LaunchConfig launch = {.grid = kiln::SizeOf(config->grid),
                                 .block = kiln::SizeOf(config->block),
                                 .shared_bytes = config->shared_bytes,
                                 .stream = static_cast<kiln::Stream>(config->stream),
                                 .cluster = kiln::SizeOf(config->cluster),
                                 .cooperative = config->cooperative != 0,
                                 .programmatic = config->programmatic != 0};
    if (config->priority != nullptr) launch.priority = *config->priority;
    std::vector<kiln::Argument> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = {arguments[i].data, arguments[i].size};
    return kernel->value.LaunchArguments(launch, values);
  });
}

void kiln_error_free(kiln_error* error) { delete error; }
void kiln_compiler_free(kiln_compiler* compiler) { delete compiler; }
void kiln_artifact_free(kiln_artifact* artifact) { delete artifact; }
void kiln_module_free(kiln_module* module) { delete module; }
void kiln_kernel_free(kiln_kernel* kernel) { delete kernel; }
