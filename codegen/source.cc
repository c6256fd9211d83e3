#include "kiln/codegen/source.h"

#include <filesystem>

#include "kiln/artifact/image.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

bool LooksLikeIr(std::string_view text) {
  text = Trim(WithoutBom(text));
  while (text.starts_with(';') && !text.starts_with("; ModuleID")) {
    text = Trim(text.substr(std::min(text.find('\n'), text.size())));
  }
  for (const char* start : {"; ModuleID", "target datalayout", "target triple", "source_filename",
                            "define ", "declare ", "@", "%", "!"}) {
    if (text.starts_with(start)) return true;
  }
  return false;
}

Format ByExtension(std::string_view name, std::string_view bytes) {
  const std::string extension = Lower(std::filesystem::path(name).extension().native());
  if (IsOneOf(extension, ".ll .bc .nvvm .llir")) return Format::kIr;
  if (extension == ".ptx") return Format::kPtx;
  if (IsOneOf(extension, ".fatbin .a")) return Format::kLibrary;
  if (extension == ".ltoir") return Format::kLtoIr;
  if (IsOneOf(extension, ".cubin .o")) return Format::kObject;
  return LooksLikeIr(bytes) ? Format::kIr : Format::kCuda;
}

}  // namespace

Source Source::Detect(std::string bytes, std::string name) {
  const Format format = SniffFormat(bytes).value_or(ByExtension(name, bytes));
  return {format, std::move(name), std::move(bytes), {}, {}};
}

Result<Source> Source::FromFile(const std::string& path, uint64_t size_limit) {
  KILN_TRY(std::string bytes, ReadFile(path, size_limit));
  return Detect(std::move(bytes), path);
}

}  // namespace kiln
