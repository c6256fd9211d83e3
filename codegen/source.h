// Public: one input of a compile or a link.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

struct KILN_API Source {
  struct Header {
    std::string name;  // As an #include spells it.
    std::string text;
  };

  static Source Cuda(std::string text, std::string name = "kernel.cu") {
    return {Format::kCuda, std::move(name), std::move(text), {}, {}};
  }
  // Text or bitcode.
  static Source Ir(std::string bytes, std::string name = "kernel.ll") {
    return {Format::kIr, std::move(name), std::move(bytes), {}, {}};
  }
  static Source Ptx(std::string text, std::string name = "kernel.ptx") {
    return {Format::kPtx, std::move(name), std::move(text), {}, {}};
  }
  // Tells the format by the content, and by the name's extension where the content does not show
  // it.
  static Source Detect(std::string bytes, std::string name);
  static Result<Source> FromFile(const std::string& path, uint64_t size_limit = UINT64_MAX);

  Format format = Format::kCuda;
  // Stands in logs. Quoted includes are looked for beside it.
  std::string name;
  std::string bytes;
  // For CUDA source: headers held in memory, which come before those on disk.
  std::vector<Header> headers;
  // For CUDA source: kernels and variables to instantiate and name, such as "fill<float, 4>".
  std::vector<std::string> name_expressions;
};

}  // namespace kiln
