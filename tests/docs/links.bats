#!/usr/bin/env bats
# What the manual points to is there.

load ../harness

@test "each link leads to a file, and to a heading of it" {
    cd "$RVM_SOURCE"
    run -0 python3 tests/docs/links.py ./*.md docs/*.md docs/reference/*.md
}

@test "a link to a missing file or heading is found" {
    enter_scratch
    printf '# A title\n[a](#a-title) [b](#gone) [c](gone.md)\n' >page.md
    run -1 python3 "$RVM_SOURCE/tests/docs/links.py" page.md
    equals "${lines[*]}" "page.md: #gone page.md: gone.md#"
}

@test "each test that holds a promise exists" {
    cd "$RVM_SOURCE"
    grep -oE 'tests/[a-z0-9_/.-]+' docs/security.md | xargs ls -d >/dev/null
}

@test "the reference's index names each of its pages" {
    cd "$RVM_SOURCE/docs/reference"
    for page in *.md; do
        [[ $page == README.md ]] || contains "$(<README.md)" "($page)"
    done
}
