// For support/wire.h: the fields of public structs, whose own headers show no encoding.
#pragma once

#include "kiln/artifact/fields.h"
#include "kiln/codegen/source.h"
#include "kiln/config/option.h"

namespace kiln {

void Fields(auto& archive, Error& v) { archive(v.code, v.message); }
void Fields(auto& archive, Option& v) { archive(v.name, v.values, v.is_list, v.origin); }
void Fields(auto& archive, Source::Header& v) { archive(v.name, v.text); }
void Fields(auto& archive, Source& v) {
  archive(v.format, v.name, v.bytes, v.headers, v.name_expressions);
}

}  // namespace kiln
