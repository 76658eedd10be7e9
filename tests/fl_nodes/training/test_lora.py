"""LoRA on a tiny GPT-2 with a tokenizer of words. examples/fine_tune.py runs a real one."""

import json
import math
import shutil
import sys

import pytest
import torch
import yaml

from fl_nodes import hugging_face
from fl_nodes.datasets.text import Text
from fl_nodes.training.models import MODEL
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError

WORDS = "<s>", "<unk>", "one", "two", "three", "four"
PLAY = "ANNE:\none two three four\n\nBOB:\none two three four\n\n" * 40
SCENARIO = {
    "network": {"topology": "gabriel/5/0"},
    "data": {"dataset": {"use": "text", "length": 8}, "path": "play.txt"},
    "training": {
        "task": "language-model",
        "model": {"use": "lora", "base": "tiny", "rank": 4, "modules": "all-linear"},
        "trainer": "adam",
        "learning_rate": 0.02,
        "batch_size": 4,
        "rounds": 2,
    },
    "market": {"mechanism": "everyone", "reject_below_sigma": None},
}
WRAPPED = """
from torch import nn
from transformers import AutoModelForCausalLM

class Wrapped(nn.Sequential):
    def __init__(self, where):
        super().__init__(AutoModelForCausalLM.from_pretrained(where))
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    import tokenizers
    import transformers

    folder = tmp_path_factory.mktemp("tiny")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    transformers.TokenizersBackend(tokenizer_object=words, bos_token="<s>").save_pretrained(folder)
    sizes = {"vocab_size": 6, "n_positions": 8, "n_embd": 64, "n_layer": 2, "n_head": 2}
    torch.manual_seed(0)
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture
def scenario(tiny, tmp_path):
    """A scenario in a folder that is not the working one, with its text and its model."""
    home = tmp_path / "home"
    shutil.copytree(tiny, home / "tiny")
    (home / "play.txt").write_text(PLAY)
    (home / "lora.yaml").write_text(yaml.safe_dump(SCENARIO))
    return home / "lora.yaml"


def resolved(scenario, *changes):
    return resolve(loader.load(str(scenario), changes)).scenario


def test_text_takes_the_tokenizer_of_the_model_in_the_scenarios_folder(scenario):
    settings = resolved(scenario)
    folder = str(scenario.with_name("tiny"))
    assert settings.data.dataset["tokenizer"] == settings.training.model["base"] == folder
    train = settings.data.load().train
    assert train.inputs[1].tolist() == [0, 2, 3, 4, 5, 2, 3, 4]
    assert train.labels[1].tolist() == [2, 3, 4, 5, 2, 3, 4, 5]


def test_a_users_model_that_holds_a_pretrained_one_gets_its_tokenizer_too(scenario, tiny):
    own = scenario.with_name("wrapped.py")
    own.write_text(WRAPPED)
    wrapped = resolved(scenario, f"training.model={{use: '{own}:Wrapped', where: {tiny}}}")
    assert wrapped.data.dataset["tokenizer"] == str(tiny)
    assert resolved(scenario, "training.model=lstm").data.dataset["tokenizer"] == "characters"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("data.dataset.length=9", "data.dataset.length: .* takes at most 8 tokens"),
        ("training.model.modules=[c_attn, c_porj]", "modules: .*'c_porj'; did you mean c_proj"),
        ("training.model.base=./absent", "training.model.base: ./absent is no folder"),
        ("training.model=lora", "training.model.base: .*required"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(scenario, change, cause):
    with pytest.raises(InputError, match=cause):
        resolved(scenario, change)


def test_a_missing_extra_or_tokenizer_is_named(scenario, monkeypatch):
    for file in scenario.parent.glob("tiny/tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match=r"data\.dataset\.tokenizer: .* no tokenizer's files"):
        resolved(scenario)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"needs peft; .*\.\[lora\]"):
        resolved(scenario)


def test_neither_pickles_nor_a_models_own_code_are_loaded(scenario):
    folder = scenario.with_name("tiny")
    config = json.loads((folder / "config.json").read_text())
    state = hugging_face.language_model(str(folder)).state_dict()
    (folder / "model.safetensors").unlink()
    for name in "pytorch_model.bin", "adapter_model.bin":
        torch.save(state, folder / name)
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    for change, cause in [
        ({}, "model.safetensors"),
        ({"transformers_weights": "adapter_model.bin"}, "pickles"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "code"),
    ]:
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(InputError, match=rf"training\.model\.base: .*{cause}"):
            MODEL.build({"use": "lora", "base": str(folder)}, (8,), 6)
    assert not (folder / "ran").exists()


def perplexity(model, test):
    """By transformers' own loss, which shifts the labels."""
    tokens = torch.cat([torch.tensor(test.inputs[:, :1]), torch.tensor(test.labels)], 1).long()
    with torch.no_grad():
        logits = model(tokens[:, :-1]).logits
    padded = torch.nn.functional.pad(logits, (0, 0, 0, 1))
    return math.exp(model.loss_function(padded, tokens, len(WORDS)))


@pytest.mark.mininet
@pytest.mark.without_sudo
def test_a_model_from_the_cache_is_fine_tuned_alike_on_both_backends(flowbid, scenario, tiny):
    import peft

    cached = flowbid.folder / "hub/models--nobody--tiny"
    shutil.copytree(tiny, cached / "snapshots" / ("0" * 40))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("0" * 40)
    for file in flowbid.folder.rglob("*"):
        file.chmod(0o755)
    real = flowbid.run(
        "training.model.base=nobody/tiny",
        "--no-report",
        scenario=scenario,
        env={"HF_HUB_CACHE": str(cached.parent)},
    ).ok()
    simulated = flowbid.run("--simulate", "--no-report", scenario=scenario).ok()
    assert real.consumer["model_sha256"] == simulated.consumer["model_sha256"]

    # In each of two layers, adapters of rank 4 on matrices of 64 by 192, 64, 256 and 256.
    adapter_bytes = 4 * 2 * 4 * (4 * 64 + 192 + 64 + 256 + 256)
    for link in simulated.rows("links"):
        if link["source"] in ("o1", "o2"):
            assert int(link["predicted_bytes"]) == pytest.approx(adapter_bytes, rel=0.05)

    test = Text(length=8, tokenizer=str(tiny)).load(scenario.with_name("play.txt")).test
    base = hugging_face.language_model(str(tiny))
    before = perplexity(base, test)
    after = perplexity(peft.PeftModel.from_pretrained(base, real.folder / "c1"), test)
    assert after == pytest.approx(real.consumer["metrics"]["perplexity"], rel=1e-4)
    assert after < 0.6 * before
