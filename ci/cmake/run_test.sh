#!/bin/sh
# Runs the campaign of ulphound_add_tests: `FOLDER COMMAND...`. A test runs its cases every time, so it never resumes.
set -eu

folder=$1
shift
# The findings of the last run are kept, with whatever was added to them.
if [ -d "$folder/findings" ]; then
  number=1
  while [ -e "$folder-$number" ]; do number=$((number + 1)); done
  mv -- "$folder" "$folder-$number"
fi
rm -f -- "$folder/campaign.json"
exec "$@" --out "$folder"
