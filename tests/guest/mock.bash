# A server on the host's loopback address: see programs/remote.c. It serves the files of $WWW too.

load "${BASH_SOURCE[0]%/*}/guest"

# For setup_file. Sets PORT, and MUTE_PORT, where no connect is ever answered.
start_mock() {
    export WWW=$BATS_FILE_TMPDIR/www MOCK_LOG=$BATS_FILE_TMPDIR/mock.log PORT MUTE_PORT MOCK
    mkdir "$WWW"
    echo "hello from the mock" >"$WWW/hello"
    : >"$MOCK_LOG"
    env -C "$WWW" "$RVM_BUILD/tests/guest-programs/musl/remote" serve >>"$MOCK_LOG" 2>&1 3>&- 4>&- &
    MOCK=$!
    mock_says " "
    read -r PORT MUTE_PORT <"$MOCK_LOG"
}

# mock_says TEXT: the limit only keeps a failing test from hanging.
mock_says() {
    local deadline=$((SECONDS + 60))
    until grep -qF "$1" "$MOCK_LOG"; do
        ((SECONDS < deadline)) || return
        sleep 0.02
    done
}

teardown_file() {
    kill "$MOCK"
}

setup() {
    needs_machine
    enter_scratch
}

# by_name [RUN_OPTION...] -- COMMAND...: in a guest where mock.test leads to the mock.
by_name() {
    in_guest --evidence ev --grant "network=mock.test:$PORT" --resolve mock.test=127.0.0.1 "$@"
}

# The decisions of the run whose evidence is in ev, each kind once.
decisions() {
    jq --raw-output '.payload | select(.type == "rvm:decision") | "\(.decision) \(.resource)"' \
        ev/receipts.jsonl | sort -u
}
