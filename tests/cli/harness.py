"""Runs the built program as a user would."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build")).resolve()
GPUWHY = BUILD / "gpuwhy"
FIXTURES = ROOT / "tests/fixtures"
PROGRAMS = FIXTURES / "programs"
FILES = FIXTURES / "files"
RUNTIME = BUILD / "fakes/runtime"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
NO_GPU_CODE = Path("/bin/true")
H100 = ["--gpu", "H100", "--driver", "580.178.04"]
STATUS = {"runs": 0, "at-risk": 0, "no-gpu-code": 0, "fails": 1, "unknown": 3}


def environment(**variables):
    """With stand-ins for the CUDA runtime on the library path, which the fixtures need."""
    dropped = ("CUDA_", "NO_COLOR", "LD_", "CONDA_", "VIRTUAL_ENV", "PYTHON")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return {**clean, "LD_LIBRARY_PATH": str(RUNTIME), **variables}


def fake_machine(gpus="", libraries=("cuda", "nvidia-ml"), **variables):
    folders = ":".join(str(BUILD / "fakes" / library) for library in (*libraries, "runtime"))
    return environment(LD_LIBRARY_PATH=folders, FAKE_GPUS=gpus, **variables)


def run(*words, env=None, timeout=120, **options):
    command = [GPUWHY, *words]
    return subprocess.run(
        command, capture_output=True, text=True, env=env or environment(), timeout=timeout, check=False, **options
    )


def log_samples():
    """Each one's first finding ("-" for no failure), its confidence, words of its first fix, and the text."""
    for path in sorted((FIXTURES / "logs").iterdir()):
        for row in path.read_text().splitlines()[1:]:
            yield row.replace("\\n", "\n").split("\t")


def recorded_launches():
    """What each fixture program did on a GPU of capability 9.0 with driver 580.178.04."""
    with (FIXTURES / "launches.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            assignments = [] if row["variables"] == "-" else row["variables"].split("|")
            yield PROGRAMS / row["program"], assignments, int(row["error"]), row["finding"]


def ids(report):
    return [finding["id"] for finding in report["findings"]]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def check(self, *words, status=None, **options):
        done = run("check", *words, "--json", **options)
        report = json.loads(done.stdout)
        self.assertEqual(done.returncode, STATUS[report["verdict"]] if status is None else status, done.stdout)
        return report

    def expect(self, report, verdict, *finding_ids):
        """A link input, and a DLL by itself, have a note of what they need, which counts only where it is listed."""
        is_dll = report["findings"] and str(report["findings"][-1]["file"]).endswith(".dll")
        usual = {"build.link-input", *(["package.requirements"] if is_dll else [])} - set(finding_ids)
        found = [name for name in ids(report) if name not in usual]
        self.assertEqual((report["verdict"], found), (verdict, list(finding_ids)), report["findings"])

    def problems(self, report, verdict, *finding_ids):
        """As expect(), but passes over notes. Returns the findings."""
        found = [finding for finding in report["findings"] if finding["severity"] != "note"]
        self.assertEqual(
            (report["verdict"], [finding["id"] for finding in found]), (verdict, list(finding_ids)), report
        )
        return found

    def expect_launch(self, report, error, finding):
        self.assertEqual(ids(report), [] if finding == "-" else [finding])
        if error == 0:
            # Nothing in a program's bytes need show that it keeps a unit for other GPUs.
            self.assertEqual(report["verdict"], "at-risk" if finding == "arch.gpu-too-old" else "runs")
            return
        # A kernel or variable that is absent does no harm until the program uses it.
        self.assertEqual(report["verdict"], "at-risk" if finding.endswith("-missing") else "fails")
        self.assertEqual(report["findings"][0]["cuda_error"], error)
        self.assertTrue(report["findings"][0]["fixes"])


class TextCase(Case):
    def explain(self, text, *words, **options):
        path = self.save("log", text if isinstance(text, bytes) else text.encode())
        done = run("explain", path, "--json", *words, **options)
        report = json.loads(done.stdout)
        self.assertEqual(done.returncode, STATUS[report["verdict"]], done.stdout)
        return report

    def first(self, text, *words, **options):
        return self.explain(text, *words, **options)["findings"][0]


def main():
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)
