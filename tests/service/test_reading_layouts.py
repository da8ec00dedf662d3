"""Delimited files as people save and type them."""

import pytest

from somfuse.io.reading import source
from tests.service.tables import Read, as_delimited, refusal, rows_of

TABLE = {"name": ["Zoë", "b c", "d", "e"], "size": [1.5, 20.25, None, -3.0], "n": [4, 0, 6, 70]}
CLEAN = as_delimited(TABLE)
HEADER, BODY = CLEAN.split("\n", 1)

LAYOUTS = {
    "no final line break": (CLEAN.rstrip(), ""),
    "CR": (CLEAN.replace("\n", "\r"), ""),
    "CR CR LF": (CLEAN.replace("\n", "\r\r\n"), "without data"),
    "UTF-16, big-endian": (("\ufeff" + CLEAN).encode("utf-16-be"), "utf-16"),
    "Windows-1252": (CLEAN.encode("cp1252"), "cp1252"),
    "spaces after commas": (CLEAN.replace(",", ", "), ""),
    "stray spaces": (CLEAN.replace(",", " ,\u00a0").replace("\n", " \n"), ""),
    "spaces before quotes": (as_delimited(TABLE, quoting=1).replace(",", ", "), ""),
    "aligned": ('name   size    n\n Zoë    1.5    4\n"b c" 20.25    0\n d\t NA    6 \n e     -3     70\n', "spaces"),
    "repeated tabs": (as_delimited(TABLE, "\t").replace("\t70", "\t\t70"), "repeated tabs"),
    "a title": ("Survey\n\n" + CLEAN, "'Survey'"),
    "a padded title": ("Survey,,\n,,\n" + CLEAN, "'Survey'"),
    "a title as wide as the table": ("Survey, north, second round\n" + CLEAN, "'Survey north"),
    "facts above": ("Survey\nYear,2020\nPlace,Oslo\n\n" + CLEAN, "3 lines"),
    "Excel's hint": ("sep=;\n" + as_delimited(TABLE, ";"), "sep="),
    "a header in a comment": ("# " + CLEAN, ""),
    "a header in the last comment": ("% 4\n% 9,1,1\n% " + CLEAN, "2 lines"),
    "comments": (f"# made in May\n{HEADER}\n# first\n{BODY}", "comment"),
    "units": (f"{HEADER}\n,cm,pieces\n{BODY}", "'cm pieces'"),
    "a ruled table": (
        "".join(f"|{line}|\n" for line in f"{HEADER}\n-,-,-\n{BODY}".replace(",", "|").splitlines()),
        "row 2",
    ),
    "empty rows": (f"\n{HEADER}\n\n{BODY.replace('d,', chr(10) + ' , ,' + chr(10) + 'd,')},,\n\n", "5 rows"),
    "empty columns": ("".join(f",{line.replace(',', ',,', 1)},,\n" for line in CLEAN.splitlines()), "4 columns"),
    "a trailing comma on the data": (f"{HEADER}\n{BODY.replace(chr(10), ',' + chr(10))}", ""),
    "a trailing comma on the header": (f"{HEADER},\n{BODY}", ""),
    "the header again": (CLEAN.replace("d,,", f"{HEADER}\nd,,"), "repeat the header"),
    "a total": (CLEAN + "Total,18.75,80\n", "'Total 18.75 80'"),
    "a total and a mean": (CLEAN + "Total,18.75,80\nMean,6.25,20\n", "'Total 18.75 80'"),
    "a mean, set off": (CLEAN + "\nAverage,6.25,20\n", "'Average 6.25 20'"),
    "two rows of units": (f"{HEADER}\n,cm,pieces\n,Avg,Sum\n{BODY}", "'Avg Sum'"),
    "signs for units": (f"{HEADER}\n,$,-\n{BODY}", "'$ -'"),
    "many comments above": ("# key, value\n" * 150 + CLEAN, "150 lines"),
    "Markdown": (
        f"| name | size | n |\n|:--|--:|---|\n| {BODY.replace(',', ' | ').replace(chr(10), ' |' + chr(10) + '| ')}",
        "row 2",
    ),
    "a Markdown fence": (f"```csv\n{CLEAN}```\n", "'```csv'"),
    "psql": (f" name | size | n\n------+------+---\n{BODY.replace(',', ' | ')}(4 rows)\n\n", "'(4 rows)'"),
    "MySQL": (
        "+--+--+--+\n".join(
            ["", "|name|size|n|\n", "".join(f"|{r}|\n" for r in BODY.replace(",", "|").splitlines()), ""]
        )
        + "4 rows in set (0.00 sec)\n",
        "'4 rows in set",
    ),
    "a rule above footnotes": (CLEAN + "__________\nSource: the office\nProvisional\n", "'Source: the office'"),
    "a padded rule": (CLEAN + "__________,,\nSource: the office,,\n", "'__________'"),
    "blank units": (f"{HEADER}\n ,cm, \n{BODY}", "'cm'"),
    "a remark below": (CLEAN + "(4 rows)\n", "'(4 rows)'"),
    "a padded remark below": (CLEAN + ",,\nSource: the shop, 2020,\n", "'Source: the shop"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_reads_as_the_clean_file_and_says_what_it_skipped(layout):
    content, note = LAYOUTS[layout]
    found = Read(content)
    assert found.columns == TABLE
    assert note in found.notes


def test_a_clean_file_needs_no_notes():
    assert Read(CLEAN).notes == ""


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        (BODY, ["column_1", "column_2", "column_3"], ["Zoë", 1.5, 4]),
        ("?,1\n2,3\n4,5", ["column_1", "column_2"], [None, 1]),
        ("1,2,3\n4,5,6\n7,8,9", ["column_1", "column_2", "column_3"], [1, 2, 3]),
        ("1,5;2,5\n3,5;4,5", ["column_1", "column_2"], [1.5, 2.5]),
        ("1,5 2,5\n3,5 4,5", ["column_1", "column_2"], [1.5, 2.5]),
        ("p,x\ne,x\np,y\ne,y", ["column_1", "column_2"], ["p", "x"]),
        ("a,b\nx,y\nx,z\nw,y", ["a", "b"], ["x", "y"]),
        ("0,1\n1.5,2\n2.5,3", ["0", "1"], [1.5, 2]),
        ("country,2015,2020\nfr,1.5,2\nde,2,3", ["country", "2015", "2020"], ["fr", 1.5, 2]),
        ("gene,1,2,3,4\na,1.5,2,0,1\nb,2,3,1,1", ["gene", "1", "2", "3", "4"], ["a", 1.5, 2, 0, 1]),
        ("1,2,3\n5,1,4\n2,2,3", ["column_1", "column_2", "column_3"], [1, 2, 3]),
        (",a\n0,1.5\n1,2.5", ["column_1", "a"], [0, 1.5]),
        ('"a" "b"\n"r1" 1.5 2\n"r2" 2.5 3', ["column_1", "a", "b"], ["r1", 1.5, 2]),
        ('"t","h"\n"1",23.1,27.2\n"2",23.2,27.3', ["column_1", "t", "h"], [1, 23.1, 27.2]),
        ("t;h\n1;23,1;27,2\n2;23,2;27,3", ["column_1", "t", "h"], [1, 23.1, 27.2]),
        (
            "id,Age group,Rank these,,\n,Response,Bus,Train,Bike\n1,young,1,2,3\n2,old,3,1,2",
            ["id", "Age group", "Rank these Bus", "Rank these Train", "Rank these Bike"],
            [1, "young", 1, 2, 3],
        ),
        (
            "year,tmax, ,tmin, \n,degC,,degC,\n2018,9.5,,1.5,\n2019,8.5,,2.5,",
            ["year", "tmax", "tmin"],
            [2018, 9.5, 1.5],
        ),
        (
            ",Sales,,Costs,\nid,Q1,Q2,Q1,Q2\n1,2,3,4,5\n2,3,3,1,1",
            ["id", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"],
            [1, 2, 3, 4, 5],
        ),
        ("Readings of the north station\nt  h\n1.5 2\n2.5 3", ["t", "h"], [1.5, 2]),
        ("Readings taken daily.\nt h p\n1.5 2 3\n2.5 3 1", ["t", "h", "p"], [1.5, 2, 3]),
        ("Readings of the north station\n1.5 2\n2.5 7\n3.5 1", ["column_1", "column_2"], [1.5, 2]),
        ("# a b\n1e+00 2.5e+00\n3e+00 4.5e+00", ["a", "b"], [1, 2.5]),
        ("#,% fat\n1,3\n2,4", ["#", "% fat"], [1, 3]),
        ("a,a,,a_2\n1,2,3,4\n5,6,7,9", ["a", "a_3", "column_3", "a_2"], [1, 2, 3, 4]),
        ('名前,Вес,"two\nlines"\n1,2,3\n4,5,7', ["名前", "Вес", "two lines"], [1, 2, 3]),
        ("Weight (kg, net);Size\n1;2\n3;4", ["Weight (kg, net)", "Size"], [1, 2]),
        ("city\nNew York\nLos Angeles", ["city"], ["New York"]),
        ("x\n1\n2", ["x"], [1]),
        ("Device,X200\nGain,5\nnm,abs\n400,0.5\n402,0.7\n404,0.2", ["nm", "abs"], [400, 0.5]),
        ("Device,X200\nBy,Ann\n\nnm,abs\n400,0.5\n402,0.7\n404,0.2", ["nm", "abs"], [400, 0.5]),
        ("Time (s)  Force (N)\n  0.5  1.5\n  1.0  2.5", ["Time (s)", "Force (N)"], [0.5, 1.5]),
        ("a\tb\nr1\t1.5\t\nr2\t2.5\tx\nr3\t3\tx", ["column_1", "a", "b"], ["r1", 1.5, None]),
        (
            "land,2019,2020,2021\nfr,2000,1900,7\nde,5,2100,2050",
            ["land", "2019", "2020", "2021"],
            ["fr", 2000, 1900, 7],
        ),
        ("well,0.5,24\nA1,1,2\nA2,9,3\nA3,4,4", ["well", "0.5", "24"], ["A1", 1, 2]),
        ("land,2020-01-01,2020-02-01\nfr,1,2\nde,9,3\nit,4,4", ["land", "2020-01-01", "2020-02-01"], ["fr", 1, 2]),
        ("fr,0.5,24\nde,1,2\nit,9,3\nes,4,4", ["column_1", "column_2", "column_3"], ["fr", 0.5, 24]),
        ('n,part\n1,5" pipe\n2,nut', ["n", "part"], [1, '5" pipe']),
        ('n,part\r\n1,"a\r\nb"\r\n2,c\r\n', ["n", "part"], [1, "a\nb"]),
        ("n,later\n1,\n2,", ["n", "later"], [1, None]),
    ],
)
def test_the_header_and_the_first_row(content, names, first):
    found = Read(content).columns
    assert (list(found), rows_of(found)[0]) == (names, first)


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        ("", ["empty"]),
        (" \n\n", ["empty"]),
        ("a,b\n", ["no rows", "header=0"]),
        ("Sample Number,Delta 15 N,Delta 13 C\n", ["no rows"]),
        ("a,b\n1,2\n3\n4,5", ["Row 3", "1 cell", "'b'"]),
        ("a,b\n1,2\n4,5\n3", ["Row 4", "'b'"]),
        ("a,b\n1,2\nsome words\n4,5\n6,7", ["Row 3", "'some words'"]),
        ("a,b\n1,2\n3,4,5\n6,7", ["Row 3", "3 cells", "quotes", "delimiter="]),
        ("a,b\nx,1,5\ny,2,5", ["Row 2", "3 cells"]),
        ('a,b\n1,"x\n2,y\n', ["row 2", "never closed"]),
        ("1.5,n.d.,oak\n2.5,3,elm\n3.5,4,oak\n1.5,5,elm", ["row 1", "missing=n.d."]),
        ("a\tb\n1\t1.230\n2\t950\n3\t12.345", ["row 2", "'1.230'", "decimal="]),
        ("a;b\n1;2\n3;#NV\n5;6", ["missing=%23NV"]),
        ("x\n1,5\n2,5", ["Row 2", "'x'", "delimiter=semicolon"]),
        ("a,b\nä,1\n".encode() + b"x,2\n" * 50_000 + b"\xe4,3\n", ["encoding="]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_unclear_is_refused_with_its_place(content, causes):
    detail = refusal(content)
    assert [cause for cause in causes if cause not in detail] == []


@pytest.mark.parametrize(("last", "rows"), [(";1.021,5;28", 7), ("Summe;1.021,5;28", 7), ("h;1.021,5;29", 8)])
def test_a_last_row_that_sums_the_others_is_a_total_whatever_its_label(last, rows):
    body = "".join(f"r{n};{size};{n}\n" for n, size in enumerate(["1.000,5", 1, 2, 3, 4, 5, 6], 1))
    assert Read(f"name;size;n\n{body}{last}").table.num_rows == rows


@pytest.mark.parametrize(("last", "rows"), [("Total,4", 4), ("Total,15", 3), ("\nTotal,4", 3), ("Mean,5", 4)])
def test_a_labelled_last_row_goes_only_if_it_adds_up_or_is_set_apart(last, rows):
    assert Read(f"name,revenue\nBP,5\nEni,3\nShell,7\n{last}").table.num_rows == rows


@pytest.mark.parametrize("rows", [80, 400])
def test_the_sum_of_one_column_is_a_total_in_any_language(rows, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", 2000)
    monkeypatch.setattr(source, "PIECE_BYTES_PER_COLUMN", 1)
    content = "Name;Betrag;n;Ort\n" + "".join(f"k{n};50,25;{n};Ulm\n" for n in range(rows))
    total = f"{50.25 * rows:_.2f}".replace(".", ",").replace("_", ".")
    found = Read(f"{content}Gesamt;{total};;\n")
    assert (found.table.num_rows, "'Gesamt" in found.notes) == (rows, True)
    assert Read(f"{content}Gesamt;{total};;\n", footer=0).table.num_rows == rows + 1
    assert Read(f"{content}Gesamt;1{total};;\n").table.num_rows == rows + 1


def test_footer_drops_rows_of_any_width():
    assert Read(CLEAN + "x\n\n1,2,3,4,5\n", footer=2).columns == TABLE
    assert "Row 6" in refusal(CLEAN + "x\n\n1,2,3,4,5\n", footer=1)
    assert "no rows" in refusal(CLEAN, footer=4)


def test_overrides_settle_the_layout():
    assert Read("key: a value\n" * 150 + CLEAN, header=151).columns == TABLE
    assert Read("x\n1,5\n2,5", delimiter="semicolon").columns == {"x": [1.5, 2.5]}
    assert Read("a:b\n1:2", delimiter=":").columns == {"a": [1], "b": [2]}
    assert Read("5,3\n1,2", header=True).columns == {"5": [1], "3": [2]}
    assert Read("a,b\nc,d", header=False).columns == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert Read("a,b\n\nc,d\n1,2", header=3).columns == {"c": [1], "d": [2]}
    assert Read("Вес,b\n1,2".encode("cp1251"), encoding="cp1251").columns == {"Вес": [1], "b": [2]}
    assert "header=9" in refusal(CLEAN, header=9)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late_in_a_long_file(encoding):
    found = Read(("n,city\n" + "1,Oslo\n" * 30_000 + "2,Köln\n" * 30_000).encode(encoding))
    assert found.columns["city"][29_999:30_001] == ["Oslo", "Köln"]


@pytest.mark.parametrize("name", ["a", "ab", "abc"])
def test_utf8_is_not_mistaken_wherever_its_sample_ends(name):
    assert set(Read(f"n,{name}\r" + "1,東京都千代田区\r" * 5000).columns[name]) == {"東京都千代田区"}


@pytest.mark.parametrize("size", range(90, 130, 3))
def test_blocks_end_outside_quotes_even_after_a_stray_one(size, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", size)
    monkeypatch.setattr(source, "PIECE_BYTES_PER_COLUMN", 1)
    found = Read("n,text\n" + '1,5" pipe\n2,"a\n3,b\n""c"""\n4,""\n5,"d,"\n' * 8)
    assert found.columns["text"] == ['5" pipe', 'a\n3,b\n"c"', None, "d,"] * 8
