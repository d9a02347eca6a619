"""Reads the table of limits on standard input, and prints each row that the code belies."""

import functools
import pathlib
import re
import sys

UNITS = {"": 1, "bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "s": 10**9}


@functools.cache
def definition(path, name):
    """Its text, in that file or in one that it includes."""
    source = pathlib.Path(path).read_text()
    if found := re.search(rf"^#define {name} +([^/\n]*)", source, re.M):
        return found[1]
    headers = re.findall(r'^#include "(.*)"', source, re.M)
    return next(filter(None, (definition(header, name) for header in headers)), None)


def value(path, name):
    text = re.sub(r"\(size_t\)|UINT64_C|(?<=\d)L\b", "", definition(path, name))
    return eval(re.sub(r"[A-Z]\w+", lambda word: str(value(path, word[0])), text))


def fault(figure, source):
    link = re.fullmatch(r"\[`(\w+)`\]\(\.\./\.\./(.+)\)", source)
    if not link or f"#define {link[1]} " not in pathlib.Path(link[2]).read_text():
        return "it names no constant of that file"
    digits, _, unit = figure.replace(",", "").partition(" ")
    actual = value(link[2], link[1])
    return None if int(digits) * UNITS[unit] == actual else f"{link[1]} is {actual}, not {figure}"


table = sys.stdin.read().partition("|---|---|---|---|\n")[2].partition("\n\n")[0]
rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
faults = [f"{what}: {found}" for what, figure, _, source in rows
          if not what.startswith("**") and (found := fault(figure, source))]
sys.exit("\n".join(faults) or (0 if rows else "there is no table"))
