"""What a person sees."""

import contextlib
import os
import pty
import re
import shlex
import subprocess

from harness import FILES, GPUWHY, H100, PROGRAMS, ROOT, Case, environment, fake_machine, main, run


def on_terminal(*words, env):
    ours, theirs = pty.openpty()
    with subprocess.Popen([GPUWHY, *words], stdout=theirs, stderr=theirs, env={**env, "TERM": "xterm"}):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # how a terminal says that it has closed
            while piece := os.read(ours, 4096):
                output += piece
    os.close(ours)
    return output.decode()


class Terminal(Case):
    def test_colour_only_on_a_terminal(self):
        words = [PROGRAMS / "sm_86", *H100]
        self.assertIn("\x1b[1;31m✗ fails", on_terminal(*words, env=environment()))
        self.assertNotIn("\x1b[1", on_terminal(*words, env=environment(NO_COLOR="1")))
        self.assertNotIn("\x1b", run(*words).stdout)

    def test_long_work_shows_a_line_and_wipes_it(self):
        words = [PROGRAMS / "sm_90", "--timeout", "2"]
        machine = fake_machine("H100=90", FAKE_NVML_START="hang")
        self.assertRegex(on_terminal(*words, env=machine), r"asking the driver\.\.\.\x1b\[K\r\x1b\[K")
        self.assertEqual(run(*words, env=machine).stderr, "")

    def test_text_from_inputs_stays_text(self):
        content = (FILES / "libfilters.so").read_bytes().replace(b"_Z6invertPi", b"\x1b[2J\n\xff\xe2\x80\xaexx")
        path = self.save("a\x1b[31m\n.so", content)
        for words in [
            [path, self.folder / "\x1b"],
            [path, "--json"],
            ["inspect", path],
            ["inspect", path, "--kernels"],
        ]:
            done = run(*words, *([] if words[0] == "inspect" else [*H100, "--env", "CUDA_VISIBLE_DEVICES=\x1b"]))
            self.assertTrue(done.stdout)
            self.assertNotRegex(done.stdout + done.stderr, "[\x1b\u202e]")

    def test_examples_in_the_manual_are_real_output(self):
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            for command, shown in re.findall(
                r"^\$ (?:\./dev run|gpuwhy) (.*tests/fixtures.*)\n((?:(?!```).*\n)*)", page.read_text(), re.M
            ):
                done = run(*shlex.split(command), cwd=ROOT, env=fake_machine())
                self.assertEqual(done.stdout, shown, command)


if __name__ == "__main__":
    main()
