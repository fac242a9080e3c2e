import json
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import bookcast as bc
from bookcast.models import catalogue


def test_onnx_equals_pytorch_for_any_number_of_orders_and_times(each, days):
    model, file = each
    session, samples = onnxruntime.InferenceSession(file), model.samples(days[2:], "test")
    for count, times in (1, [1.0]), (40, [0, 1e-4, 0.5, 10, 60]):
        now, past = model.tensors(samples.inputs_of(samples.choose(40)[-count:]))
        feeds = {"now": now, "scores": now, "past": past, "times": torch.tensor(times, dtype=torch.float64)}
        (found,) = session.run(None, {each.name: feeds[each.name].numpy() for each in session.get_inputs()})
        with torch.no_grad():
            expected = model.network(now, past, *[feeds["times"]] * (model.job == "fills"))
        np.testing.assert_allclose(found, expected.numpy(), rtol=0, atol=1e-5, strict=True)


def test_the_file_names_its_columns_and_no_local_path(fitted):
    model, file = fitted("conv-transformer")
    proto = onnx.load(file)
    description = json.loads({entry.key: entry.value for entry in proto.metadata_props}["bookcast"])
    assert [each.name for each in proto.graph.input] == ["now", "past", "times"]
    assert description["columns"]["past"] == model.recipe.inputs.past_names
    assert b".py" not in file.read_bytes()
    assert list(file.parent.iterdir()) == [file]


@pytest.fixture
def run(fitted, tmp_path):
    """A run that selected a model for each of two symbols."""
    for case in ("naive", "logistic"):
        fitted(case).model.save(tmp_path / "run/models" / case)
    (tmp_path / "run/models/selected.json").write_text(json.dumps({"naive": "A", "logistic": "B"}))
    return tmp_path / "run"


def test_the_command_needs_to_be_told_which_model_and_prints_one_line(run, cli, tmp_path):
    out = tmp_path / "b.onnx"
    refused = cli("export", run, "--out", out)
    assert refused.returncode == 1 and "--symbol" in refused.stderr and not out.exists()
    done = cli("export", run, "--symbol", "B", "--out", out)
    assert (done.stdout, done.stderr) == (f"logistic, for moves at a horizon of 2: {out}\n", "")
    assert bc.Live(out, tick=0.01).status == "empty side"


def test_no_input_is_overwritten(run, cli, tmp_path):
    weights = run / "models/naive/weights.safetensors"
    before, link = weights.read_bytes(), tmp_path / "link.onnx"
    link.symlink_to(weights)
    for out, cause in (weights, "ends in .onnx"), (link, "part of the input"):
        assert cause in cli("export", run, "--symbol", "A", "--out", out).stderr
    assert weights.read_bytes() == before


def test_a_missing_extra_gives_the_command_that_installs_it(fitted, monkeypatch, tmp_path):
    model, file = fitted("naive")
    for module in ("onnxscript", "onnxruntime"):
        monkeypatch.setitem(sys.modules, module, None)
    for action in (lambda: model.export(tmp_path / "a.onnx"), lambda: bc.Live(file, tick=0.01)):
        with pytest.raises(bc.BookcastError, match=r"pip install '\.\[live\]'"):
            action()


def test_a_network_that_cannot_be_traced_leaves_no_file(days, monkeypatch, tmp_path, capfd):
    class Branching(torch.nn.Flatten):
        def forward(self, x):
            return super().forward(x if x.sum() > 0 else -x)

    monkeypatch.setitem(catalogue.CATALOGUE, "branching", catalogue.Entry(lambda *_: Branching()))
    model = bc.MoveModel("branching", horizon=2, steps=1).fit(days[:1], days[1:2])
    capfd.readouterr()
    with pytest.raises(bc.BookcastError, match="branching cannot be exported"):
        model.export(tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("case", "old", "new", "cause"),
    [
        ("mlp", b'"format": 1', b'"format": 9', "its format is 9"),
        ("mlp", b'"spread"', b'"sprout"', "other features"),
        ("mlp", b"bookcast", b"anything", "not one of bookcast's"),
        ("mlp", b"now", b"", "damaged"),
        ("trees", b"num_leaves=", b"num_loaves=", "has changed"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(fitted, tmp_path, case, old, new, cause):
    file = shutil.copy(fitted(case).file, tmp_path / "copy.onnx")
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(bc.BookcastError, match=cause):
        bc.Live(file, tick=0.01)


def test_a_file_with_one_damaged_weight_is_refused(fitted, tmp_path):
    file = fitted("mlp").file
    weights = max((each.raw_data for each in onnx.load(file).graph.initializer), key=len)
    (tmp_path / "copy.onnx").write_bytes(file.read_bytes().replace(weights, b"\0\0\0\0" + weights[4:]))
    with pytest.raises(bc.BookcastError, match="has changed since it was exported"):
        bc.Live(tmp_path / "copy.onnx", tick=0.01)


def test_a_tick_that_the_model_never_saw_is_refused(fitted):
    with pytest.raises(bc.BookcastError, match=r"fitted on a tick of 0\.01, not 100;"):
        bc.Live(fitted("mlp").file, tick=100)
