# The publisher works in the scratch folder. The operator has a state folder of its own.
# shellcheck disable=SC2034 # the suite reads the variables

load ../harness

PEER=$RVM_SOURCE/tests/registry/peer.py
FAULTY_SERVER=$RVM_SOURCE/tests/registry/server.py

setup() {
    enter_scratch
    export HOME=$PWD no_proxy=127.0.0.1
    unset RVM_REGISTRY
    rvm init --keygen --quiet
    KEY=(--key "$PWD/rvforge-publisher.pub")
    mkdir root
}

teardown() {
    [[ -z ${SERVER:-} ]] || kill "$SERVER"
}

operator() {
    RVM_HOME=$BATS_TEST_TMPDIR/${OPERATOR:-operator} rvm "$@"
}

# author VERSION [CREATE_OPTION...]: acme/tool@VERSION, as VERSION.rvf
author() {
    printf '{"version": "%s", "listing": {"name": "tool"}, "publisher": {"displayName": "acme"}}' \
        "$1" >rvforge.json
    echo "$1" >root/version
    rvm create "$1.rvf" --root root --force --quiet "${@:2}"
}

# release VERSION...
release() {
    local version
    for version; do
        author "$version"
        rvm submit "$version.rvf" --registry registry --quiet
    done
}

identity_of() {
    local digest
    digest=$(sha256sum <"$1")
    echo "sha256:${digest%% *}"
}

blob_of() {
    local identity
    identity=$(identity_of "$1")
    echo "registry/blobs/sha256/${identity:7:2}/${identity:7}"
}

# serve COMMAND...: sets URL, once a server has printed its port as Python's own does.
serve() {
    local line
    mkfifo banner
    "$@" >banner 2>server.log 3>&- &
    SERVER=$!
    exec {BANNER}<banner
    read -r -u "$BANNER" line
    [[ $line =~ port\ ([0-9]+) ]]
    URL=http://127.0.0.1:${BASH_REMATCH[1]}
}
