"""The report: one HTML file that needs no network, derived from the results alone."""

from pathlib import Path

from spikesieve.files import write_text
from spikesieve.study.report import figures, verdict
from spikesieve.study.report.page import render
from spikesieve.study.results import Results


def write_report(results: Results, path: Path) -> None:
    page = render("robustness.html", results=results, figures=figures, verdict=verdict)
    write_text(path, page)


def publish(results: Results, folder: Path) -> None:
    results.save(folder / "results.json")
    write_report(results, folder / "report.html")
