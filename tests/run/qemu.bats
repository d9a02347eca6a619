#!/usr/bin/env bats
# The QEMU backends, with the micro guest. pairings.bats compares their decisions with the others'.

load common

setup_file() {
    make_agent
}

setup() {
    enter_test
    needs_pairing micro qemu-tcg
    export RVM_BACKEND=qemu-tcg
}

digest_of() {
    echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"
}

@test "an emulated run carries its streams intact, and its evidence names the wall and QEMU" {
    head -c 3000000 /dev/urandom >sent
    agent --evidence ev -- cat <sent >back
    cmp sent back
    ended_as ev "exited 0 exited"
    rvm attest verify ev/attestation.jwt --key "$HOST_KEY" --json >report
    equals "$(jq -c '.claims | [.sandbox_backend, .virtualization]' report)" '["qemu-tcg","emulated"]'
    equals "$(jq -r .vmm.qemu ev/launch.json)" "$(digest_of "$(command -v qemu-system-x86_64)")"
    equals "$(jq -r .vmm.back_end ev/launch.json)" "$(digest_of "$RVM_BUILD/rvm-qemu")"
    equals "$(jq -r .claims.rvm_measurements.vmm report)" "$(digest_of <(jq -cjS .vmm ev/launch.json))"
}

@test "a flag wins over RVM_BACKEND, and qemu-kvm is not emulated" {
    needs_kvm
    agent --backend qemu-kvm --evidence ev -- true
    rvm attest verify ev/attestation.jwt --key "$HOST_KEY" --json >report
    [[ $(jq -r '.claims | "\(.sandbox_backend) \(.virtualization)"' report) =~ ^qemu-kvm\ (vmx|svm|pvm)$ ]]
}

@test "both processes are jailed, and die with a supervisor that is killed" {
    start -- sh -c 'echo ready; read -r line'
    local pid pids=("$(children_named qemu-system-x86)" "$(children_named rvm-qemu)")
    for pid in "${pids[@]}"; do
        equals "$(grep -hE '^(CapPrm|CapEff|NoNewPrivs|Seccomp):' "/proc/$pid/task"/*/status | sort -u | xargs)" \
            "CapEff: 0000000000000000 CapPrm: 0000000000000000 NoNewPrivs: 1 Seccomp: 2"
        equals "$(wc -c <"/proc/$pid/environ")" 0
    done
    kill -KILL "$SUPERVISOR"
    eventually is_gone "${pids[0]}"
    eventually is_gone "${pids[1]}"
}

@test "a program in QEMU's place reaches no file, socket, program or other process" {
    mkdir bin
    cp "$RVM_BUILD/tests/run_not_qemu" bin/qemu-system-x86_64
    cp /bin/busybox program
    echo kept >victim
    PATH=$PWD/bin:$PATH refuses "QEMU could not build the machine: could: find-back-end read-its-code signal-itself write-ram." -- \
        agent --evidence ev -- true
    equals "$(<victim)" kept
    equals "$(receipts ev 'select(.seq == 0) | "\(.decision) \(.reason)"')" "deny machine"
}

@test "QEMU's death ends the run, and its time counts against cpu-seconds" {
    start -- sh -c 'echo ready; read -r line'
    kill -KILL "$(children_named qemu-system-x86)"
    exits_with 125
    contains "$(<err)" "QEMU has ended"
    ended_as ev "failed 125 host_fault"

    run agent --evidence spent --quota cpu-seconds=1 --timeout 100s -- sh -c 'while :; do :; done'
    equals "$(receipts spent 'select(.type == "rvm:exit") | "\(.status) \(.reason)"')" "quota cpu_seconds"
}

@test "a QEMU that is missing or cannot be measured, or a wrong name, is refused and never replaced" {
    local command=("$RVM_BUILD/rvm" run "$AGENT" --key "$PUB")
    mkdir bin
    printf '#!/bin/sh\n' >bin/qemu-system-x86_64
    chmod +x bin/qemu-system-x86_64
    refuses "qemu-system-x86_64 is not on PATH" -- env PATH=bin "${command[@]}" -- true
    refuses "is not a binary" -- env "PATH=$PWD/bin" "${command[@]}" -- true
    refuses "RVM_BACKEND: 'auto' is not one of" -- env RVM_BACKEND=auto "${command[@]}" -- true
    refuses "libvirt runs QEMU" -- agent --backend kvm --libvirt qemu:///session -- true
    refuses "--libvirt" "on this host" -- agent --libvirt test:///default -- true
}

@test "without /dev/kvm, only qemu-tcg runs" {
    local hidden=(bwrap --bind / / --dev /dev rvm run "$AGENT" --key "$PUB")
    bwrap --bind / / true || skip "bubblewrap cannot make a mount namespace here"
    refuses "cannot open /dev/kvm" "--backend qemu-tcg" -- "${hidden[@]}" --backend qemu-kvm -- true
    equals "$("${hidden[@]}" -- echo ran)" ran
}
