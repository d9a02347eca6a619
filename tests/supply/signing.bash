# A small project for the suites of custody and bundles, and signing as its publisher by other means.

load "${BASH_SOURCE[0]%/*}/../run/common"

# The test's own folder becomes a project with the fixtures' keys, and a container that never runs.
enter_project() {
    enter_test
    cp -p "$FIXTURES"/rvforge* .
    mkdir root
    echo hello >root/greeting
    chmod +x root/greeting
    rvm create small.rvf --root root --quiet -- /greeting
}

# steps CHAIN: each link's step, role and outcome, on one line.
steps() {
    jq --raw-output --slurp 'map(.payload | "\(.step):\(.role):\(.outcome)") | join(" ")' "$1"
}

# sign KEY_FILE MESSAGE_FILE: the signature's bytes.
sign() {
    jq --raw-output 'first(.. | .privateKey? // empty)' "$1" | base64 --decode >"$BATS_TEST_TMPDIR/key.der"
    openssl pkeyutl -sign -rawin -keyform DER -inkey "$BATS_TEST_TMPDIR/key.der" -in "$2"
}

# resign_envelope FILE FILTER: the publisher signs the document again, after jq's FILTER.
resign_envelope() {
    local body type
    body=$(jq --compact-output ".payload | @base64d | fromjson | $2" "$1")
    type=$(jq --raw-output .payloadType "$1")
    printf 'DSSEv1 %d %s %d %s' "${#type}" "$type" "${#body}" "$body" >message
    jq --compact-output --arg body "$body" --arg sig "$(sign rvforge-publisher.key message | base64 -w0)" \
        '.payload = ($body | @base64) | .signatures[0].sig = $sig' "$1" >resigned
    mv resigned "$1"
}

# resign_link KEY_FILE FILTER: the link on standard input, signed again after jq's FILTER.
resign_link() {
    jq --join-output --compact-output --sort-keys ".payload | $2" >message
    jq --compact-output --arg sig "$(sign "$1" message | od -An -v -tx1 | tr -d ' \n')" \
        '{payload: ., signature: {alg: "EdDSA", kid: .issuer_id, sig: $sig}}' message
}
