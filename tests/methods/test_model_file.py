from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import skops.io

from topowatch_core.methods.switch_model import FORMAT, ModelError, dump_model, load_model

VERSION_1 = (Path(__file__).parent / "samples" / "switch-model-v1.skops").read_bytes()
"""Written with scikit-learn 1.9 and skops 0.16. Never write it again: it stands for users' old files."""


def test_a_version_1_model_opens_whole_and_predicts():
    (bar,) = load_model(VERSION_1)
    assert (bar.switches, bar.learner, bar.examples.shape) == (("tie",), "random-forest", (40, 2))
    assert bar.layout.channels == (("left", 0), ("right", 0), ("right", 1))
    steps = np.array([[0.004, 0.004, 0.001], [0.004, -0.002, 0.001]])
    assert bar.classifier.predict(bar.layout.read(steps, bar.layout.channels)).tolist() == [[1], [0]]


def test_a_saved_model_needs_no_trusted_type_and_gives_the_same_probabilities():
    (bar,) = load_model(VERSION_1)
    content = dump_model([bar])
    assert skops.io.get_untrusted_types(data=content) == []
    np.testing.assert_array_equal(
        load_model(content)[0].classifier.predict_proba(bar.examples),
        bar.classifier.predict_proba(bar.examples),
    )


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(ModelError, match=r"format version 2.*upgrade"):
        load_model(skops.io.dumps({"format": FORMAT, "version": 2}))


class Stranger:
    opened = False

    def __setstate__(self, state):
        Stranger.opened = True


def test_a_file_with_another_type_in_it_is_refused_without_running_it():
    stranger = Stranger()
    stranger.name = "x"
    with pytest.raises(ModelError):
        load_model(skops.io.dumps({"format": FORMAT, "version": 1, "bars": [], "extra": stranger}))
    assert not Stranger.opened


def mismatched() -> bytes:
    bar = asdict(load_model(VERSION_1)[0]) | {"examples": np.zeros((40, 9))}
    return skops.io.dumps({"format": FORMAT, "version": 1, "bars": [bar]})


@pytest.mark.parametrize(
    "content",
    [b"", b"switch_id,state", VERSION_1[:-200], skops.io.dumps({"format": "other"}), mismatched()],
    ids=["empty", "text", "cut short", "another format", "parts that do not fit"],
)
def test_other_bytes_are_refused(content):
    with pytest.raises(ModelError, match="not a model"):
        load_model(content)
