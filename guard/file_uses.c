#include "guard/file_uses.h"

#include "policy/path.h"

enum manner {
    READS,
    READS_DEEPLY,
    SEARCHES, /* its first operand is a pattern or a program, unless an option gives that */
    COPIES,   /* to its last operand */
    MOVES,
    WRITES,
    DELETES,
    TAKES_NO_PATHS,
};

/* Whatever a program calls them, the option `file` is read, and `output` is written. */
static const struct user {
    const char *names;
    enum manner manner;
    const char *options; /* those that take a value which could be mistaken for a path */
} users[] = {
    {"cat tac nl less more most bat batcat head tail od xxd hexdump hd strings base64 base32 "
     "basenc rev fold fmt expand column pr paste comm join uniq cmp iconv zcat bzcat xzcat gzip "
     "bzip2 xz zstd vi vim view nvim nano emacs ed code open xdg-open",
     READS, ""},
    {"cut", READS, "d|delimiter= f|fields="},
    {"sort shuf", READS, "o|output= t|field-separator= k|key="},
    {"diff sdiff", READS_DEEPLY, "x|exclude= I|ignore-matching-lines= label="},
    {"tar", READS_DEEPLY, "f|archive= exclude= C|directory= T|files-from= X|exclude-from="},
    {"zip 7z", READS_DEEPLY, "x|exclude="},
    {"grep egrep fgrep zgrep", SEARCHES,
     "e|regexp= f|file= A|after-context= B|before-context= C|context= m|max-count= d|directories= "
     "D|devices= include= exclude= exclude-dir= exclude-from= label= color|colour?"},
    {"rg ag ack", SEARCHES,
     "e|regexp= f|file= A|after-context= B|before-context= C|context= m|max-count= g|glob= iglob= "
     "t|type= T|type-not= r|replace= j|threads= M|max-columns= d|max-depth= color= sort= ignore= "
     "ignore-file= E|encoding= files type-add= max-filesize= sortr= pre= colors= engine="},
    {"sed gsed", SEARCHES, "e|expression|regexp= f|file= i|in-place? l|line-length="},
    {"awk gawk mawk", SEARCHES, "e|source|regexp= f|file= F|field-separator= v|assign="},
    {"jq yq", SEARCHES, "f|from-file|file= indent= L= i|inplace|in-place"},
    {"perl", SEARCHES, "e|E|regexp= i|in-place? I= M="},
    {"cp install ln", COPIES, "t|target-directory= S|suffix= m|mode= o|owner= g|group="},
    {"scp", COPIES, "i= F= o= P= J= c= l= S="},
    {"rsync", COPIES, "e|rsh= f|filter= exclude= include= exclude-from= include-from="},
    {"mv", MOVES, "t|target-directory= S|suffix="},
    {"tee sponge truncate", WRITES, "s|size= r|reference="},
    {"rm unlink shred", DELETES, "n|iterations= s|size="},
    {"curl", TAKES_NO_PATHS,
     "d|data-binary|data-ascii|data-urlencode|json|F|form|H|header|data= T|upload-file|file= "
     "o|output= data-raw= X|request= u|user= w|write-out="},
    {"wget", TAKES_NO_PATHS, "post-file|body-file|file= O|output-document|output="},
    {"xargs", TAKES_NO_PATHS, "a|arg-file|file="},
};

struct visit {
    file_use_visitor *each;
    void *context;
};

static bool use(const struct visit *visit, enum action action, struct span word, bool is_deep)
{
    return word.length == 0 || span_is(word, "-") ||
           visit->each(visit->context, &(struct file_use){action, word, .is_deep = is_deep});
}

static bool use_all(const struct visit *visit, enum action action, struct words words, bool is_deep)
{
    for (size_t i = 0; i < words.count; i++) {
        if (!use(visit, action, words.items[i], is_deep))
            return false;
    }
    return true;
}

/* curl's data: @FILE or NAME=@FILE, perhaps with ;type=... after it. */
static struct span attached_file(struct span value)
{
    struct reader reader = reader_of(value);
    if (!span_starts_with(value, "@"))
        reader_until(&reader, '=');
    return reader_accept(&reader, "@") ? reader_until(&reader, ';') : (struct span){0};
}

static bool use_options(const struct visit *visit, const struct flags *flags)
{
    for (size_t i = 0; i < flags->names.count; i++) {
        struct span name = flags->names.items[i];
        struct span value = flags->values.items[i];
        if ((span_is(name, "file") && !use(visit, ACTION_FS_READ, value, false)) ||
            (span_is(name, "data") && !use(visit, ACTION_FS_READ, attached_file(value), false)) ||
            (span_is(name, "output") && !use(visit, ACTION_FS_WRITE, value, false)))
            return false;
    }
    return true;
}

static bool use_copied(const struct visit *visit, const struct flags *flags, bool moves)
{
    struct words sources = flags->operands;
    struct file_use target = {ACTION_FS_WRITE, .word = flags_value(flags, "target-directory")};
    if (!target.word.data && sources.count > 1) {
        target.word = sources.items[sources.count - 1];
        sources = words_before(sources, sources.count - 1);
        struct span made = path_name(target.word);
        struct span from = path_name(sources.items[0]);
        target.is_first_use =
            span_equal(made, span_of(from.data, size_min(from.length, made.length))) &&
            word_is_among(word_after(from, made.length), ".example .sample .template .tmpl .dist");
    }
    target.sources = sources;
    target.is_folder = flags_have(flags, "target-directory") ||
                       (target.word.length > 0 && path_name(target.word).length == 0);
    return use_all(visit, ACTION_FS_READ, sources, true) &&
           (!moves || use_all(visit, ACTION_FS_DELETE, sources, true)) &&
           (target.word.length == 0 || visit->each(visit->context, &target));
}

static bool use_operands(const struct visit *visit, enum manner manner, const struct flags *flags)
{
    struct words operands = flags->operands;
    if (manner == COPIES || manner == MOVES)
        return use_copied(visit, flags, manner == MOVES);
    if (manner == WRITES || manner == DELETES)
        return use_all(visit, manner == WRITES ? ACTION_FS_WRITE : ACTION_FS_DELETE, operands,
                       manner == DELETES);
    if (manner == TAKES_NO_PATHS || flags_have(flags, "files"))
        return true;
    if (manner == SEARCHES && !flags_have(flags, "regexp file"))
        operands = words_after(operands, 1);
    return use_all(visit, ACTION_FS_READ, operands, manner != READS) &&
           (!flags_have(flags, "in-place") || use_all(visit, ACTION_FS_WRITE, operands, false));
}

/* dd's if=FILE and of=FILE. */
static bool use_dd(const struct visit *visit, struct words args)
{
    for (size_t i = 0; i < args.count; i++) {
        struct span name;
        struct span path;
        if (word_split_assignment(args.items[i], &name, &path) && word_is_among(name, "if of") &&
            !use(visit, span_is(name, "if") ? ACTION_FS_READ : ACTION_FS_WRITE, path, false))
            return false;
    }
    return true;
}

/* A path may follow a revision and a colon. One that begins with a colon may be an exclusion. */
static bool use_git(const struct visit *visit, const struct reading *reading)
{
    struct words operands = reading->flags.operands;
    if (span_is(reading->subcommand, "grep"))
        operands = words_after(operands, operands.count - reading->flags.after_dashes);
    bool shows_patches =
        span_is(reading->subcommand, "log") && flags_have(&reading->flags, "patch");
    if (!(shows_patches ||
          word_is_among(reading->subcommand, "add diff show blame cat-file grep")) ||
        flags_have(&reading->flags, "stat name-only name-status quiet"))
        return true;
    for (size_t i = 0; i < operands.count; i++) {
        struct reader path = reader_of(operands.items[i]);
        if (span_has(path.rest, ':') && reader_until(&path, ':').length == 0)
            continue;
        if (!use(visit, ACTION_FS_READ, path.rest, false))
            return false;
    }
    return true;
}

/* Its options --arg and --argjson take two values, which would put the filter out of place. */
static struct words without_jq_variables(struct words args, struct arena *arena)
{
    struct words kept = {0};
    while (args.count > 0) {
        bool is_variable = word_is_among(args.items[0], "--arg --argjson");
        if (!is_variable)
            words_add(&kept, args.items[0], arena);
        args = words_after(args, is_variable ? 3 : 1);
    }
    return kept;
}

bool file_uses_visit(const struct reading *reading, struct words args, file_use_visitor *each,
                     void *context)
{
    const struct visit visit = {each, context};
    AUTO_ARENA struct arena arena = {0};
    if (span_is(reading->program, "git"))
        return use_git(&visit, reading);
    if (span_is(reading->program, "dd"))
        return use_dd(&visit, args);
    if (span_is(reading->program, "yq") && args.count > 0 &&
        word_is_among(args.items[0], "e eval ea eval-all"))
        args = words_after(args, 1);
    if (word_is_among(reading->program, "jq yq"))
        args = without_jq_variables(args, &arena);
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        if (!word_is_among(reading->program, users[i].names))
            continue;
        enum flags_order order = span_is(reading->program, "xargs") ? FLAGS_FIRST : FLAGS_ANYWHERE;
        struct flags flags = flags_read(users[i].options, order, args, &arena);
        return use_options(&visit, &flags) && use_operands(&visit, users[i].manner, &flags);
    }
    return true;
}
