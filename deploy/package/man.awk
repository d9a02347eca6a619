# After help.awk: writes a manual page into `folder` for each page of help, of `version` and `date`.

function roff(plain) {
    gsub(/\\/, "\\e", plain)
    gsub(/-/, "\\-", plain)
    gsub(/'/, "\\(aq", plain)
    return plain ~ /^\./ ? "\\&" plain : plain
}

function page_name(words) {
    gsub(/ /, "-", words)
    return words == "" ? "rvm" : "rvm-" words
}

# The page above lists each verb or action with a summary.
function summary(p,    above, last, q, b) {
    if (p == 1)
        return "run untrusted agents in micro-VMs, with signed evidence"
    above = last = verb[p]
    sub(/ ?[^ ]*$/, "", above)
    sub(/.* /, "", last)
    for (q = 1; q < p; q++)
        for (b = 1; verb[q] == above && b <= size[q]; b++)
            if (term[q, b] == last)
                return text[q, b]
    return "an action of rvm " above
}

function write_block(p, b, file) {
    if (kind[p, b] == "usage") {
        print (b > 1 ? ".br\n" : "") roff(text[p, b]) >file
        return
    }
    if (kind[p, b - 1] == "usage")
        print ".SH DESCRIPTION" >file
    if (kind[p, b] == "item")
        print ".TP\n\\fB" roff(term[p, b]) "\\fR" >file
    else if (kind[p, b - 1] != "usage")
        print ".PP" >file
    if (text[p, b] != "")
        print roff(text[p, b]) >file
}

function write_page(p,    name, file, b, q) {
    name = page_name(verb[p])
    file = folder "/" name ".1"
    print ".TH " toupper(name) " 1 " date " \"" version "\" \"rvm manual\"" >file
    print ".SH NAME\n" roff(p == 1 ? "rvm, rvm-kvm" : name) " \\- " roff(summary(p)) >file
    print ".SH SYNOPSIS" >file
    for (b = 1; b <= size[p]; b++)
        write_block(p, b, file)
    print ".SH SEE ALSO" >file
    for (q = 2; q <= pages; q++)
        if (p == 1 || index(verb[q], verb[p] " ") == 1)
            print ".BR " roff(page_name(verb[q])) " (1)," >file
    print (p == 1 ? "and the manual in share/doc/rvm\\-kvm." : ".BR rvm (1)") >file
    close(file)
}

END {
    for (p = 1; p <= pages; p++)
        write_page(p)
}
