# The operator's side of -t, at a real pty: for `rvm run` and `rvm exec` alike.

# The guest's shell expands these.
# shellcheck disable=SC2016

load ../../run/common

LINUX=(--guest linux --backend qemu-tcg)

setup_file() {
    make_agent
}

setup() {
    enter_test
}

operator() {
    python3 -I "$RVM_SOURCE/tests/linux/programs/console.py" "$@" 3>&- 7>&-
}

# at_run SCENARIO OPTION...
at_run() {
    operator "$1" rvm run "$AGENT" --key "$PUB" "${LINUX[@]}" -t "${@:2}" -- sh
}

@test "run -t has the operator's size and TERM, follows a resize, and gives Ctrl-C to top (OpenShell#936)" {
    at_run works --evidence ev
    ended_as ev "exited 5 exited"
    equals "$(jq .entry.terminal ev/launch.json)" true
}

@test "run -t gives the terminal back while it is stopped, and takes it again" {
    at_run stops
}

@test "run -t restores the terminal after a refusal, a timeout, a signal, a crash and SIGKILL" {
    at_run is_refused --grant network=example.test:443
    at_run is_refused --grant "filesystem=$RVM_HOME:/home"
    at_run times_out --timeout 3s
    at_run is_terminated
    at_run crashes
    at_run is_killed
}

@test "rvm's own words keep to the margin of a raw terminal" {
    mkdir W
    echo key >W/.env
    at_run complains --grant filesystem=W:/w
}

@test "exec -it does all the same, and leaves the agent alone (matchlock#85)" {
    start "${LINUX[@]}" --name box -- sh -c 'echo ready; read -r line'
    for scenario in works stops is_terminated crashes is_killed; do
        operator "$scenario" rvm exec -it box busybox sh
    done
    operator is_refused rvm exec -it box --workdir /none busybox sh
    echo >&7
    exits_with 0
    ended_as ev "exited 0 exited"
    equals "$(receipts ev 'select(.event == "exec_ended") | "\(.exit_code)"' | xargs)" "5 0 9 129 129 125"
}

@test "a command that runs out of memory is told apart from exit 137" {
    start "${LINUX[@]}" --name box --memory 96M -- sh -c 'echo ready; read -r line'
    run -137 rvm exec box busybox sh -c 'exit 137'
    equals "$output" ""
    run -137 rvm exec box busybox awk 'BEGIN { for (;;) all[n++] = sprintf("%1000000d", n) }'
    contains "$output" "out of memory"
    echo >&7
    exits_with 0
}

@test "without a terminal on the host, -t still gives one, whose input ends unless nobody types" {
    equals "$(printf 'typed\n' | TERM='' agent "${LINUX[@]}" -t -- sh -c 'cat >/tmp/in; echo "$TERM $(stty size) $(cat /tmp/in)"' | tail -n 1)" \
        $'xterm 24 80 typed\r'
    rvm run "$AGENT" --key "$PUB" "${LINUX[@]}" --name box -dt -- sh
    run rvm exec -t box busybox sh -c 'tty; timeout 0.3 cat; echo $?'
    alive=$(rvm exec box busybox echo alive) || true
    rvm rm --force box
    equals "$alive ${lines[0]%/*} ${lines[-1]}" $'alive /dev/pts 143\r'
}
