#!/usr/bin/env bash
# make.sh TOOLCHAIN BAZEL OFFLINE OUTPUT: adds to the modules of tools/offline what Bazel 9 would
# download, and writes a bazelrc that uses them. Bazel 9 has no C++ rules of its own.
set -euo pipefail
toolchain=$1 bazel=$2 offline=$3 output=$4
cp -r "$(dirname "$0")" "$output"
cd "$output"

cp -r "$bazel"/share/bazel/install/*/platforms .
modules=(platforms rules_cc rules_shell)
for name in "${modules[@]}"; do echo "module(name = \"$name\")" >"$name/MODULE.bazel"; done
cp "$offline/platforms/MODULE.bazel" platforms
cat >rules_cc/cc/compiler.bzl <<END
COMPILER = "$toolchain/bin/$HOSTTYPE-conda-linux-gnu-gcc"
LIBRARY_FOLDER = "$toolchain/lib"
END

grep -Ev 'override_repository|override_module=(platforms|rules_cc|rules_proto)=' "$offline/bazelrc" >bazelrc
for name in "${modules[@]}"; do
  echo "common:offline \"--override_module=$name=$output/$name\""
done >>bazelrc
