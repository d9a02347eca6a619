"""Prints each link in the given Markdown files that leads to no file, or to no heading of it."""

import pathlib
import re
import sys


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in re.findall(r"\]\(([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        if "://" not in path and (not target.exists() or anchor and anchor not in anchors(target)):
            yield f"{page}: {path}#{anchor}"


sys.exit("\n".join(link for name in sys.argv[1:] for link in broken_links(pathlib.Path(name))) or 0)
