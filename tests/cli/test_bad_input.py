"""Damage gets a message that names the file, the structure and the offset, and is never said to run."""

import os
import resource
import struct

from harness import FILES, H100, PROGRAMS, Case, main, run

FATBIN = (FILES / "blur.fatbin").read_bytes()
FIRST_ENTRY = 16


def patched(content, offset, layout, value):
    content = bytearray(content)
    struct.pack_into(layout, content, offset, value)
    return content


def first_entry_of(content):
    return content.index(b"\x50\xed\x55\xba\x01\x00\x10\x00") + 16


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))


class BadInput(Case):
    def expect_damage(self, content, structure):
        path = self.save("input", content)
        done = run(path, *H100, "--json", preexec_fn=limit_memory)
        self.assertIn(done.returncode, (2, 3), done.stdout + done.stderr)
        self.assertRegex(done.stdout, structure + " at offset 0x[0-9a-f]+")
        self.assertIn(str(path), done.stdout)

    def test_what_cannot_be_opened(self):
        os.mkfifo(self.folder / "pipe")
        for path, why in [
            (self.folder / "absent", "No such file"),
            (self.folder / "pipe", "pipe or a device"),
            ("/dev/zero", "pipe or a device"),
            (self.save("empty", b""), "it is empty"),
            (self.save("a.whl", b"PK\x03\x04"), "cut short"),
            (self.save("train.py", b"import torch\n"), "name the compiled program"),
        ]:
            done = run(path, *H100)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertRegex(done.stderr, f"cannot read {path}: .*{why}")

    def test_the_rest_of_the_report_stands(self):
        report = self.check(self.folder / "absent", PROGRAMS / "sm_86", *H100, status=2)
        self.assertEqual([result["verdict"] for result in report["results"]], ["unknown", "fails"])
        self.expect(report, "fails", "arch.gpu-too-new", "input.unreadable")
        self.save("cut.so", (FILES / "libfilters.so").read_bytes()[:5000])
        self.save("good", (PROGRAMS / "sm_90").read_bytes())
        parts = self.check(self.folder, *H100)["results"][0]["parts"]
        self.assertEqual([part["verdict"] for part in parts], ["unknown", "runs"])

    def test_truncation(self):
        for path, structure in [
            (PROGRAMS / "sm_90", "ELF section table"),
            (FILES / "filters.dll", "COFF section"),
            (FILES / "filters.obj", "COFF string table"),
            (FILES / "filters.lib", "archive member"),
            (FILES / "blur.fatbin", "fatbin contents"),
            (FILES / "abi8-sm_90a.cubin", "ELF segment table"),
            (FILES / "brighten.ptx", "PTX block"),
        ]:
            with self.subTest(file=path.name):
                self.expect_damage(path.read_bytes()[:-20], structure)

    def test_sizes_that_lie(self):
        self.expect_damage(patched(FATBIN, 8, "<Q", 1 << 62), "fatbin contents")
        self.expect_damage(patched(FATBIN, FIRST_ENTRY + 4, "<I", 0), "fatbin entry header")
        self.expect_damage(patched(FATBIN, FIRST_ENTRY + 8, "<Q", (1 << 64) - 8), "fatbin entry")
        for name in ["lz4", "zstd"]:
            content = (PROGRAMS / name).read_bytes()
            entry = first_entry_of(content)
            self.expect_damage(patched(content, entry + 56, "<Q", 1 << 40), "fatbin entry header")
            for size in [1 << 30, 100, 0]:
                self.expect_damage(patched(content, entry + 56, "<Q", size), "(payload|ELF header)")
            self.expect_damage(patched(content, entry + 16, "<I", 1 << 31), "compressed image")

    def test_zeros_where_a_download_stopped(self):
        for path, structure in [
            (FILES / "libfilters.so", "ELF section table"),
            (FILES / "static-runtime.dll", "fatbin.*"),
        ]:
            content = path.read_bytes()
            self.expect_damage(content[: first_entry_of(content) - 16].ljust(len(content), b"\0"), structure)

    def test_a_unit_that_is_all_zeros_is_not_padding(self):
        content = bytearray((PROGRAMS / "second-unit-sm_80").read_bytes())
        start = content.rindex(FATBIN[:8])
        size = 16 + struct.unpack_from("<Q", content, start + 8)[0]
        content[start : start + size] = bytes(size)
        self.expect_damage(content, "fatbin")

    def test_a_wrecked_payload(self):
        for name in ["sm_90", "lz4", "zstd"]:
            content = (PROGRAMS / name).read_bytes()
            entry = first_entry_of(content)
            payload = entry + struct.unpack_from("<I", content, entry + 4)[0]
            self.expect_damage(patched(content, payload, "<Q", (1 << 64) - 1), "the sm_90 image")

    def test_units_after_a_damaged_one_are_still_judged(self):
        report = self.check(self.save("two", bytes(patched(FATBIN, FIRST_ENTRY + 4, "<I", 1)) + FATBIN), "--gpu", "T4")
        self.expect(report, "fails", "arch.gpu-too-old", "input.damaged")

    def test_an_unknown_kind_of_entry_is_not_a_failure(self):
        for kind in [4, 16, 32, 64, 128, 256, 999]:
            path = self.save("new", patched(FATBIN, FIRST_ENTRY, "<H", kind))
            self.expect(self.check(path, "--gpu", "T4"), "unknown", "input.unsupported-code")
            self.expect(self.check(path, "--gpu", "H100"), "runs")

    def test_nesting_has_a_limit(self):
        content = (FILES / "blur.o").read_bytes()
        for _ in range(10):
            content = b"!<arch>\n" + b"inner/".ljust(48) + str(len(content)).ljust(10).encode() + b"`\n" + content
        self.expect_damage(content, "archive")


if __name__ == "__main__":
    main()
