import unicodedata

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fl_nodes.datasets.text_encoding import TextEncoding
from fl_nodes.datasets.text_owners import texts_by_owner
from fl_nodes.settings import DataSettings
from flowbid_core.errors import InputError

PLAY = """\
A title, which nobody says

ZOË:
Good morning.
Listen: it rains.

First Guard:
Who goes there?

Speak!

Silent:

ZOË:
A friend.
"""
SPEECHES = {
    "ZOË": "Good morning.\nListen: it rains.\n\nA friend.",
    "First Guard": "Who goes there?\n\nSpeak!",
}


def load(path, **parameters):
    return DataSettings(dataset={"use": "text", **parameters}, path=path).load().encoded("tokens")


def saved(tmp_path, content, name="text.txt"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def spelt(dataset, examples, owner=None):
    labels = examples.labels if owner is None else examples.labels[examples.owners == owner]
    return dataset.encoder.text(labels[labels != -100])


def test_each_label_is_the_next_character_and_the_end_is_held_out(tmp_path):
    dataset = load(saved(tmp_path, "abcdefghij"), length=4, test_share=0.4)
    assert dataset.encoder.characters == "\nabcdefghij"
    assert dataset.train.inputs.tolist() == [[0, 1, 2, 3], [4, 5, 0, 0]]
    assert dataset.train.labels.tolist() == [[1, 2, 3, 4], [5, 6, -100, -100]]
    assert dataset.test.inputs.tolist() == [[0, 7, 8, 9]]
    assert dataset.test.labels.tolist() == [[7, 8, 9, 10]]
    assert (dataset.train.owners, dataset.classes) == (None, 11)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(2, 9), st.floats(0.1, 0.9))
def test_every_character_is_a_label_once_and_no_training_window_sees_held_out_text(
    tmp_path_factory, sizes, length, test
):
    folder = tmp_path_factory.mktemp("owners")
    texts = {  # no character comes twice
        f"owner{n}": "".join(chr(0x4E00 + 100 * n + at) for at in range(size))
        for n, size in enumerate([*sizes, 99])
    }
    for name, text in texts.items():
        saved(folder, text, f"{name}.txt")
    dataset = load(folder, length=length, test_share=test)
    train, held_out = dataset.train, dataset.test
    for name, text in texts.items():
        assert spelt(dataset, train, name)
        assert spelt(dataset, train, name) + spelt(dataset, held_out, name) == text
    assert not np.isin(held_out.labels, [train.inputs, train.labels]).any()
    assert held_out.labels.size <= test * (sum(sizes) + 99) + length


@pytest.mark.parametrize(
    "content",
    [
        PLAY,
        PLAY.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAY.replace("\n", "\r"),
        PLAY.replace("\n", "\r\n").encode("utf-16"),
        PLAY.replace("\n", " \t\n") + "\n\n",
        unicodedata.normalize("NFD", PLAY),
    ],
    ids=["clean", "Notepad", "old Mac", "UTF-16", "blanks at the ends", "decomposed"],
)
def test_a_play_gives_the_same_speeches_however_it_is_saved(tmp_path, content):
    assert texts_by_owner(saved(tmp_path, content), None) == SPEECHES


@pytest.mark.parametrize(
    ("text", "anne"),
    [
        ("ANNE.\nOne.\n\nBOB.\nTwo.\n\nANNE.\nThree.", "One.\n\nThree."),
        ("ANNE: One.\nBOB: Two.\n\nANNE: At 10:30.", "One.\n\nAt 10:30."),
        (
            "ANNE: One,\nand\nmore\n\nBOB: Two.\n\nANNE: Three,\nfour",
            "One,\nand\nmore\n\nThree,\nfour",
        ),
    ],
    ids=["a full stop", "a line each", "a paragraph each"],
)
def test_other_layouts_of_speeches(tmp_path, text, anne):
    assert texts_by_owner(saved(tmp_path, text), None) == {"ANNE": anne, "BOB": "Two."}


def test_names_may_be_in_any_script_and_hold_numbers(tmp_path):
    names = "1st Witch", "Speaker 2", "Dr. O'Neil", "राधा", "Ромео"
    text = "".join(f"{name}: Yes.\n" for name in names) + "宝玉\N{FULLWIDTH COLON}Yes."
    assert texts_by_owner(saved(tmp_path, text), None) == dict.fromkeys([*names, "宝玉"], "Yes.")


def test_prose_has_no_owners_and_speakers_may_be_turned_off(tmp_path):
    prose = "He wrote:\nno.\n\nIt rained.\nNote: a lot.\n\nShe said:\nyes.\n\nAnd so\nit ended."
    assert texts_by_owner(saved(tmp_path, prose), None) == {"": prose}
    assert texts_by_owner(saved(tmp_path, PLAY), False) == {"": PLAY.strip()}


def test_a_folders_files_are_its_owners_and_what_a_file_manager_leaves_is_not(tmp_path):
    for name in "anne.txt", "Bob.TXT", ".DS_Store", "._anne.txt", "desktop.ini":
        saved(tmp_path, f"of {name}", name)
    assert texts_by_owner(tmp_path, None) == {"anne": "of anne.txt", "Bob": "of Bob.TXT"}


@pytest.mark.parametrize(
    ("content", "parameters", "cause"),
    [
        ("", {}, "too little text"),
        ("A few words.", {}, "lower data.dataset.length from 80"),
        ("Just prose. " * 99, {"speakers": True}, "data.dataset.speakers: most lines"),
        (b"PK\x03\x04\0\0", {}, "is not plain text"),
        ("one\ndéjà".encode("cp1252"), {}, "line 2: this is not UTF-8"),
        (PLAY, {"length": 1}, "data.dataset.length"),
        (PLAY, {"tokenizer": "./nowhere"}, "data.dataset.tokenizer: ./nowhere is no folder"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_used_is_refused_with_its_cause(tmp_path, content, parameters, cause):
    with pytest.raises(InputError, match=cause):
        load(saved(tmp_path, content), **parameters)


def test_a_file_or_a_folder_over_the_limit_is_refused(tmp_path):
    for name, mib in ("a.txt", 33), ("b.txt", 1):
        with (tmp_path / name).open("wb") as file:
            file.truncate(mib << 20)
    for path in tmp_path / "a.txt", tmp_path:
        with pytest.raises(InputError, match="32 MiB"):
            load(path)


def test_the_encoding_survives_json_and_turns_text_into_tokens_and_back():
    encoding = TextEncoding(length=3, characters="\nabé😀")
    restored = msgspec.json.decode(msgspec.json.encode(encoding), type=TextEncoding)
    assert restored.tokens("b😀\r\ne\u0301").tolist() == [2, 4, 0, 3]
    assert restored.text([2, 4, 0, 3]) == "b😀\né"
    assert restored.prompt("aabab").tolist() == [2, 1, 2]
    with pytest.raises(InputError, match="character 'z'"):
        restored.tokens("az")
