import matplotlib as mpl
import polars as pl
import pytest

from bookcast.report.cells import spell_estimate, spell_number
from bookcast.report.page import Page
from bookcast.report.style import spell_seconds

ODD = r"_<b>A&B</b> $\frac$ 50% 株"


def test_text_stays_text_everywhere(tmp_path):
    page = Page(ODD, [ODD], subtitle=ODD)
    for add in (page.section, page.subsection, page.text, page.note):
        add(ODD)
    page.facts({ODD: ODD})
    page.table("../../up", pl.DataFrame({ODD: [ODD, "=1+1"], "x": [0.123456, None]}), ODD, bold={(0, "x")})
    with page.figure(ODD, ODD, ODD) as (axes,):
        axes.loglog([1, 100], [1, 100], label=ODD)
    page.write(tmp_path / "out/report.html")

    html = (tmp_path / "out/report.html").read_text()
    assert "<b>A" not in html
    assert "&lt;b&gt;A&amp;B" in html
    assert "<b>0.123</b>" in html
    assert [text.get_text() for text in axes.figure.legends[0].get_texts()] == [ODD]
    assert "10" in [label.get_text() for label in axes.get_xticklabels()]
    written = sorted(path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.rglob("*.*"))
    figures = ["figures/b-a-b-b-frac-50.pdf", "figures/b-a-b-b-frac-50.png"]
    assert written == [*figures, "report.html", "tables/up.csv", "tables/up.tex"]
    latex = (tmp_path / "out/tables/up.tex").read_text()
    assert r"A\&B\textless{}/b\textgreater{} \$\textbackslash{}frac\$ 50\% 株 & \textbf{0.123} \\" in latex
    saved = pl.read_csv(tmp_path / "out/tables/up.csv")
    assert saved["x"][0] == 0.123456
    assert not saved[1, 0].startswith("=")


def test_names_that_collide_get_files_of_their_own(tmp_path):
    page = Page("Symbols")
    for value, name in enumerate(["BRK.A", "brk/a"]):
        page.table(name, pl.DataFrame({"x": [value]}))
    page.write(tmp_path / "report.html")
    assert [pl.read_csv(tmp_path / f"tables/{stem}.csv").item() for stem in ("brk-a", "brk-a-2")] == [0, 1]


def test_a_figure_neither_reads_nor_changes_the_users_settings():
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        with Page("Style").figure("line", "A line", panels=3, columns=2) as axes:
            assert not mpl.rcParams["text.usetex"]
        assert mpl.rcParams["font.size"] == 30
    assert len(axes[0].figure.axes) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (spell_number(-0.0001), "0.000"),
        (spell_number(12345.6), "12,346"),
        (spell_estimate(0.25, 0.2, 0.3, digits=2), "0.25 [0.20, 0.30]"),
        (spell_estimate(0.25, float("nan"), None), "0.250"),
        (spell_seconds(1e-4), "100 µs"),
        (spell_seconds(60), "60 s"),
    ],
)
def test_spelling(text, expected):
    assert text == expected
