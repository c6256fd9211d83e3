// The C API's errors, compiles and links.
#include <cstring>

#include "kiln/capi/handles.h"

namespace kiln {
namespace {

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

// Several requests of one call. The first one's target and `emit` hold for all.
struct Requests {
  static Result<Requests> From(const kiln_request* const* raw, size_t count) {
    if (count == 0 || std::find(raw, raw + count, nullptr) != raw + count) {
      return Invalid("the list of requests is empty or holds a null pointer");
    }
    Requests requests;
    const auto agrees = [](const char* own, const char* first) {
      return own == nullptr || std::string_view(own) == (first != nullptr ? first : "");
    };
    for (size_t i = 0; i < count; ++i) {
      KILN_TRY(Request request, Request::From(*raw[i]));
      if (!agrees(raw[i]->target, raw[0]->target) || !agrees(raw[i]->emit, raw[0]->emit)) {
        return Invalid("request {} has another target or emit than the first, whose hold for all",
                       i);
      }
      if (i == 0) requests.target = request.target;
      if (i == 0) requests.call.emit = request.call.emit;
      requests.items.push_back({std::move(request.source), std::move(request.call.options)});
    }
    return requests;
  }

  // For a call that has one policy. It takes the first request's options.
  Result<std::vector<Source>> Together() {
    std::vector<Source> sources;
    call.options = items[0].options;
    for (BatchItem& item : items) {
      const auto same = [](const Option& a, const Option& b) {
        return a.name == b.name && a.values == b.values;
      };
      if (!item.options.empty() && !std::ranges::equal(item.options, call.options, same)) {
        return Invalid("request {} has other options than the first, whose hold for all",
                       sources.size());
      }
      sources.push_back(std::move(item.source));
    }
    return sources;
  }

  std::vector<BatchItem> items;
  Target target;
  CompileOptions call;
};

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

kiln_error* kiln_check_rules(char** warnings) {
  return Call(__func__, {warnings}, [&]() -> Status {
    *warnings = nullptr;
    KILN_TRY(const auto unmatched, kiln::CheckRules());
    std::string all;
    for (const std::string& warning : unmatched) all += warning + "\n";
    *warnings = strdup(all.c_str());
    return {};
  });
}

kiln_error* kiln_compile_batch(const kiln_compiler* compiler, const kiln_request* const* requests,
                               size_t count, kiln_artifact** artifacts, kiln_error** errors) {
  if (count == 0) return nullptr;
  return Call(__func__, {compiler, requests, artifacts, errors}, [&]() -> Status {
    std::fill_n(artifacts, count, nullptr);
    std::fill_n(errors, count, nullptr);
    KILN_TRY(const auto asked, kiln::Requests::From(requests, count));
    auto results = compiler->value.CompileBatch(asked.items, asked.target, asked.call);
    for (size_t i = 0; i < count; ++i) {
      const Status status = Give(std::move(results[i]), &artifacts[i]);
      if (!status) errors[i] = new kiln_error{status.error()};
    }
    return {};
  });
}

kiln_error* kiln_link(const kiln_compiler* compiler, const kiln_request* const* requests,
                      size_t count, kiln_artifact** artifact) {
  return Call(__func__, {compiler, requests, artifact}, [&]() -> Status {
    KILN_TRY(auto asked, kiln::Requests::From(requests, count));
    KILN_TRY(const auto sources, asked.Together());
    return Give(compiler->value.Link(sources, asked.target, asked.call), artifact);
  });
}

kiln_error* kiln_compile_bundle(const kiln_compiler* compiler, const kiln_request* const* requests,
                                size_t count, const char* const* archs, kiln_bundle** bundle) {
  return Call(__func__, {compiler, requests, bundle}, [&]() -> Status {
    KILN_TRY(auto asked, kiln::Requests::From(requests, count));
    KILN_TRY(const auto sources, asked.Together());
    return kiln::GiveBundle(
        compiler->value.CompileModules(sources, kiln::ListOf(archs), asked.target, asked.call),
        bundle);
  });
}

void kiln_error_free(kiln_error* error) { delete error; }
void kiln_compiler_free(kiln_compiler* compiler) { delete compiler; }
