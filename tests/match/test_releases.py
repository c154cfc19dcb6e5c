import pytest
from support import diagnose

ERROR = "[E] [TRT] the widgets are plaid"


@pytest.mark.parametrize(
    ("log", "inferred"),
    [
        (ERROR, None),
        (f"[03/14/2020-10:00:00] {ERROR}", "<7.2"),
        (f"2021-11-02 10:00:00 {ERROR}", "<8.4"),
        (f"[02/14/2022-10:00:00] {ERROR}", "<8.5"),  # 8.4 was in early access.
        (f"[01/28/2018-10:00:00] {ERROR}", None),
        (f"GPU Type: Orin\n[03/14/2020-10:00:00] {ERROR}", None),
        ("[03/14/2020-10:00:00] [E] [TRT] IFoo::bar: Error Code 3: plaid", ">=10"),
        ("[E] [TRT] ../rtSafe/plaid.cpp (3) - Cuda Error in plaid: 12345", "<8"),
    ],
)
def test_a_log_is_no_newer_than_its_date_unless_its_format_says_so(log, inferred):
    assert diagnose(log).environment.inferred == inferred
