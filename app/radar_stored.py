"""What each step of the radar study takes from the stored run of the step before."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..drivers.errors import InputError
from ..lab import Lab, Result, Run, StoredRun
from ..lab.config_benches import RadarConfig
from ..lab.differences import first_difference
from ..procedures.conv_stack import ConvStack
from ..procedures.radar import PRETRAINED, Scenes
from ..procedures.radar_recipe import Recipe, check_bench

if TYPE_CHECKING:
    from ..procedures.radar_network import RadarNetwork


def note_recipe(run: Run, recipe: Recipe) -> None:
    run.note(recipe={"method": recipe.method, "layers": recipe.layers, "targets": recipe.targets})


@dataclass(frozen=True)
class Earlier:
    stored: StoredRun
    recipe: Recipe  # with the bench as lab.yaml described it at the pretraining
    stack: ConvStack

    @classmethod
    def open(cls, lab: Lab, run: str, step: str) -> Self:
        """A run of `radar <step>`, or of `radar run`, which holds every step. `last` is the newest finished one."""
        stored, kinds = _newest(lab, step) if run == "last" else lab.runs.open(run), (f"radar {step}", "radar run")
        facts = stored.facts
        if facts["procedure"] not in kinds:
            raise InputError(f"run {stored.id} is of `{facts['procedure']}`; this needs `{'` or `'.join(kinds)}`")
        if facts["status"] != "finished":
            raise InputError(f"run {stored.id} is {facts['status']}; this needs a finished one")
        if "recipe" not in facts:
            raise InputError(f"run {stored.id} is from a release that kept no pretrained classifier; make a new one")
        recipe = Recipe(
            RadarConfig.model_validate(facts.get("trained_for", facts["config"]["radar"])), **facts["recipe"]
        )
        return cls(stored, recipe, ConvStack.from_json(facts["model"]))

    def check_bench(self, config: RadarConfig) -> None:
        """The kernels suit only the pulse and the sampling that they were trained for."""
        check_bench(config, self.recipe.layers)
        if difference := first_difference(_sampling(self.recipe.config), _sampling(config), "radar"):
            raise InputError(f"run {self.stored.id} was trained for another bench: {difference}. Pretrain again")

    def network(self, rng: np.random.Generator, prefix: str = PRETRAINED) -> "RadarNetwork":
        """With the stored classifier. The stored kernels are in `stack`."""
        network = self.recipe.network(rng)
        network.load_classifier(self.stored.arrays, prefix)
        return network

    def scenes(self) -> Scenes:
        data = self.stored.arrays
        parts = (~data["validation"] & ~data["test"], data["validation"], data["test"])
        return Scenes(data[self.features], data["label"], *map(np.flatnonzero, parts))

    @property
    def features(self) -> str:
        return f"measured_{self.recipe.layers - 1}"

    def hand_on(self, run: Run, *names: str) -> Result:
        """Copy the kernels, and the arrays whose names start so, so that the next step needs only the new run."""
        note_recipe(run, self.recipe)
        run.note(model=self.stack.as_json(), trained_for=self.recipe.config.model_dump(mode="json"))
        arrays = {name: item for name, item in self.stored.variables.items() if name.startswith(names)}
        return Result({"source": self.stored.id}, arrays)


def _newest(lab: Lab, step: str) -> StoredRun:
    for stored in lab.runs.newest_of(f"radar {step}", "radar run"):
        if stored.facts["status"] == "finished":
            return stored
    raise InputError(f"there is no finished run of `radar {step}` in {lab.runs.folder}; run `lightloop radar {step}`")


def _sampling(config: RadarConfig) -> dict[str, Any]:
    pulse = config.pulse.model_dump(include={"centre_ghz", "bandwidth_ghz"})
    return {"pulse": pulse, "layers": [{"tap_spacing_ps": config.layers[0].tap_spacing_ps}]}
