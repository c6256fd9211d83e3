#!/usr/bin/env bash
# prepare_compiler.sh PREFIX PROCESSOR: makes conda's compiler for x86_64 or aarch64 ready for Bazel.
set -euo pipefail
cd "$1"
triple=$2-conda-linux-gnu

# The programs that a build or a test runs, under their usual names and without conda's hundreds of
# others.
mkdir -p kiln/bin
for tool in ar as c++ cc cpp g++ gcc gcov ld nm objcopy objdump readelf strip; do
  ln -s "../../bin/$triple-$tool" "kiln/bin/$tool"
done

# conda's compiler writes this environment's path into all that it links. Kiln's programs must find
# their libraries on other machines too.
sed -i 's/%{!static:-rpath [^}]*}//' lib/gcc/"$triple"/*/specs
