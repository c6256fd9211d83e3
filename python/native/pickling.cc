#include "pickling.h"

#include <nanobind/stl/vector.h>

namespace kiln::python {
namespace {

// Logs and names may hold any bytes, so all texts are kept as bytes.
nb::list ToListOfBytes(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(ToBytes(text));
  return list;
}

std::string TextOf(nb::handle bytes) { return std::string(BytesOf(bytes)); }

std::vector<std::string> TextsOf(nb::handle list) {
  std::vector<std::string> texts;
  for (const nb::handle item : list) texts.push_back(TextOf(item));
  return texts;
}

template <class Pair>
nb::list PairsToList(const std::vector<Pair>& pairs) {
  nb::list list;
  for (const auto& [first, second] : pairs)
    list.append(nb::make_tuple(ToBytes(first), ToBytes(second)));
  return list;
}

template <class Pair>
std::vector<Pair> PairsOf(nb::handle list) {
  std::vector<Pair> pairs;
  for (const nb::handle item : list) pairs.push_back({TextOf(item[0]), TextOf(item[1])});
  return pairs;
}

}  // namespace

nb::dict StateOfSource(const Source& source) {
  nb::dict state;
  state["format"] = static_cast<int>(source.format);
  state["name"] = ToBytes(source.name);
  state["bytes"] = ToBytes(source.bytes);
  state["headers"] = PairsToList(source.headers);
  state["name_expressions"] = ToListOfBytes(source.name_expressions);
  return state;
}

void RestoreSource(Source* self, const nb::dict& state) {
  new (self) Source{static_cast<Format>(nb::cast<uint8_t>(state["format"])), TextOf(state["name"]),
                    TextOf(state["bytes"]), PairsOf<Source::Header>(state["headers"]),
                    TextsOf(state["name_expressions"])};
}

nb::dict StateOfArtifact(const Artifact& artifact) {
  nb::dict types;
  for (const KernelInfo& kernel : artifact.kernels()) {
    types[ToBytes(kernel.name)] = nb::bytes(kernel.types.data(), kernel.types.size());
  }
  nb::dict state;
  state["format"] = static_cast<int>(artifact.format());
  state["image"] = ToBytes(artifact.image());
  state["arch"] = ToBytes(artifact.arch());
  state["types"] = types;
  state["names"] = PairsToList(artifact.contents().names);
  state["route"] = ToListOfBytes(artifact.route());
  state["log"] = ToBytes(artifact.log());
  state["policy"] = ToBytes(artifact.contents().policy);
  state["cache"] = static_cast<int>(artifact.cache());
  state["warnings"] = ToListOfBytes(artifact.warnings());
  return state;
}

void RestoreArtifact(Artifact* self, const nb::dict& state) {
  Artifact::Contents contents = {.format = static_cast<Format>(nb::cast<uint8_t>(state["format"])),
                                 .image = TextOf(state["image"]),
                                 .arch = TextOf(state["arch"]),
                                 .names = PairsOf<LoweredName>(state["names"]),
                                 .route = TextsOf(state["route"]),
                                 .log = TextOf(state["log"]),
                                 .policy = TextOf(state["policy"])};
  const auto types = nb::cast<nb::dict>(state["types"]);
  // An image with no kernels may be a check of the syntax alone, which cannot be read.
  if (!types.empty()) contents.kernels = Unwrap(Artifact::Parse(contents.image)).kernels();
  for (KernelInfo& kernel : contents.kernels) {
    kernel.types.clear();
    for (const char type : TextOf(types[ToBytes(kernel.name)])) {
      kernel.types.push_back(static_cast<ParameterType>(type));
    }
  }
  new (self) Artifact(std::make_shared<const Artifact::Contents>(std::move(contents)),
                      static_cast<CacheStatus>(nb::cast<uint8_t>(state["cache"])),
                      TextsOf(state["warnings"]));
}

}  // namespace kiln::python
