#!/usr/bin/env bats

load ../harness

setup() {
    enter_scratch
    rvm init --keygen --quiet
    mkdir R other
    echo hello >R/note
    (cd other && rvm init --keygen --quiet)
    rvm create a.rvf --root R --cap filesystem --quiet
}

@test "init makes a private key, and never replaces one" {
    equals "$(stat -c %a rvforge-publisher.key)" 600
    cp rvforge-publisher.key before
    run -16 rvm init --keygen --force
    cmp rvforge-publisher.key before
    rm rvforge-publisher.key
    run -16 rvm init --keygen
    contains "$output" "holds another key"
}

@test "init keeps what a person has edited, unless forced" {
    echo '// mine' >policy.cedar
    equals "$(rvm init --json | jq -c .data.kept)" '["rvforge.json","policy.cedar"]'
    equals "$(cat policy.cedar)" '// mine'
    rvm init --force
    cmp policy.cedar other/policy.cedar
}

@test "every verb has help, and rvforge's envelope even for a mistake" {
    for verb in init create inspect validate trust; do
        contains "$(rvm "$verb" --help)" "Usage: rvm $verb"
        run -2 rvm "$verb" --nonsense --json
        equals "$(jq -c '[.ok, .command, .exitCode, .error.code]' <<<"$output")" \
            "[false,\"$verb\",2,\"FORGE_E_USAGE\"]"
    done
    equals "$(rvm validate a.rvf --json | jq -c '[.ok, .exitCode, .data.signature]')" \
        '[true,0,"self-consistent"]'
}

@test "validate accepts the publisher's key and no other" {
    contains "$(rvm validate a.rvf --deep --key rvforge-publisher.pub)" verified
    run -9 rvm validate a.rvf --key other/rvforge-publisher.pub
    rvm validate a.rvf --key other/rvforge-publisher.pub --key "$(cat rvforge-publisher.pub)"
}

@test "validate tells damage from a file that is not a container" {
    head -c 5000 a.rvf >cut.rvf
    run -3 rvm validate cut.rvf
    contains "$output" truncated
    flip_byte a.rvf 8192
    run -9 rvm validate a.rvf
    touch empty.rvf
    mkfifo pipe.rvf
    for file in empty.rvf pipe.rvf R rvforge.json; do run -3 rvm validate "$file"; done
    run -11 rvm validate missing.rvf
}

@test "unsigned code is valid only when allowed" {
    rvm create u.rvf --root R --unsigned
    run -4 rvm validate u.rvf
    rvm validate u.rvf --allow-unsigned
    run -4 rvm validate u.rvf --allow-unsigned --key rvforge-publisher.pub
}

@test "a stock container is valid with a warning, and --deep finds its damage" {
    "$RVM_BUILD/tests/rvf_stock" s.rvf rvforge-publisher.key "" R/note
    run -0 rvm validate s.rvf --key rvforge-publisher.pub
    contains "$output" "does not bind the rest"
    flip_byte s.rvf 64
    run -9 rvm validate s.rvf --deep
    equals "$(rvm inspect s.rvf --json | jq -c '[.data.segments[].hashHolds]')" '[false,true]'
}

@test "inspect keeps a publisher's text from driving the terminal" {
    jq '.listing.name = "a\u001b[2J\nsigner forged"' rvforge.json >edited
    mv edited rvforge.json
    rvm create b.rvf --root R
    run -0 rvm inspect b.rvf
    [[ $output != *$'\e'* && $output != *$'\nsigner forged'* ]]
    contains "$output" "signer forged"
}

@test "upstream's files are read as their index says" {
    needs_data
    local count=0
    while IFS=$'\t' read -r file _ _ _ sha256 segments key _; do
        equals "$(rvm inspect "$RVM_TEST_DATA/rvf/$file" --json | jq -r '.data |
            "\(.sha256) \([.segments[] | .type + (if .signed then "*" else "" end)] | join(",")) \(.warnings)"')" \
            "$sha256 $segments []"
        if [[ $key == - ]]; then
            run -3 rvm validate "$RVM_TEST_DATA/rvf/$file"
            contains "$output" "legacy-store dialect"
        else
            rvm validate "$RVM_TEST_DATA/rvf/$file" --key "$key"
        fi
        count=$((count + 1))
    done < <(tail -n +2 "$RVM_TEST_DATA/rvf/index.tsv")
    ((count > 1))
}

@test "trust adds, lists and removes, and never swaps a key silently" {
    equals "$(rvm trust list --json | jq -c .data.publishers)" '[]'
    rvm trust add acme rvforge-publisher.pub --for 'acme/*' --for lint
    rvm trust add acme rvforge-publisher.key --for 'acme/*' --for lint
    run -12 rvm trust add acme other/rvforge-publisher.pub
    equals "$(rvm trust list --json | jq -c '[.data.publishers[] | [.name, .publicKey, .for]]')" \
        "[[\"acme\",\"$(cat rvforge-publisher.pub)\",[\"acme/*\",\"lint\"]]]"
    rvm trust remove acme
    run -11 rvm trust remove acme
    run -2 rvm trust add acme
}

@test "concurrent additions to the trust store are all kept" {
    seq 12 | xargs -P 12 -I{} rvm trust add name{} rvforge-publisher.pub --quiet
    equals "$(rvm trust list --json | jq '.data.publishers | length')" 12
}
