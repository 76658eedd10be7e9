"""The manual and the examples, followed as printed."""

import ast
import re
import subprocess
import sys

import pytest
import typer

from flowbid.cli import main
from flowbid.scenario import loader
from tests import manual
from tests.harness import ROOT

FOLLOWED = "README.md", "docs/tutorial.md", "docs/api.md"
SETTING_UP = "scripts/demo", "scripts/test", "."  # which brought us here
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


def name(path):
    return str(path.relative_to(ROOT))


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).strip().replace(" ", "-")


def follow(flowbid, steps):
    (flowbid.folder / "examples").symlink_to(ROOT / "examples")
    assert steps
    for step in steps:
        if isinstance(step, manual.Code) and step.file:
            flowbid.write(step.file, step.text)
        elif isinstance(step, manual.Code):
            python(flowbid, flowbid.write("script.py", step.text))
        elif step.words[0] == "python":
            python(flowbid, *step.words[1:])
        elif step.words[0] not in SETTING_UP:
            assert step.words[0] == "flowbid"
            typed = "".join(f"{line}\n" for line in step.typed)
            out = flowbid(*step.words[1:], typed=typed).ok().out
            assert not re.search(r"Unknown command|usage:|not in network", out), out
            assert out.count("mininet> ") >= len(step.typed), out
            assert manual.missing(step, out) == [], out


def python(flowbid, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=flowbid.folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.mininet
@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_works_as_printed(flowbid, page):
    follow(flowbid, manual.steps(manual.blocks((ROOT / page).read_text())))


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(file, marks=[pytest.mark.mininet] * ("mininet>" in file.read_text()))
        for file in EXAMPLES
    ],
    ids=name,
)
def test_an_example_fits_a_screen_and_runs_by_its_own_command(flowbid, file, request):
    text = file.read_text()
    assert len(text.splitlines()) <= 50
    assert f"({file.name})" in (ROOT / "examples/README.md").read_text()
    _, commands = ast.get_docstring(ast.parse(text)).split("\n\n")
    if "flwr" in text:
        request.getfixturevalue("with_flwr")
    follow(flowbid, manual.steps([("sh", commands)]))


@pytest.mark.parametrize("page", manual.PAGES, ids=name)
def test_a_pages_options_keys_and_scenarios_exist(page, tmp_path):
    """Most pages' commands take minutes, or the reader's own files, so they are only read."""
    blocks, app = manual.blocks(page.read_text()), typer.main.get_command(main.app)
    for step in manual.steps(block for block in blocks if block[0] != "python"):
        program, *words = step.words
        if program == "flowbid" and not words[0].startswith("-"):
            given = app.commands[words[0]].make_context(words[0], words[1:]).params
            if words[0] == "run" and given["scenario"] in loader.BUILT_IN:
                loader.load(given["scenario"], given["overrides"] or ())
        for path in re.findall(r"\b(?:examples|benchmarks|scripts)/[\w.]+", " ".join(step.words)):
            assert (ROOT / path).exists()
    for language, text in blocks:
        if language == "yaml" and not re.search("(?m)^(scenario|vary|seeds):", text):
            (tmp_path / "shown.yaml").write_text(text)
            loader.load(str(tmp_path / "shown.yaml"))


@pytest.mark.parametrize("page", manual.PAGES, ids=name)
def test_a_pages_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", page.read_text()):
        path, _, heading = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (
            heading and heading not in map(anchor, re.findall("(?m)^#+ .*", target.read_text()))
        ):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p for p in map(name, manual.PAGES) if p != "README.md" and f"({p})" not in readme] == []
