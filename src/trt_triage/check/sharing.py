"""One set of shape flags for several models."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from trt_triage.errors import InputError
from trt_triage.graph.axes import Axes
from trt_triage.graph.source import read_source
from trt_triage.shapes import Profile


def profile_of_each(models: Sequence[Path], profile: Profile) -> dict[Path, Profile]:
    """Each takes the shapes of its own dynamic inputs. A name that none has goes to all."""
    known, dynamic = set[str](), {model: set[str]() for model in models}
    for model in models if profile and len(models) > 1 else ():
        with suppress(InputError):  # Its own check says why.
            graph = read_source(model).graph
            axes = Axes(graph, profile)
            known.update(graph.inputs)
            dynamic[model].update(axes.shape_inputs, (n for a in axes.axes for n, _ in a.places))
    return {
        model: {n: shapes for n, shapes in profile.items() if n in own or n not in known}
        for model, own in dynamic.items()
    }
