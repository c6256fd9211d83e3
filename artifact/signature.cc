#include "kiln/artifact/signature.h"

#include <array>
#include <optional>

#include "kiln/artifact/kernel_names.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

using enum ParameterType;

struct Type {
  ParameterType kind = kUnknown;
  uint32_t size = 0;  // 0 for any.

  bool Fits(const Parameter& parameter) const { return size == 0 || size == parameter.size; }
};

struct Spellings {
  Type type;
  std::string_view names;  // An underscore also stands for the space between two words.
};

// "float" is also the word of `ParameterTypeName` for every width, so it has no size here.
constexpr std::array kSpellings = std::to_array<Spellings>({
    {{kUnknown, 0}, "unknown"},
    {{kPointer, 8}, "pointer"},
    {{kBool, 1}, "bool"},
    {{kInteger, 0}, "integer"},
    {{kInteger, 1}, "char"},
    {{kSigned, 0}, "signed"},
    {{kSigned, 1}, "signed_char int8 int8_t i8"},
    {{kSigned, 2}, "short int16 int16_t i16"},
    {{kSigned, 4}, "int int32 int32_t i32"},
    {{kSigned, 8}, "long long_long int64 int64_t i64 ptrdiff_t"},
    {{kSigned, 16}, "__int128"},
    {{kUnsigned, 0}, "unsigned"},
    {{kUnsigned, 1}, "unsigned_char uint8 uint8_t u8"},
    {{kUnsigned, 2}, "unsigned_short uint16 uint16_t u16"},
    {{kUnsigned, 4}, "unsigned_int uint32 uint32_t u32"},
    {{kUnsigned, 8}, "unsigned_long unsigned_long_long uint64 uint64_t u64 size_t"},
    {{kUnsigned, 16}, "unsigned___int128"},
    {{kFloat, 0}, "float"},
    {{kFloat, 2}, "half __half _Float16 float16 f16 fp16 cutlass::half_t c10::Half"},
    {{kFloat, 4}, "float32 f32 fp32"},
    {{kFloat, 8}, "double float64 f64 fp64"},
    {{kBfloat16, 2}, "bfloat16 bf16 __nv_bfloat16 nv_bfloat16 cutlass::bfloat16_t c10::BFloat16"},
    {{kStruct, 0}, "struct"},
    {{kStruct, 128}, "CUtensorMap CUtensorMap_st"},
});

// Splits at the commas outside brackets.
Strings ItemsOf(std::string_view list) {
  Strings items;
  int depth = 0;
  for (const char c : Trim(list)) {
    if (items.empty()) items.emplace_back();
    depth += static_cast<int>(c == '<' || c == '(') - static_cast<int>(c == '>' || c == ')');
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

std::optional<Type> ParseType(std::string_view item) {
  Strings words = Split(ReplaceAll(item, "*", " * "), " \t\n");
  std::erase_if(words, [](const std::string& word) {
    return IsOneOf(word, "const volatile restrict __restrict__ __grid_constant__");
  });
  const std::string name = Join(words, "_");
  // Triton writes the star first.
  if (name.ends_with('*') || name.ends_with('&') || name.starts_with('*')) return Type{kPointer, 8};
  for (const auto& [type, names] : kSpellings) {
    if (IsOneOf(name, names)) return type;
  }
  return std::nullopt;
}

bool HasWidthOf(ParameterType kind, uint32_t size) {
  return kind != kFloat || size == 2 || size == 4 || size == 8;
}

}  // namespace

const char* ParameterTypeName(ParameterType type) {
  constexpr std::array kNames = {"unknown", "pointer", "bool",     "signed", "unsigned",
                                 "integer", "float",   "bfloat16", "struct"};
  const auto index = static_cast<size_t>(type);
  return kNames[index < kNames.size() ? index : 0];
}

Status ApplySignature(std::string_view signature, KernelInfo& kernel) {
  const Strings items = ItemsOf(signature);
  if (items.size() != kernel.params.size()) {
    return Invalid("the signature has {} types, and {} has {} parameters", items.size(),
                   kernel.name, kernel.params.size());
  }
  kernel.types.resize(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string_view item = Trim(items[i]);
    const std::optional<Type> type = ParseType(item);
    const Parameter& parameter = kernel.params[i];
    if (!type) {
      return Invalid(
          "the signature of {} has '{}', which is no type such as float*, int, uint64, half, "
          "bfloat16 or struct; leave out the parameters' names",
          kernel.name, item);
    }
    // From a caller, "float" is C's.
    const bool is_other_float = item == "float" && parameter.size != sizeof(float);
    if (!type->Fits(parameter) || !HasWidthOf(type->kind, parameter.size) || is_other_float) {
      return Invalid("parameter {} of {} has {} bytes, so it is no {}", i, kernel.name,
                     parameter.size, item);
    }
    if (type->kind != kUnknown) kernel.types[i] = type->kind;
  }
  return {};
}

void LearnTypes(std::string_view list, KernelInfo& kernel) {
  kernel.types.resize(kernel.params.size());
  const Strings items = ItemsOf(list);
  for (size_t i = 0; items.size() == kernel.params.size() && i < items.size(); ++i) {
    const std::optional<Type> type = ParseType(items[i]);
    ParameterType& known = kernel.types[i];
    // These three are all that PTX can say of an integer, a pointer or a half.
    const bool is_vague = known == kUnknown || known == kInteger || known == kStruct;
    if (type && type->kind != kUnknown && is_vague && type->Fits(kernel.params[i]) &&
        HasWidthOf(type->kind, kernel.params[i].size)) {
      known = type->kind;
    }
  }
}

void LearnTypesFromName(KernelInfo& kernel) {
  LearnTypes(Demangle(kernel.name).value_or(CppName()).parameters, kernel);
}

std::string TypeList(const KernelInfo& kernel) {
  Strings names;
  for (const ParameterType type : kernel.types) names.emplace_back(ParameterTypeName(type));
  return Join(names, ", ");
}

}  // namespace kiln
