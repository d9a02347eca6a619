#!/usr/bin/env bats
# What a guest finds when it wakes on a new machine.
# shellcheck disable=SC2034 # teardown uses SUPERVISOR and OTHER

load common

@test "a busy agent's memory, vector registers, timers and monotonic clock go on in each child" {
    begin
    tell "note first" spin
    equals "$SAID" "nothing 0"
    rvm suspend parent
    equals "$(child -- wakes "note second" note spin nap)" "1 first second 0 ok"
    equals "$(child -- note spin)" "first 0"
    rvm resume parent
    tell wakes note spin nap
    equals "$SAID" "0 first 0 ok"
}

@test "the wall clock is right from a boot's first moment and after a wake (mvm#2956, forkd#288)" {
    local before=${EPOCHREALTIME/./} wall steady later
    begin
    tell "clock wall" "clock steady"
    read -r wall steady <<<"$SAID"
    ((before <= wall && wall <= ${EPOCHREALTIME/./}))
    rvm suspend parent
    local suspended=${EPOCHREALTIME/./}
    child -- >/dev/null
    sleep 0.3

    local forked=${EPOCHREALTIME/./}
    read -r wall later <<<"$(child -- "clock wall" "clock steady")"
    local after=${EPOCHREALTIME/./}
    ((forked <= wall && wall <= after))
    # The monotonic clock leaves out the time for which the machine was only a snapshot.
    ((steady < later && later - steady <= (suspended - before) + (after - forked)))
}

@test "no two siblings, nor their parent, get the same random bytes" {
    begin
    tell random
    rvm suspend parent
    child -- random >values
    child -- random >>values
    rvm resume parent
    tell random
    echo "$SAID" >>values
    equals "$(grep -x '[0-9a-f]\{16\}' values | sort -u | wc -l)" 3
}

@test "an event loop that waits for input hears the child's" {
    begin
    tell epoll
    rvm suspend parent
    equals "$(child -- "say heard")" heard
}

@test "input that is on its way stays whole and the parent's" {
    begin
    tell await
    seq 200000 >numbers
    { echo cat && cat numbers; } >&7 3>&- &
    OTHER=$!
    exec 7>&-
    for _ in 1 2; do
        rvm suspend parent
        equals "$(child -- "say mine")" mine
        rvm resume parent
    done
    kill -USR1 "$SUPERVISOR"
    exits_with 0
    tail -n +3 out | cmp - numbers
}

@test "open files, folders, mappings and the working folder go on, each with a receipt" {
    mkdir -p work/sub
    printf abcdefgh >work/sub/text
    begin --grant filesystem=work:/work:rw
    tell "cd /work/sub" "open 10 text" "read 10 3" "map 10" "create 11 made" "write 11 one" \
        "append 12 log" "write 12 1" "open 13 ."
    equals "$SAID" "ok ok abc abcd ok ok ok ok ok"
    rvm suspend parent

    # Another folder, whose files have other numbers.
    cp -r work copy
    printf ABCDEFGH >copy/sub/text
    printf x >>copy/sub/log
    equals "$(child --grant filesystem=copy:/work:rw --evidence a -- "read 10 3" map "write 11 two" \
        "write 12 2" "count 13" "open 14 made" "read 14 9")" "DEF ABCD ok ok 5 ok onetwo"
    equals "$(cat copy/sub/log) $(cat work/sub/{made,log})" "1x2 one1"
    equals "$(decisions a)" "allow fs.read /work/sub/text,allow fs.write /work/sub/made,allow fs.write /work/sub/log,allow fs.list /work/sub,allow fs.read /work/sub/made"

    rvm resume parent
    tell "read 10 3" "write 11 !"
    equals "$SAID $(cat work/sub/made)" "def ok one!"
}

@test "a file is open again only as the child's grants and policy allow, and if it is still there" {
    mkdir work other
    printf secret | tee work/{text,gone} other/news >/dev/null
    begin --grant filesystem=work:/work:rw
    tell "open 10 /work/text" "read 10 1" "create 11 /work/made" "open 12 /work/gone"
    rvm suspend parent
    rm work/gone
    local uses=("read 10 5" "write 11 x" "read 12 1" "open 13 /work/text")

    equals "$(child --evidence none -- "${uses[@]}")" "EACCES EACCES EACCES ENOENT"
    equals "$(decisions none)" "deny fs.list /work"

    equals "$(child --grant filesystem=work:/work --evidence ro -- "${uses[@]}")" "ecret EACCES ESTALE ok"
    equals "$(decisions ro)" "allow fs.read /work/text,deny fs.write /work/made,allow fs.read /work/text"

    echo 'permit (principal, action == Action::"fs.write", resource);' >writes.cedar
    equals "$(child --grant filesystem=work:/work:rw --policy writes.cedar -- "${uses[@]}")" "EACCES ok ESTALE EACCES"

    equals "$(child --grant filesystem=other:/work/new -- "open 13 /work/new/news" "read 13 9")" "ok secret"
}

@test "a read that waits on a tunnel is reset, and new ones need a new grant (firecracker#4736)" {
    command -v python3 >/dev/null || skip "python3 is not installed"
    python3 -c '
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
first, second = server.accept()[0], server.accept()[0]
second.sendall(b"new")
first.sendall(b"old")
first.recv(1)' >port 3>&- &
    OTHER=$!
    eventually test -s port
    local port
    port=$(<port)
    begin --grant "network=127.0.0.1:$port"
    tell "connect 10 $port" "block 10 9"
    rvm suspend parent

    equals "$(child -- "write 10 x" "connect 11 $port")" "ECONNRESET EPIPE ECONNREFUSED"
    equals "$(child --grant "network=127.0.0.1:$port" -- "connect 11 $port" "read 11 9")" "ECONNRESET ok new"
    rvm resume parent
    eventually has_lines_or_gone 4
    equals "$(tail -n 1 out)" old
}

@test "a restore reads on from the very byte, however much input was on its way" {
    { echo await && echo cat && seq 300000; } >input
    exec 8<input
    rvm run "$AGENT" --key "$PUB" --name parent --memory 32M <&8 >out 3>&- &
    SUPERVISOR=$!
    eventually grep -qs waiting out
    rvm checkpoint parent -o saved --terminate
    eventually is_gone "$SUPERVISOR"
    rvm restore saved <&8 | cmp - <(seq 300000)
    equals "$(echo "say a fork" | rvm restore saved)" "a fork"
}
