"""The manual against the tree and the binary."""

import re
import shlex

from support import Case
from support.configs import PROJECT

DOCS = PROJECT / "docs"
PAGES = [PROJECT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)


def prose(page):
    return FENCED.sub("", page.read_text())


def examples(page, language):
    return [text for kind, text in FENCED.findall(page.read_text()) if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


class Manual(Case):
    def test_every_relative_link_resolves(self):
        for page in PAGES:
            for file, anchor in links(page):
                with self.subTest(page=page.name, file=file.name, anchor=anchor):
                    self.assertTrue(file.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(file))

    def test_every_config_key_is_in_the_reference(self):
        source = "".join(file.read_text() for file in (PROJECT / "src/config").glob("*.cpp"))
        keys = set(re.findall(r'"(\w+)"', " ".join(re.findall(r"\.mapping\(\s*\{(.*?)\}", source, re.S))))
        self.assertLessEqual({"listen", "drain", "jwks_url", "count_statuses"}, keys)
        named = re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", prose(DOCS / "configuration.md"))))
        self.assertEqual(keys - set(named), set())

    def test_explain_prints_what_its_page_shows(self):
        page = DOCS / "explain.md"
        config = self.file("gate.yaml", examples(page, "yaml")[0])
        words = shlex.split(examples(page, "sh")[0].replace("\\\n", ""))[1:]
        printed = self.command(*(config if word == config.name else word for word in words))
        self.assertEqual(printed.stdout, examples(page, "text")[0])
