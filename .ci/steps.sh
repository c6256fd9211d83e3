# What .ci/run and .ci/full share. It installs what they lack, and counts their checks.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
source tools/setup.sh
export PYTHONDONTWRITEBYTECODE=1

passed=0 failed=0 skipped=0
logs=$PWD/out/ci
mkdir -p "$logs"

# step NAME COMMAND...: shows the command's output only if it fails.
step() {
  local name=$1 began=$SECONDS verdict=ok
  shift
  log=$logs/${name// /_}.log
  "$@" >"$log" 2>&1 || verdict=FAILED
  [[ $verdict == ok ]] || tail -n 100 "$log"
  echo "$verdict: $name ($((SECONDS - began)) s)"
  [[ $verdict == ok ]]
}

# The same, counted as one check.
check() {
  if step "$@"; then ((++passed)); else ((++failed)); fi
}

# The same, counted by the summary lines that the command prints.
suite() {
  local status=0 lines word before=$failed
  step "$@" || status=1
  lines=$(grep -aE '^(\[doctest\] test cases|cases|corpus):|^[0-9]+ (passed|failed|skipped).* in ' "$log")
  for word in passed failed skipped; do
    (($word += $(grep -oE "[0-9]+ $word" <<<"$lines" | awk '{n += $1} END {print n + 0}')))
  done
  ((status == 0 || failed > before)) || ((++failed))
}

doctests() { ./bazelw test --keep_going --test_output=all --test_timeout=900 "$@"; }
files() { git ls-files -- "$@" | grep -v ^tests/cases/; }

mapfile -t packages <.ci/requirements.txt
need_linters &
need_venv venv "${packages[@]}" >/dev/null &
need_toolchain && wait && need_linters && venv=$(need_venv venv "${packages[@]}") || {
  echo "0 passed, 1 failed, 0 skipped"
  exit 1
}
need_cuda
# The machine's own programs come first, as they do for users.
export PATH=$PATH:$toolchain/kiln/bin:$linters/bin

# with_clang COMMAND ARGUMENT...: Bazel with an output base of its own, so that it can run beside
# the usual one. Each checkout has its own, since an output base holds links into its checkout.
with_clang() {
  ./bazelw --batch --output_base="$tools_home/clang-$(cksum <<<"$PWD" | cut -d" " -f1)" "$1" --keep_going \
    --experimental_convenience_symlinks=ignore "${@:2}"
}

# in_background NAME COMMAND...: `result_of NAME` waits for the command, and gives its output and
# its status.
declare -A background_jobs
in_background() {
  "${@:2}" >"$logs/$1.out" 2>&1 &
  background_jobs[$1]=$!
}

result_of() {
  local status=0
  wait "${background_jobs[$1]}" || status=1
  cat "$logs/$1.out"
  return $status
}

install_wheel() {
  rm -rf out/wheel
  "$venv/bin/pip" wheel --no-deps --wheel-dir out/wheel . &&
    "$venv/bin/pip" install --force-reinstall --no-deps out/wheel/*.whl
}

finish() {
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}
