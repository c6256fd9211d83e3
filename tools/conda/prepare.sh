#!/usr/bin/env bash
# prepare.sh PREFIX: makes a new conda environment of toolchain.txt ready for Bazel.
set -euo pipefail
"$(dirname "$0")/prepare_compiler.sh" "$1" "$HOSTTYPE"
cd "$1"

for tool in ld.lld llc-22 llvm-as-22 patchelf redis-cli redis-server; do
  ln -s "../../bin/$tool" kiln/bin
done

# The licences of what is linked in. conda keeps them in its package cache, which may be emptied.
for package in cli11 fmt libhiredis llvmdev nlohmann_json tomlplusplus xxhash zlib zstd-static; do
  source=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",*$/\1/p' conda-meta/"$package"-[0-9]*.json)
  mkdir -p "kiln/licences/${package%-*}"
  cp -r "$source/info/licenses/." "kiln/licences/${package%-*}"
done
cp -r share/licenses/libstdc++ kiln/licences
