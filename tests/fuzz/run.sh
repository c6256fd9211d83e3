#!/usr/bin/env bash
# run.sh SECONDS [TARGET...]: fuzzes each target in turn. Inputs and findings stay in out/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1
shift
all=(targets extra_options command_lines tool_calls images bundles entries ir_literals preambles)
(($#)) || set -- "${all[@]}"
out=$PWD/out/fuzz
cases=tests/cases

seed() {
  mkdir -p "${all[@]/#/$out/}"
  echo "cuda -arch=sm_90 -fast_math=0 -extra_options='-DA=1 -Xptxas -v'" >"$out/targets/text"
  echo '{"kind": "cuda", "arch": "sm_90", "keys": ["gpu"], "std": 17}' >"$out/targets/json"
  echo "-O3 -I'a b' --ftz=false -maxrregcount 32 -Xptxas -O2,-v --time -" >"$out/extra_options/flags"
  printf '%s\n' -arch=sm_90 -D N=1 -Ia --ftz=true -Xptxas=-O1 -diag-warn=1,2 >"$out/command_lines/nvrtc"
  printf '%s\n' -cubin $cases/plain/kernel.cu -gencode arch=compute_90,code=sm_90 -o k >"$out/command_lines/nvcc"
  cp "$out/command_lines/nvrtc" "$out/tool_calls"
  echo 'fadd fast float f0x3F3504F3, -inf half 0.1 double +snan(0x1) ptr "s" ; c' >"$out/ir_literals/ir"
  cp $cases/plain/kernel.ptx "$out/images"
  cp $cases/plain/kernel.ptx tests/backends/device_code/{,cpp20/}*.cu "$out/preambles"
  export KILN_CACHE_DIR=$out/cache
  ./bazelw run //cli:kiln -- compile $cases/plain/kernel.cu --arch sm_90 --out-dir "$out/images"
  bazel-bin/cli/kiln compile $cases/fp16_include_path/kernel.cu --emit bundle --arch sm_90 \
    --arch compute_90 -o - | head -c -16 >"$out/bundles/bundle"
  for entry in "$out"/cache/v1/entries/*; do head -c -16 "$entry" >"$out/entries/${entry##*/}"; done
}

[[ -d $out ]] || seed
./bazelw build --config=fuzz //tests/fuzz:fuzzer
install bazel-bin/tests/fuzz/fuzzer "$out"
for target in "$@"; do
  FUZZ_TARGET=$target "$out/fuzzer" -max_total_time="$seconds" -max_len=16384 -timeout=25 \
    -artifact_prefix="$out/$target-" "$out/$target"
done
