#include "kiln/codegen/execute/reproducer.h"

#include "kiln/artifact/device_library.h"
#include "kiln/artifact/image.h"
#include "kiln/artifact/ptx.h"
#include "kiln/codegen/paths/path_map.h"

#include <algorithm>

namespace kiln {
namespace {

const char* ExtensionOf(const NamedBytes& file) {
  switch (file.format) {
    case Format::kCuda:
      return "cu";
    case Format::kPtx:
      return "ptx";
    case Format::kLtoIr:
      return "ltoir";
    case Format::kObject:
    case Format::kCubin:
      return "cubin";
    case Format::kLibrary:
      if (SniffLibrary(file.bytes) == LibraryKind::kFatbin) return "fatbin";
      return SniffLibrary(file.bytes) == LibraryKind::kArchive ? "a" : "o";
    default:
      return SniffFormat(file.bytes) == Format::kIr ? "bc" : "ll";
  }
}

Status WriteNumbered(const std::string& prefix, const std::vector<NamedBytes>& files) {
  for (size_t i = 0; i < files.size(); ++i) {
    KILN_TRY(WriteFile(Fmt("{}{}.{}", prefix, i + 1, ExtensionOf(files[i])), files[i].bytes));
  }
  return {};
}

// The name may have folders, but stays inside `folder`.
Status WriteNamed(const std::string& folder, std::string_view name, std::string_view bytes) {
  const std::string path = Fmt("{}/{}", folder, ReplaceAll(name, "..", "__"));
  KILN_TRY(MakeFolders(FolderOf(path)));
  return WriteFile(path, bytes);
}

}  // namespace

Status PointLinesAtCopies(Source& source, const Job& job) {
  const auto point = [&](const std::string& name, std::string& text,
                         std::string_view ending) -> Status {
    const Result<std::string> on_disk = ReadFile(JoinPath(job.folder, name));
    if (on_disk && PtxText(*on_disk) == text && !IsRandomName(NameOf(name))) return {};
    std::string plain = NameOf(name);
    std::ranges::replace_if(plain, [](char c) { return !IsWordCharacter(c) && c != '.'; }, '_');
    if (!Contains(plain, ".")) plain += ending;
    const std::string folder = JoinPath(job.folder, job.dump_folder);
    const std::string copy = Fmt("sources/{}-{}", Hash(text).Hex().substr(0, 8), plain);
    KILN_TRY(WriteNamed(folder, copy, text));
    const std::string path = RealPath(JoinPath(folder, ReplaceAll(copy, "..", "__")));
    text.insert(0,
                Fmt("#line 1 \"{}\"\n", ReplaceAll(ReplaceAll(path, "\\", "\\\\"), "\"", "\\\"")));
    return {};
  };
  for (Source::Header& header : source.headers) KILN_TRY(point(header.name, header.text, ".h"));
  return point(source.name, source.bytes, ".cu");
}

void Reproducer::Check(const Status& status) {
  if (status_) status_ = status;
}

Status Reproducer::Begin(Trace& trace, const std::string& backend, StepRequest& request) {
  if (trace.job.dump_folder.empty()) return {};
  prefix_ = Fmt("{}/{}-{}", trace.job.dump_folder, ++trace.dumped_steps, backend);
  KILN_TRY(MakeFolders(trace.job.dump_folder));
  KILN_TRY(WriteNumbered(prefix_ + "-input", request.inputs));
  for (const NamedBytes& header : request.headers) {
    KILN_TRY(WriteNamed(prefix_ + "-headers", header.name, header.bytes));
  }
  request.on_flag = [this](const Strings& flags) {
    Check(WriteFile(prefix_ + ".flags", ShellJoin(flags) + "\n"));
  };
  request.on_dump = [this](std::string_view name, std::string_view text) {
    Check(WriteNamed(prefix_ + "-call", name, text));
  };
  const std::string policy = request.policy->ToText(trace.registry.options());
  return WriteFile(prefix_ + ".policy", Fmt("arch = {}\n{}", request.arch, policy));
}

Status Reproducer::End(const std::string& log, const std::vector<NamedBytes>& outputs) {
  if (prefix_.empty()) return {};
  Check(WriteFile(prefix_ + ".log", log));
  Check(WriteNumbered(prefix_ + "-output", outputs));
  return status_;
}

}  // namespace kiln
