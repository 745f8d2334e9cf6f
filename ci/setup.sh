#!/usr/bin/env bash
# Chooses LibTorch and the libraries for a build, installs what is missing inside the build
# folder, and writes BUILD/setup.cmake for `cmake -C`. Needs no root.
#
#   LIBTORCH=DIR  the LibTorch to check
#   PYTHON=EXE    the Python whose torch to check (default python3)
set -euo pipefail

readonly python_packages=(lightning==2.6.6 numpy)
readonly conda_cpu_torch=('pytorch=2.14.1=cpu*' "${python_packages[@]}")
readonly conda_cuda_torch=('pytorch=2.10.0=cuda*' cuda-libraries-dev cuda-crt nccl "${python_packages[@]}")
readonly pypi_torch='torch==2.14.1'
# An installed worker finds the fmt of conda-forge's LibTorch first, so ours must be no newer.
readonly conda_libraries=(gtest benchmark nlohmann_json cli11 fmt=12.1 pugixml zlib)
readonly debian_libraries=(libgtest-dev libgmock-dev libbenchmark-dev nlohmann-json3-dev
  libcli11-dev libfmt-dev libpugixml-dev zlib1g-dev)

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: ci/setup.sh BUILD}"
build=$(cd "$1" && pwd)
deps=$build/deps
python=${PYTHON:-python3}
conda=$(command -v micromamba || command -v mamba || command -v conda || true)

say() { echo "assay: $*"; }
die() {
  echo "assay: $*" >&2
  exit 1
}

# once FOLDER COMMAND...: runs COMMAND to fill FOLDER, unless the same command has finished before.
once() {
  local folder=$1
  shift
  [[ -f $folder.done && $(<"$folder.done") == "$*" ]] && return
  rm -rf "$folder" "$folder.done"
  mkdir -p "$deps"
  "$@"
  echo "$*" >"$folder.done"
}

conda_install() {
  say "installing ${*:2} from conda-forge"
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >/dev/null
}

wheel_install() {
  say "installing ${*:2} from PyPI"
  "$python" -m pip install --quiet --no-compile --target "$@"
}

# A virtual environment, in which assay finds the Python for its torch. It needs no pip of its own.
environment_install() {
  "$python" -m venv --without-pip "$1"
  local packages
  packages=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  wheel_install "$packages" "${@:2}"
}

# Unpacks the distribution's packages, and the shared libraries that they name, without root.
debian_unpack() {
  local folder=$1 apt packages
  shift
  say "unpacking the distribution's $*"
  mkdir -p "$folder"/apt/{lists/partial,cache}
  apt=(-o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt/cache"
    -o "APT::Sandbox::User=$(id -un)")
  apt-get "${apt[@]}" -qq update
  mapfile -t packages < <(apt-cache "${apt[@]}" depends --important "$@" |
    awk '$1 == "Depends:" && $2 ~ /^lib(fmt|pugixml|benchmark)/ { print $2 }')
  (cd "$folder/apt" && apt-get "${apt[@]}" -qq download "$@" "${packages[@]}")
  for package in "$folder"/apt/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  rm -rf "${folder:?}/apt"
}

has_nvidia_gpu() {
  local device
  for device in /sys/bus/pci/devices/*; do
    [[ -r $device/vendor && $(<"$device/vendor") == 0x10de && $(<"$device/class") == 0x03* ]] &&
      return 0
  done
  [[ -e /dev/nvidia0 ]]
}

has_libraries() {
  cmake -S "$here/find-libraries" -B "$deps/find-libraries" >/dev/null 2>&1
  local status=$?
  rm -rf "$deps/find-libraries"
  return $status
}

choose_libtorch() {
  if [[ -n ${LIBTORCH:-} ]]; then
    [[ -f $LIBTORCH/lib/libtorch_cpu.so ]] ||
      die "LIBTORCH=$LIBTORCH has no lib/libtorch_cpu.so; name the folder with include/ and lib/"
    torch=$(cd "$LIBTORCH" && pwd) origin="named by LIBTORCH"
    return
  fi
  torch=$("$here/python-torch.sh") origin="the torch of $python"
  [[ -n $torch ]] && return
  [[ -z ${PYTHON:-} ]] || die "PYTHON=$PYTHON is missing or has no torch"
  if [[ -n $conda ]]; then
    local packages=("${conda_cpu_torch[@]}")
    if has_nvidia_gpu || [[ -n ${CONDA_OVERRIDE_CUDA:-} ]]; then
      packages=("${conda_cuda_torch[@]}")
    fi
    torch=$deps/libtorch origin="pinned, from conda-forge"
    once "$torch" conda_install "$torch" "${packages[@]}"
  else
    once "$deps/python" environment_install "$deps/python" "$pypi_torch" "${python_packages[@]}"
    torch=$(PYTHON=$deps/python/bin/python "$here/python-torch.sh") origin="pinned, from PyPI"
  fi
}

# They lie apart from LibTorch, so that another LibTorch recompiles only what includes its headers.
choose_libraries() {
  if has_libraries; then
    libraries=
  elif [[ -n $conda ]]; then
    libraries=$deps/libraries
    once "$libraries" conda_install "$libraries" "${conda_libraries[@]}"
  elif command -v apt-get >/dev/null; then
    libraries=$deps/libraries/usr
    once "$deps/libraries" debian_unpack "$deps/libraries" "${debian_libraries[@]}"
  else
    die "install GoogleTest, Google Benchmark, nlohmann-json, CLI11, fmt, pugixml and zlib, or put micromamba on the PATH"
  fi
}

# A CUDA wheel lacks two folders of headers that only the toolkit's compiler packages hold.
complete_cuda_headers() {
  [[ -f $torch/lib/libtorch_cuda.so && -d $torch/../nvidia ]] || return 0
  local version
  version=$(sed -n 's/.*"CUDA_VERSION", "\([0-9]*\.[0-9]*\).*/\1/p' \
    "$torch/include/caffe2/core/macros.h")
  [[ $(nvcc --version 2>/dev/null) == *"release ${version%.*}."* ]] && return
  local packages=("nvidia-cuda-crt==$version.*" "nvidia-cuda-cccl==$version.*")
  if [[ $version == 12.* ]]; then
    packages=("nvidia-cuda-nvcc-cu12==$version.*" "nvidia-cuda-cccl-cu12==$version.*")
  fi
  once "$deps/cuda-headers" wheel_install "$deps/cuda-headers" "${packages[@]}"
}

choose_libtorch
say "using LibTorch at $torch ($origin)"
choose_libraries
complete_cuda_headers

settings="set(LIBTORCH_ROOT [[$torch]] CACHE PATH \"\" FORCE)
set(CMAKE_PREFIX_PATH [[$libraries]] CACHE STRING \"\" FORCE)
set(ASSAY_CUDA_HEADERS [[$deps/cuda-headers]] CACHE PATH \"\" FORCE)"
if [[ ! -f $build/setup.cmake || $(<"$build/setup.cmake") != "$settings" ]]; then
  # CMake would keep the paths that it found for the earlier choice.
  rm -f "$build/CMakeCache.txt"
  echo "$settings" >"$build/setup.cmake"
fi
