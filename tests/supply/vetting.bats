#!/usr/bin/env bats
# `rvm test`. Each check has an agent that fails it.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../run/common

setup_file() {
    make_agent
    rm root/bin/busybox
    ln -s busybox root/bin/sh
    rvm create base.rvf --root root --add /bin/busybox:/bin/ --quiet
}

setup() {
    enter_test
    cp -p "$FIXTURES"/rvforge* .
    mkdir tmp
    export TMPDIR=$PWD/tmp
}

# pack OPTION... [-- ENTRY...]
pack() {
    rvm create a.rvf --force --quiet --base "$FIXTURES/base.rvf" "$@"
}

# script TEXT OPTION...
script() {
    pack "${@:2}" -- /bin/sh -c "$1"
}

# vet CODE OPTION...: leaves the result in `result`, and nothing in TMPDIR.
vet() {
    local code=0
    rvm test a.rvf --base "$FIXTURES/base.rvf" --json "${@:2}" >result || code=$?
    equals "$code $(jq .exitCode result)" "$1 $1" || ! cat result
    equals "$(ls -A tmp)" ""
}

statuses() {
    jq -r '[.data.categories[].status] | join(" ")' result
}

# fails ID PART...: that check failed, and no other.
fails() {
    local part
    equals "$(jq -r '[.data.categories[] | select(.status == "fail").id] | join(" ")' result)" "$1" || ! cat result
    for part in "${@:2}"; do
        contains "$(jq -r '.data.categories[] | select(.status == "fail").detail' result)" "$part" || return
    done
}

last_link() {
    tail -n 1 a.rvf.receipts.jsonl | jq -c .payload
}

@test "a good agent passes all ten, reaches only the fixture, and gets a custody receipt" {
    needs_machine
    mkdir sample
    echo sampled >sample/notes
    echo typed >input
    script 'set -e; [ "$(cat /in/notes) $(cat) $0" = "sampled typed word" ]
        wget -qO /out/page http://api.example.test/; echo kept >/state/notes/n; mv /out/page /out/moved' \
        --cap filesystem=/in --cap filesystem=/out:rw --cap network=api.example.test:80 --cap persistent-state=notes
    vet 0 --key "$PUB" --input input --sample sample -- word
    equals "$(statuses)" "pass pass pass pass pass pass pass pass pass pass"
    equals "$(jq -c '[.ok, .command, (.data | .rvfPath, .passed, .failed, .skipped, .ok)]' result)" '[true,"test","a.rvf",10,0,0,true]'
    contains "$(jq -c '.data.categories[7].seen' result)" '"net.connect api.example.test:80"'
    contains "$(jq -c '.data.categories[7].seen' result)" '"fs.read /in/notes"'
    contains "$(last_link)" '"passed":10'
    equals "$(ls "$RVM_HOME")" host.key
}

@test "the server that a scope names is never reached, even on loopback" {
    needs_machine
    python3 -u -c 'import socket, sys
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
server.accept()
print("reached")' >server.out 3>&- &
    SUPERVISOR=$!
    eventually test -s server.out
    local port
    port=$(<server.out)
    script "wget -qO- http://127.0.0.1:$port/; wget -qO- http://localhost:$port/" \
        --cap "network=127.0.0.1:$port" --cap "network=localhost:$port"
    run rvm test a.rvf --base "$FIXTURES/base.rvf"
    contains "$output" "ok   Receipts match"
    equals "$(<server.out)" "$port"
}

@test "damage fails the first check, and a stranger's or no signature the second; nothing runs" {
    script true --add /bin/busybox:/x
    vet 9 --key ea4a6c63e29c520abef5507b132ec5f9954776aebebe7b92421eea691446d22c
    fails signatures "not signed by a key that was given"
    equals "$(statuses)" "pass fail pass pass pass skipped skipped skipped skipped skipped"
    contains "$(last_link)" '"signatures":"fail"'
    flip_byte a.rvf 20000
    vet 9
    fails structure "altered or damaged"
    equals "$(jq .data.skipped result)" 9
    script true --unsigned
    vet 9
    fails signatures "it is not signed"
    vet 0 --allow-unsigned --inspect-only
}

@test "--receipts checks a chain that rvforge wrote" {
    local previous=null body id
    for event in build verify; do
        body=$(jq -cSn --argjson p "$previous" --arg e "$event" '{subject: "s", event: $e, prevReceipt: $p}')
        id=sha256:$(printf %s "$body" | sha256sum | cut -c-64)
        jq -cS --arg id "$id" '. + {receiptId: $id, signatures: []}' <<<"$body" >>receipts.jsonl
        previous=\"$id\"
    done
    script true
    vet 0 --inspect-only --receipts .
    sed -i 1d receipts.jsonl
    vet 9 --inspect-only --receipts .
    fails signatures "breaks at line 1"
}

@test "scopes that are too wide, or cannot be granted together, fail the third" {
    script true --cap 'network=*:443' --cap 'network=*.com:443' --cap network=any-host --cap 'filesystem=~/x' \
        --cap filesystem=/ --cap filesystem=/w --cap filesystem=/w/out:rw --cap 'mcp=*' 2>/dev/null
    vet 9 --inspect-only
    fails capabilities "every host" "top-level domain" "'any-host'" "'~/x'" "'/' is too" overlaps "mcp scope"
}

@test "a missing program, interpreter, loader or library fails the fourth" {
    local loader=/lib64/ld-linux-x86-64.so.2
    printf '#!/bin/sh\n' >good
    printf '#!/usr/bin/perl\n' >orphan
    chmod +x orphan
    for each in "/nonesuch:is missing" "nonesuch:not on its PATH" "/good:not executable" \
        "/orphan:/usr/bin/perl is missing" "/true:needs the loader $loader"; do
        pack --add good:/ --add orphan:/ --add /bin/true:/ -- "${each%%:*}" 2>/dev/null
        vet 9
        fails entry-point "${each#*:}"
    done
    pack --add /bin/ls:/ --with /bin/true -- /ls
    vet 9
    fails entry-point "/ls needs the library libselinux.so.1"
    pack --with /bin/ls -- /bin/ls
    vet 0 --inspect-only
    run -9 rvm test a.rvf
    contains "$output" "FAIL Entry point"
}

@test "a search for libraries through a maze of symlinks is given up" {
    mkdir maze
    ln -s "$(printf './%.0s' {1..2000})loop" maze/loop
    pack --add maze:/ --add /bin/ls:/ --with /bin/true --env "LD_LIBRARY_PATH=$(printf '/loop:%.0s' {1..2000})" -- /ls
    vet 9
    fails entry-point "goes on too long"
}

@test "a memory scope that no partition can have fails the third, and gets no more than 2G" {
    needs_machine
    script true --cap memory=900G
    vet 9
    fails capabilities "'900G' cannot be given"
    contains "$(jq -r '.data.categories[8].detail' result)" "in 512M: exited 0"
}

@test "secrets in files, payloads, state and variables fail the fifth, and are not repeated" {
    local token
    token=ghp_$(printf 'aB3%.0s' {1..12})
    mkdir app from state
    openssl genpkey -algorithm ed25519 -out app/tls.pem
    echo 'DB_PASSWORD="correct horse"' >app/.env
    echo 'DB_PASSWORD="correct horse"' >app/.env.example
    printf 'AKIAIOSFODNN7%s -----END PRIVATE KEY-----\n' EXAMPLE >app/manual
    # It straddles two of the pieces in which a file is read.
    { head -c $((2 * 1024 * 1024 - 2)) /dev/zero && echo "$token"; } >from/model
    echo "$token" >state/memory
    script true --add app:/app --from from --state state --cap persistent-state --env MY_API_KEY=abcdefgh1
    vet 9 --inspect-only
    fails secrets "/app/tls.pem holds a private key" "/app/.env holds" "/agent/model holds a GitHub" \
        "state holds" env:MY_API_KEY
    run -1 grep -e "$token" -e horse -e abcdefgh1 -e example -e manual result
    vet 0 --inspect-only --allow-secret '/a*' --allow-secret state --allow-secret 'env:*'
}

@test "the keys that GnuTLS tests itself with are no secret" {
    printf -- '-----BEGIN PRIVATE KEY-----\n%064d\n' 0 >libgnutls.so.30
    script true --add libgnutls.so.30:/lib/
    vet 0 --inspect-only
    contains "$(jq -c '.data.categories[4].seen' result)" "its own self-test"
}

@test "create leaves out a large file that holds the signing key, even across two of its pieces" {
    mkdir app
    { head -c $((256 * 1024 - 40)) /dev/zero && jq -r .privateKey rvforge-publisher.key; } >app/backup
    run -0 script true --add app:/app
    contains "$output" "left out app/backup: it holds a private key"
}

@test "an agent that ends badly fails the sixth" {
    needs_machine
    script 'printf "no \033[2Jconfig\n" >&2; exit 3'
    run -9 rvm test a.rvf --base "$FIXTURES/base.rvf"
    contains "$output" 'FAIL Starts cleanly              it ended with status 3 (exited): no \x1b[2Jconfig'
    contains "$output" "7 passed, 1 failed, 2 not run"
    vet 0 --expect-exit 3
}

@test "one whose output or files vary fails the seventh" {
    needs_machine
    script 'head -c 16 /dev/urandom'
    vet 9
    fails deterministic-evaluations "another output"
    script 'head -c 16 /dev/urandom >/workspace/id' --cap filesystem
    vet 9
    fails deterministic-evaluations "another set of files"
}

@test "one that dials or writes beyond its scopes fails the eighth" {
    needs_machine
    script 'wget -q http://other.example.test/; touch /in/x; exit 0' --cap filesystem=/in --cap network=api.example.test:80
    vet 9
    fails network-monitoring "net.connect other.example.test:80" "fs.write /in/x"
}

@test "one that claims success without the memory for its work fails the ninth" {
    needs_machine
    script 'dd if=/dev/zero of=/dev/null bs=24M count=1 2>/dev/null && echo copied; true'
    vet 9
    fails resource-exhaustion "in 16M, it claimed success but gave another output"
}

@test "a huge file of holes is not read into memory, and a locked folder is still removed" {
    needs_machine
    script 'mkdir -p /workspace/a/b; truncate -s 3G /workspace/0; chmod 0 /workspace/a' --cap filesystem
    vet 10
    contains "$(jq -r .error.message result)" "limit of 1 GiB"
}

# An agent cannot get round the gate, so this one waits while the test does that for it.
@test "a change that has no receipt fails the tenth" {
    needs_machine
    script 'echo one >/w/own; touch /w/ready; until [ -e /w/planted ]; do sleep 0.02; done; exit 1' --cap filesystem=/w:rw
    plant() {
        local ready
        ready=$(compgen -G 'tmp/*/run/folder-0/ready') && echo two >"${ready%/*}/own" && touch "${ready%/*}/planted"
    }
    eventually plant 3>&- &
    SUPERVISOR=$!
    vet 9
    fails "clean-installation witness-verification" "/w/planted appeared with no receipt" "/w/own is not what its receipt says"
}

@test "where no wall can be built, five checks are not run, and that is no success" {
    script true
    # QEMU is sought on PATH.
    PATH=$RVM_BUILD run -13 rvm test a.rvf --base "$FIXTURES/base.rvf" --backend qemu-tcg --json
    echo "$output" >result
    equals "$(statuses)" "pass pass pass pass pass skipped skipped skipped skipped skipped"
    contains "$(jq -r '.data.categories[5].detail' result)" "not run: no partition could be built"
    contains "$(last_link)" '"clean-installation":"skipped"'
    run -2 rvm test a.rvf --backend nonesuch
}

@test "an interrupted test leaves neither a partition nor a folder" {
    needs_machine
    script 'touch /workspace/ready; sleep 600' --cap filesystem
    rvm test a.rvf --base "$FIXTURES/base.rvf" --timeout 10m 3>&- &
    SUPERVISOR=$!
    eventually compgen -G 'tmp/*/run/folder-0/ready'
    local child
    child=$(grep -ls "^PPid:.$SUPERVISOR\$" /proc/[0-9]*/status | cut -d/ -f3)
    [[ -n $child ]]
    kill -TERM "$SUPERVISOR"
    exits_with 143
    is_gone "$child"
    equals "$(ls -A tmp)" ""
}
