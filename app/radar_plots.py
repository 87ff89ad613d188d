"""The figures of the radar study."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.text import Text

from ..lab import StoredRun
from ..physics.units import Array
from .plot_parts import Plots, confusion, feature_maps, grid

_WHEN = ("before", "after")
_MOST_EMBEDDED, _MARKERS = 300, "osv^DP"
_RIVALS = {
    "extractor": "Extractor",
    "no_extractor": "No extractor",
    "one_channel": "One channel",
    "down_sampled": "Down-sampled",
    "down_sampled_no_extractor": "Down-sampled,\nno extractor",
    "same_data_no_extractor": "Same data rate,\nno extractor",
    "averaged_no_extractor": "Averaged,\nno extractor",
}


def _echoes(run: StoredRun) -> Plots:
    data, names = run.arrays, run.arrays["target"]
    figure, axes = grid(len(names), 3, 1.9 * len(names) + 0.6, sharex="col", sharey="col", width_ratios=(1, 2, 2))
    reach_m, power_db = 1.15 * np.abs(data["outline_m"]).max(), 10 * np.log10(np.maximum(data["echo"], 1e-3))
    for label, (outline, *pairs) in enumerate(axes):
        outline.plot(*data["outline_m"][data["point_label"] == label].T, f"C{label % 10}")
        outline.set(title=names[label], xlim=(-reach_m, reach_m), ylim=(-reach_m, reach_m), aspect=1, ylabel="y (m)")
        rows = np.flatnonzero(data["label"] == label)
        rows = rows[np.unique(data["angle_deg"][rows], return_index=True)[1]]
        for pair, axis in enumerate(pairs):
            echoes_db = power_db[rows, pair].T
            image = axis.pcolormesh(data["angle_deg"][rows], data["time_ns"], echoes_db, vmin=-30, vmax=10)
            axis.set(ylabel="Delay (ns)", xlim=(0, 360), xticks=range(0, 361, 90))
            axis.set_title("" if label else f"Antenna pair {pair}")
    for axis, text in zip(axes[-1], ("x (m)", "Angle (°)", "Angle (°)"), strict=True):
        axis.set_xlabel(text)
    figure.colorbar(image, ax=axes[:, 2], label="Power over the reflector's (dB)", aspect=12 * len(names))
    yield "Each target, and its simulated echoes against the angle of the turntable.", figure


def _curve(axis: Any, curve: Array, title: str, rows: str) -> None:
    for values, label in zip(100 * curve.T, (f"training {rows}", f"validation {rows}"), strict=True):
        axis.plot(np.arange(1, len(curve) + 1), values, ".-" if len(curve) < 50 else "-", label=label)
    lowest = min(100 * curve.min(), 99)
    margin = 0.05 * (100 - lowest)
    axis.set(title=title, xlabel="Epoch", ylabel="Accuracy (%)", ylim=(lowest - margin, 100 + margin))
    axis.locator_params("x", integer=True, min_n_ticks=1)
    axis.legend(frameon=False, loc="lower right")


def _pretraining(run: StoredRun) -> Plots:
    if "pretraining_curve" not in run.arrays:
        return
    kernels = [np.array(layer["weight"]) for layer in run.facts["model"]["layers"]]
    figure, axes = grid(1, 1 + len(kernels), 3.4, width_ratios=(4, *[1] * len(kernels)))
    _curve(axes[0, 0], run.arrays["pretraining_curve"], "Pretraining", "echoes")
    for index, (axis, weight) in enumerate(zip(axes[0, 1:], kernels, strict=True)):
        outputs, inputs, taps = weight.shape
        image = axis.imshow(weight.reshape(-1, taps) / np.abs(weight).max(), "RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axis.hlines(np.arange(1, outputs) * inputs - 0.5, -0.5, taps - 0.5, "k", linewidth=1)
        axis.set_yticks(np.arange(outputs) * inputs + (inputs - 1) / 2, range(outputs))
        axis.set(title=f"Layer {index}", xlabel="Tap", ylabel="Output channel", xticks=range(taps))
    figure.colorbar(image, ax=axes[0, -1], label="Weight over the largest")
    yield "Pretraining on simulated echoes, and its kernels, with a row for each input of each output.", figure


def _retraining(run: StoredRun) -> Plots:
    if "transfer_curve" in run.arrays:
        figure, axes = grid(1, 1, 2.8)
        _curve(axes[0, 0], run.arrays["transfer_curve"], "Transfer learning", "scenes")
        yield "Retraining the classifier on the acquired feature maps.", figure


def _is_wide(names: Array) -> bool:
    return len(names) > 5 or max(map(len, names)) > 3


def _matrix_height(names: Array) -> float:
    return float(2.6 + 0.2 * len(names) + 0.05 * max(map(len, names)))


def _matrix(axis: Any, counts: Array, names: Array, title: str) -> None:
    confusion(axis, counts, names, title)
    if _is_wide(names) and max(map(len, names)) > 1:
        axis.tick_params("x", labelrotation=90)


def _confusions(run: StoredRun) -> Plots:
    data, summary = run.arrays, run.summary
    scored = summary.get("scored_on", "test" if "accuracy_digital" in summary else "validation")
    for prefix, kind in (("", scored), ("test_", "test")):
        if f"{prefix}confusion_after" in data:
            figure, axes = grid(1, 2, _matrix_height(data["target"]))
            for axis, when in zip(axes[0], _WHEN, strict=True):
                _matrix(axis, data[f"{prefix}confusion_{when}"], data["target"], f"{when.title()} transfer")
            yield f"Confusion matrices of the {kind} scenes.", figure


def _embed(axes: Any, spaces: Mapping[str, Array], labels: Array, names: Array) -> None:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    for axis, (title, values) in zip(axes, spaces.items(), strict=True):
        points = np.zeros((len(labels), 2))
        if len(labels) > 1:
            embedding = TSNE(perplexity=min(30, len(labels) / 4), init="random", max_iter=500, random_state=0)
            with threadpool_limits(1):
                points = embedding.fit_transform(values.reshape(len(labels), -1))
        for label, name in enumerate(names):
            marker = _MARKERS[label % len(_MARKERS)]
            axis.scatter(*points[labels == label].T, s=12, color=f"C{label % 10}", marker=marker, label=name)
        axis.set(title=title, xticks=[], yticks=[])
    columns = 4 if max(map(len, names)) > 8 else 6
    axis.figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=columns, frameon=False)


def _embeddings(run: StoredRun) -> Plots:
    data = run.arrays
    if "scores_after" not in data:
        return
    rows = np.flatnonzero(data["test"] if data["test"].any() else data["validation"])
    rows = rows[:: -(-rows.size // _MOST_EMBEDDED)]
    features = data["features" if "features" in data else f"measured_{run.summary['layers'] - 1}"]
    spaces = {"Feature maps": features[rows]} | {f"Classifier {w} transfer": data[f"scores_{w}"][rows] for w in _WHEN}
    figure, axes = grid(1, 3, 3.6)
    _embed(axes[0], spaces, data["label"][rows], data["target"])
    yield f"t-SNE of {rows.size} held-out scenes: the final feature maps, and the classifier's outputs.", figure


def _fresh_maps(run: StoredRun) -> Plots:
    if run.summary["captures"]:
        yield from feature_maps(run)


def _comparison(run: StoredRun) -> Plots:
    data = run.arrays
    titles = [_RIVALS[name] for name in data["rival"]]
    figure, axes = grid(1, 1, 3.2)
    labels = [f"{title}\n{count} samples" for title, count in zip(titles, data["digitised_samples"], strict=True)]
    bars = axes[0, 0].bar(labels, [100 * run.summary[f"accuracy_{name}"] for name in data["rival"]], color="0.6")
    bars[0].set_color("C0")
    axes[0, 0].bar_label(bars, fmt="%.1f %%")
    axes[0, 0].set(ylabel="Accuracy (%)", ylim=(0, 110), yticks=range(0, 101, 25))
    yield "Accuracy on simulated echoes, and the samples that each network digitises for one scene.", figure

    wide = _is_wide(data["target"])
    figure, axes = grid(4, 2, 4 * _matrix_height(data["target"])) if wide else grid(2, 4, 5.8)
    axes[-1, -1].remove()
    for axis, title, counts in zip(axes.flat[:-1], titles, data["confusion"], strict=True):
        _matrix(axis, counts, data["target"], title)
    yield "Their confusion matrices.", figure
    figure, axes = grid(2, 4, 5.6)
    axes[1, 3].remove()
    _embed(axes.flat[:-1], dict(zip(titles, data["scores"], strict=True)), data["label"], data["target"])
    yield "t-SNE of their classifiers' outputs.", figure


def _robustness(run: StoredRun) -> Plots:
    data = run.arrays
    figure, axes = grid(1, 2, 3.8, sharey=True)
    for axis, when in zip(axes[0], _WHEN, strict=True):
        for error, accuracies in zip(data["activation_error"], data[f"accuracy_{when}"], strict=True):
            axis.plot(100 * data["noise"], 100 * accuracies, "o-", markersize=4, label=f"{100 * error:g} %")
        axis.set(title=f"{when.title()} transfer", xlabel="Noise (% of each layer's RMS)")
    axes[0, 0].set_ylabel("Accuracy (%)")
    legend = axis.get_legend_handles_labels()
    figure.legend(*legend, title="Error of the\nnonlinearity", loc="outside right center", frameon=False)
    yield "Accuracy against noise and against the nonlinearity's error, in the physics model.", figure


def _analog(run: StoredRun) -> Plots:
    data, layers = run.arrays, run.summary["layers"]
    time_ns, step_ns = data["time_ns"], 1 / run.summary["adc_rate_ghz"]
    figure, axes = grid(layers + 1, 2, 1.7 * (layers + 1) + 0.4, width_ratios=(5, 2))
    signals = [data["shown_echo"], *(data[f"shown_{layer}"] for layer in range(layers))]
    for axis, signal, name in zip(axes[:, 0], signals, ["Echo", *map("Layer {}".format, range(layers))], strict=True):
        axis.plot(time_ns[: signal.shape[1]], signal.T, linewidth=1)
        axis.set(ylabel=name, xlim=(0, time_ns[-1]))
    sampled_ns = np.arange(data["shown_features"].shape[1]) * step_ns
    for channel, (analog, digital) in enumerate(zip(data["shown_features"], data["shown_digital"], strict=True)):
        axis.plot(sampled_ns, analog, f"C{channel}o", markersize=4, label=None if channel else "ADC")
        axis.plot(sampled_ns, digital, f"C{channel}x", markersize=5, label=None if channel else "digital")
    axis.set_xlabel("Time (ns)")
    axis.legend(frameon=False)
    for spare in axes[:, 1]:
        spare.remove()
    curve = figure.add_subplot(axes[0, 0].get_gridspec()[:, 1], box_aspect=1)
    curve.plot(data["level"], np.maximum(data["level"], 0), "0.4", linestyle=":", label="ReLU")
    curve.plot(data["level"], data["activation"], label="ring modulator")
    curve.set(xlabel="Input over full scale", ylabel="Output")
    curve.legend(frameon=False)
    yield "One scene through the all-analog system, a line for each channel, and the nonlinearity.", figure


def _plain(*parts: Callable[[StoredRun], Plots]) -> Callable[[StoredRun], Plots]:
    """These figures in turn. Targets' names are users' text, so nothing in them is read as mathematics."""

    def plots(run: StoredRun) -> Plots:
        for part in parts:
            for caption, figure in part(run):
                for text in figure.findobj(Text):
                    text.set_parse_math(False)
                yield caption, figure

    return plots


RADAR_PLOTS: dict[str, Callable[[StoredRun], Plots]] = {
    "radar run": _plain(_pretraining, feature_maps, _retraining, _confusions, _embeddings),
    "radar simulate": _plain(_echoes),
    "radar pretrain": _plain(_pretraining),
    "radar acquire": _plain(feature_maps),
    "radar transfer": _plain(_retraining, _confusions, _embeddings),
    "radar evaluate": _plain(_fresh_maps, _confusions, _embeddings),
    "radar compare": _plain(_comparison),
    "radar robustness": _plain(_robustness),
    "radar analog": _plain(_analog, _confusions, _embeddings),
}
