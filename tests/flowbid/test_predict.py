import numpy as np
import pandas as pd
import pytest

from flowbid import InputError, load

RNG = np.random.default_rng(0)
QUICK = "--simulate", "--no-report", "market={mechanism: everyone, reject_below_sigma: null}"


def test_images_are_scaled_as_in_the_run_and_classes_have_their_names(flowbid):
    bright = RNG.integers(0, 3, 700)
    images = RNG.integers(0, 100, (700, 4, 5, 3), np.uint8)
    images[np.arange(700), :, :, bright] += 25
    names = np.array(["red", "green", "blue"])[bright]
    file = flowbid.folder / "images.npz"
    np.savez(
        file, x_train=images[:400], y_train=names[:400], x_test=images[400:], y_test=names[400:]
    )
    data = "data={dataset: arrays, path: images.npz, owners: 3, samples: 100, validation: 50}"
    done = flowbid.run(*QUICK, data, "training.rounds=1").ok()
    file.unlink()

    run, test = load(done.folder), images[400:]
    guesses = run.predict(test)
    assert 0.6 < np.mean(guesses == names[400:]) == done.consumer["accuracy"] < 1
    assert (run.predict(test.transpose(0, 3, 1, 2).astype(float)) == guesses).all()
    assert run.predict(test[7]).tolist() == [guesses[7]]
    chances = run.predict_proba(test)
    assert (chances.idxmax(axis=1) == guesses).all()
    assert chances.sum(axis=1).tolist() == pytest.approx([1] * 300)
    with pytest.raises(InputError, match="pixels must be from 0 to 255"):
        run.predict(test / 255)
    with pytest.raises(InputError, match=r"shape \(3, 4, 5\), and these have \(300, 4, 5\)"):
        run.predict(test[..., 0])


def test_a_tables_rows_give_numbers_in_the_targets_units(flowbid):
    table = pd.DataFrame({"size": RNG.uniform(50, 150, 900), "town": RNG.choice(["a", "b"], 900)})
    table["price"] = 1000 * table["size"] + 50_000 * (table.town == "b")
    table.to_csv(flowbid.folder / "flats.csv", index=False)
    data = "data={dataset: {use: table, target: price}, path: flats.csv, owners: 3}"
    done = flowbid.run(*QUICK, data, "training={task: regression, rounds: 4}").ok()
    run = load(done.folder)
    rows = [{"town": "b", "size": 100}, {"town": "a", "size": 80}]
    assert run.predict(rows).tolist() == pytest.approx([150_000, 80_000], rel=0.05)
    assert run.predict(table) == pytest.approx(table.price.to_numpy(), rel=0.25)
    with pytest.raises(InputError, match="town"):
        run.predict(table[["size"]])
    with pytest.raises(InputError, match="no probabilities"):
        run.predict_proba(rows)


def test_a_text_gives_the_token_that_follows(flowbid):
    flowbid.write("cycle.txt", "abc" * 3000)
    data = "data={dataset: {use: text, length: 8}, path: cycle.txt, owners: 2}"
    training = "training={task: language-model, rounds: 2, learning_rate: 1}"
    run = load(flowbid.run(*QUICK, data, training).ok().folder)
    assert run.predict(["abca", "bcab", "abc" * 9]).tolist() == ["b", "c", "a"]
    assert run.predict("cab").tolist() == ["c"]


def test_a_folder_without_the_scaling_takes_it_from_its_data(flowbid):
    done = flowbid.run(*QUICK, "training.rounds=1").ok()
    images = RNG.integers(0, 256, (20, 28, 28), np.uint8)
    before = load(done.folder).predict_proba(images)
    (done.folder / "preparation.json").unlink()
    assert load(done.folder).predict_proba(images.reshape(20, -1)).equals(before)
