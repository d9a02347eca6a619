# Names, connects and tunnels. The programs are those that hold the micro guest to Linux's ways.
# shellcheck disable=SC2016 # the guest's shell expands these

load common

REMOTE=$RVM_BUILD/tests/guest-programs/musl/remote

setup_file() {
    start_mock
    pack_programs "$REMOTE" "$RVM_BUILD/tests/linux_refusals"
}

# by_address [RUN_OPTION...] -- SCRIPT: the script's $0 and $1 are the mock's two ports.
by_address() {
    linux --grant "network=127.0.0.1:$PORT" --grant "network=127.0.0.1:$MUTE_PORT" "${@:1:$#-1}" \
        sh -c "${*: -1}" "$PORT" "$MUTE_PORT"
}

@test "connecting, waiting, half-closes, resets and bulk data go as on the host's Linux" {
    local script='for case in connecting waiting ending bulk; do remote $case $0 $1; done'
    PATH=${REMOTE%/*} /bin/sh -c "$script" "$PORT" "$MUTE_PORT" >host.out
    by_address --cpus 2 -- "$script" >guest.out
    [[ -s host.out ]] && diff --unified=1 host.out guest.out
}

@test "what was written arrives though the run ends, and a server that never reads cannot stop that" {
    run -0 by_address -- 'remote abandoning $0 $1; exec remote writing-after-the-end $0 $1'
    mock_says "after my end came 10000002 bytes"
}

@test "running out of connections is an error that spares folders, and a close makes room" {
    mkdir granted && touch granted/file
    run -0 by_address --grant filesystem=granted:/workspace -- 'remote exhausting $0 $1' <<<abc
    equals "$(grep -o '[-0-9]*, errno .*' <<<"$output")" "$(printf '%s, errno %s\n' 239 0 -1 24 4 0 1 0 1 0)"
}

@test "names, addresses and refusals get the same answers and decisions in both guests" {
    needs_machine
    same_as_micro --grant "network=mock.test:$PORT" --resolve mock.test=127.0.0.1 \
        --grant "network=127.0.0.1:$PORT" -- sh -c 'mkdir /www; echo own >/www/hello
        wget -qO- "http://MOCK.test:$0/hello"; remote resolving $0 0; echo echannel | rvm-cap connect mock.test:$0
        nslookup -type=a other.test 192.0.2.53 | grep 198
        linux_refusals 192.0.2.1 80; linux_refusals 2001:db8::1 80; linux_refusals ::ffff:192.0.2.1 80
        wget -qO- http://127.0.0.1:1/; wget -qO- http://none.model.rvm.internal/
        wget -qO- "http://127.0.0.1:$0/hello"' "$PORT"
    contains "$(<linux.out)" $'connect(fd, to, size) = -1, errno 13\n'
    contains "$(<linux.out)" 'option(fd, SOL_SOCKET, SO_ERROR) = 13'
    local filter='select(.type == "rvm:decision") | "\(.decision) \(.tool_name) \(.resource)"'
    diff <(receipts micro.ev "$filter") <(receipts linux.ev "$filter")
    contains "$(receipts linux.ev "$filter")" "deny net.connect [2001:db8::1]:80"
    contains "$(receipts linux.ev "$filter")" "deny model.invoke none"
}

@test "the agent's listener takes its loopback port but not a name's, and a quota is EDQUOT" {
    run -0 --separate-stderr by_address --grant "network=mock.test:$PORT" --resolve mock.test=127.0.0.1 \
        --quota actions=1 -- 'echo own >/tmp/hello; httpd -p $0 -h /tmp
        for host in 127.0.0.1 mock.test mock.test; do wget -qO- http://$host:$0/hello 2>&1; done; :'
    equals "${lines[0]}, ${lines[1]}, ${lines[2]##*: }" "own, hello from the mock, Disk quota exceeded"
}

@test "port 80 of a name in .rvm.internal is a configured service" {
    jq -n --arg url "http://127.0.0.1:$PORT/" '{services: {mock: {url: $url, allow: ["GET /hello"]}}}' >config.json
    run -0 --separate-stderr by_address --config config.json -- 'wget -qO- "$RVM_SERVICE_MOCK_URL/hello"'
    equals "$output" "hello from the mock"
}
