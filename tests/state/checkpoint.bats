#!/usr/bin/env bats
# `rvm checkpoint` and `rvm restore`, and what the ledger keeps from coming back.
# shellcheck disable=SC2016 # the guest's shell expands these

load common
load ../run/detached

setup_file() {
    make_stateful_agent
}

setup() {
    needs_kvm
    enter_test
    mkdir w
    FOLDER=(--grant filesystem=w:/w:rw)
}

# save SCRIPT [OPTION...]: the snapshot `saved`, whose log is in a.ev, of an agent that has run SCRIPT.
# Once it is restored, it runs its input.
save() {
    detach a "$1"'; trap "exec sh" CONT; echo ready; while sleep 0.02; do :; done' "${@:2}"
    eventually has_said_ready
    rvm checkpoint a -o saved --terminate
}

has_said_ready() {
    rvm logs a | grep -q ready
}

# restore SCRIPT [OPTION...]
restore() {
    rvm restore saved "${@:2}" <<<"$1"
}

# has_counted_past NAME N
has_counted_past() {
    (($(rvm logs "$1" | wc -l) > $2))
}

origin_of() {
    rvm attest verify "$1/attestation.jwt" --key "$HOST_KEY" --json | jq -r '.. | .origin? // empty'
}

# It counts on its output and in two files that it keeps open, one granted and one in its state.
@test "a counter survives suspend, checkpoint, its supervisor's death and restore, as one history" {
    local grants=(--grant filesystem=counted:/w:rw --grant persistent-state=notes) before
    mkdir counted
    detach a 'exec 3>/w/count 4>>/state/notes/count; n=0
        until [ -e /w/stop ]; do n=$((n + 1)); echo $n; echo $n >&3; echo $n >&4; sleep 0.01; done' \
        "${grants[@]}"
    eventually has_counted_past a 3
    rvm suspend a
    rvm checkpoint a -o saved
    kill -KILL "$SUPERVISOR"
    eventually is_gone "$SUPERVISOR"
    before=$(rvm logs a | wc -l)
    rvm ps >/dev/null

    rvm restore saved -d --name b --evidence b.ev "${grants[@]}"
    eventually has_counted_past b 3
    rvm checkpoint b -o saved --terminate
    touch counted/stop
    rvm restore saved --evidence c.ev "${grants[@]}" </dev/null >last

    cat <(rvm logs a) <(rvm logs b) last >printed
    rvm state export "$AGENT" -o kept
    (($(wc -l <printed) > before + 3))
    equals "$(<printed)" "$(seq "$(wc -l <printed)")"
    cmp printed counted/count
    cmp printed kept/count
    contains "$(verify a.ev b.ev c.ev)" "these 3 logs are one history"
}

@test "a checkpoint lets a partition go on, or stay suspended; the file is small, private and opaque" {
    detach a 'secret=$(echo HUSH-HUSH-HUSH | tr H B); while echo tick; do sleep 0.01; done' --memory 2G
    rvm checkpoint a -o saved
    equals "$(state_of a)" running
    equals "$(stat -c %a saved)" 600
    (($(stat -c %s saved) < 16 << 20))
    run ! grep -qa 'BUSB-BUSB\|HUSH-HUSH' saved # long enough not to turn up in ciphertext by chance

    rvm suspend a
    rvm checkpoint a -o saved --json >result
    equals "$(state_of a)" suspended
    equals "$(receipts a.ev "select(.seq == $(jq .log.seq result)).snapshot")" "$(jq -r .snapshot result)"

    echo precious >other
    run -10 rvm checkpoint a -o other
    equals "$(<other)" precious
    run -10 rvm checkpoint a -o w
    run -11 rvm checkpoint a -o absent/saved
    run -11 rvm checkpoint nobody -o saved
    run -2 rvm checkpoint a
}

@test "a checkpoint that cannot be written leaves the earlier one, and the partition running" {
    echo 'while echo tick; do sleep 0.01; done' >w/script
    detach a '. /w/script' "${FOLDER[@]}"
    rvm checkpoint a -o saved
    cp saved earlier
    prlimit --pid "$SUPERVISOR" --fsize=1000000
    run ! rvm checkpoint a -o saved --terminate
    contains "$output" "cannot checkpoint a"
    cmp saved earlier
    equals "$(state_of a)" running
    equals "$(find . -name '.rvm-draft*')" ""
}

@test "a snapshot that is altered, cut, unknown to the ledger or on another container is refused" {
    save true
    cp saved good
    local size offset
    size=$(stat -c %s good)
    for offset in 60 $((size / 2)) $((size - 1)); do
        flip_byte saved "$offset"
        refuses altered -- restore true --evidence "ev$offset"
        cp good saved
    done
    equals "$(receipts ev60 'select(.seq == 0) | "\(.decision) \(.reason)"')" "deny snapshot"
    truncate -s -100 saved
    refuses "cut short" -- restore true
    refuses "is not a snapshot" -- rvm restore "$AGENT"
    cp good saved
    refuses "sha256:$(sha256sum <"$AGENT" | cut -c-64)" -- restore true --container "$NEXT"
    refuses "cannot change" -- restore true --memory 1G
    refuses "does not declare" -- restore true --grant network=example.org:443
    mv "$RVM_HOME/ledger/snapshots" kept
    refuses "ledger does not have" -- restore true
    rm -r "$RVM_HOME/ledger/snapshots"
    mv kept "$RVM_HOME/ledger/snapshots"
    "$RVM_BUILD/tests/state_alienate" features saved alien
    refuses "other features (CPUID 0x1.0 ECX" -- rvm restore alien --evidence alien.ev
    equals "$(receipts alien.ev 'select(.seq == 0).reason')" machine
    "$RVM_BUILD/tests/state_alienate" kvm saved alien
    refuses "another kind of KVM" -- rvm restore alien

    # None of those counted as a restore, and a retired key still vouches for what it signed.
    local signer
    signer=$(receipts a.ev 'select(.seq == 0).issuer_id')
    rvm key rotate >/dev/null
    rvm key show >keys
    HOST_KEY=keys
    cp "$AGENT" moved.rvf
    equals "$(restore 'echo first' --evidence first --container moved.rvf)" first
    equals "$(restore 'echo second' --evidence second)" second
    equals "$(origin_of first) $(origin_of second)" "restore fork"
    contains "$(verify a.ev first second)" "these 3 logs are one history"
    rvm key revoke "$signer" --since 2020-01-01T00:00:00Z >/dev/null
    refuses revoked -- restore true
}

@test "a snapshot that a later one supersedes is restored as a fork, and the history says so" {
    detach a 'trap exit CONT; echo ready; while sleep 0.05; do :; done'
    rvm checkpoint a -o early
    rvm checkpoint a -o late --terminate --json >result
    rvm restore early --evidence early.ev </dev/null
    rvm restore late --evidence late.ev </dev/null
    equals "$(origin_of early.ev) $(origin_of late.ev)" "fork restore"
    equals "$(receipts early.ev 'select(.seq == 0).snapshot.superseded_by')" "$(jq -cS .log result)"
    equals "$(verify a.ev early.ev late.ev --json | jq -c '[.history.links[].went_on]')" "[true,false]"
}

@test "a partition whose key has been revoked is saved under the new one" {
    detach a 'trap exit CONT; echo ready; while sleep 0.05; do :; done'
    rvm key revoke "$(receipts a.ev 'select(.seq == 0).issuer_id')" >/dev/null
    rvm checkpoint a -o saved --terminate
    restore true
}

@test "a partition that waits for the disk does not hold its lineage's budget" {
    local draft
    save 'echo 1 >/state/notes/n' --grant persistent-state=notes
    draft=$(state_file | sed 's/state$/next/')
    mkfifo in
    exec 7<>in
    rvm restore saved --grant persistent-state=notes <in >out 2>&1 3>&- 7>&- &
    echo 'echo woken' >&7
    eventually grep -q woken out
    mkfifo "$draft"
    echo 'cd /state/notes; head -c 1000000 /dev/urandom >n; sync n' >&7
    exec 8<"$draft"
    run flock --nonblock "$RVM_HOME/ledger/lineages/$(<a.id)" true
    kill -KILL $!
    equals "$status" 0
}

@test "a grant does not come back with a restore, nor does an older state" {
    echo private >w/file
    save 'exec 3</w/file; echo 1 >/state/notes/n' "${FOLDER[@]}" --grant persistent-state=notes
    equals "$(with_state 'cat n; echo 2 >n' --evidence between)" 1
    run -0 --separate-stderr restore 'cat <&3; cat /w/file; cat /state/notes/n' \
        --grant persistent-state=notes --evidence last
    equals "$output" 2
    contains "$(verify last between a.ev)" "these 3 logs are one history"
}

@test "spent quota does not come back, even what a killed restore spent" {
    local spend='for n in 1 2 3 4 5 6 7 8 9; do true >/w/$name$n; done 2>/dev/null; true'
    save 'true >/w/before1; true >/w/before2' "${FOLDER[@]}" --quota actions=6
    mkfifo in
    exec 7<>in
    rvm restore saved "${FOLDER[@]}" <in >out 3>&- 7>&- &
    echo 'true >/w/killed1; echo spent' >&7
    eventually grep -q spent out
    kill -KILL $!
    restore "name=rest; $spend" "${FOLDER[@]}"
    restore "name=none; $spend" "${FOLDER[@]}"
    restore "name=raised; $spend" "${FOLDER[@]}" --quota actions=7
    equals "$(cd w && echo *)" "before1 before2 killed1 raised1 rest1 rest2 rest3"
}

@test "an approval that was used after the checkpoint is not there for the restore" {
    cat >p.cedar <<'END'
permit (principal, action, resource);
@approval("deletes need a person") permit (principal, action == Action::"fs.delete", resource);
END
    touch w/file
    save 'rm /w/file' "${FOLDER[@]}" --policy p.cedar
    rvm allow-once "$(receipts a.ev '.approval_code // empty')" --yes >/dev/null
    restore 'rm /w/file' "${FOLDER[@]}" --policy p.cedar
    touch w/file
    run -1 restore 'rm /w/file' "${FOLDER[@]}" --policy p.cedar
    [[ -e w/file ]]
}
