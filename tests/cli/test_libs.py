"""The model of the loader against the real one."""

import json
import os
import random
import re
import shutil
import stat
import subprocess
from pathlib import Path

from harness import Case, environment, ids, main, run
from linking import library, program, traced

FOLDERS = ["a", "b", "c", "a/deep", "b/glibc-hwcaps/x86-64-v2", "c/tls", "lib/x86_64-linux-gnu"]
ENTRIES = [
    "$ORIGIN",
    "${ORIGIN}/../a",
    "$ORIGIN/../b",
    "$ORIGIN/deep",
    "@/a",
    "@/b",
    "@/c",
    "@/link",
    "@/$LIB",
    "@/p-$PLATFORM",
    "c",
    "@/absent",
]


def listing(path, *words, **options):
    return json.loads(run("libs", path, "--json", *words, **options).stdout)


def is_traceable(path):
    """A set-id program would ignore the request to trace, and so would one with no loader."""
    if (
        not path.is_file()
        or path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
        or not os.access(path, os.R_OK | os.X_OK)
    ):
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    has_capabilities = "security.capability" in os.listxattr(path)
    return (
        head.startswith(b"\x7fELF")
        and b"/ld-linux" in head
        and not has_capabilities
        and not path.name.startswith("ld.so")
    )


class Libs(Case):
    def agree(self, path, env, cwd=None):
        real = traced(path, env, cwd)
        # In gpuwhy's own environment, a preload that cannot load would stop gpuwhy.
        words = [f"--env=LD_PRELOAD={env['LD_PRELOAD']}"] if "LD_PRELOAD" in env else []
        report = listing(path, *words, env={**env, "LD_PRELOAD": ""}, cwd=cwd)
        if real is None:
            self.assertIn("loader.library-unloadable", ids(report))
            return report
        ours = [(entry["name"], entry["path"] and Path(cwd or "", entry["path"])) for entry in report["libraries"]]

        def found(entries):
            return [os.path.realpath(path) for _, path in entries if path]

        self.assertEqual(found(ours), found(real))
        self.assertEqual({name for name, path in ours if not path}, {name for name, path in real if not path})
        return report

    def test_every_program_in_usr_bin(self):
        programs = sorted({path.resolve() for path in Path("/usr/bin").iterdir() if is_traceable(path)})
        self.assertGreater(len(programs), 50)
        for path in programs:
            with self.subTest(program=path):
                report = self.agree(path, environment())
                if all(entry["path"] for entry in report["libraries"]):
                    self.assertEqual([finding for finding in report["findings"] if finding["severity"] != "note"], [])
        print(len(programs), "programs")

    def generate(self, seed, root, stand_ins):
        chance = random.Random(seed)

        def some_path():
            return ":".join(chance.sample(ENTRIES, chance.randint(1, 4))).replace("@", str(root))

        def some_rule():
            return chance.choice([{}, {"rpath": some_path()}, {"rpath": some_path()}, {"runpath": some_path()}])

        for own in stand_ins:
            for folder in chance.sample([*FOLDERS, "p-x86_64", "p-haswell"], 3):
                needs = chance.sample([other for other in stand_ins if other != own], chance.randint(0, 2))
                soname = chance.choice([own.name] * 6 + ["", chance.choice(stand_ins).name])
                path = library(
                    root / folder / own.name, needs=needs, soname=soname, options=["-nostdlib"], **some_rule()
                )
                if chance.random() < 0.1:
                    content = path.read_bytes()
                    path.write_bytes(content[:18] + b"\xf3\0" + content[20:])  # for another CPU
        (root / "link").symlink_to("a")
        for number in range(3):
            real = program(root / f"bin/app{number}", needs=chance.sample(stand_ins, 2), **some_rule())
            (root / f"app{number}").symlink_to(real)
            for _ in range(4):
                variables = {"LD_LIBRARY_PATH": chance.choice(["", some_path(), some_path() + ":"])}
                if chance.random() < 0.25:
                    variables["LD_PRELOAD"] = chance.choice(stand_ins).name
                yield chance.choice([real, root / f"app{number}"]), environment(**variables)

    def test_generated_trees(self):
        """GPUWHY_TREES sets how many."""
        stand_ins = [library(self.folder / f"link/libg{number}.so") for number in range(4)]
        rules = set()
        for seed in range(int(os.environ.get("GPUWHY_TREES", "20"))):
            root = self.folder / str(seed)
            for path, env in self.generate(seed, root, stand_ins):
                with self.subTest(
                    seed=seed, program=path, variables={k: v for k, v in env.items() if k.startswith("LD_")}
                ):
                    rules |= {entry["found_by"] for entry in self.agree(path, env, root)["libraries"]}
            shutil.rmtree(root)
        self.assertLessEqual({"RPATH", "RUNPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "interpreter", None}, rules)

    def test_symbols_bind_where_the_loader_binds_them(self):
        first = library(self.folder / "libfirst.so", defines=["shared"], versions={"V1": ["versioned"]})
        second = library(self.folder / "libsecond.so", defines=["shared"], versions={"V2": ["versioned"]})
        user = library(self.folder / "libuser.so", defines=["use"], calls=["shared", "versioned"], needs=[second])
        app = program(self.folder / "app", calls=["use", "shared"], needs=[first, user], rpath="$ORIGIN")
        for path in (app, Path("/usr/bin/ls")):
            debug = environment(LD_DEBUG="bindings", LD_BIND_NOW="1")
            log = subprocess.run([path], env=debug, capture_output=True, text=True, cwd=self.folder).stderr
            real = {
                (user, symbol): definer
                for user, definer, symbol in reversed(
                    re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `(\w+)'", log)
                )
            }
            ours = [entry for entry in listing(path, "--symbols")["bindings"] if entry["binds_to"]]
            self.assertGreater(len(ours), 10)
            for entry in ours:
                self.assertEqual(entry["binds_to"], real[entry["file"], entry["symbol"]], entry)

    def test_it_shows_the_rule_the_shadowed_copies_and_the_places_tried(self):
        old, new = (library(self.folder / name / "libx.so") for name in ("old", "new"))
        gone = library(self.folder / "gone/libgone.so")
        app = program(self.folder / "app", needs=[new, gone], runpath="$ORIGIN/new")
        shell = environment(LD_LIBRARY_PATH=str(old.parent))
        x, missing = listing(app, env=shell)["libraries"][:2]
        self.assertEqual((x["path"], x["found_by"]), (str(old), "LD_LIBRARY_PATH"))
        self.assertEqual(x["shadows"], [{"path": str(new), "found_by": "RUNPATH", "set_in": str(app)}])
        self.assertEqual(
            [place["folder"] for place in missing["tried"][:3]], [str(old.parent), str(new.parent), "/etc/ld.so.cache"]
        )
        done = run("libs", app, env=shell)
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"├─ libx.so => {old}  [LD_LIBRARY_PATH]\n│       shadows {new}  [RUNPATH of app]\n", done.stdout)

    def test_links_stay_inside_a_root(self):
        outside = library(self.folder / "outside/libout.so")
        inner = library(self.folder / "root/store/libin.so")
        program(self.folder / "root/bin/app", needs=[inner, outside], rpath="/opt")
        (self.folder / "root/opt").mkdir()
        (self.folder / "root/opt/libin.so").symlink_to("/../../store/libin.so")
        (self.folder / "root/opt/libout.so").symlink_to(outside)
        for path in ("/bin/app", self.folder / "root/bin/app"):
            found = listing(path, "--root", self.folder / "root")["libraries"]
            self.assertEqual([entry["real_path"] for entry in found[:3]], ["/store/libin.so", None, None])

    def test_a_roots_own_cache_is_read_in_every_format(self):
        root = self.folder / "root"
        program(root / "app", needs=[library(root / "odd/place/libodd.so.1")])
        self.save("root/etc/ld.so.conf", b"/odd/place\n")
        for form in ("new", "compat", "old"):
            made = subprocess.run(["/sbin/ldconfig", "-r", root, "-c", form], capture_output=True, check=False)
            if made.returncode != 0:
                self.skipTest("ldconfig cannot write a cache for another root here")
            entry = listing("/app", "--root", root)["libraries"][0]
            self.assertEqual((entry["path"], entry["found_by"]), ("/odd/place/libodd.so.1", "ld.so.cache"))

    def test_cycles_loops_and_pipes(self):
        a = library(self.folder / "liba.so")
        b = library(self.folder / "libb.so", needs=[a], rpath="$ORIGIN")
        library(self.folder / "liba.so.new", soname="liba.so", needs=[b], rpath="$ORIGIN").rename(a)
        app = program(self.folder / "app", needs=[a], rpath="$ORIGIN")
        self.expect(self.agree(app, environment()), "runs")
        b.unlink()
        b.symlink_to(b.name)
        self.assertIn("form a loop", self.agree(app, environment())["findings"][0]["evidence"][1])
        b.unlink()
        os.mkfifo(b)
        self.assertIn(
            "pipe", self.problems(listing(app, timeout=10), "fails", "loader.library-unloadable")[0]["message"]
        )
        for path in (b, self.folder, self.folder / "absent"):
            done = run("libs", path, timeout=10)
            self.assertEqual(done.returncode, 2)
            self.assertIn(str(path), done.stderr)


if __name__ == "__main__":
    main()
