"""A log in each form that it is kept in. Every function takes its text and a Random.

The shapes follow journalctl 252, nbconvert 7, Open MPI 5, tmux 3 and PowerShell 7 as they print,
Grafana's source, the AWS and Google Cloud clients' schemas, and public Windows PowerShell logs.
"""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
import re
import subprocess
import tarfile
import zipfile
from datetime import datetime, timedelta

START = datetime(2027, 1, 2, 9, 44)
EPOCH_MS = 1798883040000


def split(text):
    return text.removesuffix("\n").split("\n")


def timed(text, rng):
    """Each line with its time in milliseconds. Neighbours often share one."""
    now = 0
    for line in split(text):
        now += rng.choice([0, 1, 7, 500])
        yield now, line


def iso(ms):
    """As Go writes it, without trailing zeros."""
    return (
        f"{START + timedelta(milliseconds=ms):%Y-%m-%dT%H:%M:%S.%f}".rstrip("0").rstrip(".") + "Z"
    )


def go_json(value):
    return json.dumps(value).replace("&", r"\u0026").replace("<", r"\u003c").replace(">", r"\u003e")


def json_lines(records):
    return "".join(go_json(record) + "\n" for record in records)


def document(value, rng):
    return json.dumps(value, indent=rng.choice([None, 2, 4]), ensure_ascii=rng.random() < 0.5)


def either_way(records, rng):
    """The first and the last never share a time, as they would not in any real export."""
    return records[::-1] if len(records) > 20 and rng.random() < 0.6 else records


def stream_of(line):
    return "stdout" if "[I] " in line else "stderr"


def docker(text, rng):
    return json_lines(
        {"log": f"{line}\n", "stream": stream_of(line), "time": iso(ms)}
        for ms, line in timed(text, rng)
    )


def journald(text, rng):
    records = [
        {
            "__REALTIME_TIMESTAMP": str((EPOCH_MS + ms) * 1000),
            "MESSAGE": line if rng.random() < 0.9 else list(f"\x1b[31m{line}\x1b[0m".encode()),
            "_PID": "42",
            "PRIORITY": "6",
            "SYSLOG_IDENTIFIER": "trtexec",
        }
        for ms, line in timed(text, rng)
    ]
    start, indent, end = rng.choice([("", None, ""), ("", "\t", ""), ("\x1e", None, "")])
    return "".join(
        f"{start}{json.dumps(r, indent=indent)}{end}\n" for r in either_way(records, rng)
    )


def loki(text, rng):
    streams = {}
    for n, (ms, line) in enumerate(timed(text, rng)):
        entry = [str((EPOCH_MS + ms) * 10**6 + n), line]
        streams.setdefault(stream_of(line), []).insert(0, entry)
    result = [{"stream": {"pod": "trt", "stream": s}, "values": v} for s, v in streams.items()]
    data = {"resultType": "streams", "result": result, "stats": {"summary": {"execTime": 0.1}}}
    return document({"status": "success", "data": data}, rng)


def grafana(text, rng):
    rows = [
        {"line": line, "timestamp": str((EPOCH_MS + ms) * 10**6), "fields": {"level": "error"}}
        for ms, line in timed(text, rng)
    ]
    return document(either_way(rows, rng), rng)


def grafana_text(text, rng):
    rows = [f"{EPOCH_MS + ms}\t{iso(ms)}\t{line}\n" for ms, line in timed(text, rng)]
    return 'Common labels: {"app":"trt"}\nLine limit: 1000\n\n\n' + "".join(either_way(rows, rng))


def cloudwatch(text, rng):
    events = [
        {"logStreamName": "trt/1", "timestamp": EPOCH_MS + ms, "message": line, "eventId": "1"}
        for ms, line in timed(text, rng)
    ]
    return document({"events": events, "searchedLogStreams": []}, rng)


def cloudwatch_insights(text, rng):
    rows = [
        [{"field": "@timestamp", "value": iso(ms)}, {"field": "@message", "value": line}]
        for ms, line in timed(text, rng)
    ]
    return document({"results": either_way(rows, rng), "status": "Complete"}, rng)


def fluent_bit_in_cloudwatch(text, rng):
    def record(line):
        inner = {"log": line, "stream": "stderr", "kubernetes": {"pod_name": "trt"}}
        return json.dumps(inner) if as_text else inner

    as_text = rng.random() < 0.5
    return document(
        [{"@timestamp": iso(t), "@message": record(s)} for t, s in timed(text, rng)], rng
    )


def google_cloud(text, rng):
    def payload(line):
        return {"textPayload": line} if rng.random() < 0.8 else {"jsonPayload": {"message": line}}

    resource = {"type": "k8s_container", "labels": {"container_name": "trt", "pod_name": "trt-1"}}
    entries = [
        {"insertId": "a1", "resource": resource, "severity": "ERROR", **payload(line)}
        | {"timestamp": iso(ms)}
        for ms, line in timed(text, rng)
    ]
    return document(either_way(entries, rng), rng)


def elasticsearch(text, rng):
    hits = [
        {"_id": "1", "_source": {"@timestamp": iso(t), "message": s}} for t, s in timed(text, rng)
    ]
    return document({"took": 3, "hits": {"hits": either_way(hits, rng)}}, rng)


def json_behind_a_prefix(text, rng):
    return "".join(f"trt-1  | {line}\n" for line in split(docker(text, rng)))


def table(text, rng):
    time, message = rng.choice(
        [("timestamp", "message"), ("@timestamp", "@message"), ("Time", "Line"), ("Wann", "Was")]
    )
    quoting = csv.QUOTE_ALL if time == "Wann" else rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    rows = either_way([[iso(ms), line, "trt"] for ms, line in timed(text, rng)], rng)
    out = io.StringIO()
    writer = csv.writer(out, delimiter=rng.choice(",;\t"), quoting=quoting)
    writer.writerows([[time, message, "container"], *rows])
    return out.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


def table_of_one_cell(text, rng):
    out = io.StringIO()
    csv.writer(out).writerows([["timestamp", "message"], [EPOCH_MS, text]])
    return out.getvalue()


def completed_process(text, rng):
    """Its status is 0, since a failed one would be news of its own."""
    output = text if rng.random() < 0.5 else text.replace("\n", rng.choice(["\n", "\r\n"])).encode()
    return repr(subprocess.CompletedProcess(["./build"], 0, output, output[:0]))


def notebook(text, rng):
    def code(source, *outputs):
        return {"cell_type": "code", "metadata": {}, "outputs": list(outputs), "source": [source]}

    def stream(part):
        lines = re.findall(r".*\n|.+", part)
        return {"name": "stdout", "output_type": "stream", "text": lines}

    cut = rng.randrange(len(text))
    picture = {"data": {"image/png": "iVBOR" * 50}, "output_type": "display_data"}
    cells = [
        {"cell_type": "markdown", "source": ["ModuleNotFoundError: No module named 'tensorrt'"]},
        code("raise RuntimeError('CUDA error: out of memory')", picture),
        code("!./build", stream(text[:cut]), stream(text[cut:])),
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=rng.choice([1, None]))


def html_with_breaks(text, rng):
    end = rng.choice(["<br>", "<br/>\n", "<br />", "<BR>\r\n"])
    space = rng.choice([" ", "&nbsp;"])
    return "".join(html.escape(line).replace(" ", space) + end for line in split(text))


def html_page(text, rng):
    start, end = rng.choice([("", "\n"), ("<div>", "</div>"), ("<tr><td>", "</td></tr>\n")])
    lines = (
        html.escape(line).replace("[E]", '<span class="red">[E]</span>') for line in split(text)
    )
    head = "<head><script>throw 'CUDA error: out of memory'\n</script></head>"
    body = "".join(start + line + end for line in lines)
    return f"<!DOCTYPE html>\n<html>{head}<body><pre>\n{body}</pre></body></html>\n"


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=1) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def github_actions(text, rng):
    log = "".join(f"2027-01-02T09:44:01.1234567Z {line}\n" for line in split(text))
    setup = "2027-01-02T09:44:00.1234567Z Current runner version: '2.330.0'\n"
    members = {"build/10_Build.txt": "\ufeff" + log, "build/2_Set up job.txt": "\ufeff" + setup}
    return zipped(members | ({"0_build.txt": "\ufeff" + setup + log} if rng.random() < 0.5 else {}))


def interleaved(queues, rng):
    order = [lines for queue in queues for lines in [iter(queue)] * len(queue)]
    rng.shuffle(order)
    return "".join(next(lines) + "\n" for lines in order)


def ranks(*tags):
    def form(text, rng):
        tag = rng.choice(tags)
        return interleaved([[tag.format(n) + line for line in split(text)] for n in range(8)], rng)

    return form


def beside_a_sidecar(text, rng):
    chatter = [f"redis-1  | 1:M 02 Jan 2027 * Saved {n} keys" for n in range(len(split(text)))]
    return interleaved([[f"trt-1    | {line}" for line in split(text)], chatter], rng)


def containers_as_json(text, rng):
    queues = [[go_json({"log": s, "container_name": name}) for s in split(text)] for name in "abc"]
    return interleaved(queues, rng)


def rows(line, width):
    return [line[start : start + width] for start in range(0, len(line), width)] or [""]


def tmux(text, rng):
    """capture-pane drops the spaces at the end of a row, unless it is told to keep them."""
    width, end = rng.randrange(70, 200), rng.choice([str.rstrip, str.rstrip, str])
    return "".join(end(row) + "\n" for line in split(text) for row in rows(line, width))


def windows_console(text, rng):
    """A copy has a space after each row that is full."""
    width = rng.choice([79, 119, 149])
    return "".join(" \r\n".join(rows(line, width)) + "\r\n" for line in split(text))


def powershell(text, rng):
    """Under 2>&1, version 5 wraps stderr at words, and dresses its first line as an error."""
    width, out, dressed = rng.choice([79, 119, 119, 159]), [], False
    for line in split(text):
        if stream_of(line) == "stdout" or line.startswith("&&&&") or not line.strip():
            out.append(line)
            continue
        rest = line if dressed else f"trtexec.exe : {line}"
        while len(rest) > width:
            cut = rest.rfind(" ", 0, width) + 1 or width
            out.append(rest[:cut])
            rest = rest[cut:]
        out.append(rest)
        if not dressed:
            out += [
                *("At line:1 char:1", "+ trtexec.exe --onnx=m.onnx 2>&1", "+ " + "~" * 30),
                f"    + CategoryInfo          : NotSpecified: ({line[:15]}...{line[-15:]}:String)"
                " [], RemoteException",
                *("    + FullyQualifiedErrorId : NativeCommandError", " "),
            ]
        dressed = True
    return "".join(line + "\r\n" for line in out).encode("utf-16")


PACKED = {"gzip", "gzip-of-docker", "bzip2", "xz", "tar", "github-actions"}
FORMS = {
    **{
        form.__name__.replace("_", "-"): form
        for form in (
            *(docker, journald, loki, grafana, grafana_text, cloudwatch, cloudwatch_insights),
            *(fluent_bit_in_cloudwatch, google_cloud, elasticsearch, json_behind_a_prefix),
            *(table, table_of_one_cell, completed_process, notebook, html_with_breaks, html_page),
            *(github_actions, beside_a_sidecar, containers_as_json),
            *(tmux, windows_console, powershell),
        )
    },
    "json-of-one-string": lambda text, rng: document({"job": 7, "stderr": text}, rng),
    "json-of-lines": lambda text, rng: document(split(text), rng),
    "repr": lambda text, rng: repr(rng.choice([text, text.encode(), (text.encode(), None)])),
    "repr-of-each-line": lambda text, _: "".join(
        f"{line!r}\n" for line in text.encode().splitlines(keepends=True)
    ),
    "repr-of-a-list": lambda text, rng: repr(text.splitlines(keepends=rng.random() < 0.5)),
    "gzip": lambda text, _: gzip.compress(text.encode(), 1),
    "gzip-of-docker": lambda text, rng: gzip.compress(docker(text, rng).encode(), 1),
    "bzip2": lambda text, _: bz2.compress(text.encode(), 1),
    "xz": lambda text, _: lzma.compress(text.encode(), preset=0),
    "tar": lambda text, _: tarred({"logs/build.log": text.encode()}),
    "no-tags": ranks(""),
    "mpirun": ranks("[1,{}]<stdout>:", "[1,{}][box:4242]<stderr>: "),
    "srun": ranks("{}: ", " {}: "),
    "torchrun": ranks("[default{}]:", "[rank{}]: "),
    "compose": ranks("trt-{}  | ", "[pod/trt-{}/main] "),
    "journalctl": ranks(
        "Jan 02 09:44:01.000086 box trt[4{}]: ",
        "2027-01-02T09:44:01+0000 box trt[4{}]: ",
        "Sat 2027-01-02 09:44:01 UTC box trt.service[4{}]: ",
        "[    0.001086] box trt[4{}]: ",
    ),
}
