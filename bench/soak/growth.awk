# Judges lines of ROUND SUBJECT MEASURE VALUE. The first quarter of the rounds is for warming up.
# Caches and buffers come and go, but a leak raises the floor. So a measure has grown if its least
# value in the last quarter is above its least in the second, by more than is allowed here.

function allowance(subject, measure) {
    if (measure != "KiB")
        return 0
    # One step of the guest kernel's heap. The jailed programs need no more.
    if (subject !~ /\/rvm$/)
        return 16
    # The same blocks may come to lie on more pages. And each grant leaves a record of up to 384
    # bytes, of which half fall between those two quarters.
    return 32 + (subject == "granted/rvm") * grants / 2 * 384 / 1024
}

{
    key = $2 " " $3
    quarter = int(($1 - 1) * 4 / rounds) + 1
    if (!seen[key]++)
        keys[++key_count] = key
    if (!((key, quarter) in least) || $4 < least[key, quarter])
        least[key, quarter] = $4
}

END {
    printf "%-32s %7d %7d %7d %7d\n", "The least in each quarter", 1, 2, 3, 4
    for (i = 1; i <= key_count; i++) {
        key = keys[i]
        split(key, words, " ")
        has_grown = !((key, 2) in least && (key, 4) in least) ||
            least[key, 4] > least[key, 2] + allowance(words[1], words[2])
        grown += has_grown
        printf "%-32s %7d %7d %7d %7d%s\n", key, least[key, 1], least[key, 2], least[key, 3], least[key, 4],
            has_grown ? "  GREW" : ""
    }
    print "The target is no growth: " (grown || !key_count ? "MISSED" : "met")
    exit grown || !key_count
}
