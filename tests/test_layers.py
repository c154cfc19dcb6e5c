import re

from support import ROOT

# Each may import from those above it. docs/architecture.md draws the same list.
LAYERS = [
    {"errors", "processes", "versions", "shells", "stages"},
    {"shapes", "report", "command_line"},
    {"log"},
    {"catalog"},
    {"match"},
    {"graph"},
    {"engines"},
    {"confirm", "probes"},
    {"reduce"},
    {"check"},
    {"fix"},
    {"advise"},
    {"pipeline"},
    {"fleet"},
    {"render"},
    {"authoring", "doctor", "watch"},
    {"cli"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PACKAGE = ROOT / "src/trt_triage"


def test_imports_point_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in re.findall(r"(?m)^ *from trt_triage(?:\.| import )(\w+)", path.read_text()):
            if name != own and RANK[name] >= RANK[own]:
                upward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert upward == []
