"""The manual's `sh` and `python` blocks run, in order, in an empty folder for each page.

A block with a title is a file, and is written there instead. A block that is meant to fail ends in
`# exits with N`, and an `output` block quotes what the one before it printed. The examples of
released manuals run too, as programs that follow them must keep working.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from judgetape.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
RUNNERS = {"sh": ["sh", "-e", "-c"], "python": [sys.executable, "-c"]}
RELEASED = sorted(ROOT.glob("tests/released/examples*/*.md"))


def examples_in(page):
    blocks = BLOCK.findall(page.read_text())
    return tuple(block for block in blocks if block[1] or block[0] in (*RUNNERS, "output"))


# A released page whose examples are still today's runs once.
RUNNABLE = {examples_in(page): page for page in (*RELEASED, *PAGES) if examples_in(page)}.values()


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_examples_run(page, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for language, title, text in examples_in(page):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text)
        elif language == "output":
            assert " ".join(text.split()) in " ".join(printed.split()), printed
        else:
            run = subprocess.run(
                [*RUNNERS[language], text],
                cwd=tmp_path,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            printed = f"{run.stdout}\n{run.stderr}"
            failure = re.search(r"# exits with (\d)\n\Z", text)
            assert run.returncode == (int(failure[1]) if failure else 0), f"{text}\n{printed}"


def anchors_in(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"
    # Commands that need a key or a network cannot be run, but they can be held to the parser.
    for name, rest in re.findall(r"^(?:\$ )?judgetape (\w+)([^#\n]*)", text, re.MULTILINE):
        command = main.get_command(None, name)
        if isinstance(command, click.Group):
            command = command.commands[rest.split()[0]]
        if command:
            known = {option for parameter in command.params for option in parameter.opts}
            assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= known | {"--help"}, rest


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    assert set(PAGES[1:]) <= {ROOT / path for path in linked}


def test_the_readme_quotes_only_what_a_tutorial_prints():
    tutorials = ROOT.glob("docs/tutorials/*.md")
    quoted = [text for page in tutorials for kind, _, text in examples_in(page) if kind == "output"]
    blocks = BLOCK.findall((ROOT / "README.md").read_text())
    lines = [line for kind, _, text in blocks if kind == "text" for line in text.splitlines()]
    assert lines
    for line in lines:
        assert " ".join(line.split()) in " ".join(" ".join(quoted).split())


def commands_under(command, words=()):
    yield words, command
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands_under(command.get_command(None, name), (*words, name))


def test_every_command_s_help_has_an_example_with_real_options():
    commands = dict(commands_under(main))
    assert ("cassette", "tidy") in commands
    for words, command in commands.items():
        printed = CliRunner().invoke(main, [*words, "--help"]).stdout
        examples = re.search(r"^  Examples?:\n((?:    .+\n)+)", printed, re.MULTILINE)
        assert examples, words
        options = [each for each in command.params if isinstance(each, click.Option)]
        assert [it.name for it in options if not (it.help or " ")[0].isupper()] == [], words
        uses = re.findall(" ".join(["judgetape", *words]) + r"\b((?:\\\n|.)*)", examples[1])
        assert uses, words
        known = {option for parameter in command.params for option in parameter.opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", " ".join(uses))) <= known, words
