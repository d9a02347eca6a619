# What a partition's processes hold in memory. Only root can read a jailed VMM's map.

GUEST_MIB=256

# usage PID...: KiB of PSS and of RSS, then of PSS in the guests' RAM and their sealed images.
usage() {
    printf '/proc/%s/smaps\n' "$@" | xargs cat | awk -v ram=$((GUEST_MIB * 1024)) '
        /^[0-9a-f]+-[0-9a-f]+ / { image = $6 ~ /^\/memfd:/ }
        $1 == "Size:" { guest = image || $2 >= ram }
        $1 == "Pss:" { pss[guest] += $2 }
        $1 == "Rss:" { rss[guest] += $2 }
        END { print pss[0], rss[0], pss[1] + 0 }'
}
