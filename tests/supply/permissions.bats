#!/usr/bin/env bats
# Scopes: signing them in, `rvm inspect`, refusing wider grants, and `rvm diff`.
# shellcheck disable=SC2016 # jq expands these

load ../run/common

setup_file() {
    make_agent
}

setup() {
    enter_test
    cp -p "$FIXTURES"/rvforge* .
    mkdir w
}

# asks JSON: sets the requests of rvforge.json.
asks() {
    jq --argjson requests "$1" '.capabilities.requests = $requests' "$FIXTURES/rvforge.json" >rvforge.json
}

# pack FILE OPTION...
pack() {
    rvm create "$1" --force --quiet --root "$FIXTURES/root" "${@:2}"
}

@test "inspect shows each request with its reason, and flags that a launch accepts" {
    asks '[{"class": "network", "scope": "*.example.com:443", "rationale": "Fetches the feeds."},
           {"class": "filesystem", "scope": "/my notes:rw", "rationale": "Keeps a digest."},
           {"class": "memory", "scope": "64MiB"}]'
    pack a.rvf --policy "$FIXTURES/policy.cedar" -- /bin/busybox
    run -0 rvm inspect a.rvf
    contains "$output" "  filesystem: read and change a folder of yours
    scope     /my notes:rw
    why       Keeps a digest.
    to allow  --grant 'filesystem=DIR:/my notes:rw'"
    contains "$output" "  | // A Cedar policy"
    mkdir DIR
    eval "rvm measure a.rvf --key $PUB $(rvm inspect a.rvf --json | jq -r '[.data.permissions[].flag] | join(" ")')"
}

@test "a grant within a scope is accepted, and a wider one refused" {
    pack a.rvf --cap filesystem=/in --cap filesystem=/out:rw --cap 'network=*.example.com:443' \
        --cap network=db.test:5432 --cap process=git --cap persistent-state=notes:1M -- /bin/busybox
    for grant in filesystem=w:/in filesystem=w:/in/part filesystem=w:/out:rw network=A.example.com:443 \
        'network=*.eu.example.com:443' persistent-state=notes:512k:ro; do
        rvm measure a.rvf --key "$PUB" --grant "$grant" >/dev/null
    done
    for grant in filesystem=w:/in:rw filesystem=w:/input network=example.com:443 'network=*:443' \
        'network=db.test:*' process=sh persistent-state=notes persistent-state=other:1M; do
        refuses "--grant $grant: it is wider than the scope" -- rvm run a.rvf --key "$PUB" --grant "$grant"
    done
}

@test "rvm grant refuses a wider one too" {
    needs_machine
    pack a.rvf --cap filesystem=/w -- /bin/busybox
    AGENT=a.rvf start --name a -- sh -c 'echo ready; read -r line'
    run ! rvm grant a filesystem=w:/w:rw
    contains "$output" "grant no more than filesystem=DIR:/w:ro"
    rvm grant a filesystem=w:/w
    echo >&7
    exits_with 0
}

@test "rvforge's own scopes are shown but limit nothing, as does a class without one" {
    asks '[{"class": "filesystem", "scope": "user-selected", "rationale": "r"},
           {"class": "persistent-state", "scope": "encrypted-local", "rationale": "r"}, {"class": "network"}]'
    run -0 pack a.rvf -- /bin/busybox
    contains "$output" "the filesystem scope 'user-selected' is shown, but limits no grant"
    equals "$(rvm inspect a.rvf --json | jq -c '[.data.permissions[].enforced]')" "[false,false,false]"
    rvm measure a.rvf --key "$PUB" --grant filesystem=w:/w:rw --grant persistent-state=n --grant 'network=*:*' >/dev/null
    run -0 pack a.rvf --cap persistent-state=notes:4G
    contains "$output" "with a size from 4K to 1G"
    asks '[{"class": "network", "scope": ["a.test:1"]}]'
    run -12 pack a.rvf
}

@test "a publisher's text adds no line and drives no terminal, even by being long" {
    pack old.rvf -- /bin/busybox
    asks "$(jq -n '[{class: "network", scope: "a\u001b[2J\u202e", rationale: "x\nFORGED\r\u009b\(" " * 200)\("FORGED " * 40)"}]')"
    touch $'w/a\nFORGED\e[1A'
    pack a.rvf --add w:/w -- /bin/busybox 2>/dev/null
    for command in "inspect a.rvf" "diff old.rvf a.rvf"; do
        # shellcheck disable=SC2086 # the command is several words
        python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' rvm $command </dev/null | sed 's/\r$//' >shown
        grep -q 'x\\x0aFORGED' shown
        run -1 env LC_ALL=C grep -E '^ *FORGED|[^ -~]|^.{81}' shown
    done
}

@test "diff shows new permissions first, then policy, entry point, base and files" {
    mkdir -p one two
    echo same | tee one/same two/same one/mode two/mode one/gone one/edited >/dev/null
    echo other | tee two/edited two/fresh >/dev/null
    chmod +x two/mode
    printf '// kept\n// old\n// kept too\n' >one.cedar
    printf '// kept\n// kept too\npermit (principal, action, resource);\n' >two.cedar
    pack old.rvf --add one:/app --policy one.cedar --cap filesystem=/w --cap 'network=*.example.com:443' --cap mcp=notes -- /bin/busybox
    pack new.rvf --add two:/app --policy two.cedar --cap filesystem=/w:rw --cap network=a.example.com:443 \
        --base "$AGENT" --from one -- /bin/busybox sh
    run -0 rvm diff old.rvf new.rvf --key "$PUB"
    equals "$(grep -E '^[a-z][a-z ]+$' <<<"$output" | xargs -d '\n' printf '%s,')" \
        "new permissions,dropped permissions,narrowed or reworded permissions,policy,entry point,base,files,"
    rvm diff old.rvf new.rvf --json >result
    equals "$(jq -c '.data | [.newPermissions[].scope], [.droppedPermissions[].scope]' result | xargs)" "[/w:rw] [notes,*.example.com:443]"
    equals "$(jq -r '.data | (.policy, .entry, .base, .files)[] | select(.name | startswith("/agent/") | not) | "\(.change) \(.name)"' result)" \
        "removed // old
added permit (principal, action, resource);
changed entry
added base
added /agent
changed /app/edited
added /app/fresh
removed /app/gone
changed /app/mode"
}

@test "diff says when nothing or the signer has changed, and refuses a damaged container" {
    run -0 rvm diff "$AGENT" "$AGENT"
    contains "$output" $'new permissions: none\npolicy: the same\nentry point: the same\nbase: the same\nfiles: the same'
    pack b.rvf --unsigned -- /bin/busybox
    run -0 rvm diff "$AGENT" b.rvf
    contains "$output" "warning: the signer has changed"
    flip_byte b.rvf 20000
    run -9 rvm diff "$AGENT" b.rvf
}
