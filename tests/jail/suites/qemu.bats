#!/usr/bin/env bats
# QEMU maps far more than our VMM, so searching it takes longer.

load ../secrets

@test "no key or secret is in the memory of QEMU or its back end" {
    export RVM_BACKEND=qemu-tcg
    keeps_its_secrets
}
