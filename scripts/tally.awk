# Counts the cmocka and TAP cases in the transcript that scripts/test keeps.

function record_failure(name) {
    failures = failures "failed: " suite ": " name "\n"
    failed++
    suite_failed = 1
}

function record_skip(name, why) {
    skips = skips "skipped: " suite ": " name ": " (why == "" ? "no reason given" : why) "\n"
    skipped++
}

{ sub(/\r$/, "") }

/^Suite: / { suite = substr($0, length("Suite: ") + 1); suite_failed = 0; running = ""; next }

# cmocka names skips and failures again in its summary, when no case is running. A case that skips
# itself prints its reason last.
/^\[ RUN      \] / { running = $NF; said = ""; next }
running != "" && /\[       OK \] / { passed++; running = ""; next }
running != "" && /\[  SKIPPED \] / { record_skip(running, said); running = ""; next }
running != "" && /\[  FAILED  \] / { record_failure(running); running = ""; next }

/^ok [0-9]+ .*# (skip|SKIP)/ {
    sub(/^ok [0-9]+ /, "")
    match($0, / *# (skip|SKIP) */)
    record_skip(substr($0, 1, RSTART - 1), substr($0, RSTART + RLENGTH))
    next
}
/^ok [0-9]+/ { passed++; next }
/^not ok [0-9]+/ { sub(/^not ok [0-9]+ */, ""); record_failure($0); next }

# A crash, a leak or a timeout can fail a suite without failing any of its cases.
/^Test Failed\.$/ && !suite_failed { record_failure(running == "" ? "the suite itself" : running) }

NF { said = $0 }

END {
    printf "\n%s%s%d passed, %d failed, %d skipped\n", skips, failures, passed, failed, skipped
    exit (failed > 0 || passed + skipped == 0)
}
