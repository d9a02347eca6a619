#!/usr/bin/env bats
# What a browser makes of the page of a hostile run.

load ../run/common

setup_file() {
    make_agent
}

# as_parsed PAGE: the document that Chromium builds.
as_parsed() {
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync "--user-data-dir=$PWD/profile")
    ((EUID)) || flags+=(--no-sandbox)
    chromium "${flags[@]}" --dump-dom "file://$PWD/$1" 2>/dev/null
}

@test "a publisher's and an agent's text makes no element" {
    needs_machine
    command -v chromium >/dev/null || skip "chromium is not installed"
    enter_test
    markup='</title></td></code><img src=x onerror=alert(1)><!--'
    cp -p "$FIXTURES"/rvforge* .
    jq --arg name "$markup" '.listing.name = $name' "$FIXTURES/rvforge.json" >rvforge.json
    rvm create hostile.rvf --with /bin/busybox --cap filesystem -- /bin/busybox sh -c "touch '/w/<script>\"&amp;' # $markup"
    mkdir '<b>w'
    run -1 rvm run hostile.rvf --key "$PUB" --grant 'filesystem=<b>w:/w' --evidence ev
    rvm witness report ev --key "$HOST_KEY" >page.html

    as_parsed page.html >parsed
    equals "$(grep -o '<[a-z][a-z0-9-]*' parsed | sort -u | tr -d '<' | xargs)" \
        "body code dd div dl dt h1 h2 head html meta p section strong style table tbody td th title tr"
    contains "$(<parsed)" '<td>/w/&lt;script&gt;"&amp;amp;</td>'
    contains "$(<parsed)" '<h1>A run of &lt;/title&gt;&lt;/td&gt;'
}
