#include "kiln/backends/host/toolkit.h"

#include <algorithm>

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

// Wheels for CUDA 13 share one prefix. Those for CUDA 12 have one each.
Strings WheelPrefixes(const std::string& nvidia) {
  for (const std::string& prefix : Children(nvidia, "cu1")) {
    if (!Children(prefix + "/lib", "libnvrtc.so").empty()) return {prefix};
  }
  Strings prefixes;
  for (const char* name : {"cuda_nvrtc", "cuda_nvcc", "nvjitlink", "cuda_runtime", "cuda_cccl"}) {
    if (IsFolder(JoinPath(nvidia, name))) prefixes.push_back(JoinPath(nvidia, name));
  }
  return prefixes;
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
  if (toolkit.parts.empty()) return toolkit;
  toolkit.root = root;
  toolkit.parts.push_back({"include", includes});
  return toolkit;
}

// `place` is a toolkit, a Python or conda prefix, a site-packages folder, or the wheels' own.
Toolkit Inspect(const std::string& place) {
  if (!IsFolder(place)) return {};
  Toolkit toolkit = Inspect(place, {place});
  if (!toolkit.root.empty()) return toolkit;
  Strings folders = {place, place + "/nvidia"};
  for (const std::string& python : Children(place + "/lib", "python3")) {
    Append(folders, {python + "/site-packages/nvidia", python + "/dist-packages/nvidia"});
  }
  for (const std::string& folder : folders) {
    toolkit = Inspect(folder, WheelPrefixes(folder));
    if (!toolkit.root.empty()) break;
  }
  return toolkit;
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

bool HasBuildId(std::string_view head) {
  using std::string_view_literals::operator""sv;
  return head.starts_with("\177ELF") && Contains(head, "\3\0\0\0GNU\0"sv);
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
  if (HasBuildId(*head)) return;  // The linker has hashed the rest.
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
                      const Strings& hints) {
  Toolkit best;
  Strings searched;
  const auto completeness = [](const Toolkit& toolkit) {
    if (toolkit.Paths("nvrtc").empty()) return toolkit.root.empty() ? 0 : 1;
    const Strings& includes = toolkit.Paths("include");
    const auto has_libcudacxx = [](const std::string& path) {
      return IsFolder(path + "/cuda/std");
    };
    return std::any_of(includes.begin(), includes.end(), has_libcudacxx) ? 3 : 2;
  };
  const auto search = [&](const Strings& places, int enough) {
    for (const std::string& place : places) {
      if (place.empty() || Contains(searched, place)) continue;
      searched.push_back(place);
      Toolkit found = Inspect(JoinPath(CurrentFolder(), place));
      if (completeness(found) > completeness(best)) best = std::move(found);
      if (completeness(best) >= enough) return true;
    }
    return false;
  };
  if (!named.empty()) {
    search({named}, 1);
  } else {
    Strings empty_homes;
    for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
      const std::string home = Variable(environment, name);
      if (best.root.empty() && !home.empty() && !search({home}, 1)) empty_homes.emplace_back(name);
    }
    if (best.root.empty()) search(UsualPlaces(environment, hints), 3);
    best.empty_homes = std::move(empty_homes);
  }
  best.parts.push_back({"searched", searched});
  return best;
}

const Strings& Toolkit::Paths(std::string_view name) const {
  static const Strings kNone;
  for (const Part& part : parts) {
    if (part.name == name) return part.paths;
  }
  return kNone;
}

Digest Fingerprint(const Toolkit& toolkit, const Strings& programs, const Strings& plugins) {
  Hasher hasher;
  for (const auto& [name, paths] : toolkit.parts) {
    if (name == "searched") continue;
    hasher.Add(name);
    for (const std::string& path : paths) {
      // Entries name the headers that they read by path, so the folders' places matter.
      if (name == "include") {
        hasher.Add(path);
      } else {
        AddFile(hasher, path);
      }
    }
  }
  for (const std::string& path : programs) AddFile(hasher, path);
  for (const std::string& path : plugins) {
    const Result<Digest> whole = HashFile(path);
    hasher.Add(whole ? *whole : Digest());
  }
  return hasher.digest();
}

}  // namespace kiln
