#!/usr/bin/env bats
# Ways to read evidence: filters, the page, long logs, other issuers' chains, and the library.
# shellcheck disable=SC2154 # bats sets $stderr

load ../harness

setup() {
    enter_scratch
    "$RVM_BUILD/tests/sample-run" run
    rvm key show >host.jwks
}

shown() {
    rvm witness show run --json "$@" | jq -c '[.receipts[].seq]'
}

@test "show's filters combine" {
    equals "$(shown --refused)" "[3,4]"
    equals "$(shown --type outcome --type 'rvm:ex*')" "[2,5]"
    equals "$(shown --action 'fs.*' --resource '/w/[n.]*')" "[1,3]"
    equals "$(shown --refused --resource '*.env' --since 1h)" "[3]"
    equals "$(shown --since 2400-01-01T00:00:00Z)" "[]"
    equals "$(rvm witness show run --refused | grep -c fs.read)" 2
    run -2 rvm witness show run --since yesterday
    run -2 rvm witness verify run --key host.jwks --refused
}

@test "a page gives the verdict and its exit status, and shows only sound receipts" {
    run -0 rvm witness report run --key host.jwks
    contains "$output" '<strong>valid</strong>'
    contains "${output%%Timeline*}" 'Refusals: 2'
    sed -i '4s/"deny"/"allow"/' run/receipts.jsonl
    run -1 --separate-stderr rvm witness report run --key host.jwks
    contains "$output" '<strong>invalid</strong> receipts.jsonl line 4'
    contains "$output" 'Timeline: 3'
    [[ $output != *.env* ]]
}

@test "in a long log the first fault is the one that is named" {
    "$RVM_BUILD/bench-evidence" write long 2500
    run -0 rvm witness verify long --key host.jwks
    contains "$output" "2502 receipts"
    sed -i '2400s/file/File/;2450d;$s/.$//' long/receipts.jsonl
    run -1 rvm witness verify long --key host.jwks
    contains "$output" "line 2400: its signature does not match"
    sed -i 300d long/receipts.jsonl
    run -1 rvm witness verify long --key host.jwks
    contains "$output" "line 300: it has seq 300 where 299 belongs"
}

@test "another issuer's chain is checked, and its ends are not vouched for" {
    needs_data
    chain=$RVM_TEST_DATA/receipts/sequence-linked.jsonl
    key=$RVM_TEST_DATA/receipts/jwks.json
    mkdir folder
    cp "$chain" folder/receipts.jsonl
    printf %s "$(sed G "$chain")" >loose.jsonl
    for given in "$chain" folder loose.jsonl; do
        run -2 rvm witness verify "$given" --key "$key"
        contains "$output" "the $(wc -l <"$chain") receipts of another issuer are signed and linked"
        contains "$output" "ends cannot be vouched for"
    done
    for forgery in '2s/allow/deny/|none of the keys signed' '1p|previousReceiptHash' \
        '1s/"kid":"test/"kid":"best/|its kid is not' '1s/^{/{"note":1,/|nothing more' \
        '1s/"sig":"765113e/"sig":"765113E/|lower-case'; do
        sed "${forgery%|*}" "$chain" >forged.jsonl
        run -1 rvm witness verify forged.jsonl --key "$key"
        contains "$output" "${forgery#*|}"
    done
    run -1 rvm witness verify "$chain" --key host.jwks
}

@test "a service builds against the installed library, which exports only its own names" {
    cmake --install "$RVM_BUILD" --component library --prefix "$PWD/usr" >/dev/null
    library=$(find "$PWD/usr" -name librvm-verify.so)
    export PKG_CONFIG_PATH=${library%/*}/pkgconfig LD_LIBRARY_PATH=${library%/*}
    # shellcheck disable=SC2046 # the flags are words
    cc -std=c99 -pedantic -Wall -Werror "$RVM_SOURCE/tests/attest/service/main.c" $(pkg-config --cflags --libs rvm-verify)
    run -1 grep -v ' rvm_' <(nm -D --defined-only "$library")

    keys=$(<host.jwks) token=$(<run/attestation.jwt) expect='{"version": 1, "weakest_wall": "kvm"}'
    run -0 ./a.out "$keys" "$token" sample-challenge "$expect"
    equals "${lines[0]} $(jq -r .origin <<<"${lines[1]}")" "kvm boot"
    run -1 ./a.out "$keys" "$token" another-challenge "$expect"
    run -1 ./a.out "$keys" "$token" sample-challenge '{"version": 1, "origin": "fork"}'
    equals "$output" "its origin is boot, not fork"
    run -1 ./a.out nonsense "$token" sample-challenge "$expect"
    contains "${lines[0]}" "expected an Ed25519 public key"
    run -2 ./a.out "$(jq '.keys[0].revoked_at = "2400-01-01T00:00:00Z"' host.jwks)" "$token" sample-challenge "$expect"
    run -0 ./a.out "$keys" log run
    equals "$(jq -r .status <<<"${lines[1]}")" exited
    rm run/checkpoint
    run -2 ./a.out "$keys" log run
}
