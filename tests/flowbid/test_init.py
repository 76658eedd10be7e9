import json
import re

import pytest

from flowbid.cli.init import init
from flowbid.scenario import json_schema, loader
from flowbid.scenario.model import resolve


@pytest.mark.parametrize("name", loader.BUILT_IN)
def test_the_file_is_its_start_and_each_comment_is_a_true_default(tmp_path, name):
    init(file := tmp_path / "mine.yaml", name)
    start = loader.load(name)
    assert loader.load(str(file)) == start
    if not start.population:  # which takes the place of some defaults, and refuses them
        file.write_text(re.sub(r"(?m)^( *)# (\w+: )", r"\1\2", file.read_text("utf-8")), "utf-8")
        assert resolve(loader.load(str(file))) == resolve(start)


def test_a_files_paths_and_labels_survive(flowbid):
    text = "network: {consumers_at: ['no', '007', 'a: b', Zürich]}\nmarket: {strategy: a.py:A}"
    start = flowbid.write("old/start.yaml", text)
    flowbid("init", "new/mine.yaml", "--from", "old/start.yaml").ok()
    assert loader.load(str(flowbid.folder / "new/mine.yaml")) == loader.load(str(start))


def test_the_first_line_leads_an_editor_to_the_schema(flowbid):
    assert "flowbid run scenario.yaml" in flowbid("init").ok().out
    text = (flowbid.folder / "scenario.yaml").read_text("utf-8")
    name = re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    assert json.loads((flowbid.folder / name).read_bytes()) == json_schema.load()
    assert "  ## Passes over its shard" in text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["mine.yaml"], "File exists"),
        (["forward"], "ends in .yaml"),
        (["--from", "smal"], "did you mean small?"),
    ],
)
def test_a_refusal_writes_nothing(flowbid, arguments, said):
    file = flowbid.write("mine.yaml", "mine")
    assert said in flowbid("init", *arguments).error(2)
    assert (list(flowbid.folder.iterdir()), file.read_text()) == ([file], "mine")
