# The chain of custody: who adds to it, and what a launch and its evidence make of it.

load signing

setup_file() {
    make_agent
}

setup() {
    enter_project
    CHAIN=small.rvf.receipts.jsonl
}

@test "the publisher's steps add links, even at once, and a stranger's look leaves none" {
    local jobs=() n
    for n in 1 2 3 4 5 6 7 8; do
        rvm validate small.rvf --quiet &
        jobs+=($!)
    done
    wait "${jobs[@]}"
    equals "$(steps "$CHAIN")" "create:publisher:pass$(printf ' validate:publisher:pass%.0s' {1..8})"
    run -2 rvm witness verify small.rvf --key "$PUB"
    contains "$output" "the 9 links are signed and linked, and the keys vouch for the first 9"
    run -1 rvm witness verify "$CHAIN" --key "$HOST_KEY"
    contains "$output" "no link was signed by a key that was given"

    rm rvforge-publisher.key
    rvm validate small.rvf --key "$PUB" --quiet
    n=$(rvm witness show small.rvf --json | jq '.custody | length')
    equals "$n" 9
}

@test "a project and its key may have other names, as in rvforge" {
    mkdir other
    cd other
    rvm init --keygen --with-project --project p.json --key-file k --quiet
    run -16 rvm init --force --project ./k
    run -11 rvm create o.rvf --root ../root --project absent.json
    rvm create o.rvf --root ../root --project p.json --quiet -- /greeting
    run rvm test o.rvf --inspect-only --project p.json
    rvm submit o.rvf --registry registry --project p.json --quiet
    equals "$(jq -r '.payload | .step, .role' o.rvf.receipts.jsonl | xargs)" \
        "create publisher test publisher submit publisher"
}

@test "the same bytes go on with their chain, and others begin one without losing the old" {
    rvm create small.rvf --root root --force --quiet -- /greeting
    equals "$(steps "$CHAIN")" "create:publisher:pass create:publisher:pass"
    cp "$CHAIN" old
    rvm create small.rvf --root root --force --quiet -- /other
    equals "$(steps "$CHAIN")" create:publisher:pass
    equals "$(jq -r .payload.artifact "$CHAIN")" "sha256:$(sha256sum <small.rvf | cut -c1-64)"
    cmp old home/custody/*.jsonl

    # A chain that lies in what is packed would change the identity each time.
    rvm create root/in.rvf --root root --quiet -- /greeting
    cp root/in.rvf first.rvf
    rvm create root/in.rvf --root root --force --quiet -- /greeting 2>/dev/null
    cmp first.rvf root/in.rvf
}

@test "a chain in a read-only folder goes on in the state folder" {
    mkdir fixed
    mv small.rvf "$CHAIN" fixed/
    local fixed=(bwrap --dev-bind / / --ro-bind "$PWD/fixed" "$PWD/fixed")
    "${fixed[@]}" true || skip "bwrap cannot make a namespace here"
    run -0 "${fixed[@]}" rvm validate fixed/small.rvf --quiet
    equals "$output" ""
    "${fixed[@]}" rvm build fixed/small.rvf tar --out out --quiet
    equals "$(steps "fixed/$CHAIN")" create:publisher:pass
    equals "$(steps out/receipts.jsonl)" "create:publisher:pass validate:publisher:pass build:publisher:pass"
    equals "$(rvm witness show fixed/small.rvf --json | jq '.custody | length')" 3
}

@test "no link is added to a broken chain, nor after one that poses as the publisher's" {
    rvm build small.rvf tar --out out --quiet
    (mkdir elsewhere && cd elsewhere && rvm verify ../out --key "$PUB" --quiet)
    equals "$(steps "$CHAIN")" "create:publisher:pass build:publisher:pass verify:operator:pass"
    cp "$CHAIN" whole

    sed 2d whole >"$CHAIN"
    run -0 rvm validate small.rvf
    contains "$output" "this step was not recorded: $CHAIN: link 2 is missing"
    run -9 rvm build small.rvf tar --out again
    cmp "$CHAIN" <(sed 2d whole)

    { head -2 whole && tail -1 whole | resign_link home/host.key '.role = "publisher"'; } >"$CHAIN"
    run -9 rvm build small.rvf tar --out again
    contains "$output" "link 3 (verify) poses as the publisher's"
    [[ ! -e again ]]
}

@test "a launch names the head and keeps the chain, and its evidence tells the whole story" {
    needs_machine
    cp "$AGENT" "$AGENT.receipts.jsonl" .
    rvm validate a.rvf --quiet
    rvm run a.rvf --key "$PUB" --evidence ev -- true
    equals "$(receipts ev '.custody // empty')" \
        "{\"head\":\"sha256:$(tail -1 a.rvf.receipts.jsonl | tr -d '\n' | sha256sum | cut -c1-64)\",\"links\":2}"
    equals "$(rvm witness show ev | awk '$3 ~ /^rvm:/ { print $3, $4 }' | xargs)" \
        "rvm:custody create rvm:custody validate rvm:launch allow rvm:exit exited"
    equals "$(rvm witness verify ev --key "$HOST_KEY" --json | jq '.logs[0].custody.links')" 2
    contains "$(rvm witness report ev --key "$HOST_KEY")" "<td>validate</td>"

    sed -i '$d' ev/custody.jsonl
    run -1 rvm witness verify ev --key "$HOST_KEY"
    contains "$output" "custody.jsonl: link 2 is missing"
    rm ev/custody.jsonl
    run -0 rvm witness verify ev --key "$HOST_KEY"
    contains "$output" "lacks custody.jsonl"
}

@test "a container runs with no chain, and with a broken one, which is reported" {
    needs_machine
    cp "$AGENT" .
    run -0 rvm run a.rvf --key "$PUB" --evidence none -- true
    equals "$output$(receipts none '.custody // empty')" ""

    cp "$CHAIN" a.rvf.receipts.jsonl
    run -0 rvm run a.rvf --key "$PUB" --evidence broken -- true
    contains "$output" "link 1 is about another container"
    contains "$(receipts broken '.custody_problem // empty')" "another container"
    ended_as broken "exited 0 exited"
}
