#!/usr/bin/env bash
# A hook's whole process (load, judge, sign, append, checkpoint) beside /bin/true, with its state
# on the disk. The two take turns, so both see the same machine. RUNS sets how many of each.
# shellcheck source=bench/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

export RVM_HOME=$DISK/home

# race NAME STATUS COMMAND: a hook that ends with another status was not doing what is measured.
race() {
    jq -cn --arg command "$3" --arg cwd "$PWD" \
        '{hook_event_name: "PreToolUse", cwd: $cwd, tool_name: "Bash", tool_input: {command: $command}}' >call
    local medians hook floor
    medians=$(python3 "$RVM_SOURCE/bench/hook.py" "${RUNS:-1000}" call "$2" "$BUILD/rvm" hook claude)
    read -r hook floor <<<"$medians"
    echo "$1: $hook us; /bin/true: $floor us"
    verdict "$1" "$(awk "BEGIN { print $hook / $floor }")" 5 "times /bin/true"
}

race "an allowed command" 0 'git status'
race "an allowed pipeline" 0 'cd src && grep -rn "rm -rf" . | sort | head -n 20 >found.txt'
race "a refused command" 2 'git reset --hard'
rvm witness verify "$RVM_HOME/hooks/current" --key <(rvm key show)
