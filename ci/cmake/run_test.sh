#!/bin/sh
# Runs one test of ulphound_add_tests: `campaign FOLDER COMMAND...` or `saved COMMAND...`.
set -eu

# In the folder of its last run, a campaign would resume at its end, and check nothing of today's kernels.
if [ "$1" = campaign ]; then
  folder=$2
  shift 2
  rm -rf -- "$folder"
  exec "$@" --out "$folder"
fi

shift
status=0
output=$("$@") || status=$?
printf '%s\n' "$output"
# A case that the backend refuses, or that tells nothing, has not passed.
if [ "$status" = 0 ] && ! printf '%s\n' "$output" | grep -Eq ': (pass|unchecked) in '; then exit 77; fi
exit "$status"
