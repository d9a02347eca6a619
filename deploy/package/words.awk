# After help.awk: prints what a shell can complete, one "PLACE<tab>WORD<tab>MEANING" a line.
#
#   PLACE           WORD
#   rvm             a verb
#   VERB            an option or an action of it; ID if it takes a partition
#   VERB WORD       one of the choices that follow that option or action; VALUE if it is free

function offer(place, word, meaning) {
    if (!((place, word) in offered))
        print place "\t" word "\t" meaning
    offered[place, word] = 1
}

function offer_values(place, form,    choices, count, i) {
    if (form !~ /^[a-z-]+(\|[a-z-]+)+$/) {
        offer(place, "VALUE", "")
        return
    }
    count = split(form, choices, "|")
    for (i = 1; i <= count; i++)
        offer(place, choices[i], "")
}

# `form` is a line of usage, or a term such as "-o, --out FILE".
function offer_options(name, form, meaning,    words, count, i, next_one) {
    sub(/^[+*] /, "", meaning)
    gsub(/\]/, " ] ", form)
    gsub(/\[/, " [ ", form)
    count = split(form, words, " ")
    for (i = 1; i <= count; i++) {
        if (words[i] !~ /^--?[a-z]/)
            continue
        next_one = words[i] ~ /,$/ ? i + 2 : i + 1
        sub(/,$/, "", words[i])
        sub(/,$/, "", words[next_one])
        offer(name, words[i], meaning)
        if (next_one <= count && words[next_one] ~ /^[A-Za-z0-9]/)
            offer_values(name " " words[i], words[next_one])
    }
}

function offer_usage(name, form,    words) {
    offer_options(name, form, "")
    if (form ~ /[[ ]ID[]. ]/ && form !~ /remove ID/)
        offer(name, "ID", "")
    gsub(/[][]/, "", form)
    split(form, words, " ")
    if (words[3] !~ /^[a-z]+$/ || words[3] == "options")
        return
    offer(name, words[3], "")
    if (words[4] ~ /^[a-z]+\|/)
        offer_values(name " " words[3], words[4])
}

# Items come first, since they have the meanings.
function offer_page(name, p,    b) {
    for (b = 1; b <= size[p]; b++)
        if (term[p, b] ~ /^-/)
            offer_options(name, term[p, b], text[p, b])
    for (b = 1; b <= size[p]; b++) {
        if (kind[p, b] == "usage" && index(text[p, b], "rvm " name " ") == 1)
            offer_usage(name, text[p, b])
        if (kind[p, b] == "prose" && text[p, b] ~ /options (are those )?of 'rvm run'/)
            offer_page(name, page_of["run"])
    }
}

END {
    for (p = 2; p <= pages; p++)
        page_of[verb[p]] = p
    for (b = 1; b <= size[1]; b++)
        if (kind[1, b] == "item")
            offer("rvm", term[1, b], text[1, b])
    for (p = 2; p <= pages; p++) {
        split(verb[p], names, " ")
        offer_page(names[1], p)
        offer(names[1], "--help", "describe this verb")
    }
}
