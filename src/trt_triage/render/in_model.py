"""What a model adds to a report, and the result of `reduce`, as text and as Mermaid."""

import re
import shlex

from trt_triage.match.wording import core_message
from trt_triage.render import phrases
from trt_triage.render.terminal import Terminal
from trt_triage.report import InModel, Neighbour, Origin, Reduction

NAMES_SHOWN, SHAPES_SHOWN = 5, 12
_NAME_WIDTH = 60
_ROLES = {"failing": "fails", "culprit": "culprit", None: ""}


def origin_line(origin: Origin) -> str:
    place = origin.file and f"{origin.file}:{origin.line}"
    return ", ".join(filter(None, (origin.module and f"module {origin.module}", place)))


def source_line(in_model: InModel) -> str:
    idiom = in_model.idiom and f"exported from {in_model.idiom}"
    origin = origin_line(in_model.origin) if in_model.origin else None
    return "; ".join(filter(None, (origin, idiom)))


def nodes_line(in_model: InModel) -> str:
    """Empty for a single node, which the diagnosis names already."""
    names, more = in_model.nodes[:NAMES_SHOWN], in_model.count - NAMES_SHOWN
    return (", ".join(names) + f" and {more} more" * (more > 0)) * (in_model.count > 1)


def in_model_text(in_model: InModel | None, terminal: Terminal) -> str:
    if in_model is None:
        return ""
    lines = {"Nodes": nodes_line(in_model), "Source": source_line(in_model)}
    parts = [terminal.paragraph(label, text) for label, text in lines.items() if text]
    if in_model.origin and in_model.origin.code:
        parts.append(terminal.code(in_model.origin.code))
    near = [] if terminal.brief and not in_model.culprit else in_model.neighbourhood
    if len(near) > 1:
        parts.append(terminal.paragraph("Graph", "The nodes around it, with their outputs:"))
    op_width, width = (
        max(map(len, texts), default=0)
        for texts in ([n.op for n in near], [n.output for n in near])
    )
    for node in near if len(near) > 1 else ():
        line = f"{node.op:<{op_width}}  {node.output:<{width}}  {node.name}"
        role = _ROLES[node.role]
        parts.append(
            terminal.code(f"{line}  <- {role}", "", "red")
            if role
            else terminal.code(line, "", "dim")
        )
    return "".join(parts)


def mermaid(neighbourhood: list[Neighbour]) -> str:
    """A flowchart. Names are quoted, with all that Mermaid could act on written as entities."""
    ids = {node.name: f"n{index}" for index, node in enumerate(neighbourhood)}
    lines = ["flowchart TD"]
    for node in neighbourhood:
        title = f"{node.op} ({_ROLES[node.role]})" if node.role else node.op
        text = "<br/>".join(map(_entities, (title, node.name[-_NAME_WIDTH:], node.output)))
        lines.append(f'  {ids[node.name]}["{text}"]' + f":::{node.role}" * bool(node.role))
        lines += (
            f"  {ids[source]} --> {ids[node.name]}" for source in node.inputs if source in ids
        )
    lines += ["  classDef failing stroke:#d1242f,stroke-width:3px"]
    lines += ["  classDef culprit stroke:#bf8700,stroke-width:3px"]
    return "\n".join(lines)


def _entities(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9 /._?()-]", lambda found: f"#{ord(found[0])};", text)


def reduction_summary(result: Reduction) -> str:
    return (
        f"{phrases.plural(result.nodes, 'node')} of {result.original_nodes:,}, "
        f"{phrases.plural(result.size, 'byte')}"
        + "; time ran out, so a smaller one may exist"
        * (not result.minimal)
    )


def reduction_contents(result: Reduction) -> str:
    if not result.has_weights:
        weights = "It holds none of your weights, doc strings or metadata."
    elif result.kept:
        weights = "The failure needs some of your values, which may be weights: read them first."
    else:
        weights = "It holds your weights, as you asked."
    renamed = f", except {result.renamed:,} that may have held a path" * bool(result.renamed)
    return (
        f"{weights} Sizes, operators' settings and names stay{renamed}."
        + " It keeps these values:" * bool(result.kept)
    )


def kept_lines(result: Reduction) -> str:
    """Shapes and axes come last, and may be cut short. The JSON has them all."""
    needed = [kept for kept in result.kept if kept.reason == "failure"]
    shapes = [kept for kept in result.kept if kept.reason == "shape"]
    lines = [f"{kept.name} = {kept.values} (the failure needs it)" for kept in needed]
    lines += [f"{kept.name} = {kept.values} (a shape or axes)" for kept in shapes[:SHAPES_SHOWN]]
    more = len(shapes) - SHAPES_SHOWN
    return "\n".join(lines + [f"and {more:,} more shapes or axes"] * (more > 0))


def reduction_command(result: Reduction) -> str:
    return shlex.join(["trtexec", f"--onnx={result.output}", *result.trtexec_args])


def reduction_text(result: Reduction, terminal: Terminal) -> str:
    error = terminal.paragraph("Error", core_message(result.error)) if result.error else ""
    notes = "".join(terminal.paragraph("Note", note) for note in result.notes)
    if result.output is None:
        head = terminal.paint("Nothing was written.", "bold", "yellow")
        return f"{head}\n\n{terminal.paragraph('Why', result.detail)}{error}{notes}"
    head = terminal.paint(f"Wrote {result.output}: {reduction_summary(result)}", "bold", "green")
    verdict = f"It fails the same way on {result.engine}, in a fresh process:"
    return "".join(
        (
            f"{head}\n\n",
            error,
            terminal.paragraph("Confirmed", verdict, "green"),
            terminal.code(reduction_command(result)),
            terminal.paragraph(
                "Holds",
                f"{', '.join(dict.fromkeys(result.operators))}. {reduction_contents(result)}",
            ),
            terminal.code(kept_lines(result)),
            in_model_text(result.in_model, terminal),
            notes,
        )
    )
