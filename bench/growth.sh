#!/usr/bin/env bash
# How cost grows with each size that a user controls.
# CASES is a pattern for the names of some, and RUNS is how often each is timed.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

PYTHONPATH=$RVM_SOURCE/tests/rvf python3 -B "$RVM_SOURCE/bench/growth.py" "${CASES:-.}"
