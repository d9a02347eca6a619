#!/usr/bin/env bats
# attest verify --expect.

load ../harness

setup() {
    enter_scratch
    "$RVM_BUILD/tests/sample-run" run
    rvm key show >host.jwks
    rvm attest verify run --key host.jwks --json | jq '{version: 1, rvm_measurements: .claims.rvm_measurements,
        weakest_wall: "qemu-kvm", weakest_trust: "software", virtualization: ["vmx", "svm"], origin: "boot",
        waivable: [], nonce: "sample-challenge", max_age: "1h"}' >good.json
}

# appraised STATUS JQ_EDIT [OPTION...]
appraised() {
    jq --arg other "sha256:$(printf %064d 1)" "$2" good.json >expect.json
    run "-$1" rvm attest verify run --key host.jwks --expect expect.json "${@:3}"
}

# shellcheck disable=SC2016 # $other is jq's
@test "each mismatch is named, and any value of a list will do" {
    appraised 0 '.rvm_measurements.vmm |= [$other, .]'
    appraised 1 '.rvm_measurements.kernel = []'
    contains "$output" "not allowed"
    edit='.rvm_measurements += {vmm: $other, base: $other, policy: null} | .publisher = "ed25519:00"
        | .weakest_trust = "tpm" | .virtualization = "vmx" | .origin = ["fork"] | .jail = ["seccomp"] | .nonce = "new"'
    appraised 1 "$edit" --json
    equals "$(jq -r '[.mismatches[].claim] | sort | join(" ")' <<<"$output")" \
        "base eat_nonce jail origin policy publisher trust virtualization vmm"
    appraised 1 '.origin = "fork"' --json --nonce another-one --artifact host.jwks
    equals "$(jq -r '[.mismatches[].claim] | join(" ")' <<<"$output")" "eat_nonce artifact origin"
    appraised 1 "$edit"
    contains "$output" "its trust is software, which is weaker than tpm"
    contains "$output" "its base is none, not sha256:"
    contains "$output" "its jail lacks seccomp"
}

@test "a report that is too old is refused" {
    issued=$(rvm attest verify run --key host.jwks --json | jq .claims.iat)
    while ((EPOCHSECONDS < issued + 1)); do sleep 0.1; done
    appraised 1 '.max_age = "1ms"'
    contains "$output" "may be 1ms at most"
}

@test "a slip in the reference values decides nothing" {
    for slip in '.weakest_wal = "kvm"|"weakest_wal" is unknown' '.weakest_wall = "vm"|one of qemu-tcg' \
        '.rvm_measurements.kernal = null|measures a "kernal"' '.rvm_measurements.vmm = "abc"|64 lower-case' \
        '.max_age = 5|a duration' '.origin = 1|a string' '{version}|expects nothing' 'del(.version)|"version": 1'; do
        appraised 2 "${slip%|*}"
        contains "$output" "${slip#*|}"
    done
}
