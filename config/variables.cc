#include "kiln/config/variables.h"

namespace kiln {
namespace {

class VariableReader {
 public:
  Status ReadTvm(const std::string& variable, const std::string& value) {
    constexpr Layer kLayer = Layer::kHostVariable;
    // To TVM every value that is not empty is an opt-out, even 0.
    if (variable == "TVM_CUDA_NVCC_NO_FAST_MATH") return OptOut(kLayer, variable, "true");
    if (Trim(value).empty()) return {};
    if (variable == "TVM_CUDA_NVRTC_EXTRA_OPTS") Flags(kLayer, variable, "nvrtc", value);
    if (variable == "TVM_CUDA_PTXAS_EXTRA_OPTS") Flags(kLayer, variable, "ptxas", value);
    if (variable == "TVM_CUDA_COMPILE_MODE") {
      if (!IsOneOf(Lower(Trim(value)), "nvcc nvrtc")) {
        return Invalid("bad value '{}' for {}: expected nvcc or nvrtc", value, variable);
      }
      // It speaks of CUDA source alone, so other inputs need no warning.
      Add(settings_, kLayer, variable, "backend", value).is_reported = false;
    }
    return {};
  }

  Status ReadKiln(const std::string& variable, const std::string& value) {
    constexpr std::string_view kSuffix = "_extra_options";
    const std::string name = NormalName(variable.substr(sizeof("KILN_") - 1));
    if (Trim(value).empty() || variable == kSessionVariable) return {};
    if (variable == kSessionOptionsVariable) return ReadSessionOptions(value);
    if (name == "no_fast_math") return OptOut(Layer::kVariable, variable, value);
    if (name.ends_with(kSuffix)) {
      Flags(Layer::kVariable, variable, name.substr(0, name.size() - kSuffix.size()), value);
    } else if (name != "config") {
      Add(settings_, Layer::kVariable, variable, name, value);
    }
    return {};
  }

  // The opt-out comes after the other variables, so that it beats KILN_FAST_MATH.
  RawSettings Take() {
    settings_.insert(settings_.end(), opt_outs_.begin(), opt_outs_.end());
    settings_.insert(settings_.end(), session_options_.begin(), session_options_.end());
    return std::move(settings_);
  }

 private:
  static RawSetting& Add(RawSettings& list, Layer layer, const std::string& variable,
                         const std::string& name, const std::string& value) {
    list.push_back({.option = {name, value}, .layer = layer});
    list.back().option.origin = variable;
    return list.back();
  }

  Status ReadSessionOptions(const std::string& value) {
    const Result<Strings> words = ShellSplit(value);
    if (!words || words->size() % 3 != 0) {
      return Invalid("{} is for kiln exec to set; unset it", kSessionOptionsVariable);
    }
    for (size_t i = 0; i < words->size(); i += 3) {
      Add(session_options_, Layer::kCall, "--set", (*words)[i], (*words)[i + 1]).folder =
          (*words)[i + 2];
    }
    return {};
  }

  Status OptOut(Layer layer, const std::string& variable, const std::string& value) {
    const std::optional<bool> on = ParseBoolean(value);
    if (!on) return Invalid("bad value '{}' for {}: expected true or false", value, variable);
    if (*on) Add(opt_outs_, layer, variable, "fast_math", "false");
    return {};
  }

  void Flags(Layer layer, const std::string& variable, const std::string& backend,
             const std::string& value) {
    // ptxas also runs inside NVRTC, nvcc and nvJitLink, and its flags are meant for it there too.
    if (backend == "ptxas") {
      Add(settings_, layer, variable, "ptxas_options", value);
    } else {
      Add(settings_, layer, variable, "extra_options", value).backend = backend;
    }
  }

  RawSettings settings_;
  RawSettings opt_outs_;
  RawSettings session_options_;
};

}  // namespace

Result<RawSettings> ReadVariables(const Environment& environment, bool with_tvm) {
  VariableReader reader;
  for (const auto& [variable, value] : environment) {
    if (value.empty()) continue;
    if (Upper(variable).starts_with("KILN_")) KILN_TRY(reader.ReadKiln(variable, value));
    if (with_tvm && variable.starts_with("TVM_")) KILN_TRY(reader.ReadTvm(variable, value));
  }
  return reader.Take();
}

}  // namespace kiln
