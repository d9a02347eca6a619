#!/usr/bin/env bats
# A VMM that has fallen to its guest, against the real supervisor. The deeds that take long to see
# through are in suites/.

load false_vmm

# descriptors [TEST...]: how many pass find's tests.
descriptors() {
    find "/proc/$SUPERVISOR/fd" -mindepth 1 "$@" | wc -l
}

has_at_most() {
    (($(descriptors) <= $1))
}

own_kib() {
    awk '$1 == "RssAnon:" { print $2 }' "/proc/$SUPERVISOR/status"
}

# Until then the log's thread holds the launch's files, of which the report is the last.
has_synced_its_launch() {
    (($(descriptors -lname '*/attestation.jwt') == 0))
}

# settle_after DEED [OPTION...]
settle_after() {
    endure "$@"
    eventually has_synced_its_launch
}

# Sets QUIET_DESCRIPTORS and QUIET_KIB, of a supervisor whose VMM does nothing.
measure_quiet() {
    settle_after do_nothing "$@"
    QUIET_DESCRIPTORS=$(descriptors)
    QUIET_KIB=$(own_kib)
    can_be_terminated
}

@test "a VMM that misbehaves before it is ready refuses the launch" {
    is_ended_for log_early "refused 125 machine" "broke its protocol"
    is_ended_for claim_no_jail "refused 125 machine" "broke its protocol"
    is_ended_for fail_early "refused 125 machine" gone
    is_ended_for hang_up_early "refused 125 machine" "the VMM died"
}

@test "a notice that is out of phase, too large or one too many ends the partition" {
    for deed in be_ready_again name_a_process save_unasked send_huge_notice flood_log; do
        is_ended_for "$deed" "failed 125 protocol_violation" "the VMM broke its protocol"
    done
    (($(wc -c <err) < 16384))
    is_ended_for hang_up "failed 125 host_fault" "the VMM died"
}

@test "a request or a frame that is out of phase or too large ends the partition" {
    for deed in open_second_session quiesce_unasked send_hosts_frame announce_huge_{frame,request}; do
        is_ended_for "$deed" "failed 125 protocol_violation" "broke the channel's protocol"
    done
}

@test "a flood of refused connections ends at the quota, with a receipt for each" {
    is_ended_for flood_refusals "quota 125 refusals" refusals --quota refusals=500
    equals "$(receipts ev '.refusals // empty')" "$(grep -c '"decision":"deny"' ev/receipts.jsonl)"
}

@test "a VMM that takes sockets and never reads them is ended" {
    prepare take_sockets_unread
    run -125 agent --evidence ev -- true </dev/null
    contains "$output" VMM
    rvm witness verify ev --key "$HOST_KEY"
}

@test "thousands of connections, and descriptors that nobody asked for, leave nothing behind" {
    measure_quiet
    for deed in churn_connections pass_descriptors; do
        endure "$deed"
        eventually has_at_most "$QUIET_DESCRIPTORS"
        (($(own_kib) < QUIET_KIB + 256))
        can_be_terminated
    done
}

@test "a stalled message on every connection costs a bounded amount" {
    measure_quiet
    settle_after stall_every_connection
    run -1 has_at_most $((QUIET_DESCRIPTORS + 250))
    has_at_most $((QUIET_DESCRIPTORS + 256))
    (($(own_kib) < QUIET_KIB + 256 * 140))
    can_be_terminated
}

@test "a VMM that never reads is sent no more than a buffer of input or of replies" {
    mkdir W
    measure_quiet --grant filesystem=W:/w
    endure ask_without_reading --grant filesystem=W:/w
    run -124 timeout 0.3 dd if=/dev/zero of=in bs=1M count=50
    (($(own_kib) < QUIET_KIB + 1024))
    can_be_terminated
}

@test "a VMM that never stops talking, or never speaks, holds up no timeout" {
    is_ended_for talk_without_end "timeout 124 timeout" "timed out" --timeout 200ms
    is_ended_for do_nothing "timeout 124 timeout" "timed out" --timeout 50ms
}

@test "a snapshot that is larger than the machine, or that the VMM could still change, is refused" {
    for deed in save_too_much save_and_keep_writing; do
        endure "$deed"
        run -10 rvm checkpoint p -o saved
        contains "$output" "cannot seal"
        [[ ! -e saved ]]
        can_be_terminated
    done
}
