"""Run a torch network on the chip. It leaves model.json and inputs.npy for `lightloop acquire` too."""

import numpy as np
from torch import nn

from lightloop.app import jobs
from lightloop.lab import Lab
from lightloop.procedures.conv_stack import ConvStack

network = nn.Sequential(nn.Conv1d(2, 4, 3, stride=2), nn.ReLU(), nn.Conv1d(4, 4, 3, stride=2))
inputs = np.random.default_rng(0).normal(size=(100, 2, 64))
ConvStack.from_torch(network).save("model.json")
np.save("inputs.npy", inputs)

lab = Lab("lab.yaml", sim=True)
jobs.calibrate_rings(lab)
run = jobs.acquire(lab, network, inputs)
print(f"Simulated NRMSE {run.summary['nrmse']:.1%} from {run.summary['captures']} captures")
print(run.dataset()["measured_1"].sizes)
