# Draws lines of "bar <tab> part <tab> milliseconds" as an SVG of stacked bars. A named part gets a
# colour and a line in the legend.
BEGIN {
    FS = "\t"
    split("#4477aa #66ccee #228833 #ccbb44 #ee6677 #aa3377 #332288", colours, " ")
    left = 170
    room = 470
}

{
    if (!($1 in row))
        names[row[$1] = ++bars] = $1
    bar[NR] = $1
    part[NR] = $2
    begin[NR] = total[$1]
    span[NR] = $3
    total[$1] += $3
    longest = total[$1] > longest ? total[$1] : longest
    parts += $2 != ""
}

function box(x, y, width, height, colour) {
    printf "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, width, height, colour
}

function label(x, y, anchor, text) {
    printf "<text x=\"%.1f\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, text
}

END {
    scale = room / longest
    height = 34 * bars + 20 * parts + 24
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"720\" height=\"%d\" font-family=\"sans-serif\" font-size=\"13\">\n", height
    box(0, 0, 720, height, "white")
    for (i = 1; i <= NR; i++) {
        colour = part[i] == "" ? "#999999" : colours[++named]
        box(left + begin[i] * scale, 34 * row[bar[i]] - 24, span[i] * scale, 24, colour)
        if (part[i] == "")
            continue
        box(left, 34 * bars + 20 * named - 4, 12, 12, colour)
        label(left + 18, 34 * bars + 20 * named + 7, "start", part[i])
    }
    for (i = 1; i <= bars; i++) {
        label(left - 8, 34 * i - 7, "end", names[i])
        label(left + total[names[i]] * scale + 6, 34 * i - 7, "start", sprintf("%.1f ms", total[names[i]]))
    }
    print "</svg>"
}
