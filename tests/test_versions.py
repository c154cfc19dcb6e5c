import pytest

from trt_triage.versions import in_range, overlap, parse


@pytest.mark.parametrize(
    ("version", "versions", "expected"),
    [
        ("8.6", "", True),
        ("8.5.3.1", "<=8.5", True),
        ("8.6", "<=8.5", False),
        ("8.5.3", ">8.5", False),
        ("8.6.0", ">8.5", True),
        ("8.5.3", "==8.5", True),
        ("8.5.3", "==8.*", True),
        ("10.16.0.72", ">=8.2,<11", True),
        ("11.0.0.114", ">=8.2,<11", False),
        ("10.10", ">=10.9", True),
        ("10.0.0b6", ">=10", True),
        ("8.6.1.post1", "<=8.6.1", True),
    ],
)
def test_in_range(version, versions, expected):
    assert in_range(version, versions) is expected


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("", "", True),
        ("", "<8", True),
        ("<10", ">=10", False),
        ("<=8.5", ">=8.5.3", True),
        (">8.5", "<8.6", False),
        (">=8.2,<11", ">=10.3", True),
    ],
)
def test_overlap(a, b, expected):
    assert overlap(a, b) is expected
    assert overlap(b, a) is expected


@pytest.mark.parametrize("versions", ["8.6", "!=8.6", "~=8.6", ">=new"])
def test_a_bad_range_is_refused(versions):
    with pytest.raises(ValueError):
        in_range("8.6", versions)


def test_a_bad_version_is_refused():
    with pytest.raises(ValueError):
        parse("latest")
