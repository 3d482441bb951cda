# shellcheck shell=bash
# Installs what is missing and configures a build. Sourced by the other scripts here.
#
#   ULPHOUND_ROUTE=conda|apt   where dependencies come from; conda if micromamba, mamba or conda is on PATH
#   ULPHOUND_BUILD=DIR         the build folder; build/ in the checkout by default

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${ULPHOUND_BUILD:-$root/build}
preset=

fail() {
  echo "$1" >&2
  exit 2
}

# Status 77 tells ctest and ci/nightly that the check cannot run here.
skip() {
  echo "skipped: $1" >&2
  exit 77
}

# Prints the comment that opens the calling script.
usage() {
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
}

find_conda() {
  command -v micromamba || command -v mamba || command -v conda
}

# install_from_conda PREFIX LIST [FLAG...]: makes the prefix hold the packages in the list, unless it already does.
install_from_conda() {
  local prefix=$1 list=$2 conda verb=create
  cmp -s "$list" "$prefix/.packages" && return
  conda=$(find_conda) || fail "the conda route needs micromamba, mamba or conda on PATH"
  [[ -d $prefix/conda-meta ]] && verb=install
  echo "installing from conda-forge into $prefix" >&2
  "$conda" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge --file "$list" "${@:3}" >&2
  cp "$list" "$prefix/.packages"
}

# install_from_apt LIST
install_from_apt() {
  local package missing=() as_root=()
  command -v apt-get >/dev/null || fail "found neither conda nor apt: install micromamba, or see docs/install.md"
  while read -r package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done <"$1"
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "installing with apt: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# unpack_from_apt FOLDER LIST: unpacks the packages in the list, with what they need and the system lacks, unless the
# folder holds them. Installing a daemon's package would add users and keys, and start it.
unpack_from_apt() {
  local folder=$1 list=$2 names archive
  local private=(-qq -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id --user --name)")
  cmp -s "$list" "$folder/.packages" && return
  mapfile -t names <"$list"
  echo "unpacking with apt into $folder" >&2
  rm -rf "$folder"
  mkdir -p "$folder"/apt/{lists,archives}/partial
  apt-get "${private[@]}" update >&2
  apt-get "${private[@]}" install --yes --download-only --reinstall --no-install-recommends "${names[@]}" >&2
  for archive in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$archive" "$folder"; done
  rm -r "$folder/apt"
  cp "$list" "$folder/.packages"
}

# install_from_pip FOLDER LIST [FLAG...]: makes the folder a virtual environment with the packages in the list, unless
# it is one.
install_from_pip() {
  local folder=$1 list=$2 python=${ULPHOUND_PYTHON:-python3}
  cmp -s "$list" "$folder/.packages" && return
  echo "installing with pip into $folder" >&2
  "$python" -m venv --clear "$folder" >&2 || fail "$python cannot make a virtual environment; on Debian, install python3-venv"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$list" "${@:3}" >&2 ||
    fail "pip could not install $list"
  cp "$list" "$folder/.packages"
}

# Sets `route`, `packages` to the prefix that holds the libraries, and `gcc`.
install_dependencies() {
  route=${ULPHOUND_ROUTE:-$(find_conda >/dev/null && echo conda || echo apt)}
  case $route in
    conda)
      packages=$root/.deps/env gcc=$root/.deps/env/bin/g++
      install_from_conda "$packages" "$root/ci/conda-packages.txt"
      # ggml comes in llama.cpp's package. Its CPU backend needs none of that package's MKL and Vulkan.
      install_from_conda "$root/.deps/ggml" "$root/ci/ggml-conda-packages.txt" --no-deps
      export PATH=$packages/bin:$PATH
      ;;
    apt)
      packages=/usr gcc=g++
      install_from_apt "$root/ci/apt-packages.txt"
      ;;
    *) fail "ULPHOUND_ROUTE must be conda or apt, not '$route'" ;;
  esac
}

# Only the headers in the wheel are used, and only with a CUDA Toolkit. Everything else builds without them.
install_cudnn_frontend() {
  command -v nvcc >/dev/null || [[ -d /usr/local/cuda ]] || return 0
  (install_from_pip "$root/.deps/cudnn-frontend" "$root/ci/cudnn-frontend-packages.txt" --no-deps) ||
    echo "the cudnn backends will be off" >&2
}

# Sets `clang`, beside what install_dependencies sets.
install_clang() {
  install_dependencies
  if [[ $route == conda ]]; then
    install_from_conda "$root/.deps/clang" "$root/ci/clang-conda-packages.txt"
    export PATH=$PATH:$root/.deps/clang/bin
    clang=$root/.deps/clang/bin/clang++
  else
    install_from_apt "$root/ci/clang-apt-packages.txt"
    # shellcheck disable=SC2034 # The caller reads it.
    clang="clang++-19"
  fi
}

# configure: with the CMake preset that `preset` names, if that is set.
configure() {
  local flags=(${preset:+--preset "$preset"} -DULPHOUND_WARNINGS_AS_ERRORS=ON)
  install_dependencies
  install_cudnn_frontend
  [[ $route == apt ]] || flags+=(-DCMAKE_PREFIX_PATH="$packages;$root/.deps/ggml" -DCMAKE_CXX_COMPILER="$gcc")
  # A cache from the other route, or from another set of packages, names the wrong compiler and libraries.
  local stamp
  stamp="$route $root $(cat "$root"/ci/{"$route",ggml-conda,cudnn-frontend}-packages.txt)"
  if [[ ! -f $build/build.ninja || $(cat "$build/.route" 2>/dev/null) != "$stamp" ]]; then
    cmake --fresh -S "$root" -B "$build" -G Ninja "${flags[@]}" >&2
    echo "$stamp" >"$build/.route"
  fi
}

# compile [TARGET...]
compile() {
  cmake --build "$build" --parallel "$(nproc)" --target "${@:-all}" >&2
}

# commit_working_tree FOLDER: makes a repository of the working tree, so that what is not yet committed is tested too.
commit_working_tree() {
  git init --quiet --initial-branch=main "$1"
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --ignore-failed-read --files-from=- -c | tar -x -C "$1"
  git -C "$1" add --all
  git -C "$1" -c user.name=ci -c user.email=ci@localhost commit --quiet --message "The working tree"
}
