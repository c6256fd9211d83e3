# Installs what is missing, and says so. Sourced by bazelw and .ci/run.
# Everything but Debian's packages goes under $tools_home.

tools_home=${XDG_CACHE_HOME:-$HOME/.cache}/kiln-dev
bazel_prefix=$tools_home/bazel

say() { echo "setup: $*" >&2; }

# need_packages NAME...
need_packages() {
  local missing=() name sudo=()
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian, so these packages are assumed to be there: $*"
    return
  fi
  local installed
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for name in "$@"; do
    grep -qxF "$name installed" <<<"$installed" || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "installing from Debian: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
  need_packages g++ bazel-rules-cc doctest-dev libcli11-dev libfmt-dev libhiredis-dev \
    libtomlplusplus-dev libxxhash-dev libzstd-dev llvm-22-dev nlohmann-json3-dev python3 \
    redis-server zlib1g-dev
}

need_bazel() {
  [[ -e $bazel_prefix/.complete ]] && return
  local conda
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    say "Bazel comes from conda-forge: install micromamba, mamba or conda, then run this again"
    exit 1
  fi
  say "installing Bazel 7.7.1 and buildifier from conda-forge into $bazel_prefix"
  rm -rf "$bazel_prefix"
  "$conda" create -q -y -p "$bazel_prefix" --override-channels -c conda-forge \
    bazel=7.7.1 buildifier >/dev/null
  touch "$bazel_prefix/.complete"
}

# need_venv FOLDER PIP_ARGUMENT...
need_venv() {
  local folder=$1
  shift
  [[ $(cat "$folder/.complete" 2>/dev/null) == "$*" ]] && return
  say "installing from PyPI into $folder: $*"
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -m venv "$folder"
  "$folder/bin/python" -m pip install -q --disable-pip-version-check "$@" >&2
  echo "$*" >"$folder/.complete"
}

# need_cuda_wheels 12.9|13.0|13: prints a folder that serves as CUDA_HOME.
need_cuda_wheels() {
  local folder=$tools_home/cuda-$1 parts=nvrtc,nvjitlink,nvcc,cudart,cccl
  [[ $1 == 12* ]] || parts+=,nvvm,crt
  need_venv "$folder" "cuda-toolkit[$parts]==$1.*"
  echo "$folder"
}

need_cuda() {
  local place nvcc
  nvcc=$(command -v nvcc || true)
  for place in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" "${nvcc%/bin/nvcc}" \
    /usr/local/cuda /opt/cuda; do
    [[ -d $place ]] || continue
    if [[ -n $(find -L "$place"/lib* -maxdepth 6 -name 'libnvrtc.so.*' -print -quit 2>/dev/null) ]]; then
      export CUDA_HOME=$place
      return
    fi
  done
  CUDA_HOME=$(need_cuda_wheels 13.0)
  export CUDA_HOME
}
