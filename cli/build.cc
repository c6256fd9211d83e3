// kiln compile, link, bundle and explain.
#include <algorithm>
#include <map>

#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/support/file.h"

namespace kiln::cli {
namespace {

const char* ExtensionOf(Format format) {
  if (format == Format::kPtx) return "ptx";
  return format == Format::kLtoIr ? "ltoir" : "cubin";
}

Status CheckOutputs(const Arguments& arguments, const Strings& inputs) {
  if (inputs.size() > 1 && !arguments.output.empty()) {
    return Invalid("-o names one file; for several inputs use --out-dir, or `kiln link`");
  }
  if (arguments.output == "-" && arguments.json) return Invalid("-o - and --json share one stream");
  std::map<std::string, std::string_view> by_stem;
  for (const std::string& input : inputs) {
    const auto [other, is_new] = by_stem.emplace(StemOf(input), input);
    if (!is_new && other->second != input) {
      return Invalid("{} and {} would be written to the same file", other->second, input);
    }
  }
  return arguments.out_dir.empty() ? Status() : MakeFolders(arguments.out_dir);
}

class Outputs {
 public:
  Outputs(const Arguments& arguments, size_t count) : arguments_(arguments), diagnostics_(count) {
    for (const std::string& file : arguments.files) real_inputs_.insert(RealPath(file));
    lines_.resize(count);
  }

  void Add(size_t index, const Result<Artifact>& result) {
    if (!result) return Finish(index, "", {}, result.error());
    Save(index, {&*result, 1}, ExtensionOf(result->format()), result->image());
  }

  void Add(size_t index, const Result<Bundle>& result) {
    if (!result) return Finish(index, "", {}, result.error());
    Save(index, result->images(), "kiln", result->Serialize());
  }

  int status() const { return diagnostics_.status(); }

 private:
  void Save(size_t index, std::span<const Artifact> images, const char* extension,
            const std::string& bytes) {
    for (const Artifact& image : images) diagnostics_.Show(image);
    const std::string name = Fmt("{}.{}", StemOf(arguments_.files[index]), extension);
    const std::string path =
        arguments_.output.empty() ? JoinPath(arguments_.out_dir, name) : arguments_.output;
    Finish(index, path, images, Write(path, bytes));
  }

  Status Write(const std::string& path, const std::string& bytes) const {
    if (path == "-") return WriteAll(1, bytes, "standard output");
    const std::string real = RealPath(path);
    if (real_inputs_.contains(real))
      return Invalid("the output {} is an input; name another", path);
    return Stat(real) && !IsFile(real) ? WriteFile(path, bytes) : PublishFile(real, bytes);
  }

  void Finish(size_t index, const std::string& path, std::span<const Artifact> images,
              const Status& status) {
    if (!status) diagnostics_.Show(status.error());
    if (arguments_.json) lines_[index] = BuildJson(arguments_.files[index], path, images, status);
    // Lines come in the inputs' order, whichever compile ends first.
    while (printed_ < lines_.size() && !lines_[printed_].empty()) Print(lines_[printed_++]);
    diagnostics_.Advance(arguments_.files[index]);
  }

  const Arguments& arguments_;
  Diagnostics diagnostics_;
  std::set<std::string> real_inputs_;
  Strings lines_;
  size_t printed_ = 0;
};

// Name expressions go to the first CUDA source, or two parts would define the same kernel.
Result<std::vector<Source>> ReadTogether(const Context& context, const Arguments& arguments) {
  std::vector<Source> sources;
  Strings expressions = arguments.kernels;
  for (const std::string& path : arguments.files) {
    KILN_TRY(Source source, context.Read(path, {}));
    if (source.format == Format::kCuda) source.name_expressions = std::exchange(expressions, {});
    sources.push_back(std::move(source));
  }
  if (!expressions.empty()) return Invalid("--kernel needs a file of CUDA source");
  return sources;
}

// "fill" for "&ops::fill<float, 4>".
std::string IdentifierOf(const std::string& expression) {
  const Strings words = Split(expression.substr(0, expression.find('<')), ":&() ");
  return words.empty() ? "" : words.back();
}

// A name expression goes to the first CUDA source that spells its name, or else to the first.
Result<std::vector<Source>> ReadApart(const Context& context, const Arguments& arguments) {
  std::vector<Source> sources;
  for (const std::string& path : arguments.files) {
    KILN_TRY(Source source, context.Read(path, {}));
    sources.push_back(std::move(source));
  }
  for (const std::string& expression : arguments.kernels) {
    auto owner = std::ranges::find_if(sources, [&](const Source& source) {
      return source.format == Format::kCuda &&
             Contains(Split(source.bytes, " \t\r\n()<>[]{}*&,;:="), IdentifierOf(expression));
    });
    if (owner == sources.end()) owner = std::ranges::find(sources, Format::kCuda, &Source::format);
    if (owner == sources.end()) return Invalid("--kernel needs a file of CUDA source");
    owner->name_expressions.push_back(expression);
  }
  return sources;
}

}  // namespace

Result<int> Compile(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  KILN_TRY(CheckOutputs(arguments, arguments.files));
  Outputs outputs(arguments, arguments.files.size());
  std::vector<Source> sources;
  std::vector<size_t> places;
  for (size_t i = 0; i < arguments.files.size(); ++i) {
    Result<Source> source = context.Read(arguments.files[i], arguments.kernels);
    if (!source) {
      outputs.Add(i, Result<Artifact>(source.error()));
    } else if (arguments.emit == "bundle") {
      outputs.Add(i,
                  context.compiler.CompileBundle({&*source, 1}, arguments.archs, context.target));
    } else {
      sources.push_back(std::move(*source));
      places.push_back(i);
    }
  }
  context.compiler.CompileMany(
      sources, context.target, context.call,
      [&](size_t i, const Result<Artifact>& r) { outputs.Add(places[i], r); });
  return outputs.status();
}

Result<int> Link(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  KILN_TRY(CheckOutputs(arguments, {arguments.files[0]}));
  Outputs outputs(arguments, 1);
  const Result<std::vector<Source>> sources = ReadTogether(context, arguments);
  if (!sources) {
    outputs.Add(0, Result<Artifact>(sources.error()));
  } else if (arguments.emit == "bundle") {
    outputs.Add(0, context.compiler.CompileBundle(*sources, arguments.archs, context.target));
  } else {
    outputs.Add(0, context.compiler.Link(*sources, context.target, context.call));
  }
  return outputs.status();
}

Result<int> MakeBundle(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  KILN_TRY(CheckOutputs(arguments, {arguments.files[0]}));
  Outputs outputs(arguments, 1);
  const Result<std::vector<Source>> sources = ReadApart(context, arguments);
  outputs.Add(0, sources
                     ? context.compiler.CompileModules(*sources, arguments.archs, context.target)
                     : sources.error());
  return outputs.status();
}

Result<int> Explain(const Arguments& arguments) {
  KILN_TRY(Context context, Context::Create(arguments));
  KILN_TRY(const std::vector<Source> sources, ReadTogether(context, arguments));
  int status = 0;
  for (size_t i = 0; i < std::max<size_t>(arguments.archs.size(), 1); ++i) {
    if (i > 0) context.call.options = {{"arch", arguments.archs[i]}};
    KILN_TRY(const Explanation explanation,
             context.compiler.Explain(sources, context.target, context.call));
    Print(arguments.json ? ExplainJson(explanation) : explanation.ToString());
    for (const std::string& text : explanation.warnings)
      PrintDiagnostic(Fmt("warning: {}\n", text));
    if (!explanation.status) status = Report(explanation.status.error());
  }
  return status;
}

}  // namespace kiln::cli
