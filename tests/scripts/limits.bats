#!/usr/bin/env bats
# docs/reference/limits.md gives the figures that the code has.

load ../harness

setup() {
    cd "$RVM_SOURCE" || return
}

@test "each limit in the table is the value of the constant that it names" {
    run -0 python3 tests/scripts/limits.py <docs/reference/limits.md
}

@test "a figure that has drifted, or a constant that has gone, is found" {
    run -1 python3 tests/scripts/limits.py <<'END'
| What | Limit | Past it | Set by |
|---|---|---|---|
| right | 1 KiB | | [`KIB`](../../support/base.h) |
| drifted | 1,025 bytes | | [`KIB`](../../support/base.h) |
| gone | 1 | | [`NO_SUCH_LIMIT`](../../support/base.h) |
| untied | 1 | | |
END
    equals "$(cut -d: -f1 <<<"$output" | paste -sd ' ')" "drifted gone untied"
}
