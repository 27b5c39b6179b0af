"""transformers from text to text, with our length limit."""

from .serving import Spec, Worker, serve_lines
from .with_transformers import generate, load


def build(spec: Spec) -> Worker:
    loaded, search = load(spec["model"]), spec["search"]
    job = search | {"max_length": None}
    job["search"] = {"num_beams": search["beam_size"], "early_stopping": search["early_stopping"]}
    return lambda lines: generate(*loaded, [f"{spec['prefix']} {x}".lstrip() for x in lines], job)


if __name__ == "__main__":
    serve_lines(build)
