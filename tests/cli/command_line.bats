#!/usr/bin/env bats
# Every verb reads its command line in the same way.
# shellcheck disable=SC2154 # bats sets $stderr

load ../harness

setup() {
    enter_scratch
}

verbs() {
    rvm --help | sed -n 's/^  \([a-z-]*\) .*/\1/p'
}

# mistaken MESSAGE WORD...
mistaken() {
    local status=2
    [[ ! $2 =~ ^(run|shell|agent|exec|restore|fork)$ ]] || status=125
    run "-$status" --separate-stderr rvm "${@:2}"
    equals "$output" ""
    contains "$stderr" "$1"
    [[ $stderr != *$'\n'* ]]
}

# advises STATUS NEXT_STEP WORD...
advises() {
    run "-$1" rvm "${@:3}"
    contains "$output" "; $2"
}

@test "each verb has help, even after a mistake" {
    contains "$(verbs)" witness
    for verb in $(verbs); do
        run -0 rvm "$verb" --help
        contains "$output" "Usage: rvm $verb"
        equals "$(rvm "$verb" --nonesuch -h)" "$output"
        equals "$(rvm help "$verb")" "$output"
        (($(grep -c '^  --json' <<<"$output") <= 1))
        mistaken "unknown option --nonesuch; see 'rvm $verb --help'" "$verb" --nonesuch
    done
}

@test "a slip in an option's name gets a suggestion, and a prefix is not taken" {
    mistaken "did you mean --memory?" run a.rvf --memroy 1G
    mistaken "did you mean --keygen?" init --keyge
    mistaken "did you mean --key?" witness verify run -key k
    [[ ! -e rvforge.json ]]
}

@test "the value of a mistyped or misplaced option is not repeated" {
    local url=http://user:hunter2@127.0.0.1:9
    for words in "run a.rvf --upstream-proxi=$url" "run a.rvf --upstream-proxi $url" \
        "run a.rvf --json -upstream-proxy=$url" "--upstream-proxy=$url run a.rvf"; do
        read -ra line <<<"$words"
        run ! rvm "${line[@]}"
        contains "$output" -upstream-prox
        [[ $output != *hunter2* ]]
    done
}

@test "a value follows its option or an equals sign, and a switch takes none" {
    rvm init --keygen --quiet
    rvm create a.rvf --env=A=1 --env B=2 --workdir=/w -- sh --help -- ""
    equals "$(rvm inspect --json -- a.rvf | jq -c '.data.manifest.run | [.env, .workdir, .entry]')" \
        '[["A=1","B=2"],"/w",["sh","--help","--",""]]'
    mistaken "--force takes no value" create a.rvf --force=no
    mistaken "--root needs a value" create --root
    mistaken "--nonce is given twice" attest verify run --nonce one --nonce two
}

@test "an unset shell variable passes for no value and no path" {
    mistaken "--nonce: the value is empty" attest verify run --nonce ""
    mistaken "--base: the value is empty" create --base=
    mistaken "an argument is empty" witness verify "" --key k
    mistaken "an argument is empty" create ""
    mistaken "an argument is empty" run ""
}

@test "--json still counts after a mistake" {
    for verb in witness attest; do
        run -2 --separate-stderr rvm "$verb" verify run --nonesuch --json
        equals "$(jq -r .verdict <<<"$output")" undecidable
    done
    run -2 rvm inspect --nonesuch --json
    equals "$(jq -r .error.code <<<"$output")" FORGE_E_USAGE
}

@test "a wrong path is answered with what belongs there" {
    rvm init --keygen --quiet
    advises 11 "name a container" inspect missing.rvf
    advises 11 "name a folder" create --root missing
    advises 11 "its folder must exist" create missing/a.rvf
    advises 11 "give --policy" create --policy missing
    advises 11 "run 'rvm base build missing'" create --base missing
    advises 16 "use one that rvm or rvforge wrote" create --key-file rvforge-publisher.pub
    advises 16 "give an Ed25519 public key" trust add name .
    advises 0 "give --root" create

    "$RVM_BUILD/tests/sample-run" run
    local key
    key=$(rvm key show --hex)
    advises 2 "name a run's attestation.jwt" attest verify missing --key "$key"
    advises 2 "give --artifact" attest verify run --key "$key" --artifact "$key"
    advises 2 "give --stdout" witness verify run --key "$key" --stdout missing
    advises 2 "give --checkpoint" witness verify run --key "$key" --checkpoint missing
}

@test "a private key that is given for a public one is neither shown nor recorded" {
    rvm init --keygen --quiet
    rvm create a.rvf --quiet
    local secret
    secret=$(jq -r .privateKey rvforge-publisher.key)
    run -125 rvm run a.rvf --key "$secret" --evidence ev
    contains "$(<ev/receipts.jsonl)" "that is a private key"
    run -1 grep -rF -- "$secret" ev - <<<"$output"
}
