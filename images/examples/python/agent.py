"""Prints the commonest words of the text files in a folder."""

import collections
import pathlib
import sys

folder = pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else "/workspace")
words = collections.Counter()
for path in sorted(folder.rglob("*.txt")):
    words.update(path.read_text().lower().split())
for word, count in words.most_common(3):
    print(count, word)
