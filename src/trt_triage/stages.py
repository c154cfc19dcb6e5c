"""The stages of a job. They stand apart so that an engine can start before pydantic loads."""

from typing import Literal

Stage = Literal[
    "parse", "build", "load", "load-truncated", "load-other-release", "load-without-plugins", "run"
]
"""How far a job goes.

parse                 parse the model
build                 parse it and build an engine
load                  treat the model's bytes as a plan, and deserialize them
load-truncated        build, cut the plan short, and deserialize that
load-other-release    build, change the number of the plan's format, and deserialize that
load-without-plugins  build, and deserialize with no plugin registered
run                   build, deserialize, and set `run_shapes` on a context
"""
