#!/usr/bin/env bats
# rvm fork: what a child shares, what is its own, and what its evidence says.
# shellcheck disable=SC2030,SC2031 # each test has its own SUPERVISOR, which `begin` sets

load common

@test "a child's evidence is its own, and names the snapshot and its ancestors' grants" {
    mkdir work
    begin --grant filesystem=work:/work --env NAME=value
    rvm suspend parent
    equals "$(child --grant network=example.test:1 --evidence a --nonce challenge -- "say hello")" hello
    equals "$(child --evidence b --memory 32M --env NAME=value -- "say hello")" hello
    ended_as a "exited 0 exited"
    equals "$(receipts a 'select(.type == "rvm:exit") | .stdout_sha256')" "$(echo hello | sha256sum | cut -d' ' -f1)"

    local id digest same='.rvm_measurements | [.supervisor, .vmm, .kernel, .container, .entry, .machine]'
    id=$(report ev .partition)
    digest=$(report a .snapshot.digest)
    equals "$(report a '[.origin, .eat_nonce, .snapshot.ancestors]')" \
        "[\"fork\",\"challenge\",[{\"grants\":[\"filesystem=$PWD/work:/work:ro\"],\"partition\":\"$id\"}]]"
    equals "$(report a "$same")" "$(report ev "$same")"
    equals "$(jq -c .grants.capabilities a/launch.json)" '["network=example.test:1"]'
    equals "$(report b .snapshot.digest)" "$digest"
    equals "$(for each in ev a b; do report $each .partition; done | sort -u | wc -l)" 3

    rvm resume parent
    rvm suspend parent
    child --evidence c -- >/dev/null
    [[ $(report c .snapshot.digest) != "$digest" ]]
    rvm terminate parent
    equals "$(receipts ev 'select(.event == "fork") | .snapshot' | uniq -c | awk '{print $1}' | paste -sd ' ')" "2 1"
    rvm witness verify ev a b c --key "$HOST_KEY"
}

@test "a child's output cannot drive a terminal, whether it is forked or restored" {
    begin
    rvm suspend parent
    rvm checkpoint parent -o saved
    printf 'say \e[2J\n' >orders
    equals "$(on_terminal sh -c 'rvm fork parent <orders' | grep -av '^rvm: ')" '\x1b[2J'
    rvm terminate parent
    equals "$(on_terminal sh -c "rvm restore saved --key '$PUB' <orders" | grep -av '^rvm: ')" '\x1b[2J'
}

@test "a child outlives its parent, maps only the sealed snapshot, and can be forked in turn" {
    begin --grant network=parent.test:1
    tell "note parent"
    rvm suspend parent
    mv in parent.in
    mkfifo in
    exec 7<>in
    OTHER=$SUPERVISOR
    rvm fork parent --name second --grant network=second.test:1 <in >>out 3>&- 7>&- &
    SUPERVISOR=$!
    tell "note second"
    equals "$SAID" parent
    rvm terminate parent
    eventually is_gone "$OTHER"

    local vmm
    vmm=$(grep -ls "^PPid:.$SUPERVISOR\$" /proc/[0-9]*/status | cut -d/ -f3)
    equals "$(awk '/rvm-snapshot/ {print $2}' "/proc/$vmm/maps" | sort -u | paste -sd ' ')" "r--p rw-p"
    local file
    file=$(find "/proc/$SUPERVISOR/fd" -lname '*rvm-snapshot*' 2>/dev/null || true)
    run ! dd if=/dev/zero of="$file" count=1 conv=notrunc
    contains "$output" "not permitted"
    (($(stat -Lc %s "$file") < 8 << 20))

    rvm suspend second
    equals "$(printf 'note\nwakes\n' | rvm fork second --evidence third | paste -sd ' ')" "second 2"
    equals "$(report third '[.snapshot.ancestors[].grants[]]')" '["network=parent.test:1","network=second.test:1"]'
}

@test "the publisher's keys stay out of a descendant's reach, and a child's snapshot finds its container" {
    mkdir -p all/project all/keys elsewhere
    cp "$AGENT" "$FIXTURES/rvforge.json" "${PUB%.pub}.key" all/project/
    cp "$PUB" all/keys/own.pub
    touch all/keys/own.key all/other.key
    AGENT=all/project/a.rvf PUB=all/keys/own.pub begin
    rvm suspend parent
    cd elsewhere
    local grant=(--grant filesystem=../all:/all --no-pack secrets)
    local opens=("open 10 /all/other.key" "open 10 /all/project/rvforge-publisher.key" "open 10 /all/keys/own.key")
    equals "$(child "${grant[@]}" -- "${opens[@]}")" "ok EACCES EACCES"

    rvm fork parent --name second <&7 >../out 3>&- 7>&- &
    OTHER=$!
    eventually rvm checkpoint second -o saved --terminate
    equals "$(printf '%s\n' "${opens[@]}" | rvm restore saved "${grant[@]}" 2>/dev/null | xargs)" "ok EACCES EACCES"
}

@test "a child can be detached" {
    begin
    tell await
    rvm suspend parent
    local id
    id=$(rvm fork parent -d --evidence a)
    equals "$(rvm wait "$id") $(report a .partition)" "0 $id"
}

@test "a parent and its children spend one budget" {
    mkdir work
    touch work/file
    local grant=(--grant filesystem=work:/work) open="open 10 /work/file"
    begin "${grant[@]}" --quota actions=4
    tell "open 10 /work/file" "open 10 /dev/null"
    rvm suspend parent
    equals "$(child "${grant[@]}" -- "$open" "$open")" "ok ok"
    rvm quota parent actions=3
    equals "$(child "${grant[@]}" -- "$open")" EDQUOT
    rvm quota parent actions=4
    equals "$(child "${grant[@]}" -- "$open" "$open")" "ok EDQUOT"
    rvm resume parent
    tell "$open"
    equals "$SAID" EDQUOT
}

@test "what cannot be forked, or changed by a fork, is refused by name" {
    refuses "name the partition" -- rvm fork
    refuses nobody -- rvm fork nobody
    begin
    refuses "it is running" "rvm suspend" -- rvm fork parent
    rvm suspend parent
    local option
    for option in --memory=64M --cpus=2 --env=A=b --workdir=/tmp --guest=linux --backend=qemu-tcg --user=1 \
        "--base=$AGENT" "--identity=sha256:$(printf %064d 0)"; do
        refuses "${option%%=*}" "cannot change" -- rvm fork parent "$option"
    done
    refuses "no arguments" -- rvm fork parent -- more
    refuses "does not declare" -- rvm fork parent --grant process=ls
    refuses "not signed by a key that was given" -- rvm fork parent --key "$HOST_KEY"
    equals "$(rvm fork parent --cpus 2 --json 2>/dev/null | jq -r .status)" refused
    equals "$(rvm fork parent --json <&- | jq -r .status)" exited
}

@test "a guest that does not stand still is suspended all the same, and only cannot be saved" {
    mkdir work
    printf text >work/file
    echo '@approval("ask") permit (principal, action, resource);' >ask.cedar
    begin --grant filesystem=work:/work --policy ask.cedar --approval-wait 5m
    echo "open 10 /work/file" >&7
    eventually grep -q require_approval ev/receipts.jsonl
    rvm suspend parent
    refuses "did not stand still" -- rvm fork parent
    rvm resume parent
    rvm allow-once "$(rvm approvals --json | jq -r '.. | .code? // empty')" --yes
    eventually has_lines_or_gone 2

    # Its late answer to the first request does not pass for one to the second.
    rvm suspend parent
    equals "$(child -- "say woken")" woken
}

@test "a long line of ancestors is folded, and loses none of their grants" {
    begin --grant network=a0.test:1
    tell await
    local generation name=parent
    for generation in {1..17}; do
        rvm suspend "$name"
        rvm fork "$name" --name "child$generation" --grant "network=a$generation.test:1" --evidence "ev$generation" \
            <in >>out 3>&- 7>&- &
        OTHER=$SUPERVISOR SUPERVISOR=$!
        eventually test -s "ev$generation/receipts.jsonl"
        kill -KILL "$OTHER"
        wait "$OTHER" 2>/dev/null || true
        name=child$generation
    done
    equals "$(report ev17 '.snapshot.ancestors | [length, .[0].folded, .[0].partition, ([.[].grants[]] | unique | length)]')" \
        "[16,1,\"$(report ev .partition)\",17]"
}
