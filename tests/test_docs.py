"""The manual against the product: its examples run, and its commands, links and files exist."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import bookcast as bc
from bookcast.cli import app
from bookcast.models import catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# In backticks, or on a line of its own, which further lines of `[--optional flags]` may continue.
COMMAND_LINE = re.compile(
    r"`bookcast ([^`]+)`|^[# ]*(?:\.venv/bin/)?bookcast (.+(?:\n +\[.+)*)", re.MULTILINE
)


def each(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda path: path.name)


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            spellings = (spelling for each in command.params for spelling in each.opts + each.secondary_opts)
            yield prefix + name, set(filter(FLAG.fullmatch, spellings))


FLAGS = dict(commands(get_command(app)))


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_real(line):
    """`bookcast train` may stand for both of its commands, and `bookcast --help` for none."""
    words = shlex.split(line, comments=True)
    names = [
        name for name in FLAGS if name.split() == words[: len(name.split())] or name.split()[:1] == words
    ]
    used = set(FLAG.findall(" ".join(words))) - {"--help"}
    return words == ["--help"] or any(used <= FLAGS[name] for name in names)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    days = bc.simulate(days=5, events=3_000, market="large-tick")
    return bc.ingest(days, tmp_path_factory.mktemp("docs") / "data", "lobster").folder


@pytest.fixture
def built_in_models_only():
    yield
    for name in catalogue.CATALOGUE.keys() - catalogue.BUILT_IN:
        del catalogue.CATALOGUE[name]


@each([page for page in PAGES if "```python" in page.read_text("utf-8")])
def test_examples_run(page, data, tmp_path, monkeypatch, built_in_models_only):
    (tmp_path / "data").symlink_to(data)
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCED.finditer(text):
        if block[1] == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback finds the line
            exec(compile(lines_above + block[2], page, "exec"), names)


@each([*PAGES, *sorted(ROOT.glob("examples/*.toml"))])
def test_command_lines_are_real(page):
    text = page.read_text("utf-8")
    blocks = [block for language, block in FENCED.findall(text) if language == "sh"]
    inline = re.findall(r"`bookcast [^`]+`|^#? {4,}bookcast .+", prose(page), re.MULTILINE)
    lines = ["".join(line) for line in COMMAND_LINE.findall("\n".join(blocks + inline))]
    assert [line for line in lines if not is_real(line)] == []


@pytest.mark.parametrize(
    "line", ["trains DATA", "train both", "label moves DATA --orders fixed", "--version"]
)
def test_a_wrong_command_line_is_noticed(line):
    assert not is_real(line)


@each(PAGES)
def test_flags_in_the_text_are_real(page):
    spans = re.findall(r"`(--[^`]+)`", prose(page))
    others = {"--help", "--nthreads", "--memory-limit"}  # the last two are Dask's
    assert set(FLAG.findall(" ".join(spans))) - others.union(*FLAGS.values()) == set()


@each(PAGES)
def test_links_and_files_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    for path in re.findall(r"`((?:tests|benchmarks|examples|src)/[\w/.-]*)`", prose(page)):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize("name", FLAGS)
def test_the_reference_gives_a_command_exactly_its_flags(name):
    """A row names a flag, or links to a heading below which a table opens each row with flags."""
    (row,) = re.findall(rf"^\| `bookcast {name}\b.*", REFERENCE, re.MULTILINE)
    named = set(FLAG.findall(row))
    for group in re.findall(r"\]\(#([\w-]+)\)", row):
        (section,) = re.findall(rf"(?ims)^### {group}$(.*?)^#", REFERENCE)
        named.update(FLAG.findall(" ".join(re.findall(r"(?m)^\| (`.*?) \| ", section))))
    assert named == FLAGS[name]


def test_the_reference_gives_exactly_the_public_names():
    assert set(re.findall(r"`bc\.(\w+)", REFERENCE)) == set(bc.__all__)
