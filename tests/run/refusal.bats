#!/usr/bin/env bats
# Launches that must not happen. None of these needs KVM to be refused.

load common

setup_file() {
    make_agent
    mkdir first second tiny
    echo one >first/a
    echo two >first/b
    echo uno >second/a
    echo dos >second/b
    echo text >tiny/file
    rvm create small.rvf --root tiny --from first -- /file
    rvm create other.rvf --root tiny --from second -- /file
    rvm create no-entry.rvf --root tiny
}

setup() {
    enter_test
    SMALL=$FIXTURES/small.rvf
}

# As a container, whatever else would have gone wrong later.
is_rejected() {
    rm -rf ev
    refuses -- rvm run "$1" --key "$PUB" --evidence ev || return
    contains "$(head -1 ev/receipts.jsonl)" '"reason":"container"'
}

# bytes FILE FROM [TO]
bytes() {
    head -c "${3:-1G}" "$1" | tail -c "+$(($2 + 1))"
}

segment_offsets() {
    rvm inspect "$SMALL" --json | jq '.. | .segments? | arrays | .[].offset'
}

@test "the container that the next tests damage is accepted while it is whole" {
    run ! is_rejected "$SMALL"
    [[ -s ev/receipts.jsonl ]]
}

# tests/rvf tries every byte; this shows that `run` stands on that check.
@test "a changed byte refuses the launch, in every part of the container" {
    local size offset places
    size=$(stat -c %s "$SMALL")
    places=(0 $((size - 4096)) $((size - 2048)) $((size - 1)))
    for offset in $(segment_offsets); do
        places+=($((offset + 8)) $((offset + 64)))
    done
    ((${#places[@]} > 10))
    for offset in "${places[@]}"; do
        cp "$SMALL" changed.rvf
        flip_byte changed.rvf "$offset"
        is_rejected changed.rvf
    done
}

@test "dropping, swapping or splicing segments refuses the launch" {
    local at i spliced=0
    mapfile -t at < <(segment_offsets)
    for ((i = 0; i + 2 < ${#at[@]}; i++)); do
        local from=${at[i]} middle=${at[i + 1]} to=${at[i + 2]}
        cat <(bytes "$SMALL" 0 "$from") <(bytes "$SMALL" "$middle") >dropped.rvf
        is_rejected dropped.rvf
        cat <(bytes "$SMALL" 0 "$from") <(bytes "$SMALL" "$middle" "$to") \
            <(bytes "$SMALL" "$from" "$middle") <(bytes "$SMALL" "$to") >swapped.rvf
        is_rejected swapped.rvf
        cat <(bytes "$SMALL" 0 "$from") <(bytes "$FIXTURES/other.rvf" "$from" "$middle") \
            <(bytes "$SMALL" "$middle") >spliced.rvf
        if ! cmp -s spliced.rvf "$SMALL"; then
            is_rejected spliced.rvf
            spliced=$((spliced + 1))
        fi
    done
    ((spliced > 0))
}

@test "an unknown publisher refuses the launch, which leaves a receipt and no report" {
    refuses "rvm trust add" -- rvm run "$SMALL" --evidence ev
    equals "$(receipts ev 'select(.seq == 0) | "\(.type) \(.decision) \(.artifact)"')" \
        "rvm:launch deny sha256:$(sha256sum <"$SMALL" | cut -c-64)"
    ended_as ev "refused 125 null"
    [[ ! -e ev/attestation.jwt ]]
}

@test "given a key and an identity, both must hold" {
    local own other
    own=sha256:$(sha256sum <"$SMALL" | cut -c-64)
    other=sha256:$(sha256sum <"$FIXTURES/other.rvf" | cut -c-64)
    refuses "$other" -- rvm run "$SMALL" --key "$PUB" --identity "$other"
    refuses "--identity" twice -- rvm run "$SMALL" --identity "$other" --identity "$own"
    refuses sign -- rvm run "$SMALL" --key "$HOST_KEY" --identity "$own"
}

@test "a grant of a class that the manifest does not declare refuses the launch" {
    refuses "does not declare the class filesystem" "--cap filesystem" -- \
        rvm run "$SMALL" --key "$PUB" --grant filesystem=.:/workspace
    refuses "does not declare the class network" -- agent --grant network=example.com:443
    refuses filesytem filesystem -- agent --grant filesytem=.:/workspace
}

@test "a declared class that rvm cannot enforce refuses the launch" {
    rvm create gpu.rvf --root "$FIXTURES/tiny" --cap gpu --key-file "${PUB%.pub}.key" -- /file
    refuses gpu -- rvm run gpu.rvf --key "$PUB" --grant gpu=0
}

@test "guest paths may not overlap" {
    mkdir W
    refuses overlaps -- agent --grant filesystem=W:/w --grant filesystem=W:/w/inner
    refuses overlaps -- agent --grant filesystem=W:/w/inner --grant filesystem=W:/w
    refuses "overlaps /proc" -- agent --grant filesystem=W:/proc/w
}

@test "a truncated or missing container gets one message" {
    head -c 5000 "$SMALL" >cut.rvf
    refuses cut.rvf "; " -- rvm run cut.rvf --key "$PUB"
    refuses absent.rvf "No such file" -- rvm run absent.rvf --key "$PUB"
}

@test "a policy with a typo gets one message, with its place" {
    printf '// ours\npermit (principal, action == Action::"fs.raed", resource);\n' >p.cedar
    refuses p.cedar:2: fs.raed fs.read -- agent --policy p.cedar
}

@test "a missing folder gets one message" {
    refuses nowhere "; " -- agent --grant filesystem=nowhere:/workspace
}

@test "no /dev/kvm gets one message" {
    local hidden=(bwrap --bind / / --dev /dev)
    "${hidden[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    refuses "cannot open /dev/kvm" "; turn on virtualisation" -- \
        "${hidden[@]}" rvm run "$AGENT" --key "$PUB" --backend kvm --evidence ev -- true
    equals "$(receipts ev 'select(.seq == 0) | .reason')" machine
}

@test "a /dev/kvm that is not KVM gets one message" {
    local false_kvm=(bwrap --bind / / --dev /dev --symlink null /dev/kvm)
    "${false_kvm[@]}" true || skip "bubblewrap cannot make a mount namespace here"
    refuses "/dev/kvm is not version 12 of KVM" -- \
        "${false_kvm[@]}" rvm run "$AGENT" --key "$PUB" --backend kvm -- true
}

@test "a wall that rvm cannot build is refused by name, never replaced" {
    refuses "--cpus 2" -- agent --cpus 2 -- true
}

@test "a container with no entry point needs a program" {
    refuses "no entry point" -- rvm run "$FIXTURES/no-entry.rvf" --key "$PUB"
}

@test "evidence is never written into a folder that holds something" {
    needs_machine
    mkdir ev
    echo earlier >ev/receipts.jsonl
    refuses ev empty -- agent --evidence ev -- echo ran
    equals "$(cat ev/*)" earlier
}

@test "a mistaken command line gets one message" {
    refuses "name the container" -- rvm run
    refuses "--memroy" -- agent --memroy 1G
    refuses "after --" -- agent cat
    refuses "--policy" empty -- agent --policy ""
    refuses "--nonce" twice -- agent --nonce challenge-1 --nonce challenge-2
    refuses "--waive" -- agent --waive everything
    refuses "rvm: --quota actions=many" -- agent --quota actions=many
    refuses nonesuch -- agent --no-pack nonesuch
}

@test "--json reports a refusal as a result too" {
    run -125 --separate-stderr rvm run "$SMALL" --json --evidence ev
    equals "$(jq -c '[.status, .exit_code, .evidence]' <<<"$output")" "[\"refused\",125,\"$(pwd -P)/ev\"]"
    run -125 --separate-stderr rvm run --memroy --json
    equals "$(jq -c '[.status, .partition, .evidence]' <<<"$output")" '["refused",null,null]'
}
