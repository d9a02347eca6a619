#!/bin/sh
# A short history in the working folder. Authors and dates are fixed, so the hashes are too.
set -e
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.org GIT_AUTHOR_DATE='2020-01-01 00:00 +0000'
export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.org GIT_COMMITTER_DATE="$GIT_AUTHOR_DATE"
git init -q -b main --template= repository
cd repository
mkdir src && seq 1 5000 >src/numbers && ln -s src/numbers link
git add . && git commit -qm first
git checkout -qb side && echo side >>src/numbers && chmod +x src/numbers && git commit -qam side
git checkout -q main && git mv src lib && git commit -qm move
git merge -q -m merge side
echo dirty >>lib/numbers && git status --short && git stash -q && git status --short
git gc -q && git fsck
git clone -q --template= --no-hardlinks . ../clone
git -C ../clone log --topo-order --format='%H %s' --stat
