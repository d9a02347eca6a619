#!/usr/bin/env bats
# True only in the rig: rvm runs on standard KVM for an ordinary user, and signs that it did.

load ../../harness

@test "an ordinary user's run is attested as svm" {
    enter_scratch
    ((UID != 0))
    rvm init --keygen
    rvm create agent.rvf --add /bin/busybox:/bin/busybox -- /bin/busybox
    run -0 --separate-stderr rvm run agent.rvf --key rvforge-publisher.pub --evidence evidence \
        --timeout 5m -- echo hello
    equals "$output" hello

    claims=$(cut -d. -f2 evidence/attestation.jwt | tr _- /+ | jq -R '@base64d | fromjson')
    equals "$(jq -r .virtualization <<<"$claims")" svm
}

# About one wait in a thousand meets its interrupt between sti and hlt here.
@test "a guest wakes from each of thousands of waits for the host" {
    enter_scratch
    mkdir W && touch W/file
    rvm init --keygen
    rvm create agent.rvf --add /bin/busybox:/bin/busybox --cap filesystem -- /bin/busybox
    # shellcheck disable=SC2016 # the guest's shell expands it
    rvm run agent.rvf --key rvforge-publisher.pub --grant filesystem=W:/w --timeout 5m \
        -- sh -c 'for i in $(seq 2500); do true </w/file; done'
}
