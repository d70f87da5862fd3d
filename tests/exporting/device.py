"""A device that has only onnxruntime and the JSON file. For each POLICY.onnx, it makes the calls in POLICY.in.npz."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


class Device:
    def __init__(self, policy, plants=1):
        self.about = json.loads(policy.with_suffix(".json").read_text(encoding="utf-8"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(policy, options)
        self.memory = np.zeros((plants, self.about["memory"]["shape"][1]), np.float32)

    def __call__(self, readings):
        given = {each["name"]: np.array(readings[each["name"]], each["type"], ndmin=1) for each in self.about["inputs"]}
        names = [each["name"] for each in self.about["outputs"]]
        found = dict(zip(names, self.session.run(names, given | {"memory": self.memory}), strict=True))
        self.memory = found["next_memory"]
        return found


if __name__ == "__main__":
    for policy in map(Path, sys.argv[1:]):
        inputs = dict(np.load(policy.with_suffix(".in.npz")))
        steps, plants = inputs["price"].shape
        device = Device(policy, plants)
        calls = [device({name: values[step] for name, values in inputs.items()}) for step in range(steps)]
        np.savez(policy.with_suffix(".out.npz"), **{name: [call[name] for call in calls] for name in calls[0]})
    assert not [name for name in sys.modules if name.partition(".")[0] in ("thermogym", "onnx")]
