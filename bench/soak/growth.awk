# Judges lines of ROUND SUBJECT MEASURE VALUE. The first quarter of the rounds is for warming up.
# A measure has grown if its median in the last quarter is above that in the second: a count by
# any amount, and memory by more than an allocator's own movements.

function median(key, quarter,    seen, value) {
    for (value = -1; seen * 2 < counts[key, quarter]; seen += times[key, quarter, value])
        value = next_above(key, value)
    return value
}

function next_above(key, floor,    i, best) {
    best = -1
    for (i = 1; i <= distinct[key]; i++)
        if (values[key, i] > floor && (best < 0 || values[key, i] < best))
            best = values[key, i]
    return best
}

BEGIN {
    SLACK["KiB"] = 64
}

{
    key = $2 " " $3
    quarter = int(($1 - 1) * 4 / rounds) + 1
    if (!(key in distinct))
        keys[++key_count] = key
    if (!known[key, $4]++)
        values[key, ++distinct[key]] = $4 + 0
    counts[key, quarter]++
    times[key, quarter, $4]++
}

END {
    printf "%-32s %s\n", "The median of each quarter", "      1       2       3       4"
    for (i = 1; i <= key_count; i++) {
        key = keys[i]
        split(key, words, " ")
        printf "%-32s", key
        for (quarter = 1; quarter <= 4; quarter++)
            printf " %7d", median(key, quarter)
        has_grown = !counts[key, 2] || !counts[key, 4] || median(key, 4) > median(key, 2) + SLACK[words[2]]
        grown += has_grown
        print has_grown ? "  GREW" : ""
    }
    print "The target is no growth: " (grown || !key_count ? "MISSED" : "met")
    exit grown || !key_count
}
