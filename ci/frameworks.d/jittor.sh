# shellcheck shell=bash disable=SC2154
# Jittor needs g++, Python's headers and oneDNN 2, which it would otherwise download. Its first import compiles it.

if [[ ${ULPHOUND_ROUTE:-} != apt ]] && find_conda >/dev/null; then
  echo 'onednn=2.3=omp*' >"$environment/conda-packages.txt"
  install_from_conda "$environment/onednn" "$environment/conda-packages.txt"
  onednn=("$environment/onednn/include" "$environment/onednn/lib/libdnnl.so.2")
else
  printf '%s\n' g++ libdnnl-dev python3-dev >"$environment/apt-packages.txt"
  install_from_apt "$environment/apt-packages.txt"
  onednn=(/usr/include "/usr/lib/$(g++ -dumpmachine)/libdnnl.so.2")
fi
[[ -f ${onednn[1]} ]] || fail "Jittor needs oneDNN 2, and there is no ${onednn[1]}; install micromamba to get one"
command -v g++ >/dev/null || fail "Jittor needs g++ on PATH"

[[ -d $environment/home ]] || echo "Jittor now compiles itself, which takes about six minutes" >&2
PYTHONPATH=$root/backends/python/src "$environment/bin/python" -m ulphound_worker.frameworks.jittor_start \
  "$environment/home" "${onednn[@]}"
PYTHONPATH=$root/backends/python/src "$environment/bin/python" \
  -c 'from ulphound_worker.frameworks.jittor_start import import_jittor; import_jittor("cpu")' >&2
