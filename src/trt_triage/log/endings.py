"""Read how a process ended from the words of whoever ran it: a shell, CI, Docker or a launcher."""

import re
from typing import Literal, NamedTuple

Subject = Literal["job", "rank", "background", "unknown"]

NEEDLES = (
    *("xit code", "xit Code", "xitcode", "xitCode", "xit_code", "xit status", "xit Status"),
    *("xit value", "EXIT CODE", "+ exit ", "]+ Exit", "]+  Exit", "eturn code", "eturncode"),
    "eturn_code",
    *("xited with", "xited on", "xited (", "inished with", " terminated ", "died with"),
    *("non-zero code", "non-zero status", "by signal", "on signal", "with signal", "to signal"),
    *("from signal", "ught signal", "ived signal", "atal signal", "Signal (", "BY SIGNAL"),
    *("signal: killed", "signal: term", "signal: seg", "signal: abort"),
    *("Killed", "Terminated", "Aborted", "Segmentation fault", "Illegal instruction", "Bus error"),
    *("Floating point exception", "Hangup", "Abort trap", "Trace/breakpoint", "limit exceeded"),
    *("make: ***", "]: ***", "build stopped", "srun: error", "CANCELLED", "MPI_ABORT"),
    *("mpirun ", "mpiexec ", "prterun ", "oom-kill", "oom_kill", "OOM killer"),
    *("Job failed", "Finished: ", "was canceled", "timed out after", "Too long with no output"),
    *("maximum execution time", "maximum time of", "process exited", "Failed with result"),
    *("Evicted", "DeadlineExceeded", "BackoffLimitExceeded", "CrashLoopBackOff"),
    *("appears to have died", "Kernel crashed"),
    *("racefully stopping", "Aborting on container exit", "Stopping "),
)

_KILLED, _TERMINATED = 137, 143

# Linux's numbers, whatever this machine's are, and the words that a shell has for each.
_SIGNALS = {
    1: ("HUP", "Hangup"),
    2: ("INT", "Interrupt"),
    4: ("ILL", "Illegal instruction"),
    5: ("TRAP", "Trace/breakpoint trap"),
    6: ("ABRT", "Aborted|Abort trap"),
    7: ("BUS", "Bus error"),
    8: ("FPE", "Floating point exception"),
    9: ("KILL", "Killed"),
    11: ("SEGV", "Segmentation fault"),
    15: ("TERM", "Terminated"),
    24: ("XCPU", "CPU time limit exceeded"),
    25: ("XFSZ", "File size limit exceeded"),
}
SIGNAL_WORDS = "|".join(words for _, words in _SIGNALS.values())
_NUMBER = r"""[ :='"(\[]{0,4}(-?\d{1,10}|0x[0-9a-fA-F]{1,8})\b(?![.-]\d)"""
_STATUS = (
    r"(?i:\bexit[ _]?(?:code|status|value)\"?(?: of| was)?|(?<![a-z])return[ _]?code"
    r"|\bexited(?= \()|\b(?:exited|terminated|finished|died) with(?: error| the)?(?: code| status)?"
    r"|\bnon-zero (?:code|status)|\bcode=\w+, status|\*\*\* .{0,300} Error"
    r"|^\++ exit|^\[\d+\][+-] Exit)" + _NUMBER
)
_SIGNAL = (
    r"(?i:\b(?:killed|terminated|died|exited|exiting|stopped|crashed|aborted|interrupted|failed)"
    r" (?:by|with|on|due to|from) <?(?:the |fatal )?signals?\b|\bsignal: (?:killed|term|seg|abort)"
    r"|\b(?:caught|received|fatal) signal:? \(?(?:[4678]|11|SIG(?:SEGV|ABRT|BUS|FPE|ILL))\b"
    r"|\bsignal \((?:[4678]|11)\) received)"
)
_OUT_OF_MEMORY = r"OOMKilled|oom[-_]kill|OOM killer|Out Of Memory"
_STOPPED = (
    r"CANCELLED|was canceled|timed out after|maximum (?:execution )?time|Too long with no output"
    r"|took longer than|DeadlineExceeded|Evicted|ABORTED|result 'timeout'"
)
_REPORTS: dict[Subject, tuple[str, ...]] = {
    "rank": (
        r"^srun: error: \S+ tasks? [\d,-]+: ",
        r"^(?:mpirun|mpiexec|prterun|orterun)\S* (?:noticed|detected|has exited)",
        r"^(?:Primary|Child) job (?:\d+ )?terminated normally, but|^MPI_ABORT was invoked",
        r"^= (?:EXIT CODE|KILLED BY SIGNAL): |^YOUR APPLICATION TERMINATED WITH",
        r"\bfailed \(exitcode: -?\d+\) local_rank|^exitcode : -?\d+ \(pid",  # torchrun
    ),
    "background": (
        r"(?:^\[\d+\][+-]? (?:\d+ )?|: line \d+: \d+ )(?:Terminated|Hangup)(?:: \d+)? "
        r"(?!.*(?:trtexec|python))",
    ),
    "job": (
        rf"^(?:{SIGNAL_WORDS})(?:: \d+)?(?: \(core dumped\))?$",
        rf"(?:^\[\d+\][+-]? (?:\+ )?(?:\d+ )?|: line \d+: \d+ |^zsh: )(?i:{SIGNAL_WORDS})\b",
        rf"^(?:{SIGNAL_WORDS}) (?:\(core dumped\) )?(?:\S*/\S|trtexec|python)",
        r"^(?:Process (?:completed|finished) with|script returned|Exited with code) exit ",
        r"^(?:Bash|PowerShell|Cmd\.exe|The command(?: \".*\")?) exited with ",
        r"^Job failed\b|^Finished: (?:FAILURE|ABORTED)$|^Too long with no output",
        r"^The (?:operation|job) was canceled",
        r"^The (?:action|job|task) .*(?:timed out after|maximum time of)",
        r"^The job .*exceeded the maximum execution time|^Build timed out after",
        r"did not complete successfully: exit code|^The command '.*' returned a non-zero code",
        r"^(?:command terminated with exit code|pod \S+ terminated \((?!Completed))",
        r"^(?:Reason: |\S+ \d+/\d+ )(?:OOMKilled|Evicted|DeadlineExceeded|CrashLoopBackOff)\b",
        r"\b(?:BackoffLimitExceeded|DeadlineExceeded) .{0,80}\bJob (?:has|was) ",
        r"\.service: (?:Main process exited, code=|Failed with result|.* by the OOM killer)",
        r"(?:^|\*\*\* )(?:JOB|STEP) \S+ ON \S+ CANCELLED |(?:^|error: )Detected \d+ oom",
        r"^(?:g|mingw32-)?make(?:\[\d+\])?: \*\*\* \[|^ninja: build stopped",
        r"^The [Kk]ernel (?:appears to have died|crashed)",
    ),
    "unknown": (_STATUS, _SIGNAL),
}
# A script's source, advice, or a status that the program was ready for.
_NOT_A_REPORT = (
    r"(?i)\b(?:if|when|unless|means?|may|might|can|will|would|should|usually|(?<!not )expect\w*"
    r"|ignor\w+|retry\w*|continuing|skipping|falling back|tolerated|allowed|non-fatal|optional)\b"
    r"|^(?:# |// |[+$] (?!exit ))|\b(?:echo|printf?|assert|raise)\b|[=!]= ?\d"
)
_QUOTED = r"""'[^']*'|"[^"]*"|\[[^\[\]]*\]|(?<!\S)[^\s/\\]*[/\\]\S*"""
_ORDERLY_STOP = r"^(?:Gracefully stopping|Aborting on container exit|Stopping .*(?:\.\.\.|service))"
_HINT = re.compile("|".join(map(re.escape, NEEDLES)))


class Ending(NamedTuple):
    subject: Subject
    """What ended. An unknown process may be a helper that fails while the program goes on."""
    status: int | None
    """As a shell would give it, so 128 plus a signal's number. Never 0."""


def read_ending(text: str, routine: bool) -> Ending | None:
    """In a `routine` message, such as a warning, only a supervisor's own wording counts."""
    if not _HINT.search(text):
        return None
    found = (who for who, forms in _REPORTS.items() if re.search("|".join(forms), text))
    subject, status = next(found, None), _status(text)
    if subject is None or status == 0:
        return None
    if subject == "unknown" and (routine or re.search(_NOT_A_REPORT, re.sub(_QUOTED, "", text))):
        return None
    return Ending(subject, status)


def announces_stop(text: str) -> bool:
    """Docker or systemd is about to end its processes on purpose."""
    return text.startswith(("Gr", "Ab", "St")) and bool(re.match(_ORDERLY_STOP, text))


def may_follow_stop(text: str) -> bool:
    """It is Docker's or systemd's word on a process that got the signals of an orderly stop."""
    theirs = re.search(r"\.service: |^\S+ exited with code", text)
    return bool(theirs) and _status(text) in (_KILLED, _TERMINATED)


def _status(text: str) -> int | None:
    if both := re.search(r"ExitCode=(\d{1,3}):(\d{1,2})\b", text):  # Slurm: status and signal.
        return 128 + int(both[2]) if int(both[2]) else int(both[1])
    if signal := re.search(r"(?i)signal[ :(]{1,3}(\d{1,2})\b|status=(\d{1,2})/[A-Z]{3,4}$", text):
        return 128 + int(signal[1] or signal[2]) if "code=exited" not in text else int(signal[2])
    if numbers := re.findall(_STATUS, text):
        number = int(numbers[-1], 16 if "x" in numbers[-1] else 10)
        # Python gives a signal as its negative; Windows, an exception's code with or without sign.
        return 128 - number if -number in _SIGNALS and number != -1 else number & 0xFFFFFFFF
    if re.search(_OUT_OF_MEMORY, text):
        return _KILLED
    if re.search(_STOPPED, text):
        return _TERMINATED
    named = (
        number
        for number, (name, words) in _SIGNALS.items()
        if re.search(
            rf"SIG{name}\b|(?<![a-zA-Z])(?i:{words})\b(?! (?:by|with|normally|\((?!core)))", text
        )
    )
    return next((128 + number for number in named), None)
