#!/usr/bin/env bats
# One script, one policy and one key, on every pairing of guest and backend that this machine can
# run. The first pairing to run is what the others are compared with.

load common

setup_file() {
    make_agent
    cat >root/script <<'END'
cat /work/notes
echo result >/work/result
nc mock.test "$PORT" </dev/null
cat /work/private || echo refused
echo changed >/reference/manual || echo refused
nc other.test "$PORT" </dev/null || echo refused
END
    rvm create a.rvf --force --root root --cap filesystem --cap network -- /bin/busybox sh /script >/dev/null
    cat >rules.cedar <<'END'
permit (principal, action, resource);
forbid (principal, action == Action::"fs.read", resource) when { resource.name == "private" };
END
    # shellcheck disable=SC2016 # Perl's variables
    perl -MIO::Socket::INET -e '$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
        print $server->sockport, "\n"; close STDOUT;
        while ($client = $server->accept) { print $client "greeting\n"; close $client }' >port 3>&- &
    export SERVER=$!
    eventually test -s port
}

teardown_file() {
    kill "$SERVER"
}

setup() {
    enter_test
    PORT=$(<"$FIXTURES/port")
}

claims() {
    cut -d. -f2 ev/attestation.jwt | tr _- /+ | jq -R '@base64d | fromjson'
}

# All the evidence but what names the moment, the wall, and the measurements of the wall.
what_must_agree() {
    receipts ev 'select(.type == "rvm:decision" or .type == "rvm:exit") |
        del(.seq, .issued_at, .partition, .previousReceiptHash, .sandbox_backend, .missing_calls)'
    claims | jq -c '[.artifact, (.rvm_measurements | del(.vmm, .kernel, .machine))]'
}

# The folders are the same for all, since their paths are measured.
run_script() {
    rm -rf "$FIXTURES"/{work,reference}
    mkdir "$FIXTURES"/{work,reference}
    echo notes | tee "$FIXTURES"/{work/notes,work/private,reference/manual} >/dev/null
    run -0 --separate-stderr agent "$@" --evidence ev --timeout 5m --env "PORT=$PORT" \
        --policy "$FIXTURES/rules.cedar" --grant "filesystem=$FIXTURES/work:/work:rw" \
        --grant "filesystem=$FIXTURES/reference:/reference" \
        --grant "network=mock.test:$PORT" --resolve mock.test=127.0.0.1
}

# decides_alike GUEST BACKEND
decides_alike() {
    needs_pairing "$1" "$2"
    run_script --guest "$1" --backend "$2"
    equals "${lines[*]}" "notes greeting refused refused refused"
    equals "$(cat "$FIXTURES"/{work/result,reference/manual})" $'result\nnotes'
    equals "$(receipts ev 'select(.type == "rvm:decision") |
        [.tool_name, .resource, .decision, .check // empty] | join(" ")')" "fs.read /work/notes allow
fs.write /work/result allow
net.connect mock.test:$PORT allow
fs.read /work/private deny policy
fs.write /reference/manual deny capability
net.connect other.test:$PORT deny capability"
    [[ -f $FIXTURES/first ]] || what_must_agree >"$FIXTURES/first"
    diff "$FIXTURES/first" <(what_must_agree)

    ended_as ev "exited 0 exited"
    equals "$({ receipts ev .sandbox_backend && claims | jq -r .sandbox_backend; } | sort -u)" "$2"
    claims | jq -r .rvm_measurements.machine >>"$FIXTURES/machines"
    equals "$(sort "$FIXTURES/machines" | uniq --repeated)" ""

    local other=kvm
    [[ $2 != kvm ]] || other=qemu-tcg
    sed -i "2s/\"sandbox_backend\":\"$2\"/\"sandbox_backend\":\"$other\"/" ev/receipts.jsonl
    run -1 rvm witness verify ev --key "$HOST_KEY"
}

@test "the micro guest on kvm" {
    decides_alike micro kvm
}

@test "the micro guest on qemu-kvm" {
    decides_alike micro qemu-kvm
}

@test "the micro guest on qemu-tcg" {
    decides_alike micro qemu-tcg
}

@test "Linux on kvm" {
    decides_alike linux kvm
}

@test "Linux on qemu-kvm" {
    decides_alike linux qemu-kvm
}

@test "Linux on qemu-tcg" {
    decides_alike linux qemu-tcg
}
