#!/usr/bin/env bats
# PVM forgives a vCPU's state that standard KVM refuses.

load ../../fork/common

@test "a busy guest is saved and loaded on standard KVM, with its registers, timer and open file" {
    mkdir work
    printf abcdef >work/text
    begin --grant filesystem=work:/work
    tell spin "open 10 /work/text" "read 10 3"
    rvm suspend parent
    equals "$(child --grant filesystem=work:/work --evidence a -- wakes spin nap "read 10 3")" "1 0 ok def"
    equals "$(report a '[.origin, .virtualization]')" '["fork","svm"]'
}
