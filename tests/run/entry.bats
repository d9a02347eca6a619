#!/usr/bin/env bats
# What the agent starts with: its image, arguments, environment and standard streams.

load common

setup_file() {
    make_agent
    mkdir top payloads
    echo "from the top" >top/greeting
    echo "a payload" >payloads/data.txt
    rvm create preset.rvf --root root --env A=container --env B=container --workdir /preset
    rvm create layered.rvf --base a.rvf --root top --from payloads
}

setup() {
    needs_machine
    enter_test
}

@test "arguments arrive as they were given" {
    run -0 agent -- printf '[%s]' '' 'two words' --json $'\xff\n'
    equals "$output" $'[][two words][--json][\xff\n]'
}

@test "the environment holds PATH, HOME and what is given, and nothing of the host's" {
    PASSED=on LEAKED=no run -0 agent --env 'A=b=c d' --env PASSED -- env
    equals "$output" "A=b=c d
HOME=/root
PASSED=on
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

@test "flags win over the config, and the config over the container" {
    echo '{"env": {"B": "config", "C": "config"}, "workdir": "/configured"}' >config.json
    # shellcheck disable=SC2016 # the guest expands it
    local show=(-- /bin/busybox sh -c 'echo $A $B $C $PWD')
    local preset=(rvm run "$FIXTURES/preset.rvf" --key "$PUB")
    equals "$("${preset[@]}" "${show[@]}")" "container container /preset"
    equals "$("${preset[@]}" --env C=flag --config config.json "${show[@]}")" "container config flag /configured"
}

@test "a trusted publisher or the exact identity is enough" {
    equals "$(rvm run "$AGENT" --identity "sha256:$(sha256sum <"$AGENT" | cut -c-64)" -- echo pinned)" pinned
    rvm trust add us "$PUB"
    equals "$(rvm run "$AGENT" -- echo trusted)" trusted
}

@test "an agent stands on the base that was signed in, and on no other" {
    local layered=(rvm run "$FIXTURES/layered.rvf" --key "$PUB")
    run -0 "${layered[@]}" --base "$AGENT" --evidence ev -- cat /greeting /agent/data.txt
    equals "$output" $'from the top\na payload'
    equals "$(jq -r .measurements.base ev/launch.json)" "sha256:$(sha256sum <"$AGENT" | cut -c-64)"
    refuses base -- "${layered[@]}" --base "$FIXTURES/preset.rvf" -- true
}

@test "a host's symlink on the way to a --with program hides no folder of the base" {
    local here
    here=$(pwd -P)
    mkdir -p real "B$here/link"
    ln -s real link
    cp /bin/busybox real/
    echo "from the base" >"B$here/link/note"
    rvm create base.rvf --root B --unsigned
    rvm create a.rvf --base base.rvf --with link/busybox --key-file "${PUB%.pub}.key" -- "$here/link/busybox"
    run -0 rvm run a.rvf --key "$PUB" --base base.rvf -- cat "$here/link/note"
    equals "$output" "from the base"
}

@test "rewriting the container after the launch changes nothing in the guest" {
    cp "$AGENT" mine.rvf
    AGENT=mine.rvf start -- sh -c 'echo ready; read -r; sha256sum /bin/busybox'
    dd if=/dev/zero of=mine.rvf bs="$(stat -c %s mine.rvf)" count=1 conv=notrunc status=none
    echo >&7
    exits_with 0
    contains "$(<out)" "$(sha256sum </bin/busybox | cut -c-64)"
}

@test "piped input is binary-safe, and its end arrives" {
    # shellcheck disable=SC2002 # a pipe is the point
    cat /bin/busybox | agent -- cat >copy
    cmp /bin/busybox copy
}

@test "input may be a file, empty or closed" {
    equals "$(agent -- wc -c </bin/busybox)" "$(wc -c </bin/busybox)"
    equals "$(agent -- wc -c </dev/null)" 0
    agent --evidence ev -- cat <&- >&- 2>&-
    ended_as ev "exited 0 exited"
}

@test "a run ends with its agent, though its input stays open" {
    mkfifo open
    exec 7<>open
    equals "$(agent -- echo finished <open)" finished
}

@test "the two output streams stay apart" {
    run -3 --separate-stderr agent -- sh -c 'echo out; echo err >&2; exit 3'
    equals "$output ${stderr:?}" "out err"
}

@test "a reader that leaves ends the writer, as in any pipeline" {
    equals "$(agent --evidence ev -- yes | head -1)" y
    ended_as ev "signalled 141 signalled"
}

@test "--json prints one object, with the streams inside it" {
    run -3 agent --json -- sh -c 'printf "o\377"; echo err >&2; exit 3'
    equals "$(jq -c 'del(.partition, .evidence)' <<<"$output")" \
        "{\"artifact\":\"sha256:$(sha256sum <"$AGENT" | cut -c-64)\",\"exit_code\":3,\"status\":\"exited\",\"stderr\":\"ZXJyCg==\",\"stdout\":\"b/8=\",\"truncated\":false}"
}

@test "on a terminal, rvm says where the evidence is" {
    run -0 script --quiet --return --command "rvm run '$AGENT' --key '$PUB' --evidence ev -- true" \
        /dev/null </dev/null
    contains "$output" "rvm: evidence: ev"
}
