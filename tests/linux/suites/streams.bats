# The standard streams, and our vsock device with Linux's own driver as its peer. The names in
# brackets are reports of the same fault in other VMMs.
# shellcheck disable=SC2016 # the guest's shell expands these

load common

setup_file() {
    start_mock
    pack_programs "$RVM_BUILD/tests/linux_vsock_peer"
}

# with_mock [RUN_OPTION...] -- SCRIPT: the script's $0 is the mock's port.
with_mock() {
    linux --grant "network=mock.test:$PORT" --resolve mock.test=127.0.0.1 "${@:1:$#-1}" \
        sh -c "${*: -1}" "$PORT"
}

# pattern MIB: bytes that do not repeat, and are the same each time.
pattern() {
    head -c "$1M" /dev/zero | openssl enc -aes-128-ctr -K 00 -iv 00 2>/dev/null
}

@test "the two output streams keep their order" {
    local script='for i in $(seq 300); do echo $i; echo $i; echo -$i >&2; done; echo last >/dev/stderr'
    linux -- sh -c "$script" 2>&1 | cmp - <(sh -c "$script" 2>&1)
}

@test "a signal arrives while the reader is slow, and a reader that has gone is SIGPIPE" {
    mkfifo stalled
    exec 8<>stalled
    rvm run "$AGENT" --key "$PUB" "${LINUX[@]}" --grant filesystem=.:/work:rw -- sh -c '
        trap "touch /work/heard; exit 9" USR1; yes & sleep 1; touch /work/writing; wait' >stalled 3>&- 8>&- &
    SUPERVISOR=$!
    eventually test -e writing
    kill -USR1 "$SUPERVISOR"
    eventually test -e heard
    exec 8>&-
    exits_with 9

    equals "$({ linux -- yes || echo $? >status; } | head -n 1) $(<status)" "y 141"
}

@test "each side's half-close is an end, with the reply after it (cloud-hypervisor#8300, vhost-device#874)" {
    run -0 with_mock -- 'wc -c; { printf f; sleep 1; printf 12345; } | rvm-cap connect mock.test:$0' <<<abc
    equals "$output" 4
    mock_says "after my end came 5 bytes"
}

@test "packets of every shape, a long one-way stream and a close under a writer (firecracker#4284, #2464, libkrun#535, #772)" {
    local sizes="1 4096 32767 32768 32769 65536 98305"
    run -0 --separate-stderr with_mock -- 'linux_vsock_peer mock.test:$0 '"$sizes"'
        { printf f; head -c 2097152 /dev/zero; } | rvm-cap connect mock.test:$0
        yes r | rvm-cap connect mock.test:$0 || echo cut'
    equals "${lines[*]}" "$sizes cut"
    mock_says "after my end came 2097152 bytes"
}

@test "thousands of small packets wait for a guest that is not reading (libkrun#795)" {
    mkdir flags
    { eventually test -e flags/ready && python3 "$PROGRAMS/dribble.py" sent flags/sent; } |
        linux --grant filesystem=flags:/flags:rw -- sh -c 'touch /flags/ready
            until [ -e /flags/sent ]; do sleep 0.2; done; cat' >received
    cmp sent received
}

@test "a long stream arrives intact each way, on the standard streams and through a tunnel (mvm#2324)" {
    local size=${RVM_STREAM_MIB:-32}
    # nc's own copying is by the KiB.
    pattern "$size" | with_mock --evidence ev --env "SIZE=$size" -- 'exec 4<&0 5>&1
        nc mock.test $0 -e sh -c "printf e; dd bs=1M <&4 status=none & dd bs=1M count=$SIZE iflag=fullblock status=none >&5"' |
        cmp - <(pattern "$size")
    equals "$(receipts ev 'select(.type == "rvm:outcome").bytes_received')" $((size << 20))
}

@test "a slow stream goes on while the other direction is idle (mvm#2324)" {
    local seconds=${RVM_STREAM_SECONDS:-2} i
    mkdir flags
    {
        eventually test -e flags/ready
        for ((i = 0; i < seconds; i++)); do
            sleep 1
            echo
        done
    } | linux --grant filesystem=flags:/flags:rw -- sh -c 'touch /flags/ready; wc -l' >count
    equals "$(<count)" "$seconds"
}
