"""What `explain` makes of a text by its resemblance to labelled reports. None of these is among them."""

import json

from harness import TextCase, fake_machine, main


def alarms(report):
    return [finding["id"] for finding in report["findings"] if finding["severity"] != "note"]


class Guesses(TextCase):
    def test_a_guess_is_no_verdict_and_keeps_the_line_that_failed(self):
        report = self.explain("I get this on my RTX 3060 with CUDA:\nfatal: cuda plan 7 has no tile\n")
        *guesses, note = report["findings"]
        self.assertEqual(report["verdict"], "unknown")
        self.assertEqual({(guess["severity"], guess["confidence"]) for guess in guesses}, {("warning", "possible")})
        self.assertEqual(note["evidence"][0], "line 2: fatal: cuda plan 7 has no tile")

    def test_a_complaint_that_no_clue_knows_gets_what_it_resembles_as_a_guess(self):
        for text, cause in [
            ("Is my 8 GB GPU just too small? The 70B model never loads, but a 7B one does.", "device.out-of-memory"),
            (
                "My CUDA script just prints Killed while loading the checkpoint, and RAM is not free.",
                "process.memory-limit",
            ),
        ]:
            report = self.explain(text)
            finding = report["findings"][0]
            self.assertEqual((report["verdict"], finding["id"], finding["severity"]), ("unknown", cause, "warning"))
            self.assertRegex(finding["evidence"][-1], "^doubt: .* only resembles")

    def test_words_do_not_overrule_a_message_or_an_examination(self):
        complaint = "Is my 8 GB GPU just too small? The 70B model never loads, but a 7B one does.\n"
        self.assertEqual(self.first(complaint + "CUDA error: unknown error")["id"], "driver.bad-state")
        examined = self.explain(complaint, "--here", env=fake_machine("T4=75"))
        self.assertNotIn("resembles", json.dumps(examined))

    def test_beside_a_telling_message_only_its_own_causes_are_guessed(self):
        report = self.explain("The cupy here is broken, wrong package version? I get cudaErrorInsufficientDriver")
        self.assertEqual(report["verdict"], "fails")
        self.assertNotIn("package.conflict", alarms(report))

    def test_praise_and_other_troubles_raise_no_alarm(self):
        for text in [
            "Thanks, all good now! My RTX 4080 never runs out of memory this way, and it has not crashed once.",
            "Happy to say that Ollama no longer falls back on the CPU for me. Works great on my 3090, thank you.",
            "My training on the GPU stops since the disk is full: OSError: [Errno 28] No space left on device: 'runs/'",
            "I cannot download the model for my RTX 3060, the proxy gives HTTP 403 and says that my token is invalid.",
        ]:
            with self.subTest(text=text):
                self.assertEqual(alarms(self.explain(text)), [])

    def test_praise_does_not_hide_what_a_program_printed(self):
        text = "Thanks, all good now, works great, very happy!\nCUDA error: unknown error"
        self.assertEqual(alarms(self.explain(text))[:1], ["driver.bad-state"])


if __name__ == "__main__":
    main()
