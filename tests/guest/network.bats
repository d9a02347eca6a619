# The guest's side of the network, and rvm-cap. The gate's side is in tests/services/.
# shellcheck disable=SC2016 # the guest's shell expands these

load mock

setup_file() {
    local root=$BATS_FILE_TMPDIR/root
    start_mock
    mkdir -p "$root"/{bin,etc}
    cp /bin/busybox "$RVM_BUILD/tests/guest-programs/musl/remote" "$root/bin/"
    printf '%s\n' 'nameserver 192.0.2.1' 'search corp.test' 'options ndots:5' >"$root/etc/resolv.conf"
    pack_root "$root" --cap network
}

# by_address CASE [RUN_OPTION...]
by_address() {
    in_guest --grant "network=127.0.0.1:$PORT" --grant "network=127.0.0.1:$MUTE_PORT" "${@:2}" -- \
        remote "$1" "$PORT" "$MUTE_PORT"
}

# as_on_linux CASE
as_on_linux() {
    "$RVM_BUILD/tests/guest-programs/musl/remote" "$1" "$PORT" "$MUTE_PORT" >linux.out
    by_address "$1" >guest.out
    [[ -s linux.out ]] && diff --unified=1 linux.out guest.out
}

@test "a connect that does not block, and reading, go as on Linux" {
    as_on_linux connecting
}

@test "an unanswered connect holds up nothing else, and yields to a timeout or a signal" {
    as_on_linux waiting
}

@test "a half-close is passed on, and a server's reset is not a clean end" {
    as_on_linux ending
}

@test "what is written after the server's half-close arrives, though the run ends at once" {
    run -0 by_address writing-after-the-end
    mock_says "after my end came 10000002 bytes"
}

@test "a server that never reads does not keep the run from ending" {
    run -0 by_address abandoning
}

@test "bulk data comes back intact, beside two connections that are stalled" {
    as_on_linux bulk
}

@test "batched writes are sent though the guest never idles" {
    as_on_linux writing-then-computing
}

@test "more connections than the limit work one after another" {
    run -0 by_address many
    equals "$output" "answered = 300, errno 0"
}

@test "running out of connections is an error, and spares stdin and granted folders" {
    mkdir granted && touch granted/file
    run -0 by_address exhausting --grant "filesystem=$PWD/granted:/workspace" <<<abc
    equals "$(grep -o '[-0-9]*, errno .*' <<<"$output")" "$(printf '%s, errno %s\n' 239 0 -1 24 4 0 1 0 1 0)"
}

@test "BusyBox and musl reach a name as it is written, whatever search domains the root has" {
    run -0 by_name -- sh -c 'busybox wget -qO- "http://MOCK.test:$0/hello"
        echo eagain | busybox nc mock.test "$0"; remote resolving "$0" 0' "$PORT"
    equals "${lines[0]} ${lines[1]} ${lines[2]##* = }" "hello from the mock again 0, errno 0"
    equals "$(decisions)" "allow mock.test:$PORT"
}

@test "a refusal is EACCES, and is recorded under the name" {
    run -1 by_name -- wget -qO- "http://other.test:$PORT/"
    contains "$output" "Permission denied"
    equals "$(decisions)" "deny other.test:$PORT"
}

@test "a loopback port that is not granted by address stays the guest's own" {
    run -1 by_name -- wget -qO- "http://127.0.0.1:$PORT/hello"
    contains "$output" "Connection refused"
    equals "$(decisions)" ""
}

@test "the agent's listener comes before a granted loopback port" {
    run -0 in_guest --grant "network=127.0.0.1:$PORT" -- sh -c 'echo own >/tmp/hello
        busybox httpd -p "$0" -h /tmp && busybox wget -qO- "http://127.0.0.1:$0/hello"' "$PORT"
    equals "$output" own
}

@test "rvm-cap connect relays both ways, to the end of each" {
    head -c 1000000 /dev/urandom >sent
    { printf e && cat sent; } | by_name -- rvm-cap connect "mock.test:$PORT" >received
    cmp sent received
}

@test "rvm-cap connect passes on the server's end while its own input is open" {
    run -0 by_name -- sh -c 'busybox mkfifo /tmp/done
        { printf f; busybox cat /tmp/done; } | exec rvm-cap connect "mock.test:$0" |
            { busybox cat; echo late >/tmp/done; }' "$PORT"
    mock_says "after my end came 5 bytes"
}

@test "rvm-cap connect fails when the server resets" {
    run -125 by_name -- sh -c 'busybox mkfifo /tmp/in; exec <>/tmp/in; printf r >/tmp/in
        rvm-cap connect "mock.test:$0"' "$PORT"
    contains "$output" "the connection was reset"
}

@test "rvm-cap exits 126 for a refusal, and 125 for any other failure" {
    run -126 by_name -- rvm-cap connect other.test:443
    contains "$output" "rvm-cap: other.test:443: refused by the capability check"
    run -125 in_guest -- rvm-cap connect
    equals "$output" "rvm-cap: usage: rvm-cap connect HOST:PORT"
    run -125 in_guest -- rvm-cap dance
    contains "$output" "there is no verb 'dance'"
    run -0 in_guest -- rvm-cap --help
    contains "$output" "rvm-cap mcp NAME"
}

@test "a root's own rvm-cap is left in place" {
    mkdir -p root/usr/local/bin
    echo mine >root/usr/local/bin/rvm-cap
    rvm create own.rvf --root root --with /bin/busybox \
        --key-file "$BATS_FILE_TMPDIR/rvforge-publisher.key" -- /bin/busybox
    CONTAINER=own.rvf run -0 in_guest -- cat /usr/local/bin/rvm-cap
    equals "$output" mine
}
