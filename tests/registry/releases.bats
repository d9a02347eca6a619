#!/usr/bin/env bats

load suite

@test "a release comes from a static server whole, with its chain, and mends a damaged cache" {
    release 1.9.0 1.10.0 1.10.0-rc.1 1.9.1
    serve python3 -u -m http.server --bind 127.0.0.1 0
    run -0 operator pull acme/tool --registry "$URL/registry/" "${KEY[@]}" --json
    equals "$(jq -c '[.command, .data.version, .data.cached, .data.treeHead.treeSize]' <<<"$output")" \
        '["pull","1.10.0",false,4]'
    local path
    path=$(jq -r .data.path <<<"$output")
    cmp "$path" 1.10.0.rvf
    cmp -n "$(stat -c %s 1.10.0.rvf.receipts.jsonl)" {"$path",1.10.0.rvf}.receipts.jsonl

    # The registry is remembered, and a pull that changes nothing adds no link.
    contains "$(operator pull acme/tool@latest "${KEY[@]}")" "Up to date: acme/tool@1.10.0 from $URL"
    equals "$(jq -r .payload.step "$path.receipts.jsonl" | xargs)" "create submit pull"
    flip_byte "$path" 100
    operator pull "$(identity_of 1.10.0.rvf)"
    cmp "$path" 1.10.0.rvf
    run -11 operator pull acme/tool@3 "${KEY[@]}"
    contains "$output" "its latest is 1.10.0"
}

@test "a name runs on the base that came with it, until it is revoked" {
    needs_machine
    mkdir -p runtime/bin
    cp "$(command -v busybox)" runtime/bin
    rvm create base.rvf --root runtime --quiet
    author 1.0.0 --base base.rvf -- /bin/busybox cat /version
    run -11 rvm submit 1.0.0.rvf --registry registry
    rvm submit 1.0.0.rvf --registry registry --base base.rvf

    operator trust add acme rvforge-publisher.pub --for 'acme/*'
    operator measure acme/tool --registry registry >expected.json
    equals "$(operator run acme/tool@1.0.0 --evidence ran)" 1.0.0
    rvm attest verify ran/attestation.jwt --key <(operator key show) --expect expected.json
    contains "$(head -1 ran/receipts.jsonl)" "$(tail -1 operator/cache/*.jsonl | tr -d '\n' | sha256sum | cut -c-64)"
    run -125 operator run acme/tool@1.0.0 --identity "$(identity_of base.rvf)"
    contains "$output" "not the pinned"

    python3 "$PEER" append registry rvforge-publisher.key \
        "{\"base\": {\"digest\": \"$(identity_of 1.0.0.rvf)\", \"size\": 1}}"
    run -9 operator pull acme/tool
    contains "$output" "name different bases"

    rvm submit --revoke acme/tool@1.0.0 --reason 'leaks tokens' --registry registry
    run -125 operator run acme/tool@1.0.0 --evidence refused
    contains "$output" "was revoked (leaks tokens)"
    equals "$(jq -r .payload.decision refused/receipts.jsonl | head -1)" deny
    run -125 operator run 1.0.0.rvf --registry registry
    contains "$output" "was revoked"
    run -9 operator measure acme/tool
}

@test "no grant reaches the program that downloads" {
    needs_machine
    mkdir root/bin
    cp "$(command -v busybox)" root/bin
    author 1.0.0 --cap filesystem -- /bin/busybox head -c 1
    local reading=(operator run 1.0.0.rvf "${KEY[@]}" --grant "filesystem=$RVM_BUILD:/build" --)
    "${reading[@]}" /build/CMakeCache.txt
    run -1 "${reading[@]}" /build/rvm-fetch
    contains "$output" "Permission denied"
}

@test "only an accepted key's releases count, and a name stays with its key" {
    release 1.0.0
    run -9 operator pull acme/tool --registry registry
    contains "$output" "is unknown here"
    operator trust add acme rvforge-publisher.pub --for 'other/*'
    run -9 operator pull acme/tool --registry registry
    contains "$output" "not for 'acme/tool'"

    # As for a file, the pattern 'tool' does not cover an agent whose own name is 'other/tool'.
    jq '.listing.name = "other/tool"' rvforge.json >changed && mv changed rvforge.json
    rvm create other.rvf --root root --quiet
    rvm submit other.rvf --registry elsewhere --quiet
    OPERATOR=narrow operator trust add acme rvforge-publisher.pub --for tool
    OPERATOR=narrow run -9 operator pull other/tool --registry elsewhere

    mkdir -p rival/root
    cd rival
    rvm init --keygen --quiet
    author 2.0.0
    run -16 rvm submit 2.0.0.rvf --registry ../registry
    run -16 rvm submit --revoke acme/tool@1.0.0 --registry ../registry
    run -9 rvm submit ../1.0.0.rvf --registry ../registry
    cd "$BATS_TEST_TMPDIR"

    # The rival can write the folder, so rvm's manners need not stop it.
    python3 "$PEER" append registry rival/rvforge-publisher.key \
        "{\"type\": \"rvm:revocation\", \"container\": \"$(identity_of 1.0.0.rvf)\", \"reason\": \"x\"}" \
        '{"version": "9.0.0"}'
    contains "$(operator pull acme/tool --registry registry "${KEY[@]}")" "Pulled acme/tool@1.0.0"
    contains "$(operator pull "$(identity_of 1.0.0.rvf)")" "acme/tool@1.0.0"
    run -9 operator pull acme/tool --key rival/rvforge-publisher.pub
    contains "$output" "it was not signed by a key that was given"
    release 1.1.0

    python3 "$PEER" append registry rival/rvforge-publisher.key \
        "$(jq '{publicKey}' rvforge-publisher.key)" '{}'
    run -9 operator pull acme/tool "${KEY[@]}"
    contains "$output" "its signature does not hold"
}

@test "an entry that cannot be read costs its own key the registry, and nobody else" {
    release 1.0.0
    mkdir rival
    (cd rival && rvm init --keygen --quiet)
    python3 "$PEER" append registry rival/rvforge-publisher.key \
        '{"name": "acme/\u001b[2J"}' '{"type": "rvm:later"}' '{"schemaVersion": 2}'
    release 2.0.0
    contains "$(operator pull acme/tool --registry registry "${KEY[@]}")" "Pulled acme/tool@2.0.0"
    run -0 operator pull --list --registry registry
    contains "$output" "entry 3 of its log"
    [[ $output != *$'\e'* ]]

    # It may be a revocation.
    python3 "$PEER" append registry rvforge-publisher.key '{"type": "rvm:later"}'
    run -17 operator pull acme/tool "${KEY[@]}"
    contains "$output" "entry 5 of its log"
    run -17 rvm submit --revoke acme/tool@1.0.0 --registry registry
}

@test "what is added to a registry takes its folder's mode, whatever the publisher's umask" {
    mkdir -m 775 registry
    umask 077
    release 1.0.0
    equals "$(find registry -printf '%y%m\n' | sed 's/^d2/d/' | sort -u | xargs)" "d775 f644"
    equals "$(stat -c %a 1.0.0.rvf.receipts.jsonl)" 600
}

@test "what rvforge adds to a shared folder hides neither an identity nor a later version" {
    release 1.0.0
    mkdir rival
    (cd rival && rvm init --keygen --quiet)
    python3 "$PEER" stock registry rival/rvforge-publisher.key 1.0.0.rvf 7.0.0
    contains "$(operator pull "$(identity_of 1.0.0.rvf)" --registry registry)" acme/tool@1.0.0

    python3 "$PEER" stock registry rvforge-publisher.key rvforge.json 1.0.0 acme/tool
    run -18 operator pull acme/tool --registry registry "${KEY[@]}"
    contains "$output" "was released twice"
    release 2.0.0
    contains "$(operator pull acme/tool --registry registry "${KEY[@]}")" acme/tool@2.0.0
}

@test "no pointer moves a name to its own registry, and no file stands in for an identity" {
    release 1.0.0
    operator pull acme/tool --registry registry "${KEY[@]}"
    mkdir -p rival/root
    cd rival
    rvm init --keygen --quiet
    author 2.0.0
    rvm submit 2.0.0.rvf --registry registry --quiet
    rvm build 2.0.0.rvf tar --mode thin --registry registry --out out --quiet
    run -9 operator pull out/locator.json "${KEY[@]}"
    contains "$(operator pull out/locator.json --key rvforge-publisher.pub)" acme/tool@2.0.0
    contains "$(operator pull acme/tool "${KEY[@]}")" "from $BATS_TEST_TMPDIR/registry"

    local identity
    identity=$(identity_of ../1.0.0.rvf)
    cp 2.0.0.rvf "$identity"
    contains "$(operator pull "$identity")" acme/tool@1.0.0
    cp out/locator.json "$identity"
    run -9 operator measure "$identity" --key rvforge-publisher.pub
}

@test "a version never changes, and submitting again finishes an interrupted submit" {
    author 1.0.0
    cp 1.0.0.rvf.receipts.jsonl chain.before
    rvm submit 1.0.0.rvf --json | jq .data >result
    equals "$(jq -c '[.registryDir, .predecessor, .changed, .logEntry.object == .releaseId]' result)" \
        "[\"$PWD/.rvforge/registry\",null,true,true]"
    equals "$(jq -r .receiptId result)" "$(identity_of <(tail -1 1.0.0.rvf.receipts.jsonl | tr -d '\n'))"
    mv 1.0.0.rvf.receipts.jsonl chain.after
    cp chain.before 1.0.0.rvf.receipts.jsonl
    contains "$(rvm submit 1.0.0.rvf)" "Already published"
    cmp 1.0.0.rvf.receipts.jsonl chain.after

    author 1.0.0 --cap network
    run -18 rvm submit 1.0.0.rvf --json
    equals "$(jq -r .error.code <<<"$output")" FORGE_E_LINEAGE
    author v1.0.0+again
    run -18 rvm submit v1.0.0+again.rvf
    author latest
    run -6 rvm submit latest.rvf
    run -2 rvm submit 1.0.0.rvf --registry https://127.0.0.1/
    mkdir $'\xff'
    run -2 rvm pull acme/tool --registry $'\xff'
    run -2 rvm pull acme/tool --registry http://me:hunter2@127.0.0.1/
    [[ $output != *hunter2* ]]
}

@test "a log that is rolled back, forked or missing an entry is refused" {
    release 1.0.0
    cp -r registry old
    release 2.0.0
    cp -r registry unrevoked
    rvm submit --revoke acme/tool@2.0.0 --registry registry
    run -9 operator pull acme/tool --registry registry "${KEY[@]}"
    contains "$output" "acme/tool@2.0.0 was revoked"

    # At another place, what is remembered of the publisher still holds.
    run -9 operator pull acme/tool --registry old "${KEY[@]}"
    contains "$output" "has seen 2.0.0: that is a rollback"
    operator pull acme/tool@1.0.0 --registry old "${KEY[@]}"
    run -9 operator pull "$(identity_of 2.0.0.rvf)" --registry unrevoked
    contains "$output" "was revoked"

    mv registry whole
    cp -r unrevoked registry
    run -9 operator pull acme/tool@1.0.0 --registry registry "${KEY[@]}"
    contains "$output" "it was rolled back"
    author 3.0.0
    run -9 rvm submit 3.0.0.rvf --registry registry
    RVM_HOME=$PWD/forgetful rvm submit 3.0.0.rvf --registry registry
    run -9 operator pull acme/tool --registry registry "${KEY[@]}"
    contains "$output" "its history was rewritten"

    # Even one who has never seen this log notices a gap in it.
    python3 "$PEER" without whole rvforge-publisher.key 1
    OPERATOR=new run -9 operator pull acme/tool --registry whole "${KEY[@]}"
    contains "$output" "entry 1 of its log: it was signed to follow other entries"
}

@test "a changed byte in any file that a pull reads is refused, and nothing of it is kept" {
    release 1.0.0
    local file
    for file in registry/tlog/{checkpoint,tile/entries/000.p/1} "$(blob_of 1.0.0.rvf)" \
        "$(blob_of 1.0.0.rvf.receipts.jsonl)"; do
        flip_byte "$file" 150
        run -9 operator pull acme/tool --registry registry "${KEY[@]}"
        run ! compgen -G 'operator/cache/*'
        flip_byte "$file" 150
    done
    operator pull acme/tool --registry registry "${KEY[@]}"

    python3 "$PEER" append registry rvforge-publisher.key '{"version": "2.0.0"}'
    run -9 operator pull acme/tool "${KEY[@]}"
    contains "$output" "its container calls itself acme/tool@1.0.0"
    rm registry/tlog/checkpoint
    RVM_HOME=$PWD/forgetful run -17 rvm submit 1.0.0.rvf --registry registry
}

@test "a server that fails, redirects, never ends or trickles is refused" {
    release 1.0.0
    serve python3 "$FAULTY_SERVER" registry
    local fault status words
    while read -r fault status words; do
        run "-$status" operator pull acme/tool --registry "$URL/$fault" "${KEY[@]}"
        contains "$output" "$words"
    done <<'END'
broken 7 answered 500
moved 7 follows no redirect
endless 17 larger than the limit
endless-blob 9 bytes that were signed
cut-blob 7 cannot fetch blobs/
END
    RVM_REGISTRY_TIMEOUT=500ms run -7 operator pull acme/tool --registry "$URL/trickle" "${KEY[@]}"
    contains "$output" "too slow"
    equals "$(ls -A operator/cache)" ""
}

@test "over https, a server must have a certificate that this host believes" {
    release 1.0.0
    openssl req -x509 -newkey ed25519 -noenc -keyout tls.pem -out tls.pem -subj /CN=registry \
        -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    serve python3 "$FAULTY_SERVER" registry tls.pem
    run -7 operator pull acme/tool --registry "${URL/http/https}/none" "${KEY[@]}"
    contains "$output" certificate
    SSL_CERT_FILE=tls.pem operator pull acme/tool --registry "${URL/http/https}/none" "${KEY[@]}"
}

@test "rvforge's release binds a stock container, and is revoked in either log" {
    needs_machine
    mkdir -p runtime/bin
    cp "$(command -v busybox)" runtime/bin
    rvm create base.rvf --root runtime --quiet -- /bin/busybox cat /agent/model
    echo genuine >model
    "$RVM_BUILD/tests/rvf_stock" stock.rvf rvforge-publisher.key filesystem model
    echo swapped >model
    "$RVM_BUILD/tests/rvf_stock" swapped.rvf rvforge-publisher.key filesystem model
    python3 "$PEER" stock registry rvforge-publisher.key stock.rvf 0.1.0
    local name='Example Publisher/my-agent@0.1.0'

    run -11 operator pull "$name" --registry registry "${KEY[@]}"
    contains "$output" "without its container"
    run -9 operator pull stock.rvf --registry registry
    run -125 operator run swapped.rvf --registry registry --base base.rvf "${KEY[@]}"
    contains "$output" "has no release of"
    python3 "$PEER" stock renamed rvforge-publisher.key stock.rvf 0.1.0 alias
    OPERATOR=narrow operator trust add example rvforge-publisher.pub --for alias
    OPERATOR=narrow run -9 operator pull stock.rvf --registry renamed
    contains "$output" "not for 'Example Publisher/my-agent'"
    operator trust add example rvforge-publisher.pub
    operator pull stock.rvf --registry registry
    equals "$(operator run "$name" --base base.rvf)" genuine

    cp -r registry theirs
    cp -r registry edited
    rvm submit stock.rvf --registry theirs
    rvm submit --revoke "$name" --registry registry
    diff -r registry/log theirs/log
    run -9 operator pull "$name"
    contains "$output" "was revoked"
    python3 "$PEER" stock-revoke theirs
    OPERATOR=new run -9 operator pull "$name" --registry theirs "${KEY[@]}"
    contains "$output" "was revoked (malware)"
    sed -i "s/$(identity_of stock.rvf)/$(identity_of swapped.rvf)/" edited/objects/sha256/*/*
    run -9 operator pull swapped.rvf --registry edited
    contains "$output" "was altered or damaged"
}

@test "submits and pulls that race and are killed leave the registry and the cache whole" {
    python3 "$RVM_SOURCE/tests/registry/kills.py" "${RVM_REGISTRY_ROUNDS:-6}" "${RVM_SEED:-1}"
}
