#!/usr/bin/env bash
# clean_campaign.sh ULPHOUND: a seeded campaign on the eigen backend raises no alarm.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$1" fuzz --backend eigen --seed 1 --cases 20000 --out "$folder"
