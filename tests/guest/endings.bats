# Each way for a guest to go wrong has a message and a recorded reason of its own.
# shellcheck disable=SC2154 # bats sets stderr

load guest

setup_file() {
    busybox_root "$BATS_FILE_TMPDIR/root"
    cp "$RVM_BUILD/tests/guest-programs/glibc/trouble" "$BATS_FILE_TMPDIR/root/bin/"
    pack_root "$BATS_FILE_TMPDIR/root"
}

setup() {
    needs_machine
    enter_scratch
}

# ends STATUS 'WORD REASON' COMMAND...: the exit status, and what the exit receipt says.
ends() {
    run "-$1" --separate-stderr in_guest --memory 32M --evidence evidence -- "${@:3}"
    equals "$(tail -n1 evidence/receipts.jsonl | jq -r '.payload | .status + " " + .reason')" "$2"
    rvm key show >host.jwks
    rvm witness verify evidence --key host.jwks
}

@test "running out of memory is reported as that" {
    ends 137 'oom out_of_memory' trouble hoard
    contains "$stderr" "ran out of memory"
    contains "$stderr" "--memory"
}

@test "a plain exit of 137 is not taken for a lack of memory" {
    ends 137 'exited exited' sh -c 'exit 137'
    equals "$stderr" ""
}

@test "a child that takes all the memory is killed and named, and its parent goes on" {
    ends 0 'exited exited' trouble hoard-in-a-child
    equals "${lines[0]}" "in_child(hoard) = 9, errno 0"
    equals "${lines[1]}" "in_child(abort) = 6, errno 0"
    contains "$stderr" "killed trouble;"
    equals "$(tail -n1 evidence/receipts.jsonl | jq -c .payload.out_of_memory_kills)" '["trouble"]'
}

@test "what was mapped ahead and never used is no reason to run out of memory" {
    ends 0 'exited exited' trouble use-memory-sparsely
    equals "$(grep -o '[-0-9]*, errno 0$' <<<"$output" | cut -d, -f1 | xargs)" "0 4194304 0 60"
}

@test "a writer that is killed for its memory writes nothing more" {
    ends 0 'exited exited' trouble kill-a-writer
    equals "${lines[1]}" "status_of(writer) = 9, errno 0"
    equals "${lines[2]}" "spoilt = 0, errno 0"
}

@test "a damaged program harms nobody else" {
    ends 0 'exited exited' trouble damaged-programs
    equals "$output" $'refused > 0 = 1, errno 0\ntry_tiny(&whole) = 0, errno 0'
}

@test "root cannot become another user, but keeps the groups and the host name that it sets" {
    run -0 in_guest -- trouble change-identity
    equals "$(cut -s -d= -f2 <<<"$output" | xargs)" \
        "-1, errno 1 -1, errno 1 0, errno 0 -1, errno 22 0, errno 0"
    equals "${lines[*]:5}" $'0 4 20 Groups:\t4 20  renamed'
}

@test "a fork whose page tables would not fit fails, and the run goes on" {
    ends 0 'exited exited' trouble fork-with-many-tables
    equals "$output" "fork() = -1, errno 12"
}

@test "filling the kernel's own memory is out of memory too, not a panic" {
    ends 137 'oom out_of_memory' trouble hoard-kernel-memory
}

@test "a missing system call gives ENOSYS and is named, with the guest that has it" {
    ends 1 'exited missing_call' trouble missing-call
    contains "$output" "= -1, errno 38"
    contains "$stderr" "mount"
    contains "$stderr" "--guest linux"
}

@test "a kernel panic shows the kernel's words" {
    ends 125 'failed panic' trouble panic
    contains "$stderr" "exception 13"
}

@test "a triple fault is told apart from a panic" {
    ends 125 'failed triple_fault' trouble triple-fault
    contains "$stderr" "triple"
}

@test "a limit on CPU time ends a spinning process" {
    ends 152 'signalled signalled' sh -c 'ulimit -S -t 1; while :; do :; done'
    run -137 in_guest -- sh -c 'ulimit -t 0; while :; do :; done'
}

@test "the run ends with its entry process, whatever still holds stdout" {
    ends 4 'exited exited' sh -c 'sleep 1000 & echo started; exit 4'
    equals "$output" started
}

@test "the guest's calendar is the host's" {
    before=$(date +%s)
    inside=$(in_guest -- date +%s)
    ((before - 1 <= inside && inside <= $(date +%s) + 1))
}

@test "no two launches draw the same random bytes" {
    first=$(in_guest -- od -An -N16 -tx1 /dev/urandom)
    second=$(in_guest -- od -An -N16 -tx1 /dev/urandom)
    [[ ${#first} == 48 && $first != "$second" ]]
}

@test "memory above the machine's hole is usable" {
    run -0 in_guest --memory 5G -- free -m
    ((5000 < $(awk '/^Mem:/ { print $2 }' <<<"$output")))
}
