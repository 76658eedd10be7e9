import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding.bidders.history import History, Record
from bidding.forward.log import read_history, read_requests, to_csv
from flowbid_core.errors import InputError

LOG = "utility,price,bid,owner,samples\n0.25,7,9,o1,100\n,,3,o2,250.5\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content):
        path = tmp_path_factory.getbasetemp() / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@st.composite
def records(draw):
    features = {
        "owner": "o" + draw(st.text('1,;"\né', max_size=4)) + "x",
        "size": draw(st.floats(allow_nan=False, allow_infinity=False)),
    }
    bid = draw(st.integers(0, 100))
    outcome = st.just((None, None)) | st.tuples(st.integers(0, bid), st.floats(0, 1))
    return Record(features, bid, *draw(outcome))


@given(st.lists(records(), max_size=6))
def test_an_exported_history_reads_back_exactly(saved, rows):
    history = History.of(rows)
    np.testing.assert_equal(vars(read_history(saved(to_csv(history)))), vars(history))


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.replace(",", ";"),
        LOG.replace(",", "\t"),
        LOG.replace(",", " , "),
        LOG.replace("\n", ",,\n"),
        "\n" + LOG.replace("\n", "\n\n,,,,\n"),
        LOG.replace("utility,price,bid,owner", '"Utility",PRICE,Bid,Owner'),
        LOG.replace(",7,", ",7.0,").strip(),
        LOG.replace("\n", "\r"),
        LOG.replace(",", ";").replace(".", ","),
        "sep=;\n" + LOG.replace(",", ";"),
        '# Exported on 3 May, by "R&D\nAuctions;all;of;them;so;far\n\n' + LOG,
        '"",utility,price,bid,owner,samples\n"1",0.25,7,9,o1,100\n"2",NA,NA,3,o2,250.5\n',
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(saved, text):
    assert to_csv(read_history(saved(text))) == LOG


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("utility,cost\n1,2\n", "row 1: the header has no column price"),
        ("utility,price,Price\n1,2,3\n", "row 1, column 3: price is named twice"),
        ("utility,price\n\n1,2\n1,two\n", "row 4, column price: expected a plain number"),
        ("utility;price\n1,500;2\n", "row 2, column utility: .* got '1,500'"),
        ("utility;price\n0.5;2\n0,5;2\n", "row 3, column utility: .* got '0,5'"),
        ('utility,price\n"0,5",2\n', "row 2, column utility: .* got '0,5'"),
        ("utility;price\n1;2.000\n", "row 2, column price: expected a whole number with no"),
        ("utility,price,owner\n1,2,o1\n1,2,Total\n", "row 3: 'Total' looks like a summary"),
        ('utility,price,owner\n1,2,"o\n1"\n1,x,o2\n', "row 4, column price"),
        pytest.param("utility,price\n" + "1,2\n" * 1234 + "1,x\n", "row 1236,", id="late"),
        ("1,2\n3,4\n", "has no header, but starts with '1,2"),
        pytest.param("utility,price," + "x," * 999, "limit of 1,000 columns", id="wide"),
        ("utility,price\nnan,2\n", "row 2, column utility"),
        ("utility,price,estimate\n1,2,\n", "row 2, column estimate: .* got nothing"),
        ("utility,price\n1,\n", "row 2, column price"),
        ("utility,price\n1,-2\n", "row 2, column price: expected zero or more"),
        ("utility,price\n1,2.5\n", "row 2, column price: expected a whole number"),
        ("utility,price\n1,10001\n", "row 2, column price: expected at most 10000"),
        ("utility,price\n1\n", "row 2, column price: the row ends"),
        ("utility,price\n1,2,3\n", "row 2, column 3: the header has no name"),
        ("utility,price,bid\n1,,3\n", "row 2, column price: expected a price"),
        ("utility,price,bid\n1,4,3\n", "row 2, column price: expected no more than"),
        ("utility,price,size\n1,2,10\n1,2,1O\n1,2,30\n", "row 3, column size"),
        ("utility,price,size\n1,2,$5\n1,2,$6\n", "row 2, column size"),
        ('utility,price,owner\n1,2,"o1\n1,2,o2\n', "row 2: .* quote"),
        (b"utility,price,owner\n1,2,\xe9\n", "line 2: this is not UTF-8"),
    ],
)
def test_a_malformed_log_is_refused_with_its_place(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_history(saved(text))


def test_a_decimal_comma_shows_that_points_part_thousands(saved):
    history = read_history(saved("utility;price;size\n0,5;1.200;1\xa0234,5\n1,250;2.000;7\n"))
    assert (history.utility.tolist(), history.price.tolist()) == ([0.5, 1.25], [1200, 2000])
    assert history.features["size"].tolist() == [1234.5, 7]


def test_requests_need_every_price(saved):
    with pytest.raises(InputError, match="row 3, column price"):
        read_requests(saved(LOG))
    with pytest.raises(InputError, match="no requests"):
        read_requests(saved("utility,price\n"))


def test_a_win_without_its_utility_is_refused(saved):
    with pytest.raises(InputError, match="row 2, column utility: expected a utility"):
        read_history(saved("utility,price,bid\n,5,8\n"))
