"""`spikesieve detect` and `screen`, and the rows of `run`'s report."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from spikesieve.reverberation import recipes, training
from spikesieve.reverberation.storage import load_detector, save_detector
from spikesieve.snn.storage import save_model
from spikesieve.study.detection_events import detection_rows
from sw.reverberation import samples

PIXELS, _ = samples.bars(3, seed=3)


def test_the_image_experiment(cli, tmp_path, monkeypatch):
    data, out = samples.write_idx(tmp_path / "data"), tmp_path / "out"
    words = [
        "detect",
        "--data",
        data,
        "--out",
        out,
        "--examples",
        10,
        "--steps",
        40,
        "--epochs",
        12,
    ]
    result = cli.json(*words)
    assert min(result["auroc"]["trajectory"][name] for name in ("fgsm", "pgd", "cw")) > 0.95
    assert result["auroc"]["paper"]["pgd"] > 0.95
    assert result["counts"] == {"train": 540, "threshold": 60, "test": 60}

    lenet = json.loads((out / "detection.json").read_text())["classifiers"]["lenet"]
    assert list(lenet["sweep"]["pgd"]) == ["0.05", "0.1", "0.15", "0.2", "0.25", "0.3"]
    assert lenet["attacks"]["pgd"]["examples"] >= 10
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 3
    assert page.count("data:image/png") >= 5

    # Only true examples count: right before the attack, and wrong after it.
    model, (images, labels) = (
        load_detector(out / "detector.safetensors").classifier,
        samples.tensors(60, seed=1),
    )
    for path in (out / "cache").glob("pgd-*"):
        made = load_file(path)
        assert (model(made["images"]).argmax(1) != labels[made["sources"]]).all()
        assert (model(images).argmax(1) == labels)[made["sources"]].all()

    monkeypatch.delattr(training, "_optimise")  # a second call must train nothing
    again = cli.json(*words, "--attacks", "cw", "--score", "paper", "--metric", "ssim")
    assert again["auroc"]["paper"] == {"cw": result["auroc"]["pixels_ssim"]["cw"]}
    assert load_detector(out / "detector.safetensors").rule.score == "paper"


def test_cifar_is_attacked_through_both_classifiers_and_says_that_it_is_reduced(
    cli, tmp_path, monkeypatch
):
    tiny = replace(recipes.REDUCED["cifar10"], width=1 / 16, depth=1 / 24)
    monkeypatch.setitem(recipes.REDUCED, "cifar10", tiny)
    data = samples.write_cifar(tmp_path / "data", batch=12)
    options = ["--epochs", 1, "--steps", 1, "--examples", 2, "--attacks", "cw,aware"]
    result = cli.json("detect", "--data", data, "--out", tmp_path, *options)
    assert list(result["classifiers"]) == ["vgg13", "densenet121"]
    assert result["rule"]["passes"] == 10
    assert "smaller than the paper" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert cli.json(
        "screen", tmp_path / "detector-densenet121.safetensors", data / "test_batch.bin"
    )["inputs"][11]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_full_size_runs_on_a_gpu(cli, tmp_path):
    data = samples.write_cifar(tmp_path / "data")
    options = ["--full", "--epochs", 3, "--steps", 2, "--examples", 2]
    result = cli.json("detect", "--data", data, "--out", tmp_path, *options)
    assert (result["device"], result["recipe"]["width"]) == ("cuda", 1)
    assert len(load_detector(tmp_path / "detector.safetensors").scores(np.zeros((3, 32, 32)))) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fpr", 5], "fraction"),
        (["--attacks", "fgsm,jsma"], "'jsma' is no attack"),
        (["--classifier", "vgg13"], "no classifier for mnist"),
        (["--examples", 0], "at least 1"),
        (["--device", "abacus"], "device"),
        (["--radius", 2], "for recordings"),
        ([], "at least 20 training images"),
    ],
)
def test_bad_options_stop_it_before_any_work(cli, tmp_path, options, cause):
    data = samples.write_idx(tmp_path / "data", train=9)
    assert cause in cli("detect", "--data", data, "--out", tmp_path / "out", *options, code=2).err
    assert not (tmp_path / "out").exists()


def test_the_event_experiment(cli, tmp_path):
    data, model = samples.strokes(), tmp_path / "model.safetensors"
    for part, count in (("train", 90), ("validation", 40), ("test", 30)):
        for n, (events, label) in enumerate(getattr(data, part)[:count]):
            (folder := tmp_path / "<b>" / part / str(label)).mkdir(parents=True, exist_ok=True)
            np.save(folder / f"{n}.npy", events)
    save_model(samples.event_detector().victim.model, model)
    options = ["--data", tmp_path / "<b>", "--model", model, "--examples", 3, "--jobs", 1]
    result = cli.json("detect", "--out", tmp_path, *options)
    assert result["auroc"]["trajectory"]["C"] > 0.9
    (guarded,) = result["classifiers"].values()
    assert guarded["attacks"]["aware"]["flagged"]["trajectory"] == 0
    assert "on &lt;b&gt;" in (tmp_path / "report.html").read_text(encoding="utf-8")

    asked = ["screen", tmp_path / "detector.safetensors", tmp_path / "<b>/test"]
    flagged = cli.json(*asked, "--model", model)["flagged"]
    assert flagged / 30 == guarded["clean"]["flagged"]["trajectory"]
    assert "model that it was fitted for" in cli(*asked, code=2).err


def test_rows_for_the_robustness_report():
    data, victim = samples.strokes(), samples.event_detector().victim
    blends = [np.concatenate([data.test[n][0], data.test[n + 1][0]]) for n in range(5)]
    rows = detection_rows(
        victim.model, data, victim.filter, data.test[:2], {"two": blends, "none": []}
    )
    assert [row.count for row in rows] == [5, 2]
    assert (rows[0].auroc, rows[0].detection_rate, rows[1].detection_rate) == (1, 1, 0)
    assert (
        detection_rows(victim.model, replace(data, train=data.train[:0]), None, data.test, {}) == []
    )


@pytest.fixture
def saved(tmp_path):
    save_detector(samples.detector(), tmp_path / "detector")
    return tmp_path / "detector"


def test_an_image_scores_the_same_however_it_is_saved(cli, tmp_path, saved):
    (folder := tmp_path / "pictures").mkdir()
    picture, turned = Image.fromarray(PIXELS[0]), Image.Exif()
    for mode in ("L", "P", "LA", "RGB", "RGBA"):
        picture.convert(mode).save(folder / f"{mode}.PNG")
    Image.fromarray(PIXELS[0].astype(np.uint16) * 257).save(folder / "deep.png")
    turned[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.png", exif=turned)
    np.save(folder / "floats.npy", PIXELS[0] / 255)
    for stray in ("notes.txt", "._L.png"):
        (folder / stray).write_text("no picture")
    (tmp_path / "idx3-ubyte").write_bytes(samples.idx_bytes(PIXELS[:1]))
    found = cli.json("screen", saved, folder, tmp_path / "idx3-ubyte")["inputs"]
    expected = samples.detector().scores(PIXELS[0]).item()
    assert [verdict["score"] for verdict in found] == pytest.approx([expected] * 9, rel=1e-3)


def test_each_image_of_an_array_gets_a_verdict(cli, tmp_path, saved):
    np.save(tmp_path / "two.npy", [PIXELS[0], PIXELS[0] + 40 * np.eye(12, dtype=np.uint8)[::-1]])
    clean, forged, total = cli(
        "screen", saved, tmp_path / "two.npy", "--fpr", 0.01
    ).out.splitlines()
    assert (clean.split()[0], forged.split()[0]) == ("clean", "ADVERSARIAL")
    assert forged.endswith("two.npy[1]")
    assert total.startswith("1 of 2")


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (Image.new("L", (20, 12)), "it is 20×12"),
        (Image.new("RGB", (12, 12), "red"), "in colour"),
        (Image.new("LA", (12, 12)), "transparent"),
    ],
)
def test_a_picture_that_would_need_changing_is_refused(cli, tmp_path, saved, picture, cause):
    picture.save(tmp_path / "a.png")
    assert cause in cli("screen", saved, tmp_path / "a.png", code=2).err


@pytest.mark.parametrize("name", ["a.png", "a.npy", "a.bin", "a.txt"])
def test_a_damaged_file_is_named(cli, tmp_path, saved, name):
    (tmp_path / name).write_bytes(b"not this")
    assert name in cli("screen", saved, tmp_path / name, code=2).err
