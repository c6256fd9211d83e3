#!/usr/bin/env bash
# prepare_aarch64.sh PREFIX TOOLCHAIN PYTHON CUDA: adds to a new environment of aarch64.txt the
# libraries that are more than headers, and NVIDIA's aarch64 wheels for the requirement CUDA.
set -euo pipefail
prefix=$1 toolchain=$2 python=$3 cuda=$4
"$(dirname "$0")/prepare_compiler.sh" "$prefix" aarch64
cd "$prefix"
ln -s "$toolchain"/kiln/bin/{ld.lld,patchelf} kiln/bin
ln -s "$toolchain/kiln/licences" kiln
ln -sf "$toolchain"/include/{hiredis,xxhash.h,zstd.h,zstd_errors.h} include
# qemu runs programs against the sysroot.
cp -P lib/gcc/aarch64-conda-linux-gnu/*/lib{gcc_s,stdc++}.so.* aarch64-conda-linux-gnu/sysroot/lib64

pip() { "$python" -m pip -q --disable-pip-version-check "$@"; }
pip install --no-compile --target cuda --only-binary :all: --platform manylinux2014_aarch64 \
  --platform manylinux_2_28_aarch64 "$cuda"

# These source distributions hold hiredis 1.3.0 and zstd 1.5.7, the versions of toolchain.txt. Not
# every mirror of conda-forge has those for aarch64.
mkdir sources
cd sources
pip download --no-deps --no-binary hiredis,zstandard hiredis==3.2.1 zstandard==0.25.0
for archive in *.tar.gz; do tar xf "$archive"; done
compile() { ../kiln/bin/gcc -O2 -fPIC "$@"; }
compile -shared -Wl,-soname,libhiredis.so.1 -o ../lib/libhiredis.so.1 \
  hiredis-*/vendor/hiredis/{alloc,async,hiredis,net,read,sds}.c
compile -c -o zstd.o zstandard-*/zstd/zstd.c
compile -c -o xxhash.o -DXXH_STATIC_LINKING_ONLY -DXXH_IMPLEMENTATION -xc ../include/xxhash.h
for name in xxhash zstd; do ../kiln/bin/ar rcs "../lib/lib$name.a" "$name.o"; done
cd ..
rm -r sources
