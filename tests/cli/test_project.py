"""Rules about the project itself."""

import csv
import re
import subprocess

from harness import GPUWHY, ROOT, Case, main

LAYERS = ["base", "binary", "knowledge", "machine", "package", "loader", "survey", "examine", "rules", "report", "cli"]
SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.is_file())
FINDING_ID = r'"((?:arch|build|container|device|driver|input|library|load|loader|opencl|package|toolchain)\.[a-z-]+)"'


def table(name):
    with (ROOT / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Project(Case):
    def test_includes_run_one_way(self):
        for path in SOURCES:
            for layer in re.findall(r'#include "(\w+)/', path.read_text()):
                self.assertLessEqual(LAYERS.index(layer), LAYERS.index(path.parent.name), path)

    def test_system_calls_stay_in_base(self):
        for path in SOURCES:
            if re.search(r"#include <(sys/|unistd|dlfcn|dirent|fcntl|poll|windows)", path.read_text()):
                self.assertRegex(str(path), r"/base/\w+_posix\.(cc|h)$")

    def test_rules_and_reports_touch_no_file_or_driver(self):
        for path in SOURCES:
            if path.parent.name in ("rules", "report"):
                self.assertNotRegex(
                    path.read_text(),
                    r'#include "(base/(file|file_tree|process|dynamic_library)|binary/reader|survey/survey)\.h"',
                )

    def test_every_finding_is_documented_and_tested(self):
        emitted = {found for path in SOURCES for found in re.findall(FINDING_ID, path.read_text())}
        first_cells = re.findall(r"^\| ([^|]*)", (ROOT / "docs/findings.md").read_text(), re.M)
        documented = set(re.findall(r"`([a-z]+\.[a-z-]+)`", " ".join(first_cells)))
        self.assertEqual(emitted, documented)
        tests = "".join(
            path.read_text()
            for pattern in ("cli/*.py", "unit/*.cc", "fixtures/*.tsv")
            for path in (ROOT / "tests").glob(pattern)
        )
        self.assertEqual({finding for finding in emitted if finding not in tests}, set())

    def test_every_fact_has_a_source(self):
        sources = {row["source"] for row in table("sources.tsv")}
        for path in (ROOT / "data").glob("*.tsv"):
            for row in table(path.name):
                self.assertTrue(row["source"] and set(row["source"].split()) <= sources, (path.name, row))

    def test_the_program_needs_only_libc(self):
        dynamic = subprocess.run(["readelf", "-d", GPUWHY], capture_output=True, text=True, check=True).stdout
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            self.assertRegex(library, r"^(libc|libm|libdl|libpthread)\.so|^ld-linux")


if __name__ == "__main__":
    main()
