#include "kiln/backends/llvm/annotations.h"

#include <llvm/IR/Constants.h>

#include <array>
#include <map>

#include "kiln/backends/common/ir_words.h"

namespace kiln::ir {
namespace {

constexpr const char* kGridConstant = "nvvm.grid_constant";

struct Spelling {
  const char* attribute;
  const char* annotation;
  bool has_axes = false;
};

constexpr std::array kSpellings = std::to_array<Spelling>({
    {"nvvm.maxntid", "maxntid", true},
    {"nvvm.reqntid", "reqntid", true},
    {"nvvm.cluster_dim", "cluster_dim_", true},
    {"nvvm.minctasm", "minctasm"},
    {"nvvm.maxnreg", "maxnreg"},
    {"nvvm.maxclusterrank", "cluster_max_blocks"},
});

struct Annotation {
  const char* attribute;  // That it stands for.
  std::string name;
  std::vector<uint64_t> values;  // Only grid_constant has a list, of parameters counted from 1.
};

std::vector<Annotation> AnnotationsOf(const llvm::Function& function) {
  std::vector<Annotation> annotations;
  for (const auto& [attribute, name, has_axes] : kSpellings) {
    const Strings numbers = Split(function.getFnAttribute(attribute).getValueAsString(), ", ");
    for (size_t axis = 0; axis < std::min<size_t>(numbers.size(), 3); ++axis) {
      annotations.push_back({attribute,
                             has_axes ? Fmt("{}{}", name, "xyz"[axis]) : name,
                             {static_cast<uint64_t>(ParseInteger(numbers[axis]).value_or(0))}});
    }
  }
  std::vector<uint64_t> constants;
  for (const llvm::Argument& argument : function.args()) {
    if (argument.hasAttribute(kGridConstant)) constants.push_back(argument.getArgNo() + 1);
  }
  if (!constants.empty()) annotations.push_back({kGridConstant, "grid_constant", constants});
  return annotations;
}

// The type that a parameter's text starts with, before its attributes and its name.
std::string_view TypeOfParameter(std::string_view parameter) {
  size_t end = parameter.size();
  int depth = 0;
  bool is_first = true;
  ForEachToken(parameter, [&](std::string_view token, std::string_view rest) -> size_t {
    if (depth == 0 && !is_first && token != "*" && token != "(" && token != "addrspace") {
      end = parameter.size() - rest.size();
      return rest.size();
    }
    is_first = false;
    depth += DepthChange(token);
    return 0;
  });
  return Trim(parameter.substr(0, end));
}

// "void (i32*, float)* @k", from a definition's text after the keyword.
std::pair<std::string, std::string> NameAndReferenceOf(std::string_view definition) {
  std::string name;
  Strings types;
  const char* parameter = nullptr;
  int depth = 0;
  ForEachToken(definition, [&](std::string_view token, std::string_view rest) -> size_t {
    if (name.empty()) {
      if (token[0] == '@')
        name = token != "@" ? token.substr(1) : rest.substr(2, rest.find('"', 2) - 2);
      return 0;
    }
    depth += DepthChange(token);
    if (parameter != nullptr && (depth == 0 || (depth == 1 && token == ","))) {
      const std::string_view type = TypeOfParameter({parameter, token.data()});
      if (!type.empty()) types.emplace_back(type);
    }
    if (parameter == nullptr || (depth == 1 && token == ",")) parameter = token.data() + 1;
    return depth == 0 ? rest.size() : 0;
  });
  return {name, Fmt("void ({})* @\"{}\"", Join(types, ", "), name)};
}

}  // namespace

void RestoreAnnotations(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  const auto number = [&](uint64_t value) -> llvm::Metadata* {
    return llvm::ConstantAsMetadata::get(
        llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value));
  };
  for (llvm::Function& function : module) {
    for (const auto& [attribute, name, values] : AnnotationsOf(function)) {
      std::vector<llvm::Metadata*> list;
      list.reserve(values.size());
      for (const uint64_t value : values) list.push_back(number(value));
      llvm::Metadata* value = name == "grid_constant" ? llvm::MDNode::get(context, list) : list[0];
      module.getOrInsertNamedMetadata("nvvm.annotations")
          ->addOperand(llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function),
                                                   llvm::MDString::get(context, name), value}));
      function.removeFnAttr(attribute);
    }
    for (unsigned i = 0; i < function.arg_size(); ++i) function.removeParamAttr(i, kGridConstant);
  }
}

std::string MissingTypedAnnotations(std::string_view text, const llvm::Module& module) {
  constexpr size_t kFirstNumber = 900000000;  // Beyond those of any input.
  if (!Contains(text, "\"nvvm.") && !Contains(text, "maxclusterrank")) return "";
  std::map<std::string, std::string> references;
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    if (word == "define") references.insert(NameAndReferenceOf(rest));
    return 0;
  });
  Strings nodes;
  std::string definitions;
  for (const llvm::Function& function : module) {
    const auto reference = references.find(function.getName().str());
    if (reference == references.end() || !function.getReturnType()->isVoidTy()) continue;
    for (const auto& [attribute, name, values] : AnnotationsOf(function)) {
      if (!Contains(text, name == "cluster_max_blocks" ? "maxclusterrank" : attribute)) continue;
      Strings list;
      for (const uint64_t value : values) list.push_back(Fmt("i32 {}", value));
      nodes.push_back(Fmt("!{}", kFirstNumber + nodes.size()));
      definitions += Fmt("{} = !{{{}, !\"{}\", {}}}\n", nodes.back(), reference->second, name,
                         name == "grid_constant" ? Fmt("!{{{}}}", Join(list, ", ")) : list[0]);
    }
  }
  return nodes.empty() ? ""
                       : Fmt("\n!nvvm.annotations = !{{{}}}\n{}", Join(nodes, ", "), definitions);
}

}  // namespace kiln::ir
