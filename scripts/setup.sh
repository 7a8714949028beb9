# Installs what ./dev needs and lacks. It is sourced by ./dev, which sets $build.

BUILD_PACKAGES=(
  ccache clang-22 cmake libdlpack-dev libdnnl-dev libfmt-dev libgmock-dev libgtest-dev liblapacke
  libmimalloc2.0 libmlir-22-dev libopenblas0-pthread libzstd-dev lld-22 llvm-22-dev llvm-22-tools
  locales mlir-22-tools ninja-build python3 zlib1g-dev
)
# The last three have cuda.h, and the headers that cublasLt.h includes.
CUDA_PACKAGES=(nvidia-cuda-nvrtc==13.0.88 nvidia-cublas==13.1.0.3 nvidia-cusolver==12.0.4.66
  nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85)

say() { echo "dev: $*" >&2; }

# die <line>...
die() {
  say "error: $1"
  shift
  (($# == 0)) || printf '  %s\n' "$@" >&2
  exit 1
}

# cached <CMake variable>
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt" 2>/dev/null || true; }

# has_package <Debian package>
# Other systems can be asked only for programs. CMake finds the libraries there.
has_package() {
  if command -v dpkg-query >/dev/null; then
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
    return
  fi
  case $1 in
    lib* | locales | mlir-22-tools | zlib*) true ;;
    llvm-22-*) command -v llvm-config-22 ;;
    ninja-build) command -v ninja ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    *) command -v "$1" ;;
  esac >/dev/null 2>&1
}

# need_packages <Debian package>...
need_packages() {
  local package missing=() unknown=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    has_package "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local remedy="apt-get update && apt-get install ${missing[*]}"
  command -v apt-get >/dev/null ||
    die "this system has no apt-get. Install its versions of these Debian packages:" \
      "${missing[*]}" "docs/building.md lists all that is needed, and how to use plain CMake."
  if ((EUID != 0)); then
    { command -v sudo >/dev/null && sudo true; } ||
      die "packages are missing, and sudo is not available. As root, run:" "$remedy"
    apt=(sudo "${apt[@]}")
  fi

  say "installing ${missing[*]}"
  local updated=true
  "${apt[@]}" update --error-on=any || updated=false
  for package in "${missing[@]}"; do
    [[ $(LC_ALL=C apt-cache policy "$package") == *"Candidate: "[0-9]* ]] || unknown+=("$package")
  done
  if ((${#unknown[@]})); then
    $updated || die "cannot fetch the package lists. With a network, run as root:" "$remedy"
    die "this release does not offer: ${unknown[*]}" \
      "Debian 12 does, with its updates. Elsewhere, add LLVM's apt repository for version 22."
  fi
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    die "cannot install the packages. Once the cause above is fixed, run as root:" "$remedy"
}

# need_python_packages <name==version>...
# They go into $venv, by default $build/venv.
need_python_packages() {
  local folder=${venv:-$build/venv}
  local pip=("$folder/bin/python" -m pip --disable-pip-version-check --quiet)
  "${pip[@]}" install --no-index "$@" 2>/dev/null && return
  if ! "${pip[@]}" --version >/dev/null 2>&1; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$folder"
  fi
  say "installing $* into $folder"
  "${pip[@]}" install --no-compile "$@"
}

# need_peers <name==version>...
# PyTorch brings NVIDIA's packages in other versions than ours, so it has a folder apart.
need_peers() { venv=$build/peers need_python_packages "$@" || die "cannot install $*"; }

is_cuda() {
  [[ -f $1/include/cuda.h && -f $1/include/nvrtc.h && -f $1/include/cublasLt.h ]] &&
    [[ -f $1/include/cusolverDn.h ]] &&
    compgen -G "$1/lib*/libnvrtc.so.1[23]" >/dev/null &&
    (($(sed -n 's/^#define CUDA_VERSION //p' "$1/include/cuda.h") >= 12080))
}

# Sets $cuda_root to a toolkit of CUDA 12.8 or later, or else to NVIDIA's Python packages.
need_cuda() {
  local nvcc
  nvcc=$(command -v nvcc) || true
  for cuda_root in "$(cached FUSION_CUDA_ROOT)" "${CUDA_HOME-}" "${CUDA_PATH-}" \
    /usr/local/cuda "${nvcc%/bin/nvcc}"; do
    [[ $cuda_root ]] && is_cuda "$cuda_root" && return
  done
  need_python_packages "${CUDA_PACKAGES[@]}" ||
    die "found no toolkit of CUDA 12.8 or later, and cannot install ${CUDA_PACKAGES[*]}." \
      "Set CUDA_HOME to a folder with cuda.h, cublasLt.h, cusolverDn.h and nvrtc.h in include/, and NVRTC in lib/."
  cuda_root=$("$build/venv/bin/python" -c \
    'import sysconfig; print(sysconfig.get_path("platlib"))')/nvidia/cu13
}
