"""Where the site is published, and where its pages are."""

import os
import re

from trt_triage.errors import InputError

SITE_VARIABLE = "TRT_TRIAGE_SITE"


def checked(address: str, name: str) -> str:
    """An address that can stand in a link or a command as it is, less its last slash."""
    if address and not re.fullmatch(r"https?://[\w.-]+(?::\d+)?(?:/[\w.~%/-]*)?", address, re.A):
        raise InputError(f"{name} must be a plain http or https address, not {address!r}")
    return address.rstrip("/")


def configured_site() -> str:
    return checked(os.environ.get(SITE_VARIABLE, ""), SITE_VARIABLE)


def page_of(pattern: str) -> str:
    return f"errors/{pattern}"
