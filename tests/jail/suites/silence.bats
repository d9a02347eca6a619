#!/usr/bin/env bats
# A VMM that never answers. Each of these waits for one of the supervisor's deadlines.

load ../false_vmm

@test "a VMM that never gets ready refuses the launch" {
    is_ended_for never_be_ready "refused 125 machine" "did not build the machine"
}

@test "a guest that never stands still is suspended all the same, and is not saved" {
    endure do_nothing
    rvm suspend p
    grep -q '^State:.T' "/proc/$VMM/status"
    run -10 rvm checkpoint p -o saved
    contains "$output" "did not stand still"
    can_be_terminated suspended
}

@test "a VMM that never saves its machine fails the checkpoint" {
    endure never_save --memory 16M
    run -10 rvm checkpoint p -o saved
    contains "$output" "did not save it in time"
    [[ ! -e saved ]]
    can_be_terminated
}
