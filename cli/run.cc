// kiln run.
#include <chrono>

#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/cli/npy.h"
#include "kiln/runtime/device.h"
#include "kiln/runtime/module.h"
#include "kiln/support/file.h"
#include "kiln/support/wire.h"

namespace kiln::cli {
namespace {

struct Value {
  std::string bytes;  // What the kernel gets: a scalar, or a pointer to `memory`.
  std::optional<Array> array;
  std::optional<Memory> memory;
  std::string save_to;
};

Result<std::vector<uint64_t>> ParseShape(std::string_view text) {
  std::vector<uint64_t> shape;
  for (const std::string& part : Split(text, "x,")) {
    const int64_t extent = ParseInteger(part).value_or(-1);
    if (extent < 0) return Invalid("'{}' is not a size such as 128 or 16x8", text);
    shape.push_back(extent);
  }
  return shape;
}

Result<Dim3> ParseSize(std::string_view text) {
  KILN_TRY(std::vector<uint64_t> shape, ParseShape(text));
  if (shape.empty()) return kNotGiven;
  if (shape.size() > 3) return Invalid("'{}' has more than three dimensions", text);
  shape.resize(3, 1);
  return Dim3(shape[0], shape[1], shape[2]);
}

Result<Value> ParseKernelArgument(const std::string& text) {
  const Strings parts = Split(text, ":");
  Value value;
  if (parts.size() == 4 && parts[0] == "out") {
    KILN_TRY(const ElementType type, ElementType::Parse(parts[2]));
    KILN_TRY(std::vector<uint64_t> shape, ParseShape(parts[3]));
    KILN_TRY(value.array, Array::Zeros(type, std::move(shape)));
    value.save_to = parts[1];
  } else if ((parts.size() == 2 && parts[0] == "in") ||
             (parts.size() == 3 && parts[0] == "inout")) {
    KILN_TRY(const std::string file, ReadFile(parts[1]));
    KILN_TRY(value.array, Array::FromNpy(file));
    if (parts.size() == 3) value.save_to = parts[2];
  } else if (parts.size() == 2 && !IsOneOf(parts[0], "out inout")) {
    KILN_TRY(const ElementType type, ElementType::Parse(parts[0]));
    KILN_TRY(value.bytes, type.Encode(parts[1]));
  } else {
    return Invalid("expected in:FILE, out:FILE:TYPE:SHAPE, inout:FILE:TO or TYPE:NUMBER");
  }
  return value;
}

Result<Bundle> Build(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  KILN_TRY(Source source, context.Read(arguments.files[0], {}));
  const bool is_packed =
      source.bytes.starts_with("KILNBNDL") || source.bytes.starts_with("\x50\xed\x55\xba");
  if (is_packed || source.format == Format::kCubin) {
    if (!arguments.settings.empty() || !arguments.archs.empty() || !arguments.target.empty() ||
        !arguments.backend.empty()) {
      PrintDiagnostic(
          Fmt("warning: options have no effect: {} is compiled already\n", source.name));
    }
    return Bundle::FromFile(source.name);
  }
  // An extern "C" kernel needs no name expression, which not every backend takes.
  if (source.format == Format::kCuda &&
      (!Contains(source.bytes, "extern \"C\"") ||
       Join(arguments.kernels, "").find_first_of("<:") != std::string::npos)) {
    source.name_expressions = arguments.kernels;
  }
  Diagnostics diagnostics;
  KILN_TRY(const Artifact artifact, context.compiler.Compile(source, context.target));
  diagnostics.Show(artifact);
  return Bundle::Create({artifact});
}

Result<std::string> KernelName(const Arguments& arguments, const Bundle& bundle) {
  if (arguments.kernels.size() == 1) return arguments.kernels[0];
  Strings names;
  for (const Bundle& module : bundle.modules()) {
    for (const KernelInfo& kernel : module.images()[0].kernels()) names.push_back(kernel.name);
  }
  if (arguments.kernels.empty() && names.size() == 1) return names[0];
  return Invalid("name one kernel with --kernel; there are {}", Join(names, ", "));
}

Result<double> Time(const PreparedLaunch& launch, int count) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) KILN_TRY(launch.Launch());
  KILN_TRY(Synchronize());
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         count;
}

Status Launch(const Arguments& arguments, const Bundle& bundle, const std::string& name,
              const LaunchConfig& config, std::vector<Value>& values) {
  KILN_TRY(const Module module, Module::Load(bundle));
  KILN_TRY(const Kernel kernel, module.GetKernel(name));
  std::vector<Argument> list;
  for (Value& value : values) {
    if (value.array) {
      KILN_TRY(value.memory, Memory::Allocate(value.array->bytes.size()));
      KILN_TRY(value.memory->Write(value.array->bytes.data(), value.array->bytes.size()));
      value.bytes = Encode(reinterpret_cast<uintptr_t>(value.memory->data()));
    }
    list.push_back({value.bytes.data(), value.bytes.size()});
  }
  KILN_TRY(const PreparedLaunch launch, kernel.PrepareArguments(config, list));
  KILN_TRY(double microseconds, Time(launch, 1));
  for (Value& value : values) {
    if (value.save_to.empty()) continue;
    KILN_TRY(value.memory->Read(value.array->bytes.data(), value.array->bytes.size()));
    if (value.save_to == "-") {
      Print(value.array->ToText());
    } else {
      KILN_TRY(PublishFile(value.save_to, value.array->ToNpy()));
    }
  }
  if (arguments.repeat > 0) {
    KILN_TRY(microseconds, Time(launch, arguments.repeat));
  }
  const int launches = std::max(arguments.repeat, 1);
  Print(arguments.json ? RunJson(name, launches, microseconds)
                       : Fmt("{}: {:.2f} us a launch, over {}\n", name, microseconds, launches));
  return {};
}

}  // namespace

Result<int> Run(const Arguments& arguments) {
  LaunchConfig config = {.shared_bytes = arguments.shared_bytes,
                         .cooperative = arguments.cooperative};
  KILN_TRY(config.grid, ParseSize(arguments.grid));
  KILN_TRY(config.block, ParseSize(arguments.block));
  KILN_TRY(config.cluster, ParseSize(arguments.cluster));
  std::vector<Value> values;
  for (const std::string& text : arguments.values) {
    Result<Value> value = ParseKernelArgument(text);
    if (!value) return Invalid("the argument {}: {}", text, value.error().message);
    values.push_back(std::move(*value));
  }
  KILN_TRY(const Bundle bundle, Build(arguments));
  KILN_TRY(const std::string name, KernelName(arguments, bundle));
  const Status status = Launch(arguments, bundle, name, config, values);
  if (!status) return Error{ErrorCode::kDevice, status.error().message};
  return 0;
}

}  // namespace kiln::cli
