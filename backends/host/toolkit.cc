#include "kiln/backends/host/toolkit.h"

#include <elf.h>

#include <algorithm>

#include "kiln/artifact/byte_view.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// Children whose names start with `prefix`, the highest version first.
Strings Children(const std::string& folder, std::string_view prefix) {
  const auto version = [](const std::string& name) {
    std::vector<int64_t> numbers;
    for (const std::string& digits : Split(name, "abcdefghijklmnopqrstuvwxyzJL_-.")) {
      numbers.push_back(ParseInteger(digits).value_or(0));
    }
    return numbers;
  };
  Strings names = ListFolder(folder);
  std::erase_if(names, [&](const std::string& name) { return !name.starts_with(prefix); });
  std::stable_sort(names.begin(), names.end(),
                   [&](const auto& a, const auto& b) { return version(a) > version(b); });
  for (std::string& name : names) name = JoinPath(folder, name);
  return names;
}

// The prefixes of each toolkit among NVIDIA's wheels, the newest first. The wheels of CUDA 13 share
// one prefix, and those of CUDA 12 have one each.
std::vector<Strings> WheelPrefixes(const std::string& nvidia) {
  std::vector<Strings> toolkits;
  for (const std::string& prefix : Children(nvidia, "cu1")) {
    if (!Children(prefix + "/lib", "libnvrtc.so").empty()) toolkits.push_back({prefix});
  }
  Strings& prefixes = toolkits.emplace_back();
  for (const char* name : {"cuda_nvrtc", "cuda_nvcc", "nvjitlink", "cuda_runtime", "cuda_cccl"}) {
    if (IsFolder(JoinPath(nvidia, name))) prefixes.push_back(JoinPath(nvidia, name));
  }
  return toolkits;
}

Toolkit Inspect(const std::string& root, const Strings& prefixes) {
  Toolkit toolkit;
  const auto add = [&](const char* name, const std::string& path) {
    if (toolkit.Paths(name).empty() && IsFile(path)) toolkit.parts.push_back({name, {path}});
  };
  Strings includes;
  for (const std::string& prefix : prefixes) {
    for (const char* folder :
         {"lib64", "lib", "nvvm/lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}) {
      const auto add_library = [&](const char* name, const std::string& path, const char* stem) {
        if (NameOf(path).starts_with(stem)) add(name, path);
      };
      for (const std::string& path : Children(JoinPath(prefix, folder), "libnv")) {
        add_library("nvrtc", path, "libnvrtc.so");
        add_library("nvrtc_builtins", path, "libnvrtc-builtins.so");
        add_library("nvvm", path, "libnvvm.so");
        add_library("nvjitlink", path, "libnvJitLink.so");
      }
      add("cudadevrt", JoinPath(prefix, folder) + "/libcudadevrt.a");
    }
    add("libdevice", prefix + "/nvvm/libdevice/libdevice.10.bc");
    add("libdevice", prefix + "/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc");
    add("ptxas", prefix + "/bin/ptxas");
    add("nvcc", prefix + "/bin/nvcc");
    Strings homes = {prefix};
    Append(homes, Children(prefix + "/targets", ""));  // conda keeps the headers only there.
    for (const std::string& home : homes) {
      const std::string folder = home + "/include";
      if (!IsFile(folder + "/cuda_fp16.h") && !IsFolder(folder + "/cuda/std") &&
          !IsFolder(folder + "/crt") && !IsFolder(folder + "/cccl")) {
        continue;
      }
      includes.push_back(folder);
      if (IsFolder(folder + "/cccl")) includes.push_back(folder + "/cccl");
      break;
    }
  }
  // A folder with the runtime's library alone has no compiler.
  if (toolkit.parts.size() == toolkit.Paths("cudadevrt").size()) return {};
  toolkit.root = root;
  toolkit.parts.push_back({"include", includes});
  return toolkit;
}

// `place` is a toolkit, a Python or conda prefix, a site-packages folder, or the wheels' own.
std::vector<Toolkit> ToolkitsIn(const std::string& place) {
  if (!IsFolder(place)) return {};
  if (Toolkit toolkit = Inspect(place, {place}); !toolkit.root.empty()) return {std::move(toolkit)};
  Strings folders = {place, place + "/nvidia"};
  for (const std::string& python : Children(place + "/lib", "python3")) {
    Append(folders, {python + "/site-packages/nvidia", python + "/dist-packages/nvidia"});
  }
  std::vector<Toolkit> toolkits;
  for (const std::string& folder : folders) {
    for (const Strings& prefixes : WheelPrefixes(folder)) {
      Toolkit toolkit = Inspect(folder, prefixes);
      if (!toolkit.root.empty()) toolkits.push_back(std::move(toolkit));
    }
  }
  return toolkits;
}

enum class Completeness : uint8_t { kWithoutNvrtc, kWithoutLibcudacxx, kComplete };

Completeness CompletenessOf(const Toolkit& toolkit) {
  if (toolkit.Paths("nvrtc").empty()) return Completeness::kWithoutNvrtc;
  const bool has_libcudacxx =
      std::ranges::any_of(toolkit.Paths("include"),
                          [](const std::string& path) { return IsFolder(path + "/cuda/std"); });
  return has_libcudacxx ? Completeness::kComplete : Completeness::kWithoutLibcudacxx;
}

// The first of the most complete, among those with NVRTC whose cubins the driver loads if there are
// any. `toolkits` is not empty.
Toolkit Choose(std::vector<Toolkit> toolkits, const Toolkit::DriverVersion& driver_version) {
  std::ranges::stable_sort(toolkits, std::greater(), CompletenessOf);
  const auto is_older = [&](const Toolkit& toolkit) {
    return !toolkit.Paths("nvrtc").empty() &&
           toolkit.Version() / 1000 < toolkits[0].Version() / 1000;
  };
  // Loading the driver takes milliseconds, so it is asked only where there is a choice.
  const int driver = std::ranges::any_of(toolkits, is_older) ? driver_version() : 0;
  for (Toolkit& toolkit : toolkits) {
    const bool has_nvrtc = !toolkit.Paths("nvrtc").empty();
    if (has_nvrtc && DriverLoads(driver, toolkit.Version())) return std::move(toolkit);
  }
  return std::move(toolkits[0]);
}

// The prefix of the first such program on PATH.
std::string PrefixOf(const Environment& environment, std::string_view program, bool follow_links) {
  for (const std::string& folder : Split(Variable(environment, "PATH"), ":")) {
    const std::string path = JoinPath(folder, program);
    if (path.starts_with('/') && IsFile(path)) {
      return FolderOf(FolderOf(follow_links ? RealPath(path) : path));
    }
  }
  return "";
}

Strings UsualPlaces(const Environment& environment, const Strings& hints) {
  Strings places = {PrefixOf(environment, "nvcc", true), "/usr/local/cuda"};
  Append(places, Children("/usr/local", "cuda-"));
  places.emplace_back("/opt/cuda");
  Append(places, hints);
  const std::string home = Variable(environment, "HOME");
  Append(places, {Variable(environment, "VIRTUAL_ENV"), PrefixOf(environment, "python3", false),
                  home.empty() ? "" : home + "/.local", "/usr/local",
                  Variable(environment, "CONDA_PREFIX"), "/usr"});
  return places;
}

// The note that holds an ELF file's build id, or nothing. patchelf may have moved it to the end.
std::string BuildIdNote(const std::string& path, std::string_view head) {
  using std::string_view_literals::operator""sv;
  const auto header = ReadAt<Elf64_Ehdr>(head, 0);
  for (size_t i = 0; header && head.starts_with(ELFMAG) && i < header->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(head, header->e_phoff + (i * sizeof(Elf64_Phdr)));
    if (!segment || segment->p_type != PT_NOTE || segment->p_filesz > head.size()) continue;
    const Result<std::string> note = ReadPart(path, segment->p_offset, segment->p_filesz);
    if (note && Contains(*note, "\3\0\0\0GNU\0"sv)) return *note;
  }
  return "";
}

void AddFile(Hasher& hasher, const std::string& path) {
  constexpr size_t kSample = 4096;
  constexpr uint64_t kSmall = 1 << 20;
  const auto status = Stat(path);
  const Result<std::string> head = ReadPart(path, 0, kSample);
  if (!status || !head) {
    hasher.Add("absent");
    return;
  }
  const uint64_t size = status->stamp.size;
  hasher.Add(size).Add(*head);
  if (const std::string note = BuildIdNote(path, *head); !note.empty()) {
    hasher.Add(note);  // The linker has hashed the rest.
    return;
  }
  if (size <= kSmall) {
    if (const Result<Digest> whole = HashFile(path)) hasher.Add(*whole);
    return;
  }
  for (uint64_t part = 1; part <= 8; ++part) {
    const Result<std::string> sample = ReadPart(path, (size - kSample) / 8 * part, kSample);
    if (sample) hasher.Add(*sample);
  }
}

}  // namespace

Toolkit Toolkit::Find(const std::string& named, const Environment& environment,
                      const Strings& hints, const DriverVersion& driver_version) {
  std::vector<Toolkit> found;
  Strings searched, empty_homes;
  const auto search = [&](const std::string& place) {
    if (place.empty() || Contains(searched, place)) return;
    searched.push_back(place);
    std::ranges::move(ToolkitsIn(JoinPath(CurrentFolder(), place)), std::back_inserter(found));
  };
  search(named);
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string home = Variable(environment, name);
    if (!named.empty() || !found.empty() || home.empty()) continue;
    search(home);
    if (found.empty()) empty_homes.emplace_back(name);
  }
  if (named.empty() && found.empty()) {
    const auto suits_every_driver = [](const Toolkit& toolkit) {
      return DriverLoads(kOldestDriver, toolkit.Version()) &&
             CompletenessOf(toolkit) == Completeness::kComplete;
    };
    for (const std::string& place : UsualPlaces(environment, hints)) {
      search(place);
      if (std::ranges::any_of(found, suits_every_driver)) break;
    }
  }
  Toolkit best = found.empty() ? Toolkit() : Choose(std::move(found), driver_version);
  best.empty_homes = std::move(empty_homes);
  best.parts.push_back({"searched", searched});
  return best;
}

Toolkit Toolkit::Around(const std::string& part, const std::string& path) {
  // As far up as from targets/x86_64-linux/lib/libnvrtc.so.
  constexpr int kMostLevels = 4;
  const std::string file = RealPath(path);
  Toolkit best;
  std::string place = FolderOf(file);
  for (int level = 1; level < kMostLevels && place.size() > 1; ++level) {
    place = FolderOf(place);
    for (Toolkit& toolkit : ToolkitsIn(place)) {
      const Strings& paths = toolkit.Paths(part);
      const bool holds_it = !paths.empty() && RealPath(paths[0]) == file;
      if (holds_it && toolkit.parts.size() > best.parts.size()) best = std::move(toolkit);
    }
  }
  if (best.root.empty()) {
    best.root = FolderOf(file);
    best.Set(part, {path});
    const Strings builtins = Children(best.root, "libnvrtc-builtins.so");
    if (!builtins.empty()) best.Set("nvrtc_builtins", {builtins[0]});
  }
  best.Set("searched", {best.root});
  return best;
}

bool Toolkit::IsIncludeFolder(const std::string& folder) {
  const std::string real = RealPath(folder);
  const std::string home = NameOf(real) == "cccl" ? FolderOf(real) : real;
  return folder.starts_with('/') && IsFile(home + "/cuda_fp16.h") &&
         IsFile(home + "/cuda_runtime.h");
}

void Toolkit::Set(const std::string& name, Strings paths) {
  std::erase_if(parts, [&](const Part& part) { return part.name == name; });
  parts.push_back({name, std::move(paths)});
}

int Toolkit::Version() const {
  // Only the first has the minor version in its name.
  for (const char* name : {"nvrtc_builtins", "nvrtc"}) {
    for (const std::string& path : Paths(name)) {
      const std::string file = NameOf(path);
      const size_t at = file.find(".so.");
      if (at != std::string::npos) return ParseCudaVersion(file.substr(at + 4));
    }
  }
  return 0;
}

const Strings& Toolkit::Paths(std::string_view name) const {
  static const Strings kNone;
  for (const Part& part : parts) {
    if (part.name == name) return part.paths;
  }
  return kNone;
}

std::map<std::string, Digest> Fingerprints(const Toolkit& toolkit, const Strings& programs,
                                           const Strings& plugins) {
  std::map<std::string, Hasher> hashers;
  for (const auto& [name, paths] : toolkit.parts) {
    if (IsOneOf(name, "searched include")) continue;
    for (const std::string& path : paths) AddFile(hashers[name == "parking" ? "Kiln" : name], path);
  }
  for (const std::string& path : programs) AddFile(hashers["Kiln"], path);
  for (const std::string& path : plugins) {
    const Result<Digest> whole = HashFile(path);
    hashers["a plugin"].Add(whole ? *whole : Digest());
  }
  std::map<std::string, Digest> digests;
  for (const auto& [name, hasher] : hashers) digests[name] = hasher.digest();
  return digests;
}

}  // namespace kiln
