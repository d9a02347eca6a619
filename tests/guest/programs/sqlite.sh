#!/bin/sh
# Two writers at once, under each kind of journal, with the database mapped.
set -e
fill() {
    for n in 1 2 3; do
        sqlite3 -cmd '.timeout 60000' "$1" "pragma mmap_size = 1000000;
            insert into t select value * $n, zeroblob(500) from generate_series(1, 200)" >/dev/null
    done
}
for journal in delete wal; do
    sqlite3 $journal.db "pragma journal_mode = $journal; create table t(n, padding)"
    fill $journal.db &
    fill $journal.db
    wait $!
    sqlite3 $journal.db 'delete from t where n % 3 = 0; vacuum; pragma integrity_check;
        select count(*), sum(n) from t'
done
