# Partitions of one container or base share its sealed memory, and trust nothing that they borrow.

load common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
    HOLDERS=()
}

teardown() {
    kill -KILL "${HOLDERS[@]}" 2>/dev/null || true
    wait "${HOLDERS[@]}" 2>/dev/null || true
}

# hold NAME CONTAINER OPTION...: a partition that stays. Its supervisor is added to HOLDERS.
hold() {
    rvm run "$2" --key "$PUB" "${@:3}" -- sh -c 'echo ready; sleep 1000' </dev/null >"$1.out" 2>&1 3>&- &
    HOLDERS+=($!)
    eventually test -s "$1.out"
    equals "$(<"$1.out")" ready
}

# memory_of PID CONTAINER: the inode of the memfd in which that process has it.
memory_of() {
    find "/proc/$1/fd" -lname '/memfd:rvm-image*' -exec cmp -s -n "$(stat -c %s "$2")" {} "$2" \; \
        -exec stat -L -c %i {} \; 2>/dev/null || true
}

# copies CONTAINER: how many HOLDERS have between them.
copies() {
    local pid
    for pid in "${HOLDERS[@]}"; do
        memory_of "$pid" "$1"
    done | sort -u | wc -l
}

@test "one copy serves all, by content, from a lender that is stopped, and outlives the first" {
    cp "$AGENT" elsewhere.rvf
    hold first "$AGENT"
    kill -STOP "${HOLDERS[0]}"
    hold second elsewhere.rvf
    equals "$(copies "$AGENT")" 1
    kill -KILL "${HOLDERS[0]}"
    eventually is_gone "${HOLDERS[0]}"
    hold third "$AGENT"
    equals "$(copies "$AGENT")" 1
}

@test "agents on one base share the base" {
    mkdir one two
    echo 1 >one/file
    echo 2 >two/file
    for name in one two; do
        rvm create "$name.rvf" --key-file "$FIXTURES/rvforge-publisher.key" --root "$name" --base "$AGENT" >/dev/null
        hold "$name" "$name.rvf" --base "$AGENT"
    done
    equals "$(copies "$AGENT")" 1
}

@test "--private-memory neither lends nor borrows" {
    hold first "$AGENT" --private-memory --evidence ev
    hold second "$AGENT"
    hold third "$AGENT" --private-memory
    equals "$(copies "$AGENT")" 3
    equals "$(jq .machine.private_memory ev/launch.json)" true
}

@test "a damaged file is refused though its sound twin is on loan" {
    cp "$AGENT" twin.rvf
    hold first twin.rvf
    touch -r twin.rvf stamp
    flip_byte twin.rvf 500000
    touch -r stamp twin.rvf
    refuses twin.rvf -- rvm run twin.rvf --key "$PUB" -- true
}

@test "memory that is unsealed, altered, padded with more, or of another size is passed over" {
    hold honest "$AGENT"
    offset=$(awk -v pid="${HOLDERS[0]}" '$2 == "POSIX" && $4 == "READ" && $5 == pid { print $7 }' /proc/locks)
    teardown
    for lie in none unsealed altered padded longer; do
        python3 -I "$RVM_SOURCE/tests/run/programs/lender.py" "$AGENT" "$RVM_HOME/images.lock" "$offset" "$lie" >"$lie.inode" 3>&- &
        HOLDERS=($!)
        eventually test -s "$lie.inode"
        hold "$lie" "$AGENT" --evidence "$lie.ev"
        [[ $(memory_of "${HOLDERS[1]}" "$AGENT") != $(<"$lie.inode") ]] || borrowed+=("$lie")
        equals "$(receipts "$lie.ev" 'select(.seq == 0).artifact')  -" "sha256:$(sha256sum <"$AGENT")"
        teardown
    done
    equals "${borrowed[*]}" none
}
