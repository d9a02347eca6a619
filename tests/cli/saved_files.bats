#!/usr/bin/env bats
# Each file that a person writes or copies, in each way that an editor saves it.

load ../run/common

setup_file() {
    make_agent
}

setup() {
    enter_test
    mkdir "mes données"
}

# save_as FORM <TEXT
save_as() {
    case $1 in
    bom) printf '\xef\xbb\xbf' && cat ;;
    crlf) sed 's/$/\r/' ;;
    utf16le) printf '\xff\xfe' && sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16LE ;;
    utf16be) printf '\xfe\xff' && iconv -f UTF-8 -t UTF-16BE ;;
    unended) printf %s "$(cat)" ;;
    unmarked) iconv -f UTF-8 -t UTF-16LE ;;
    esac
}

# reads_alike FILE COMMAND...: COMMAND is given a copy's path, and prints what it made of it.
reads_alike() {
    local form expected copy="$PWD/mes données/copie é (1)"
    install -m 600 "$1" "$copy"
    expected=$("${@:2}" "$copy") && [[ $expected ]] || return
    for form in bom crlf utf16le utf16be unended; do
        save_as "$form" <"$1" >"$copy"
        equals "$form: $("${@:2}" "$copy" 2>&1)" "$form: $expected" || return
    done
    save_as unmarked <"$1" >"$copy"
    contains "$("${@:2}" "$copy" 2>&1)" "is not UTF-8 text; save the file as UTF-8"
}

measure() {
    rvm measure "$AGENT" --key "$PUB" "$@"
}

decide() {
    rvm explain "$AGENT" --key "$PUB" --grant "filesystem=mes données:/w" --policy "$1" fs.read /w/café |
        grep '^allow'
}

sign() {
    rvm create b.rvf --force --root "$FIXTURES/root" --key-file "$1" -- /bin/busybox >/dev/null &&
        rvm validate b.rvf --key "$PUB" --quiet && echo signed
}

describe() {
    cp "$1" rvforge.json
    rvm create b.rvf --force --root "$FIXTURES/root" --key-file "${PUB%.pub}.key" -- /bin/busybox >/dev/null &&
        rvm inspect b.rvf | grep -F 'café'
}

@test "policies, configs and env files" {
    printf '// é\npermit (principal, action, resource)\nwhen { resource.path == "/w/café" };\n' >p.cedar
    reads_alike p.cedar decide
    printf '{\n  "memory": "64M",\n  "env": {"A": "café"}\n}\n' >config.json
    reads_alike config.json measure --config
    printf '# é\nA=café\nB="two\nlines"\nC=3\n' >vars.env
    reads_alike vars.env measure --env-file
}

@test "project files, and private and public keys" {
    jq '.listing.name = "café"' "$FIXTURES/rvforge.json" >project.json
    reads_alike project.json describe
    rm rvforge.json
    reads_alike "${PUB%.pub}.key" sign
    reads_alike "$PUB" rvm validate "$AGENT" --json --key
    printf 'Our key:\n-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA%s\n-----END PUBLIC KEY-----\n' \
        "$(jq -r .publicKey "${PUB%.pub}.key")" >key.pem
    reads_alike key.pem rvm validate "$AGENT" --json --key
}

@test "host keys, expectations, reports and checkpoints" {
    needs_machine
    agent --evidence ev -- true
    measure -- true >expected.json
    reads_alike "$HOST_KEY" rvm witness verify ev --key
    reads_alike ev/checkpoint rvm witness verify ev --key "$HOST_KEY" --checkpoint
    reads_alike expected.json rvm attest verify ev/attestation.jwt --key "$HOST_KEY" --expect
    reads_alike ev/attestation.jwt rvm attest verify --key "$HOST_KEY"
}

@test "a key that is pasted with something around it is refused with the cause" {
    { echo '```json' && cat "$HOST_KEY" && echo '```'; } >fenced
    contains "$(rvm validate "$AGENT" --key fenced 2>&1)" "remove the Markdown fence"
    : >empty
    contains "$(rvm validate "$AGENT" --key empty 2>&1)" "it is empty"
}
