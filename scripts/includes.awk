# A folder includes only from itself, from those after it in this list, and from guest/abi/.

BEGIN {
    FS = "[\"/]"
    count = split("cli guard supply partition broker policy attest rvf vmm devices guest crypto support",
                  folders, " ")
    for (i = 1; i <= count; i++)
        depth[folders[i]] = i
}

FNR == 1 { own = FILENAME; sub(/\/.*/, "", own) }

/^#include "/ && own in depth && !/"guest\/abi\// {
    if ($2 in depth ? depth[$2] < depth[own] : $2 ~ /^(\.\.|tests|bench)$/) {
        print FILENAME ":" FNR ": " own "/ may not include from " $2 "/"
        broken = 1
    }
}

END { exit broken }
