"""count_tests.py EVENTS STATUS: sums up a `bazel test`, given its build events and exit status."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None else "passed"


def count_cases(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    # A crash, or a sanitizer's finding, is in no case's report.
    counts["failed"] = max(counts["failed"], int(result["status"] != "PASSED"))
    return counts


def main(events: str, status: str) -> None:
    counts: Counter[str] = Counter()
    for event in map(json.loads, Path(events).read_bytes().splitlines()):
        if "testResult" in event:
            counts += count_cases(event["testResult"])
        elif "completed" in event and not event["completed"].get("success"):
            counts["failed"] += 1  # It did not build.
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {max(counts['failed'], int(status != '0'))} failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
