"""`inspect`."""

import json

from harness import FILES, FIXTURES, PROGRAMS, Case, main, run


def described(path):
    return json.loads(run("inspect", path, "--json").stdout)["files"][0]


class Inspect(Case):
    def test_listings_equal_those_recorded_from_cuobjdump(self):
        for block in (FIXTURES / "listings.txt").read_text().split("== ")[1:]:
            name, expected = block.split("\n", 1)
            with self.subTest(file=name):
                listed = run("inspect", "--list-elf", "--list-ptx", FIXTURES / name).stdout
                self.assertEqual(listed.replace(f"{FIXTURES}/", ""), expected)

    def test_each_listing_alone(self):
        self.assertEqual(run("inspect", "--list-ptx", FILES / "blur.o").stdout, "PTX file    1: blur.1.sm_80.ptx\n")
        self.assertEqual(run("inspect", "--list-elf", FILES / "blur.o").stdout, "ELF file    1: blur.1.sm_80.cubin\n")

    def test_the_table(self):
        text = run("inspect", FILES / "blur.fatbin").stdout
        self.assertRegex(text, r"unit +kernels +80 +90 +100 +stored +toolkit\n +1 +1 +C +C +CfPf +\d+ kB +13\.0\n")
        self.assertRegex(text, r"compute_100f +1 +\d+ B +\d+ B +13\.0")

    def test_many_units_are_grouped(self):
        path = self.save("many.fatbin", (FILES / "blur.fatbin").read_bytes() * 100)
        self.assertEqual(run("inspect", path).stdout.count("CfPf"), 1)
        self.assertEqual(run("inspect", path, "--units").stdout.count("CfPf"), 100)

    def test_bare_cubins_of_both_abis(self):
        for name, toolkit in [
            ("abi7-sm_61", "12.4"),
            ("abi7-sm_90a", "12.4"),
            ("abi8-sm_90a", "13.0"),
            ("abi8-sm_100f", "13.0"),
        ]:
            image = described(FILES / f"{name}.cubin")["units"][0]["images"][0]
            self.assertEqual((image["target"], image["toolkit"]), (name[5:], toolkit))

    def test_runtimes(self):
        for name, version, is_static in [
            ("libstatic-runtime.so", "12.4", True),
            ("libaarch64.so", "13.0", True),
            ("static-runtime.dll", "11.8", True),
            ("filters.dll", "12", False),
            ("libfilters.so", "12", False),
        ]:
            self.assertEqual(described(FILES / name)["runtime"], {"version": version, "static": is_static}, name)

    def test_roles(self):
        for path, roles in [
            (PROGRAMS / "rdc", ["device-linked", "relocatable", "relocatable"]),
            (FILES / "libaarch64.so", ["device-linked", "relocatable"]),
            (FILES / "libloose.so", ["loose"]),
            (FILES / "relocatable.cubin", ["relocatable"]),
        ]:
            self.assertEqual(sorted(unit["role"] for unit in described(path)["units"]), roles)

    def test_kernels(self):
        both = "clear(int*)  [sm_90 sm_100]\nsharpen(int*)  [sm_100]\n"
        self.assertEqual(run("inspect", PROGRAMS / "guarded", "--kernels").stdout, both)
        self.assertEqual(run("inspect", "--kernels", PROGRAMS / "guarded").stdout, both)
        for pattern in ["SHARP", "s*p?n(", "_Z7sharpen"]:
            self.assertEqual(
                run("inspect", "--kernels", pattern, PROGRAMS / "guarded").stdout, "sharpen(int*)  [sm_100]\n"
            )

    def test_extracted_images_can_be_read_again(self):
        self.assertEqual(run("inspect", FILES / "blur.fatbin", "--extract", self.folder).returncode, 0)
        targets = {path.name: described(path)["units"][0]["images"][0]["target"] for path in self.folder.iterdir()}
        expected = {"blur.1.sm_80.cubin": "sm_80", "blur.2.sm_90.cubin": "sm_90", "blur.3.sm_100.cubin": "sm_100f"}
        self.assertEqual(targets, {**expected, "blur.1.sm_100f.ptx": "compute_100f"})

    def test_extraction_stays_in_its_folder_and_loses_nothing(self):
        hostile = (PROGRAMS / "debug").read_bytes().replace(b"blur.cu\0", b"../\x1b/..\0")
        run("inspect", self.save("a", hostile), self.folder / "a", "--extract", self.folder / "out")
        self.assertEqual(sorted(path.parent.name for path in self.folder.rglob("*.cubin")), ["out", "out"])

    def test_extraction_does_not_write_through_a_link(self):
        precious = self.save("precious", b"kept")
        (self.folder / "lz4.1.sm_90.cubin").symlink_to(precious)
        self.assertEqual(run("inspect", PROGRAMS / "lz4", "--extract", self.folder).returncode, 2)
        self.assertEqual(precious.read_bytes(), b"kept")

    def test_damage_is_reported_beside_what_was_read(self):
        done = run("inspect", "--list-ptx", self.save("cut", (FILES / "blur.fatbin").read_bytes() * 2 + b"junk"))
        self.assertEqual((done.returncode, len(done.stdout.splitlines())), (3, 2))
        self.assertIn("fatbin header at offset", done.stderr)


if __name__ == "__main__":
    main()
