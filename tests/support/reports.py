"""Studies and tables to report on, and a reader of the page that shares no code with it."""

import csv
import json
import zlib
from base64 import b64decode
from functools import cache
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from judgetape import Study
from tests.support.studies import SIMULATED, pairs, write_study

MARKUP = '</script><script>document.title = "ran"</script><img src="x.png">\x1b[31m'
OWN_PROTOCOL = """
description = "A <b>rubric</b> first."
[[stages]]
name = "rubric"
sees = ["context"]
prompt = "{{ context }}"
schema = { type = "object", properties = { rubric = { type = "string" } } }
[[stages]]
name = "decide"
sees = ["rubric", "first", "second"]
prompt = "{{ rubric }} {{ first }} {{ second }}"
schema.type = "object"
schema.properties.verdict = { type = "string", enum = ["A", "B", "tie"] }
"""


@cache
def recorded_study(base):
    """One simulated judge and labeller, on two data sets of 30 that share their ids."""
    rows = [row for name in ("one", "two") for row in pairs(30, dataset=name)]
    for row in rows:
        row["answer_a"] += MARKUP
    path = write_study(base / "reported", {"sim": SIMULATED}, rows, labeller="sim")
    Study.load(path).record(progress=False)
    return path


def write_table(path, cells):
    """`cells` gives each (judge, protocol) its canonical verdicts, as "AB" for A and then B.

    The gold label is A. "t" is a tie, "-" an invalid verdict and "." a missing row.
    """
    with path.open("w", newline="", encoding="utf-8") as stream:
        table = csv.writer(stream)
        table.writerow(["comparison_id", "judge", "protocol", "order", "canonical_verdict", "gold"])
        for names, verdicts in cells.items():
            for number, both in enumerate(verdicts):
                for order, verdict in zip(("AB", "BA"), both, strict=True):
                    word = {"t": "tie", "-": ""}.get(verdict, verdict)
                    if word != ".":
                        table.writerow([f"q{number}", *names, order, word, "A"])
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self._tree = TreeBuilder()
        self.feed(path.read_text("utf-8").strip())
        self.root = self._tree.close()

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        if tag in ("meta", "link", "img", "input"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        self._tree.end(tag)

    def handle_data(self, data):
        self._tree.data(data)

    def by_id(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def json(self, name):
        return json.loads(self.by_id(name).text)

    def unpacked(self, name=None):
        """The values that the element `name` holds packed, or that any does."""
        holders = self.root.iterfind(".//script[@type='application/octet-stream']")
        packs = [b64decode(one.text) for one in holders if name in (None, one.get("id"))]
        lines = (line for pack in packs for line in zlib.decompress(pack, -15).splitlines())
        return list(map(json.loads, lines))


def text_of(element):
    return " ".join("".join(element.itertext()).split())
