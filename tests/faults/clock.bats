#!/usr/bin/env bats
# A calendar that steps back, for rvm's processes alone.
# shellcheck disable=SC2016 # the guest expands these

load common

HOUR=3600
DAY=$((24 * HOUR))

has_expired() {
    grep -q '"cause":"expired"' ev/receipts.jsonl
}

# The verdicts on three new folders, whose names begin with PREFIX.
try_three() {
    rvm exec p busybox sh -c 'for i in 1 2 3; do mkdir /w/$0$i 2>/dev/null && echo made || echo refused; done' "$1" | xargs
}

# Its budget is then a file of the ledger, whose periods end by the calendar.
share_budget() {
    [[ ${RVM_BACKEND:-kvm} == kvm ]] || skip "only the kvm backend can save a machine"
    rvm checkpoint p -o saved
}

@test "a grant expires on time and stays expired, and the log verifies although its dates go back" {
    use_shim
    start --name p -- sh -c 'echo ready; read -r'
    rvm grant p filesystem=W:/w:rw --expires 300ms
    fault stepped -$DAY
    eventually has_expired
    fault stepped -$((2 * DAY))
    equals "$(try_three a)" "refused refused refused"
    echo >&7
    exits_with 0
    ended_as ev "exited 0 exited"
    [[ $(receipts ev .issued_at | tail -1) < $(receipts ev .issued_at | head -1) ]]
}

@test "a rate is not refilled, whether its budget is the partition's own or shared" {
    use_shim
    start --name p "${WORK[@]}" --quota actions=2/h -- sh -c 'echo ready; read -r'
    equals "$(try_three a)" "made made refused"
    fault stepped -$DAY
    equals "$(try_three b)" "refused refused refused"
    share_budget
    fault stepped -$((2 * DAY))
    equals "$(try_three c)" "refused refused refused"
}

@test "a shared rate is held back for no longer than its period" {
    use_shim
    start --name p "${WORK[@]}" --quota actions=2/h -- sh -c 'echo ready; read -r'
    share_budget
    equals "$(try_three a)" "made made refused"
    fault stepped -$DAY
    equals "$(try_three b)" "refused refused refused"
    fault passed $((HOUR + 1))
    equals "$(try_three c)" "made made refused"
}

@test "an approval that has expired does not come back" {
    use_shim
    echo '@approval("ask") permit (principal, action, resource);' >p.cedar
    local asking=(agent "${WORK[@]}" --policy p.cedar -- mkdir a)
    run -1 "${asking[@]}"
    rvm allow-once "$(rvm approvals --json | jq -r '.data.requests[].code')" --yes
    fault passed $((DAY + HOUR))
    fault stepped -$((2 * HOUR))
    run -1 "${asking[@]}"
    contains "$output" "rvm allow-once"

    # After a reboot, a clock that has lost its date.
    sed -i 's/"boot": *"/&another/' "$RVM_HOME"/approvals/*.approval
    fault stepped -$((3 * DAY))
    run -1 "${asking[@]}"

    # A small step does not spoil one that is in date.
    sed -i 's/"another/"/' "$RVM_HOME"/approvals/*.approval
    fault stepped -$((2 * HOUR))
    fault passed $HOUR
    "${asking[@]}"
}
