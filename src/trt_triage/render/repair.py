"""The result of `fix`, as text and as Markdown."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from trt_triage.match.wording import core_message
from trt_triage.render import phrases
from trt_triage.render.in_model import origin_line
from trt_triage.render.terminal import Style, Terminal
from trt_triage.render.text import stream_report
from trt_triage.report import Comparison, Repair, Step
from trt_triage.shapes import shapes_spec

NODES_SHOWN = 3
ERROR_WIDTH = 200


class Part(NamedTuple):
    """A labelled paragraph, and the lines under it."""

    label: str
    text: str
    code: str = ""
    step: Step | None = None


def repair_text(result: Repair, terminal: Terminal) -> str:
    style: Style = "green" if result.done else "yellow"
    chunks = [terminal.paint(headline(result), "bold", style) + "\n\n"]
    for part in parts(result):
        chunks += [terminal.paragraph(part.label, part.text), terminal.code(part.code)]
        if step := part.step:
            chunks += [terminal.paragraph("", line) for line in step_lines(step)]
            chunks += [
                terminal.code(step.before, "- ", "red"),
                terminal.code(step.after, "+ ", "green"),
            ]
    if result.remaining:
        chunks += ["\n" * (len(chunks) > 1), *stream_report(result.remaining, terminal)]
    return "".join(chunks)


def repair_markdown(result: Repair) -> str:
    from trt_triage.render import markup
    from trt_triage.render.markdown import render_markdown
    from trt_triage.render.redact import redact

    result = redact(result)
    page = markup.markdown_environment().get_template("repair.md.j2")
    text = page.render(headline=headline(result), parts=list(parts(result)), step_lines=step_lines)
    return markup.tidy(text) + (
        f"\n{render_markdown(result.remaining, redacted=False)}" if result.remaining else ""
    )


def headline(result: Repair) -> str:
    if result.outcome == "fixed":
        grades = ", ".join(dict.fromkeys(step.grade.value for step in result.rewrites))
        count = phrases.plural(len(result.rewrites), "rewrite")
        release = f" for TensorRT {result.predicted_for}" * bool(result.predicted_for)
        return f"Wrote {result.output}{release}" + f": {count} ({grades})" * bool(grades)
    if result.outcome == "unneeded" and result.predicted_for:
        return (
            f"No blocker is predicted for TensorRT {result.predicted_for}. No new file is needed."
        )
    left = result.remaining.diagnoses if result.remaining else []
    if left and all(each.in_model and each.in_model.kind == "rtx-only" for each in left):
        return "Not fixed for TensorRT-RTX, whose limits alone are left. Give --trt-version."
    return {
        "shapes": "The model builds with other shapes than you gave. No file was written.",
        "unneeded": "The model builds as it is. No new file is needed.",
        "needs-consent": "Not fixed: the rewrites that make it build need your consent.",
        "unchecked": "Not fixed: a rewritten model builds, but could not be shown to be the same.",
        "not-fixed": "Not fixed: no rewrite makes the model build.",
    }[result.outcome] + " Nothing was written." * (not result.done)


def parts(result: Repair) -> Iterator[Part]:
    for number, step in enumerate(result.rewrites, 1):
        label = f"{'Rewrite' if result.done else 'Tried'} {number}"
        yield Part(label, f"{step.summary} ({step.rewrite}; {step.grade.value}).", step=step)
    for rejection in result.rejected:
        yield Part("Rejected", f"{rejection.rewrite}, because {rejection.problem}.")
    if result.interface:
        yield Part("Interface", f"Now {'; '.join(result.interface)}.")
    if result.shape_change:
        yield Part(
            "Shapes", result.shape_change, "" if result.done else shlex.join(result.trtexec_args)
        )
    if result.comparisons:
        yield _compared(result)
    yield from _verdict(result)
    yield from (Part("Note", note) for note in result.notes)


def step_lines(step: Step) -> Iterator[str]:
    error = core_message(step.error)
    error = error[:ERROR_WIDTH] + "..." * (len(error) > ERROR_WIDTH)
    clears = f"Clears {step.pattern}" if step.pattern else "Clears"
    yield f"{'Predicted' if step.predicted else clears}: {error}"
    more = len(step.nodes) - NODES_SHOWN
    yield f"At {', '.join(step.nodes[:NODES_SHOWN])}" + f" and {more} more" * (more > 0) + "."
    if step.caveat:
        yield step.caveat
    yield from (f"Assumed, not proved: {text}" for text in step.assumptions[:NODES_SHOWN])
    if (more := len(step.assumptions) - NODES_SHOWN) > 0:
        yield f"{phrases.plural(more, 'more assumption')} of this kind: --format json lists them."
    place = origin_line(step.origin) if step.origin else ""
    if step.after:
        yield f"The same change in PyTorch{f' ({place})' * bool(place)}, by example:"
    elif place:
        yield f"From {place}."


def _compared(result: Repair) -> Part:
    """A row for each of the main points, and for any further run that differs."""
    same = not any(comparison.problem for comparison in result.comparisons)
    verdict = "equal the original's" if same else "differ from the original's"
    text = f"On {result.compared_on}, with generated inputs, the outputs {verdict}:"
    main = [c for c in result.comparisons if c.data == "typical" and c.point != "mixed"]
    further = [c for c in result.comparisons if not any(c is row for row in main)]
    differing = [] if any(c.problem for c in main) else [c for c in further if c.problem]
    rows = [(c.point, _shapes(c), c.problem or _difference(c)) for c in main]
    rows += [(c.point, f"{_shapes(c)}, {c.data} values", c.problem or "") for c in differing]
    if agreeing := [c for c in further if not c.problem and not any(c.problem for c in main)]:
        shapes = sum(c.point == "mixed" for c in agreeing)
        kinds = [phrases.plural(shapes, "more shape")] * bool(shapes)
        kinds += [c.data for c in agreeing if c.data != "typical"]
        worst = max(agreeing, key=lambda c: (c.difference, c.elements))
        rows.append(("also", ", ".join(kinds), _difference(worst)))
    width = max(len(row[1]) for row in rows)
    return Part("Compared", text, "\n".join(f"{a:<5}  {b:<{width}}  {c}" for a, b, c in rows))


def _shapes(comparison: Comparison) -> str:
    first = dict(list(comparison.shapes.items())[:1])
    return shapes_spec(first) + ",..." * (len(comparison.shapes) > 1)


def _difference(comparison: Comparison) -> str:
    if not comparison.elements:
        return "no numbers to compare"
    return f"within {comparison.difference:.1e}" if comparison.difference else "identical"


def _verdict(result: Repair) -> Iterator[Part]:
    if result.done:
        ran = f" ONNX Runtime runs it at {', '.join(result.ran)}." * bool(result.ran)
        yield Part("Built", result.built + ran, result.command)
        if release := result.predicted_for:
            yield Part(
                "Predicted",
                f"TensorRT {release} itself was not run. The model meets none of that release's"
                " known limits, but its builder may still refuse it: give --python or --trtexec"
                " to build there.",
            )
    elif result.outcome == "needs-consent":
        grades = dict.fromkeys(step.grade.value for step in result.rewrites if not step.allowed)
        yield Part(
            "Option",
            f"{result.built} To accept these rewrites, run again with:",
            " ".join(f"--allow {grade}" for grade in grades),
        )
