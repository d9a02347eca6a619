#!/usr/bin/env bats
# Forgeries of real runs' evidence, most of them made with the host's own key, and the TPM's quotes.

load common

setup_file() {
    make_agent
    start_tpm "$FIXTURES/tpm"
    export RVM_TCTI=swtpm:path=$FIXTURES/tpm/s TPM2TOOLS_TCTI=swtpm:path=$FIXTURES/tpm/s
    needs_machine
    for name in a b; do
        agent --tpm --evidence "$name" --nonce first-challenge -- echo hello >/dev/null
    done
    rvm key show >host.jwks
}

teardown_file() {
    xargs kill <"$FIXTURES/tpm.pids"
}

setup() {
    needs_peers
    enter_test
    cp -r "$FIXTURES"/{a,b} .
    cp "$FIXTURES/home/tpm.json" "$RVM_HOME"
}

forge() {
    node "$RVM_SOURCE/tests/peers/forge.js" "$@"
}

# rejected REASON VERB ARGUMENT...
rejected() {
    run -1 rvm "$2" verify "${@:3}" --key "$HOST_KEY"
    contains "$output" "$1"
}

# resigned REASON EDIT [OPTION...]
resigned() {
    forge report "$RVM_HOME/host.key" a/attestation.jwt "$2" >forged.jwt
    rejected "$1" attest forged.jwt "${@:3}"
}

# save_part NAME: of the quote in a's report, in a file of that name.
save_part() {
    rvm attest verify a --key "$HOST_KEY" --json | jq -r ".claims.rvm_tpm.$1" |
        node -e 'process.stdout.write(Buffer.from(fs.readFileSync(0, "utf8"), "base64url"))' >"$1"
}

@test "each forgery of a report is rejected with its own reason" {
    forge report "$RVM_HOME/host.key" a/attestation.jwt '' >honest.jwt
    rvm attest verify honest.jwt --key "$HOST_KEY" --nonce first-challenge
    rejected "it answers another challenge" attest a --nonce second-challenge
    resigned "made for another launch, nonce or host key" 'claims.eat_nonce = "second-challenge"'
    resigned "made for another launch, nonce or host key" 'claims.rvm_tpm.nonce = claims.eat_nonce;
        claims.occasion = "agent"; claims.eat_nonce = "second-challenge"' --nonce second-challenge
    resigned "made for another launch" 'claims.rvm_tpm = claimsOf("b/attestation.jwt").rvm_tpm'
    resigned "not a signed JWT" 'header.alg = "none"'
    resigned "its header is not that of an EdDSA" 'header.alg = "HS256"'
    resigned "repeat a member" 'text = JSON.stringify(claims).replace("{", "{\"trust\":\"software\",")'
    resigned "nor 'tpm' with a quote" 'delete claims.rvm_tpm'
    resigned "not those that the TPM signed" 'claims.rvm_tpm.pcrs[7] = claims.artifact'
    resigned "does not lead to the value of PCR 15" 'claims.rvm_tpm.start = claims.artifact'
    resigned "digest is not that of its text" 'claims.rvm_tpm.event_log = encode(Buffer.from(Buffer.from(
        claims.rvm_tpm.event_log, "base64url").toString("latin1").replace("rvm vmm", "rvm VMM"), "latin1"))'
    resigned "the TPM never measured 'rvm supervisor" 'claims.rvm_tpm.start = claims.rvm_tpm.pcrs[15];
        claims.rvm_tpm.event_log = encode(Buffer.from(claims.rvm_tpm.event_log, "base64url").subarray(0, 65))'
    resigned "its TPM quote: its signature does not match" \
        'claims.rvm_tpm.signature = claimsOf("b/attestation.jwt").rvm_tpm.signature'

    echo '{"version": 1, "weakest_wall": "kvm", "weakest_trust": "tpm"}' >expect.json
    resigned "its sandbox_backend is qemu-tcg, which is weaker than kvm" 'claims.sandbox_backend = "qemu-tcg"' \
        --expect expect.json
    resigned "its trust is software, which is weaker than tpm" \
        'claims.sandbox_backend = "kvm"; claims.trust = "software"; delete claims.rvm_tpm' --expect expect.json
    rvm attest verify a --key "$HOST_KEY" --json | jq '.claims | {version: 1, waivable: [], max_age: "1h",
        rvm_measurements: {policy: .rvm_measurements.policy}, tpm_pcrs: {"7": .artifact}}' >expect.json
    resigned "in these claims: policy_digest, waived, pcrs.7, iat" \
        'claims.policy_digest = claims.artifact; claims.waived = ["seccomp"]; claims.iat += 600' --expect expect.json
    RVM_HOME=$PWD/other rvm key show >other.jwks
    HOST_KEY=other.jwks rejected "is not a key that was given" attest a
}

@test "each forgery of a log is rejected with its own reason" {
    cp -r a honest
    { head -1 honest/receipts.jsonl && tail -1 b/receipts.jsonl; } >a/receipts.jsonl
    rejected "its previousReceiptHash is not that of the line before" witness a
    sed '2s/{"payload":/{"payload": /' honest/receipts.jsonl >a/receipts.jsonl
    rejected "not the canonical envelope" witness a
    sed '2s/"exit_code":0/"exit_code":1,"exit_code":0/' honest/receipts.jsonl >a/receipts.jsonl
    rejected "the JSON is malformed" witness a
    cp honest/receipts.jsonl b/attestation.jwt a/
    rejected "not the report that the launch receipt names" witness a

    cp -a "$RVM_HOME" earlier
    agent --evidence embarrassing -- false || true
    RVM_HOME=$PWD/second rvm log cosign <(rvm log head) --key "$HOST_KEY" >cosigned
    RVM_HOME=$PWD/earlier agent --evidence flattering -- true
    RVM_HOME=$PWD/earlier rvm witness verify flattering --log earlier/log --key "$HOST_KEY"
    rejected "its history was rewritten" witness flattering --log earlier/log --checkpoint cosigned \
        --cosigner "$(RVM_HOME=$PWD/second rvm key show --hex)"
}

@test "tpm2_checkquote accepts our quote and its event log, and we refuse a quote of another PCR" {
    forge pem "$HOST_KEY" >key.pem
    save_part quote
    save_part signature
    save_part event_log
    rvm attest verify a --key "$HOST_KEY" --json | jq .claims >claims
    jq -r '.rvm_tpm.pcrs | to_entries | sort_by(.key | tonumber)[].value[7:]' claims | tr a-f A-F |
        basenc --base16 -d >claimed
    tpm2_pcrread -Q sha256:0,1,2,3,4,5,6,7,15 -o values
    cmp claimed values
    # tpm2_checkquote 5.4 reads more than eight values only in this form.
    tpm2_pcrread -Q sha256:0,1,2,3,4,5,6,7,15 -F serialized -o pcrs
    qualifying=$({
        printf 'rvm TPM quote 1'
        { printf first-challenge | sha256sum | cut -c1-64 && rvm key show --hex && jq -r '.launch_digest[7:]' claims; } |
            tr a-f A-F | basenc --base16 -d
        jq -j .partition claims
    } | sha256sum | cut -c1-64)
    check=(tpm2_checkquote -u key.pem -g sha256 -m quote -s signature)
    "${check[@]}" -q "$qualifying" -f pcrs -e event_log
    run -1 "${check[@]}" -q "$(printf %064d 0)"

    tpm2_createprimary -Q -C e -G ecc256:ecdsa-sha256:null -c key.ctx \
        -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|sign'
    tpm2_flushcontext -t
    tpm2_quote -Q -c key.ctx -l sha256:0,1,2,3,4,5,6,7,16 -q "$qualifying" -m quote -s signature
    tpm2_flushcontext -t
    resigned "a quote of other PCRs" 'for (const name of ["quote", "signature"])
        claims.rvm_tpm[name] = encode(fs.readFileSync(name))'
}

@test "a quote counts only from a TPM whose key was given, and --tpm without one is refused" {
    run -2 rvm attest verify a --key "$(rvm key show --hex)"
    contains "$output" "rvm key show --tpm"
    rvm witness verify a --key "$(rvm key show --hex)"
    start_tpm "$PWD/other"
    RVM_TCTI=swtpm:path=$PWD/other/s agent --tpm --evidence elsewhere -- true
    rejected "from another TPM" attest elsewhere
    rvm attest verify elsewhere --key <(rvm key show)

    RVM_TCTI=swtpm:path=$PWD/absent refuses "no TPM answers" -- agent --tpm --evidence refused -- echo ran
    rvm witness verify refused --key "$HOST_KEY"
}

@test "a running partition's quote is fresh, and follows another program's use of the PCR" {
    # shellcheck disable=SC2016 # the guest's shell expands it
    start --tpm --name quoted -- sh -c 'rvm-cap attest my-key; echo ready; read -r _'
    head -1 out >agent.jwt
    printf my-key >data
    echo "{\"version\": 1, \"weakest_trust\": \"tpm\", \"tpm_start\": \"sha256:$(printf %064d 0)\"}" >expect.json
    rvm attest verify agent.jwt --key "$HOST_KEY" --agent-data data --expect expect.json

    # As if it closed between the reading of its folder and of the host's log.
    receipts ev 'select(.seq == 0) | {version: 1, type: "close", partition, time: .issued_at}' >>"$RVM_HOME/log.journal"
    run -2 rvm witness verify ev --key "$HOST_KEY" --log "$RVM_HOME/log"
    contains "$output" "the run is still going"

    tpm2_pcrextend "15:sha256=$(printf %064d 1)"
    rvm attest quote quoted --nonce second-challenge >quote.jwt
    rvm attest verify quote.jwt --key "$HOST_KEY" --nonce second-challenge
    rejected "its start is" attest quote.jwt --expect expect.json
    echo >&7
    exits_with 0
}
