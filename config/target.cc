#include "kiln/config/target.h"

#include <nlohmann/json.hpp>

#include "kiln/support/arch.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDeepestJson = 32;

Status CheckKind(std::string_view kind) {
  if (IsOneOf(Lower(kind), "cuda nvptx")) return {};
  return Invalid("the target's kind is '{}'; Kiln takes cuda or nvptx, as in 'cuda -arch=sm_90'",
                 kind);
}

std::string Text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void AddAttribute(const std::string& name, const Json& value, Options& attributes) {
  if (value.is_object() && (name == "kernel" || name.starts_with("kernel."))) {
    for (const auto& [key, inner] : value.items()) {
      AddAttribute(Fmt("{}.{}", name, key), inner, attributes);
    }
  } else if (value.is_array()) {
    Strings items;
    for (const Json& item : value) items.push_back(Text(item));
    attributes.push_back(Option::List(name, std::move(items)));
  } else if (!value.is_null()) {
    attributes.emplace_back(name, Text(value));
  }
}

Result<Target> ParseJson(std::string_view text) {
  Json object;
  bool too_deep = false;
  try {
    object = Json::parse(text, [&](int depth, Json::parse_event_t, Json&) {
      too_deep = too_deep || depth > kDeepestJson;
      return !too_deep;
    });
  } catch (const Json::exception& exception) {
    const std::string_view what = exception.what();
    return Invalid("the target is not valid JSON: {}", what.substr(what.find(' ') + 1));
  }
  if (too_deep) return Invalid("the target nests deeper than {} levels", kDeepestJson);
  Options attributes;
  for (const auto& [name, value] : object.items()) {
    if (name == "kind") {
      KILN_TRY(CheckKind(Text(value)));
    } else {
      AddAttribute(name, value, attributes);
    }
  }
  return Target(std::move(attributes));
}

Result<Target> ParseWords(const Strings& words) {
  Options attributes;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t start = word.find_first_not_of('-');
    const size_t equals = word.find('=');
    if (i == 0 && start == 0) {
      if (Arch::Parse(word)) {
        attributes.emplace_back("arch", word);
      } else {
        KILN_TRY(CheckKind(word));
      }
    } else if (start == 0 || start >= equals) {
      return Invalid("the target has '{}' where an attribute such as -arch=sm_90 belongs", word);
    } else if (equals != std::string::npos) {
      attributes.emplace_back(word.substr(start, equals - start), word.substr(equals + 1));
    } else {
      const bool value_follows = i + 1 < words.size() && !words[i + 1].starts_with('-');
      attributes.emplace_back(word.substr(start), value_follows ? words[++i] : "true");
    }
  }
  return Target(std::move(attributes));
}

}  // namespace

Result<Target> Target::Parse(std::string_view text) {
  text = Trim(WithoutBom(text));
  if (text.starts_with('{')) return ParseJson(text);
  const Result<Strings> words = ShellSplit(text);
  if (!words) return Invalid("in the target, {}", words.error().message);
  return ParseWords(*words);
}

}  // namespace kiln
