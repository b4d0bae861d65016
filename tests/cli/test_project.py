"""Rules about the project itself."""

import csv
import json
import re
import subprocess
import sys

from harness import GPUWHY, ROOT, Case, main, run

LAYERS = (
    "base binary knowledge machine driver package loader subject probe speed logs findings rules engine report cli"
).split()
SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.is_file())
FAMILIES = (
    "arch|artifact|build|container|device|driver|hardware|input|library|load|loader|log|opencl|package|perf|toolchain"
)
FINDING_ID = rf'"((?:{FAMILIES})\.[a-z-]+)"'
CLUES = "".join(path.read_text() for path in sorted((ROOT / "data/clues").iterdir()))


def table(name):
    with (ROOT / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Project(Case):
    def test_includes_run_one_way(self):
        for path in SOURCES:
            for layer in re.findall(r'#include "(\w+)/', path.read_text()):
                self.assertLessEqual(LAYERS.index(layer), LAYERS.index(path.relative_to(ROOT).parts[1]), path)

    def test_system_calls_stay_in_base(self):
        for path in SOURCES:
            if re.search(r"#include <(sys/|unistd|dlfcn|dirent|fcntl|poll|windows)", path.read_text()):
                self.assertRegex(str(path), r"/base/[\w/]+_(posix|win32)\.(cc|h)$")

    def test_rules_and_reports_touch_no_file_or_driver(self):
        for path in SOURCES:
            if path.relative_to(ROOT).parts[1] in ("findings", "rules", "report"):
                self.assertNotRegex(
                    path.read_text(),
                    r'#include "(base/(file|file_tree|process|dynamic_library)|binary/reader|subject/survey)\.h"',
                )

    def test_every_finding_is_documented_has_a_fix_and_is_tested(self):
        causes = json.loads(run("explain", "--list", "--json").stdout)["causes"]
        code = "".join(path.read_text() for path in SOURCES)
        emitted = {cause["id"] for cause in causes if cause["meaning"] and cause["cure"]}
        self.assertEqual(len(emitted), len(causes))
        for name in emitted:
            self.assertTrue(f'"{name}"' in CLUES or "Cause::" + re.sub(r"\W", "_", name) in code, name)
        tests = "".join(
            path.read_text()
            for pattern in ("cli/*.py", "unit/**/*.cc", "fixtures/**/*.tsv")
            for path in (ROOT / "tests").glob(pattern)
        )
        self.assertEqual({finding for finding in emitted if finding not in tests}, set())

    def test_ids_are_never_text_and_rules_write_no_shell(self):
        for path in SOURCES:
            text = path.read_text()
            self.assertLessEqual(set(re.findall(FINDING_ID, text)), {"build.make", "build.ninja", "opencl.dll"}, path)
            if path.relative_to(ROOT).parts[1] in ("rules", "engine"):
                self.assertNotRegex(
                    text, r'shell_word|"(export|unset|sudo|pip|conda|apt) |"[^"\n]* && [^"\n]*"[,)}]', path
                )

    def test_the_reference_is_made_from_the_catalogue(self):
        made = subprocess.check_output([sys.executable, ROOT / "tools/reference.py", GPUWHY], text=True)
        self.assertEqual((ROOT / "docs/findings.md").read_text(), made, "run ./dev reference")

    def test_the_catalogue_names_only_facts_that_exist(self):
        code = "".join(
            path.read_text() for path in SOURCES if path.parent.name == "logs" or path.parent.name == "symptoms"
        )
        known = {
            *re.findall(r"^\[([\w-]+)\]$", CLUES, re.M),
            *re.findall(r"<(\w+)[:>]", CLUES),
            *re.findall(r'"([\w-]+)"', code),
            *(f"{what}_{end}" for what in ("gpu", "arch") for end in ("first", "last")),
        }
        text = CLUES + (ROOT / "data/causes.toml").read_text()
        conditions = " ".join(
            re.findall(r'"[+-]\d+ ([^"]*)"', text)
            + re.findall(r'"\[([^]"]*)\] ', text)
            + re.findall(r'{ if = "([^"]*)"', text)
            + re.findall(r'"([^"]*)"', "".join(re.findall(r"^(?:unless|when) = (.*(?:\n .*)*)", text, re.M)))
        )
        used = re.findall(r"[a-z][\w-]*", re.sub(r"'[^']*'|\.major", "", conditions))
        self.assertEqual({*used, *re.findall(r"\{([a-z_]+)\}", text)} - known, set())

    def test_the_word_weights_and_their_reports_name_only_causes_that_exist(self):
        causes = {cause["id"] for cause in json.loads(run("explain", "--list", "--json").stdout)["causes"]}
        learnt, *rows = (ROOT / "data/word_weights.txt").read_bytes().decode().split("\n")[:-1]
        features = [row.split("\t")[0].encode() for row in rows]
        self.assertEqual(features, sorted(set(features)), "they are found by halving")
        self.assertLessEqual(set(learnt.split()), causes, "run ./dev learn")
        for path in (ROOT / "tools/reports").iterdir():
            for row in path.read_text().split("\n")[1:-1]:
                labels, _, _ = row.split("\t")
                self.assertLessEqual(set(labels.split("|")), {*causes, "none"}, path)

    def test_every_fact_has_a_source(self):
        sources = {row["source"] for row in table("sources.tsv")}
        for path in (ROOT / "data").glob("*.tsv"):
            for row in table(path.name):
                self.assertTrue(row["source"] and set(row["source"].split()) <= sources, (path.name, row))
        cited = re.findall(r'^source = "(.+)"', CLUES, re.M)
        self.assertEqual(len(cited), len(re.findall(r"^\[[\w-]+\]$", CLUES, re.M)))
        self.assertLessEqual({key for key in " ".join(cited).split() if "/" not in key}, sources)

    def test_the_program_needs_only_libc(self):
        dynamic = subprocess.run(["readelf", "-d", GPUWHY], capture_output=True, text=True, check=True).stdout
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            self.assertRegex(library, r"^(libc|libm|libdl|libpthread)\.so|^ld-linux")


if __name__ == "__main__":
    main()
