#!/usr/bin/env bats
# rvm shell and rvm agent, on a small base in the micro guest. tests/agents/ has the real thing.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../run/common

setup_file() {
    make_agent
    ln -s busybox root/bin/sh
    rvm create small.rvf --quiet --root root --user 1000 --workdir /elsewhere 2>/dev/null -- /bin/false
}

setup() {
    needs_machine
    enter_test
    mkdir 'my:project'
    SMALL=(--base "$FIXTURES/small.rvf" --guest micro --workspace my:project)
}

@test "a shell is root in a writable workspace, whose secrets are hidden" {
    echo TOKEN=1 >my:project/.env
    run -7 --separate-stderr rvm shell "${SMALL[@]}" --evidence ev \
        <<<'echo $(id -u) $PWD >made; cat .env; test -t 0 || exit 7'
    equals "$(<my:project/made)$output" "0 /workspace"
    equals "$(receipts ev 'select(.decision == "deny") | .resource')" /workspace/.env
    equals "$(jq .machine.memory ev/launch.json)" $((2 << 30))
    ended_as ev "exited 7 exited"

    local made
    made=$(stat -c '%n %i' "$RVM_HOME"/agents/*)
    equals "$(rvm shell "${SMALL[@]}" -- /bin/busybox echo command)" command
    equals "$(stat -c '%n %i' "$RVM_HOME"/agents/*)" "$made"
}

@test "the options of a run apply, and a config's grants stay beside the workspace" {
    mkdir notes && echo noted >notes/a
    echo '{"grant": ["filesystem=notes:/notes"], "memory": "64M", "workdir": "/notes"}' >config.json
    run -0 rvm shell "${SMALL[@]}" --config config.json --env A=b --key "$PUB" --evidence ev --json \
        -- -c 'cat a >/workspace/$A'
    equals "$(jq -r .status <<<"$output") $(<my:project/b)" "exited noted"
    equals "$(jq .machine.memory ev/launch.json)" $((64 << 20))
    refuses "the base" -- rvm shell "${SMALL[@]}" --key "$HOST_KEY"
    refuses sha256: -- rvm shell "${SMALL[@]}" --identity "$(printf %064d 0)"
}

@test "the base and the container are each read once" {
    rvm shell "${SMALL[@]}" -- -c :
    equals "$(python3 -I "$BATS_TEST_DIRNAME/programs/count_opens.py" "$FIXTURES/small.rvf" "$RVM_HOME"/agents/*.rvf \
        -- rvm shell "${SMALL[@]}" -- -c :)" "1 1"
}

@test "at a terminal, the micro guest runs without one" {
    run -3 script --quiet --return --command "rvm shell ${SMALL[*]} -- -c 'test -t 0 || exit 3'" \
        /dev/null </dev/null
}

@test "a command that fails is not put down to the classes that the shell's container declares" {
    run -1 on_terminal rvm shell "${SMALL[@]}" -- -c false
    contains "$output" "rvm: evidence: "
    [[ $output != *granted* ]]
}

@test "a slip is refused before anything is built" {
    refuses "--workspace ." -- rvm shell
    refuses "--workspace" absent -- rvm shell --workspace absent
    refuses "name the agent" -- rvm agent --workspace .
    refuses "no recipe for 'build'; choose one of opencode, shell" -- rvm agent build --workspace .
    refuses "no base is installed" -- rvm shell --workspace . --base absent
    [[ ! -e $RVM_HOME/bases && ! -e $RVM_HOME/agents ]]
}

@test "a package that is not the recipe's is refused, and nothing of it is kept" {
    mkdir bin
    printf '%s\n' '#!/bin/sh' 'echo other >other.tgz' >bin/npm
    chmod +x bin/npm
    PATH=$PWD/bin:$PATH refuses "is not the package that the recipe names" -- rvm agent opencode "${SMALL[@]}"
    equals "$(ls -A "$RVM_HOME/agents")" ""
}
