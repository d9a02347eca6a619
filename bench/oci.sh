#!/usr/bin/env bash
# `rvm create --oci` beside `umoci unpack`, on an image of a base's tree: OCI_BASE, or python.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

umoci init --layout image
umoci new --image image:bench
umoci insert --rootless --image image:bench "$(base_root "${OCI_BASE:-python}")" /

IMPORT=(rvm create image.rvf --force --quiet --oci image)
hyperfine --shell=none --runs 5 --style none --export-json "$RESULTS/oci.json" --prepare 'rm -rf bundle' \
    "${IMPORT[*]}" 'umoci unpack --rootless --image image:bench bundle' 2>"$RESULTS/oci.log"
jq -r '.results | map(.median * 1000) |
    "rvm \(.[0] | round) ms, umoci \(.[1] | round) ms: \(.[0] / .[1] * 100 | round / 100) times"' "$RESULTS/oci.json"

python3 - "$(stat -c %s image.rvf)" "${IMPORT[@]}" <<'END'
import os, subprocess, sys
peak = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)[2].ru_maxrss << 10
print(f"peak memory {peak >> 20} MiB: {peak / int(sys.argv[1]):.2f} times the container")
END
