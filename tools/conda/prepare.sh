#!/usr/bin/env bash
# prepare.sh PREFIX: makes a new conda environment of toolchain.txt ready for Bazel.
set -euo pipefail
cd "$1"
triple=x86_64-conda-linux-gnu

# The programs that a build or a test runs, under their usual names and without conda's hundreds of
# others.
mkdir -p kiln/bin
for tool in ar as c++ cc cpp g++ gcc gcov ld nm objcopy objdump readelf strip; do
  ln -s "../../bin/$triple-$tool" "kiln/bin/$tool"
done
for tool in ld.lld llc-22 llvm-as-22 patchelf redis-cli redis-server; do
  ln -s "../../bin/$tool" kiln/bin
done

# conda's compiler writes this environment's path into all that it links. Kiln's programs must find
# their libraries on other machines too.
sed -i 's/%{!static:-rpath [^}]*}//' lib/gcc/$triple/*/specs

# The licences of what is linked in. conda keeps them in its package cache, which may be emptied.
for package in cli11 fmt libhiredis llvmdev nlohmann_json tomlplusplus xxhash zlib zstd-static; do
  source=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",*$/\1/p' conda-meta/"$package"-[0-9]*.json)
  mkdir -p "kiln/licences/${package%-*}"
  cp -r "$source/info/licenses/." "kiln/licences/${package%-*}"
done
cp -r share/licenses/libstdc++ kiln/licences
