// The command line, parsed.
#pragma once

#include <string>

#include "kiln/support/text.h"

namespace kiln::cli {

struct Arguments {
  std::string command;
  Strings files;
  bool json = false;

  // The policy.
  Strings archs;
  std::string target;
  std::string backend;
  Strings settings;
  std::string config;
  int jobs = 0;

  // compile, link, bundle, explain, report
  Strings kernels;
  std::string emit;
  std::string output;
  std::string out_dir;

  // run, exec, bisect
  Strings values;  // The kernel's arguments, or the command.
  std::string grid = "1";
  std::string block;
  std::string cluster;
  uint64_t shared_bytes = 0;
  bool cooperative = false;
  int repeat = 0;

  // bisect
  bool compares_output = false;

  // warm, exec
  Strings recordings;
  std::string shard;

  // options, cache
  bool markdown = false;
  std::string action;
  std::string max_size;
};

// Nothing to go on; otherwise the exit status, after help or a usage error has been printed.
std::optional<int> ParseArguments(int count, char** words, Arguments& arguments);

}  // namespace kiln::cli
