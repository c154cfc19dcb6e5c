import pytest

from trt_triage.catalog.templates import TemplateError, evaluate

PROFILE = {"ids": [(1, 8), (2, 64), (4, 128)], "image": [(1, 3, 32, 32)] * 3}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1048577 | mib", 2),
        ("512 | gib", "0.5"),
        ("[none | roomy_mib, (5 * 2**30) | roomy_mib]", [4096, 7168]),
        (
            "[12 | quotient(4), 12 | quotient(5), 12 | quotient(0), absent | quotient(3)]",
            [3, None, None, None],
        ),
        ("[3 | factor(12), 12 | factor(3), 5 | factor(5), 5 | factor(7)]", [4, 4, None, None]),
        ("[33 | round_up(32), 64 | round_up(32)]", [64, 64]),
        ("[255 | yolo_classes, 15 | yolo_classes, 22 | yolo_classes]", [80, None, None]),
        ("'[-1,3,8,9]' | differing_axes('4x3x8x8')", [3]),
        ("'C:\\\\m\\\\a.engine' | file_name", "a.engine"),
        ("[['a'] | listed, ['a', 'b', 'c'] | listed]", ["a", "a, b and c"]),
        ("{'a:0': (1, 2)} | spec", "'a:0':1x2"),
        ("{'a:0': (1, 2)} | spec(quoted=false)", "a:0:1x2"),
        ("p | at('max') | bracketed", ["ids:[4,128]", "image:[1,3,32,32]"]),
        ("p | fixed_at('opt') | shape_flags", ["--shapes=ids:2x64,image:1x3x32x32"]),
        ("{} | shape_flags", []),
    ],
)
def test_a_filter_gives_the_right_value(expression, value):
    assert evaluate(expression, {"p": PROFILE}) == value


@pytest.mark.parametrize(
    ("change", "ids"),
    [
        ("covering('ids', '[8,4]')", [(1, 4), (2, 64), (8, 128)]),
        ("covering(none, '[8,4]')", [(1, 4), (2, 64), (8, 128)]),
        ("pinned('ids', 16, 1)", [(1, 16), (2, 16), (4, 16)]),
        ("pinned(none, '[-1,16]')", [(1, 16), (2, 16), (4, 16)]),
        ("narrowed", [(1, 8), (2, 64), (2, 64)]),
        ("narrowed | narrowed", [(1, 8)] * 3),
    ],
)
def test_a_changed_profile_keeps_the_other_inputs(change, ids):
    changed = evaluate(f"p | {change}", {"p": PROFILE})
    assert {name: list(shapes) for name, shapes in changed.items()} == PROFILE | {"ids": ids}


def test_with_no_profile_the_logs_bounds_make_one():
    assert evaluate("{} | covering('x', '[1,9]', 2, 4, 0)", {}) == {"x": ((1, 9), (1, 9), (4, 9))}
    assert evaluate("{} | covering(none, '[9]', '[1]', '[4]')", {}) == {"input": ((1,), (9,), (9,))}
    assert evaluate("{} | pinned('x', 16, 1)", {}) == {}


def test_an_input_that_the_log_does_not_single_out_is_not_guessed():
    with pytest.raises(TemplateError):
        evaluate("p | pinned(none, 16, 1)", {"p": PROFILE})


@pytest.mark.parametrize(
    ("made_up", "guess"),
    [
        ((1, 3, 1, 1), (1, 3, 256, 256)),
        ((1, 1, 1, 1), (1, 1, 256, 256)),
        ((1, 1, 1, 3), (1, 256, 256, 3)),
        ((1, 1), (1, 256)),
        ((1, 1, 28, 28), None),
        ((1, 3, 224, 224), None),
    ],
)
def test_a_made_up_size_is_enlarged_but_not_a_batch_or_a_channel(made_up, guess):
    profile = evaluate("{} | enlarged({'x': shape})", {"shape": made_up})
    assert profile == ({"x": (guess,) * 3} if guess else {})


def test_only_images_are_rounded_to_a_stride():
    others = {"ids": [(1, 9)] * 3, "channels_last": [(1, 50, 50, 3)] * 3}
    image = {"x": [(1, 3, 30, 64), (1, 3, 300, 500), (2, 3, 640, 641)]}
    rounded = evaluate("p | on_stride(32)", {"p": image | others})
    assert list(rounded.pop("x")) == [(1, 3, 32, 64), (1, 3, 320, 512), (2, 3, 640, 672)]
    assert {name: list(shapes) for name, shapes in rounded.items()} == others
    assert evaluate("p | on_stride(32)", {"p": others}) == {}
