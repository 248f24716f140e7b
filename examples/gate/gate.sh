#!/bin/sh
# Usage: gate.sh BASE FILE, in a project's folder. Fails if FILE does worse than at the commit BASE.
set -eu
base=$1 file=$2
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

old="$scratch/$(basename "$file")"
git show "$base:./$file" > "$old"
# With --again both sides run now, so a change in the provider's model cannot pass for an effect.
# Tasks with no id column are listed by a hash. --columns id=COLUMN names them by that column.
skillratchet run --skill "$old" --again --json > "$scratch/base.json"
skillratchet run --skill "$file" --again --json > "$scratch/head.json"
skillratchet compare "$scratch/base.json" "$scratch/head.json" --require no-worse --markdown
