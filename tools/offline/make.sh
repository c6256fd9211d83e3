#!/usr/bin/env bash
# make.sh TOOLCHAIN LINTERS OUTPUT: makes the modules that stand in for the registry's, and a bazelrc
# whose --config=offline uses them, under Bzlmod and under WORKSPACE. Each folder beside this script
# is one module. It has the labels of the registry's module, and the files of conda-forge's package.
set -euo pipefail
toolchain=$1 linters=$2 output=$3
cp -r "$(dirname "$0")" "$output"
cd "$output"

libraries=(cli11 doctest fmt hiredis nlohmann_json tomlplusplus xxhash zstd)
for name in "${libraries[@]}"; do ln -s "$toolchain" "$name/conda"; done
ln -s conda/include/xxhash.h xxhash/xxhash.h
ln -s conda/include/zstd{,_errors}.h zstd
ln -s ../conda/include/doctest/doctest.h doctest/doctest/doctest.h

# Bazel's own module depends on these, and a C++ build reads nothing of them.
unused=(apple_support buildozer protobuf rules_java rules_license rules_proto rules_python zlib)
mkdir -p "${unused[@]}"

# Bazel's program is a zip file that holds this one.
"$toolchain/lib/jvm/bin/jar" xf "$toolchain/bin/bazel-real" platforms

modules=("${libraries[@]}" "${unused[@]}" platforms rules_cc)
for name in "${modules[@]}"; do echo "module(name = \"$name\")" >"$name/MODULE.bazel"; done
for name in "${libraries[@]}"; do echo 'bazel_dep(name = "rules_cc")' >>"$name/MODULE.bazel"; done
# Bazel refuses to override a module that nothing depends on, and a host does not get Kiln's doctest.
echo 'bazel_dep(name = "doctest")' >>buildozer/MODULE.bazel
echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' \
  >>platforms/MODULE.bazel

tools=$toolchain/kiln/bin
system=/usr/local/bin:/usr/bin:/bin
flags=(
  --repository_disable_download --lockfile_mode=off --check_direct_dependencies=off
  "--registry=file://$output"
  "--override_repository=rules_java_builtin=$output/rules_java"
  "--repo_env=CONDA_TOOLCHAIN=$toolchain"
  "--repo_env=LLVM_CONFIG=$toolchain/bin/llvm-config"
  "--repo_env=CC=$toolchain/bin/$HOSTTYPE-conda-linux-gnu-gcc"
  "--repo_env=PATH=$tools:$system"
  "--action_env=PATH=$tools:$system"
  "--host_action_env=PATH=$tools:$system"
  # nvcc's host compiler in a test is the machine's own where it has one, as it is for users.
  "--test_env=PATH=$system:$tools"
  # The C++ runtime is newer than that of the oldest systems, so it is linked in. So are libgcc's
  # arithmetic routines. Its unwinder stays shared, since a process must have only one.
  --repo_env=BAZEL_LINKLIBS=-l%:libstdc++.a:-lm:-lgcc:-pthread
)
for name in "${modules[@]}"; do flags+=("--override_module=$name=$output/$name"); done
for name in "${libraries[@]}" rules_cc; do flags+=("--override_repository=$name=$output/$name"); done
printf 'common:offline "%s"\n' "${flags[@]}" >bazelrc

# clang and clang-tidy read the same C and C++ libraries as the toolchain's gcc.
system_headers=("--gcc-toolchain=$toolchain" "--sysroot=$toolchain/$HOSTTYPE-conda-linux-gnu/sysroot")
wrap() { printf '#!/usr/bin/env bash\nexec %s "$@"\n' "$(printf '%q ' "${@:2}")" >"$1" && chmod +x "$1"; }
wrap clang "$linters/bin/clang-22" "${system_headers[@]}"
wrap clang-tidy "$linters/bin/clang-tidy" "${system_headers[@]/#/--extra-arg=}"
printf 'build:clang "%s"\n' "--repo_env=CC=$output/clang" \
  "--action_env=CLANG_TIDY=$output/clang-tidy" >>bazelrc
