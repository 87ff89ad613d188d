"""The first paper's comparison, on simulated echoes: its network against those that lack a part of it."""

from functools import partial
from typing import Any

import numpy as np
import scipy

from ..calibration.scoring import confusion
from ..lab import Result, Run
from ..physics.units import Array
from .radar import accuracy, simulate_set
from .radar_recipe import Effort, Recipe, least_samples

_MOST_EMBEDDED = 300


def compare(run: Run, recipe: Recipe, effort: Effort) -> Result:
    """Train the network, and each of its rivals, on the same echoes."""
    echoes, _ = simulate_set(run, recipe, effort.echoes)
    labels, layers, full = echoes.labels[echoes.validation], recipe.layers, echoes.values
    slow = _down_sampled(full, 2**layers)
    rivals = {
        "extractor": (full, layers),
        "no_extractor": (full, 0),
        "one_channel": (full[:, :1], layers),
        "down_sampled": (np.pad(slow, [(0, 0), (0, 0), (0, max(least_samples(layers) - slow.shape[2], 0))]), layers),
        "down_sampled_no_extractor": (slow, 0),
        # Ours: four feature maps need as many samples in all as two antenna pairs at twice their rate.
        "same_data_no_extractor": (_down_sampled(full, 2 ** (layers - 1)), 0),
        # Ours: what a plain filter after a detector would do, with nothing learnt.
        "averaged_no_extractor": (
            _down_sampled(scipy.ndimage.uniform_filter1d(full, 2**layers, mode="constant"), 2**layers),
            0,
        ),
    }

    def train(inputs: Array, depth: int) -> dict[str, Any]:
        network = recipe.network(run.rng, inputs.shape[1:], depth)
        held_out = inputs[echoes.validation], labels
        network.pretrain((inputs[echoes.train], echoes.labels[echoes.train]), held_out, effort.epochs, run.advance)
        digitised = network.stack().digital(inputs[:1])[-1] if depth else inputs[0]
        return {"scores": network.echo_scores(held_out[0]), "digitised": digitised.size}

    run.stage("Comparing", len(rivals) * (effort.epochs + 1))
    trained = [run.step("training", partial(train, *rival), rival=name) for name, rival in rivals.items()]
    scores = np.array([each["scores"] for each in trained])
    counts = np.array([confusion(labels, each.argmax(axis=1), len(recipe.targets)) for each in scores])
    return Result(
        {f"accuracy_{name}": accuracy(each, labels) for name, each in zip(rivals, scores, strict=True)}
        | {"validation_echoes": labels.size},
        {
            "rival": (("rival",), np.array(list(rivals))),
            "digitised_samples": (("rival",), np.array([each["digitised"] for each in trained])),
            "confusion": (("rival", "target", "predicted"), counts),
            "scores": (("rival", "input", "predicted"), scores[:, :_MOST_EMBEDDED]),
            "label": (("input",), labels[:_MOST_EMBEDDED]),
        },
    )


def _down_sampled(echoes: Array, factor: int) -> Array:
    """As a slower ADC would take them, with one sample on the turntable's centre."""
    return echoes[..., echoes.shape[-1] // 2 % factor :: factor]
