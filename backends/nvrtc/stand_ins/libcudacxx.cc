#include "kiln/backends/nvrtc/stand_ins/libcudacxx.h"

#include <array>
#include <map>
#include <set>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kUpToFp8 = "cuda_fp16.h cuda_bf16.h cuda_fp8.h";
constexpr std::string_view kUpToFp4 = "cuda_fp16.h cuda_bf16.h cuda_fp8.h cuda_fp6.h cuda_fp4.h";

// docs/shortcuts.md says how to add a release.
constexpr auto kReleases = std::to_array<LibcudacxxRelease>({
    {"af63830984d053bcf40d5b33f5c965bb", kUpToFp8, true},  // CUDA 12.9
    {"8b0eab40ef4fc641d8618823efc6efca", kUpToFp4, true},  // CUDA 13.0
    {"401a6b562a9d536d2c6e17227d001ecc", kUpToFp4},        // CUDA 13.1
    {"a0905dfedee7ffd2df4c950a391efd94", kUpToFp4},        // CUDA 13.2
    {"be93ed0b3da0121ba09d8f4ec8debf97", kUpToFp4},        // CUDA 13.3
    {"9f507370af0e68d2988b822e042bfa89", ""},              // CUDA 13.4
    {"468debb3bdadac7ef26d4113956cf10b", ""},              // CUDA 13.5
});

Strings IncludesOf(std::string_view text) {
  constexpr std::string_view kStart = "include ";
  Strings names;
  for (size_t at = 0; (at = text.find(kStart)) != std::string_view::npos;) {
    text.remove_prefix(at + kStart.size());
    if (!text.starts_with('<') && !text.starts_with('"')) continue;
    const std::string_view name = text.substr(1, text.find_first_of(">\"", 1) - 1);
    if (MatchesAny(name, "cuda/* nv/* cuda_fp* cuda_bf*")) names.emplace_back(name);
  }
  return names;
}

// In the releases that Kiln knows, each is the first line of a constructor that takes a double4.
std::string DeprecatedLines(const std::string& path, std::string_view text) {
  std::string structs;
  const std::vector<std::string_view> lines = Lines(text);
  for (size_t i = 1; i < lines.size(); ++i) {
    if (Trim(lines[i - 1]) != "__NV_SILENCE_DEPRECATION_BEGIN") continue;
    const Strings words = Split(lines[i], " (");  // explicit, a macro, and the struct's name.
    if (words.size() < 3) continue;
    structs +=
        Fmt("#define {0} __device__\nstruct {1} {{\n#line {2} \"{3}\"\n{4}}} }};\n#undef {0}\n",
            words[1], words[2], i + 1, path, lines[i]);
  }
  return structs;
}

}  // namespace

Libcudacxx Libcudacxx::Read(const Strings& include_folders, FileHashes& hashes) {
  Libcudacxx library = {.include_folders = include_folders};
  FileSetBuilder files(hashes);
  Hasher hasher;
  Strings waiting = {"cuda/std/cstdint", "cuda/std/limits", "cuda/std/type_traits"};
  std::set<std::string> seen;
  std::map<std::string, std::string> deprecated;
  while (!waiting.empty()) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(name).second) continue;
    for (const std::string& folder : include_folders) {
      const std::string path = JoinPath(folder, name);
      const Result<std::string> text = ReadFile(path);
      if (!text) {
        files.AddAbsent(path);
        continue;
      }
      files.AddRead(path);
      hasher.Add(name).Add(*text);
      library.text += *text;
      if (name.ends_with(".hpp")) deprecated[name] = DeprecatedLines(path, *text);
      Append(waiting, IncludesOf(*text));
      break;
    }
  }
  library.files = files.set();
  library.digest = hasher.digest();
  for (const LibcudacxxRelease& release : kReleases) {
    if (release.digest == library.digest.Hex()) library.release = release;
  }
  for (const std::string& header :
       Split(library.release ? library.release->float_headers : "", " ")) {
    library.deprecated_lines += deprecated[header + "pp"];
  }
  return library;
}

}  // namespace kiln::nvrtc
