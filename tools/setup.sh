# Installs what the build and the checks lack, and says so. Everything goes under $tools_home, and
# nothing needs root. Sourced by bazelw, .ci/run and the other scripts.

tools_source=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
tools_home=${XDG_CACHE_HOME:-$HOME/.cache}/kiln-dev
conda_platform=linux-${HOSTTYPE/x86_64/64}
# Machines of both kinds may share a home folder.
[[ $HOSTTYPE == x86_64 ]] || tools_home+=-$HOSTTYPE

# A folder's name ends in a checksum of what it is made from, so checkouts that differ in that can
# share $tools_home.
checksum() { cat "$@" | cksum | cut -d' ' -f1; }
contents_of() { find "$1" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat; }
toolchain=$tools_home/toolchain-$(checksum "$tools_source"/conda/{toolchain.txt,prepare.sh,prepare_compiler.sh})
linters=$tools_home/linters-$(checksum "$tools_source/conda/linters.txt")
offline=$tools_home/offline-$({
  echo "$toolchain" "$linters"
  contents_of "$tools_source/offline"
} | checksum)

say() { echo "setup: $*" >&2; }

# An activated conda is a shell function, which names its program in a variable.
conda_program() {
  command -v micromamba || command -v mamba || command -v conda ||
    command -v "${MAMBA_EXE:-${CONDA_EXE:-}}"
}

has_conda() { [[ -e $toolchain/.complete ]] || conda_program >/dev/null; }

# once FOLDER COMMAND...: fills the folder by the command, unless an earlier call has finished that.
once() {
  local folder=$1 status
  shift
  [[ -e $folder/.complete ]] && return
  mkdir -p "$tools_home"
  # Not part of a condition, in which the shell would ignore `set -e`.
  (
    set -e
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    "$@" >&2 9>&-
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  status=$?
  ((status == 0)) || say "could not set up $folder"
  return $status
}

# conda_create FOLDER PACKAGE...
conda_create() {
  local folder=$1 conda
  shift
  if ! conda=$(conda_program); then
    say "this needs micromamba, mamba or conda on PATH, to install: $*"
    return 1
  fi
  say "installing from conda-forge into $folder: $*"
  "$conda" create -q -y -p "$folder" --override-channels -c conda-forge "$@" >/dev/null
}

# conda_create_listed FOLDER LIST: for one of the lists in tools/conda.
conda_create_listed() {
  local packages
  mapfile -t packages < <(grep -v '^#' "$tools_source/conda/$2" | grep . |
    sed "s/PLATFORM/$conda_platform/")
  conda_create "$1" "${packages[@]}"
}

make_toolchain() {
  conda_create_listed "$toolchain" toolchain.txt && "$tools_source/conda/prepare.sh" "$toolchain"
}

need_toolchain() { once "$toolchain" make_toolchain; }
need_offline_modules() {
  once "$offline" "$tools_source/offline/make.sh" "$toolchain" "$linters" "$offline"
}

# Sets $bazel_9 to the prefix of Bazel 9, and $offline_9 to the folder of its modules.
need_bazel_9() {
  bazel_9=$tools_home/bazel-9.0.0
  offline_9=$offline-9-$(contents_of "$tools_source/bazel_9" | checksum)
  once "$bazel_9" conda_create "$bazel_9" bazel=9.0.0 &&
    once "$offline_9" "$tools_source/bazel_9/make.sh" "$toolchain" "$bazel_9" "$offline" "$offline_9"
}

need_linters() { once "$linters" conda_create_listed "$linters" linters.txt; }

# conda-forge's nginx takes no PUT, so this unpacks Debian's or Ubuntu's where there is one.
make_peers() {
  conda_create_listed "$1" peers.txt && cd "$1" || return
  if apt-get download nginx; then
    dpkg -x nginx_*.deb nginx && ln -s ../nginx/usr/sbin/nginx bin/nginx
  fi
}

# Prints the prefix of the servers and build tools that the slow tests run Kiln against.
need_peers() {
  local folder
  folder=$tools_home/peers-$(checksum "$tools_source/conda/peers.txt")
  once "$folder" make_peers "$folder" && echo "$folder"
}

# need_python VERSION: prints the prefix of that Python, which has its headers, venv and pip.
need_python() {
  local folder=$tools_home/python-$1
  once "$folder" conda_create "$folder" "python=$1" pip && echo "$folder"
}

make_venv() {
  local folder=$1 python=python3
  shift
  # A distribution's Python may come without the module that puts pip into a virtualenv.
  if has_conda; then python=$(need_python 3.12)/bin/python; fi
  say "installing from PyPI into $folder: $*"
  "$python" -m venv "$folder" &&
    "$folder/bin/python" -m pip install -q --disable-pip-version-check --no-compile "$@"
}

# need_venv NAME PIP_ARGUMENT...: prints the virtualenv's folder.
need_venv() {
  local folder
  folder=$tools_home/$1-$(checksum <<<"$*")
  shift
  once "$folder" make_venv "$folder" "$@" && echo "$folder"
}

# cuda_requirement 12.9|13.0|13.5: prints what pip needs for the compilers of that release.
cuda_requirement() {
  local -A releases=([12.9]=12.9.1 [13.0]=13.0.2 [13.5]=13.5.1)
  local parts=nvrtc,nvjitlink,nvcc,cudart,cccl
  [[ $1 == 12* ]] || parts+=,nvvm,crt
  echo "cuda-toolkit[$parts]==${releases[$1]}"
}

# need_cuda_wheels 12.9|13.0|13.5: prints a folder that serves as CUDA_HOME.
need_cuda_wheels() { need_venv "cuda-$1" "$(cuda_requirement "$1")"; }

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
