#include "kiln/codegen/log/request_log.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

void VisitKernel(auto& kernel, auto visit) {
  visit("name", kernel.name);
  visit("cpp_name", kernel.cpp_name);
  visit("digest", kernel.digest);
  visit("registers", kernel.registers);
  visit("local_bytes", kernel.local_bytes);
  visit("spills", kernel.spills);
  visit("rules", kernel.rules);
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the JSON library finds these by their arguments.
void to_json(Json& object, const NamedKernel& kernel) {
  VisitKernel(kernel, [&](const char* name, const auto& field) { object[name] = field; });
}

void from_json(const Json& object, NamedKernel& kernel) {
  VisitKernel(kernel, [&](const char* name, auto& field) { field = object.value(name, field); });
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

void VisitFields(auto& line, auto visit) {
  visit("name", line.name);
  visit("ok", line.ok);
  visit("cache", line.cache);
  visit("route", line.route);
  visit("start", line.start);
  visit("seconds", line.seconds);
  visit("pid", line.pid);
  visit("thread", line.thread);
  visit("arch", line.arch);
  visit("input", line.input);
  visit("warnings", line.warnings);
  visit("no_effect", line.no_effect);
  visit("shortcuts", line.shortcuts);
  visit("saved_seconds", line.saved_seconds);
  visit("error", line.error);
  visit("bypass", line.bypass);
  visit("miss_reason", line.miss_reason);
  visit("kernels", line.kernels);
}

std::optional<LogLine> ParseLine(std::string_view text) {
  LogLine line;
  try {
    const Json object = Json::parse(text);
    if (!object.contains("name") || !object.contains("seconds")) return std::nullopt;
    VisitFields(line, [&](const char* name, auto& field) {
      if (!object.contains(name) || object[name].is_null()) return;
      if constexpr (requires { field.emplace(); }) {
        object[name].get_to(field.emplace());
      } else {
        object[name].get_to(field);
      }
    });
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return line;
}

}  // namespace

std::string NamedKernel::FolderName() const {
  constexpr size_t kLongest = 100;
  std::string plain = ReadableName().substr(0, kLongest);
  std::ranges::replace_if(plain, std::not_fn(IsWordCharacter), '_');
  return plain + "@" + digest;
}

void LogLine::EndAfter(double elapsed_seconds) {
  seconds = elapsed_seconds;
  start =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count() -
      seconds;
  pid = ProcessId();
  thread = syscall(SYS_gettid);
}

Status AppendToLog(const std::string& path, const LogLine& line) {
  Json object;
  VisitFields(line, [&](const char* name, const auto& field) {
    if constexpr (requires { field.has_value(); }) {
      object[name] = field ? Json(*field) : Json();
    } else {
      object[name] = field;
    }
  });
  const std::string text = object.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  std::ignore = MakeFolders(FolderOf(path));
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return SystemError("open", path);
  // A write past the limit would end the host by SIGXFSZ.
  if (Stat(file.get()).value_or(FileStatus()).stamp.size + text.size() > FileSizeLimit()) {
    return Fail(ErrorCode::kLimit, "{} has reached the limit of ulimit -f", path);
  }
  return WriteAll(file.get(), text, path);
}

Result<RequestLog> ReadLog(const std::string& path) {
  KILN_TRY(const std::string text, ReadFile(path));
  RequestLog log;
  size_t number = 0;
  for (const std::string_view row : Lines(text)) {
    ++number;
    if (Trim(row).empty()) continue;
    if (std::optional<LogLine> line = ParseLine(row)) {
      log.lines.push_back(std::move(*line));
    } else {
      log.unreadable.push_back(number);
    }
  }
  return log;
}

}  // namespace kiln
