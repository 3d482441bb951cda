#!/usr/bin/env bash
# python.sh BUILD workers|front-end: the tests of the Python packages, with each framework that is set up.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
pytest=$root/.deps/python/bin/pytest
if [[ ! -x $pytest ]]; then
  echo "skipped: it needs ci/frameworks, and then ci/test"
  exit 77
fi
# Jittor must find the g++ that it was set up with, and not the build's.
PATH=${PATH//"$root/.deps/env/bin:"/}
[[ $2 == front-end ]] || ULPHOUND_BUILD=$1 exec "$pytest" -rs -p no:cacheprovider "$root/backends/python/tests"
# The front end runs in the test's own process, so that needs PyTorch.
torch=$(echo "$root"/.deps/torch/lib/*/site-packages)
PYTHONPATH=$torch ULPHOUND=$1/bin/ulphound exec "$pytest" -rs -p no:cacheprovider "$root/fuzz/python/tests"
