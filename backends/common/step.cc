#include "kiln/backends/common/step.h"

#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

template <class ItemAt>
Strings Collect(ItemAt item_at) {
  Strings items;
  while (const char* item = item_at(items.size())) items.emplace_back(item);
  return items;
}

}  // namespace

Strings Step::name_expressions() const {
  return {raw_->name_expressions, raw_->name_expressions + raw_->name_expression_count};
}

Strings Step::Texts(OptionName key) const {
  return Collect([&](size_t i) { return raw_->option(raw_, key.name, i); });
}

void Step::Ignore(OptionName key, std::string_view item, std::string_view reason) const {
  Report(KILN_REPORT_IGNORED, Fmt("{}\n{}\n{}", key.name, ReplaceAll(item, "\n", " "), reason));
}

Strings Step::Tools(const char* name) const {
  return Collect([&](size_t i) { return raw_->tool(raw_, name, i); });
}

StepResult<std::string> Step::Tool(const char* name) const {
  if (const char* path = raw_->tool(raw_, name, 0)) return std::string(path);
  return Decline("{} is not installed (looked in {}); set CUDA_HOME or the option toolkit", name,
                 Join(Tools("searched"), ", "));
}

Environment Step::Variables(std::initializer_list<const char*> names) const {
  Environment environment;
  for (const char* name : names) {
    if (const char* value = raw_->get_variable(raw_, name)) environment.emplace(name, value);
  }
  return environment;
}

Result<std::string> Step::TempDir() const {
  if (const char* path = raw_->temp_dir(raw_)) return std::string(path);
  return Error{ErrorCode::kSystem, "cannot make a temporary folder; set TMPDIR to a writable one"};
}

Strings Step::command() const {
  Strings words;
  for (const char* const* word = raw_->command; *word != nullptr; ++word) words.emplace_back(*word);
  return words;
}

Environment Step::command_variables() const {
  Environment environment;
  for (const char* const* entry = raw_->command_variables; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    environment.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  return environment;
}

Result<std::string> Step::WorkerDir() const {
  KILN_TRY(const std::string temp, TempDir());
  const std::string folder = Fmt("{}/worker-{}", FolderOf(temp), ProcessId());
  KILN_TRY(MakeFolders(folder, 0700));
  return folder;
}

void Step::ReportFlags(const Strings& flags) const {
  for (const std::string& flag : flags) Report(KILN_REPORT_FLAG, flag);
}

}  // namespace kiln
