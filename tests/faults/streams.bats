#!/usr/bin/env bats
# Standard streams that rvm is started without.

load common

@test "output to a closed stdout fails the run, and says so" {
    run -125 eval 'agent --evidence ev -- echo lost >&-'
    contains "$output" "cannot write the agent's standard output: Bad file descriptor"
    ended_as ev "failed 125 supervisor_fault"
    for option in --json --events; do
        run -125 eval "agent $option -- true >&-"
        contains "$output" "Bad file descriptor"
    done
}

@test "a closed stdin is empty and a closed stderr is unheard, and neither becomes another file" {
    equals "$(agent --evidence ev -- sh -c 'echo noise >&2; wc -c' <&- 2>&-)" 0
    ended_as ev "exited 0 exited"
    run -1 grep -r noise ev "$RVM_HOME"
}

@test "no other verb lets a file take the number of a closed stream" {
    mkfifo keys
    rvm witness verify ev --key keys <&- >&- 2>&- 3>&- &
    SUPERVISOR=$!
    exec 7>keys
    equals "$(readlink "/proc/$SUPERVISOR/fd"/{0,1,2} | xargs)" "/dev/null /dev/null /dev/null"
    run -10 eval 'rvm key show >&-'
    contains "$output" "cannot write to standard output"
}
