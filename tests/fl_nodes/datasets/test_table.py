"""Tables as data sets: how they are read, encoded and refused."""

import gzip
import io

import msgspec
import numpy as np
import pandas as pd
import pytest

from fl_nodes.datasets.columns import TableEncoder
from fl_nodes.datasets.holdout import held_out
from fl_nodes.settings import DataSettings
from flowbid_core.errors import InputError
from flowbid_core.reading import tables

HEAD = "site,dose,city,smoker,seen,note,score\n"
ROWS = """\
1,1000.5,Köln,true,2024-01-01,first,0
2,,New York,false,2024-01-03,"a, b",10
10,1004.5,Köln,true,2024-01-01,third,20
10,1002.5,New York,false,2024-01-03,,10
"""
CLEAN = HEAD + ROWS
ROOT = 1.5**0.5  # the doses 1000.5, 1002.5 and 1004.5 are this many deviations apart
INPUTS = [[1, 0, -ROOT, -1, 1], [0, 1, 0, 1, -1], [1, 0, ROOT, -1, 1], [0, 1, 0, 1, -1]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def dataset_of(content, test=CLEAN, **parameters):
        for name, own in ("train", content), ("test", test or ""):
            (tmp_path / name).write_bytes(own.encode() if isinstance(own, str) else own)
        spec = {"use": "table", "target": "score", "owner": "site"} | parameters
        spec |= {"test_path": str(tmp_path / "test")} if test else {}
        return DataSettings(dataset=spec, path=tmp_path / "train").resolve().load()

    return dataset_of


def frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["seen"])


SAVED = {
    "clean": lambda: CLEAN,
    "bom and crlf": lambda: CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda: CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "decimal commas": lambda: "sep=;\n" + GERMAN,
    "thousands points": lambda: GERMAN.replace(";100", ";1.00"),
    "thousands commas": lambda: CLEAN.replace("1000.5", '"1,000.5"'),
    "spaces": lambda: CLEAN.replace(",", ", "),
    "title": lambda: "Scores of 2024,,\n\n" + HEAD.upper() + ROWS,
    "empty rows and columns": lambda: (CLEAN + ",,,,,,\n").replace("\n", ",,\n") + " \n\n",
    "markers": lambda: (
        CLEAN.replace("2,,", "2.0,NA,").replace("true", "YES").replace("false", "no")
    ),
    "decomposed": lambda: CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}", 1),
    "index and order": lambda: frame().iloc[:, ::-1].to_csv(),
    "parquet": lambda: frame().astype({"city": "category"}).to_parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_the_same_however_it_is_saved(load, form):
    train = load(SAVED[form]()).train
    np.testing.assert_allclose(train.read(), INPUTS, rtol=1e-6)
    assert (train.labels.tolist(), train.owners.tolist()) == (
        [0, 10, 20, 10],
        ["1", "2", "10", "10"],
    )


def test_the_test_rows_do_not_change_the_scaling(load):
    dataset = load(CLEAN, HEAD + "3,1008.5,Oslo,,2024-01-05,x,0\n")
    np.testing.assert_allclose(dataset.train.read(), INPUTS, rtol=1e-6)
    np.testing.assert_allclose(dataset.test.read(), [[0, 0, 3 * ROOT, 3, 0]], rtol=1e-6)


def test_held_out_rows_do_not_change_the_scaling(load):
    dataset = load("x,score\n" + "".join(f"{n**3},{n}\n" for n in range(20)), None, owner=None)
    assert (len(dataset.train.labels), len(dataset.test.labels)) == (16, 4)
    assert dataset.encoder.columns[0].mean == np.mean(dataset.train.labels**3)


def test_each_client_gives_its_share_of_the_test_set_and_keeps_a_row():
    owners = np.repeat([0, 1, 2, 3], [10, 30, 1, 1])
    assert np.bincount(owners, held_out(42, 0.5, owners)).tolist() == [5, 15, 0, 0]


def test_classes_are_numbered_densely_and_targets_may_be_several(load):
    assert load(CLEAN).encoded("classes").coding.classes == (0, 10, 20)
    assert load(CLEAN, target="smoker").encoded("classes").coding.classes == (False, True)
    assert load(CLEAN, target=["score", "smoker"]).encoded("scaled").classes == 2


def test_rows_without_a_target_are_skipped_on_request(load):
    train = load(CLEAN + "1,5,Oslo,true,2024-01-01,x,\n", skip_incomplete=True).train
    np.testing.assert_allclose(train.read(), INPUTS, rtol=1e-6)


def test_ticks_differ_from_empty_cells(load):
    ticks = "site,paid,score\n1,yes,1\n1,,2\n"
    assert load(ticks, ticks).train.read().tolist() == [[1], [0]]


def test_codes_can_be_categories(load):
    columns = load(CLEAN, owner=None, categories="site").encoder.columns
    assert columns[0].categories == ("10",)


def test_the_encoder_takes_raw_rows_in_any_form(load, tmp_path):
    encoder = msgspec.json.decode(msgspec.json.encode(load(CLEAN).encoder), type=TableEncoder)
    bare = frame()[["dose", "city", "smoker", "seen"]].to_numpy()
    for rows in (
        frame(),
        frame().to_dict("records"),
        frame().to_dict("list"),
        bare,
        tmp_path / "test",
    ):
        np.testing.assert_allclose(encoder.encode(rows), INPUTS, rtol=1e-6)
    one = {"dose": None, "city": "Oslo", "smoker": True, "seen": "2024-01-02"}
    assert encoder.encode(one).tolist() == [[0, 0, 0, 0, 1]]
    with pytest.raises(InputError, match="has no column 'smoker'"):
        encoder.encode(frame().drop(columns="smoker"))


@pytest.mark.parametrize(
    ("content", "parameters", "said"),
    [
        (CLEAN, {"target": "scores"}, "target: .* no column 'scores'; did you mean score"),
        (CLEAN, {"drop": "age"}, "drop: .* no column 'age'"),
        (CLEAN, {"target": "city"}, "the column city must be numbers .* 'Köln'"),
        (CLEAN.replace("1004.5", "high"), {}, "row 4, column dose: expected a number.*'high'"),
        (CLEAN.replace(",100", ",$100"), {}, "row 2, column dose: expected a number"),
        (CLEAN.replace("1004.5", "inf"), {}, "row 4, column dose: expected a number up to"),
        (CLEAN.replace("2024-01-0", "1/1/202"), {}, "column seen: .* a date such as"),
        ('site,x,score\n1,"1,234",1\n1,5,2\n', {}, "row 2, column x: .*'1,234'"),
        (CLEAN.replace(",20\n", ",\n"), {}, "row 4, column score: .*skip_incomplete"),
        (CLEAN.replace(",third", ""), {}, "row 4: expected 7 cells, got 6"),
        (CLEAN.replace("third", '"third'), {}, "row 4: .* quote left open"),
        (CLEAN + "Total,3007.5,,,,,40\n", {}, "row 6, column site: .* summary"),
        (CLEAN.replace("note", "dose"), {}, "two columns are called 'dose'"),
        (CLEAN.encode("cp1252"), {}, "line 2: this is not UTF-8"),
        (b"PK\x03\x04", {}, "is a workbook"),
        (HEAD, {}, "no rows below its header"),
        ("", {}, "is empty"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_mistakes_are_named(load, content, parameters, said):
    with pytest.raises(InputError, match=said):
        load(content, **parameters).encoded("scaled")


def test_a_table_past_the_limit_is_refused(load):
    with pytest.raises(InputError, match="limit of 10,000,000 rows"):
        load(b"score\n" + b"1\n" * (tables.MOST_ROWS + 1))
