"""A user's program with no code of ours: python client.py <kind> <version's folder> < requests.

It reads a JSON list of requests, and prints a JSON list of answers.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

kind, folder = sys.argv[1:]
sys.modules["t2t_repro"] = None  # importing it is now an error
if kind == "ids":
    sys.modules["tensorflow_text"] = None
else:
    import tensorflow_text  # noqa: F401

import tensorflow as tf  # noqa: E402


def plain(outputs):
    decoded = np.vectorize(bytes.decode, otypes=[object])
    arrays = {name: np.asarray(tensor) for name, tensor in outputs.items()}
    return {name: (decoded(a) if name == "text" else a).tolist() for name, a in arrays.items()}


def tensor(request):
    if kind == "ids":
        return np.array(request, np.int32).reshape(len(request), len(request[0]) if request else 0)
    return np.array([line.encode(errors="surrogateescape") for line in request], object)


if kind == "session":  # as TensorFlow Serving loads and runs it
    session = tf.compat.v1.Session(graph=tf.Graph())
    signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def
    inputs, outputs = signature["serving_default"].inputs, signature["serving_default"].outputs

    def answer(request):
        fetches = {name: output.name for name, output in outputs.items()}
        return plain(session.run(fetches, {inputs["text"].name: tensor(request)}))
else:
    model = tf.saved_model.load(folder)

    def answer(request):
        return plain(model.signatures["serving_default"](**{kind: tensor(request)}))


with ThreadPoolExecutor(4) as threads:
    print(json.dumps(list(threads.map(answer, json.load(sys.stdin)))))
