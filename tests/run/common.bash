# What the suites of `rvm run` share. Each makes its containers once, in $FIXTURES.

load "${BASH_SOURCE[0]%/*}/../harness"

export FIXTURES=$BATS_FILE_TMPDIR
export AGENT=$FIXTURES/a.rvf
export PUB=$FIXTURES/rvforge-publisher.pub

# A publisher, and AGENT: BusyBox as the entry point, declaring `filesystem`.
make_agent() {
    cd "$FIXTURES" || return
    export RVM_HOME=$FIXTURES/home
    mkdir -p root/bin
    cp /bin/busybox root/bin/
    rvm init --keygen >/dev/null
    rvm create a.rvf --root root --cap filesystem -- /bin/busybox >/dev/null
    rvm key show >host.jwks
}

# All tests of a suite share one host key, since making one waits for the disk.
enter_test() {
    enter_scratch
    mkdir -m 700 "$RVM_HOME"
    cp -p "$FIXTURES/home/host.key" "$RVM_HOME/"
    HOST_KEY=$FIXTURES/host.jwks
}

# agent OPTION... -- APPLET ARG...
agent() {
    rvm run "$AGENT" --key "$PUB" "$@"
}

# receipts FOLDER FILTER: jq's FILTER on each payload.
receipts() {
    jq --raw-output --compact-output ".payload | $2" "$1/receipts.jsonl"
}

# ended_as FOLDER "STATUS CODE REASON": the log is closed and valid, and says so.
ended_as() {
    rvm witness verify "$1" --key "$HOST_KEY" >/dev/null || return
    equals "$(receipts "$1" 'select(.type == "rvm:exit") | "\(.status) \(.exit_code) \(.reason)"')" "$2"
}

# refuses PART... -- COMMAND...: status 125, nothing on stdout, and one line that holds each PART.
refuses() {
    local parts=() part said code=0
    while [[ $1 != -- ]]; do
        parts+=("$1")
        shift
    done
    said=$("${@:2}" 2>&1 >"$BATS_TEST_TMPDIR/refused.out") || code=$?
    equals "$code: $said" "125: ${said%%$'\n'*}" || return
    equals "$(<"$BATS_TEST_TMPDIR/refused.out")" "" || return
    for part in "rvm: " "${parts[@]}"; do
        contains "$said" "$part" || return
    done
}

# eventually COMMAND...: the limit only keeps a failing test from hanging.
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.02
    done
}

# start OPTION... -- APPLET ARG...: runs until the agent prints "ready". Its evidence is in ev, its
# output in out and err, and descriptor 7 writes to its input. Sets SUPERVISOR and VMM. SIGNALS is
# an option of env(1), for how rvm inherits them.
start() {
    mkfifo in
    exec 7<>in
    env ${SIGNALS:+"$SIGNALS"} rvm run "$AGENT" --key "$PUB" --evidence ev "$@" <in >out 2>err 3>&- 7>&- &
    SUPERVISOR=$!
    eventually is_ready_or_gone
    contains "$(cat out err)" ready || return
    VMM=$(children_named 'rvm-vmm|qemu-system-x86')
    export VMM
}

# start_tpm FOLDER: a software TPM. The caller ends those in $FIXTURES/tpm.pids.
start_tpm() {
    mkdir "$1"
    swtpm socket --tpm2 --tpmstate "dir=$1" --server "type=unixio,path=$1/s" \
        --ctrl "type=unixio,path=$1/s.ctrl" --flags not-need-init,startup-clear >/dev/null 2>&1 3>&- &
    echo $! >>"$FIXTURES/tpm.pids"
    eventually tpm2_getrandom --tcti "swtpm:path=$1/s" --hex 1 >/dev/null 2>&1
}

# children_named REGEX [PARENT]: process ids, of the supervisor's children by default.
children_named() {
    grep -ls "^PPid:.${2:-$SUPERVISOR}\$" /proc/[0-9]*/status | xargs -r grep -lsE "^Name:.($1)\$" | cut -d/ -f3
}

is_ready_or_gone() {
    grep -qs ready out || is_gone "$SUPERVISOR"
}

# A zombie holds no VM; only its parent's interest. But a thread that is still waiting for the disk
# keeps all of a killed process's descriptors and locks.
is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/$1"/task/*/status
}

# exits_with CODE: waits for what `start` started.
exits_with() {
    local code=0
    wait "$SUPERVISOR" || code=$?
    SUPERVISOR=
    equals "$code" "$1"
}

teardown() {
    [[ -z ${SUPERVISOR:-} ]] || kill -KILL "$SUPERVISOR" 2>/dev/null || true
}
