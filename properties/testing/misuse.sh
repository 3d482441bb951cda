#!/usr/bin/env bash
# Each mistake in misuse.cpp gives one error, which names it, in a few lines: misuse.sh COMPILER FLAG...
set -euo pipefail
source=$(dirname "$0")/misuse.cpp

mapfile -t mistakes < <(sed -n 's|^#.*MISTAKE == \([0-9]*\) *// |\1 |p' "$source")
((${#mistakes[@]} > 0))
for mistake in "${mistakes[@]}"; do
  printed=$("$@" -std=c++20 -S -o /dev/null "-DMISTAKE=${mistake%% *}" "$source" 2>&1) && printed="it compiled"
  errors=$(grep --fixed-strings ' error: ' <<<"$printed") || true
  if [[ $errors != *"ulphound: ${mistake#* }"* || $errors == *$'\n'* ]] || (($(wc -l <<<"$printed") > 20)); then
    printf 'mistake %s:\n%s\n' "$mistake" "$printed"
    exit 1
  fi
done
