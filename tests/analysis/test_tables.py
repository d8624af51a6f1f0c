import csv
import io

from emulator.analysis.tables import ResultTable, csv_text, printable


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[2J\n\u202eé 北") == "a\\x1b[2J\\n\\u202eé 北"


def test_a_spreadsheet_finds_no_formula_and_keeps_negative_numbers():
    text = csv_text(["=a"], [["+1"], ["-2"], [" @x"], ["\t=1"], [-2.5], ["a=b"]])
    cells = [cell for (cell,) in csv.reader(io.StringIO(text))]
    assert cells == ["'=a", "'+1", "'-2", "' @x", "\\t=1", "-2.5", "a=b"]


def test_latex_escapes_every_special_character():
    latex = ResultTable(["name"], [["[\\input{x}] $a_1^2$ & 5% #~"]], "l", ["a\nb"]).latex()
    row = (
        r"{[}\textbackslash{}input\{x\}] \$a\_1\textasciicircum{}2\$ \& 5\% \#\textasciitilde{} \\"
    )
    assert row in latex.splitlines()
    assert latex.splitlines()[-1] == r"% a\textbackslash{}nb"


def test_markdown_keeps_a_name_in_its_cell():
    lines = ResultTable(["a", "b"], [["x|<b>*y*", "p95_wait"]], "lr").markdown().splitlines()
    assert lines[1:] == ["|---|---:|", r"| x\|\<b\>\*y\* | p95_wait |"]


def test_wide_characters_keep_columns_straight():
    assert ResultTable(["name", "n"], [["北京", "10"]], "lr").text() == "name   n\n北京  10\n"
