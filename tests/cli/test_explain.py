"""Logs and posts. Those in fixtures/logs/ have the tools' own messages, in settings that are made up."""

import gzip
import json
import os
import random
import subprocess
import textwrap
import unittest
from pathlib import Path

from harness import FILES, GPUWHY, TextCase, environment, fake_machine, log_samples, main, run

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
CU128 = "https://download.pytorch.org/whl/cu128"
REPORT = f"""It's the "train" step that fails, and it didn't on the old machine.
{NO_IMAGE}| NVIDIA-SMI 570.86.10              Driver Version: 570.86.10      CUDA Version: 12.8     |
|   0  NVIDIA GeForce RTX 5090        Off |   00000000:01:00.0  On |                  N/A |
UserWarning: NVIDIA GeForce RTX 5090 with CUDA capability sm_120 is not compatible with the current PyTorch \
installation. The current PyTorch install supports CUDA capabilities sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90.
PyTorch version: 2.5.1+cu124
"""
HEALTHY = {
    "| NVIDIA-SMI 450.80.02    Driver Version: 450.80.02    CUDA Version: 11.0     |\n"
    "|   0  Tesla T4            Off  | 00000000:00:04.0 Off |   0 |": {
        "gpu": "Tesla T4 (sm_75)",
        "driver_cuda": "11.0",
    },
    "| NVIDIA-SMI 620.73.04   KMD Version: 620.73.04   CUDA UMD Version: 13.5 |": {"driver": "620.73.04"},
    "CUDA Driver Version  : 12040\nCUDA Runtime Version : 12060\nDevice 0 Compute Capability  : 89": {
        "gpu": "sm_89",
        "driver_cuda": "12.4",
        "built_with": "12.6",
    },
    'Device 0: "NVIDIA A10"\n  CUDA Driver Version / Runtime Version   12.2 / 11.8\nResult = PASS': {
        "gpu": "A10 (sm_86)",
        "built_with": "11.8",
    },
    "  Device Name      NVIDIA L4\n  Driver Version   535.183.01\n  Compute Capability (NV)   8.9": {
        "gpu": "L4 (sm_89)",
        "driver": "535.183.01",
    },
    "Name: 'Quadro P2000'\nComputeCapability: '6.1'\nToolkitVersion: 11.2000": {"built_with": "11.2"},
    "Device 0: NVIDIA H100, compute capability 9.0, VMM: yes\nCUDA : ARCHS = 520,610,750": {},
    "Could not find cuda drivers on your machine\nCreated device /job:localhost/device:GPU:0 with 4000 MB": {},
    "<frozen runpy>:128: RuntimeWarning: 'torch.utils.collect_env' found in sys.modules after import of package\n"
    "Is CUDA available: True\nIs XPU available: False\nVulnerability Tsx async abort: Not affected\n"
    "Versions of relevant libraries:\n[conda] Could not collect": {},
    "Attached GPUs : 1\nReplays Since Reset : 0\nAddressing Mode : None": {},
    "CUDA used to build PyTorch: 13.0\nClang version: Could not collect\nIs CUDA available: True": {},
    "Attached GPUs : 1\nProduct Name : NVIDIA H100 PCIe\nUncorrectable Error : 0\nRemapping Failure Occurred : No": {},
}
NO_SIGN_OF_HEALTH = {
    "Cuda compilation tools, release 12.4, V12.4.131": {"toolkit": "12.4"},
    "--   NVIDIA CUDA:   YES (ver 12.2, CUFFT)\n--     NVIDIA GPU arch:  75 86\n--     NVIDIA PTX archs:  86": {
        "targets": "sm_75, sm_86 and PTX for compute_86"
    },
    "Fatbin elf code:\n====\narch = sm_70\n\nFatbin ptx code:\n====\narch = sm_80": {
        "targets": "sm_70 and PTX for compute_80"
    },
    "-- Could NOT find CUDA (missing: CUDA_NVCC_EXECUTABLE)\n[100%] Built target app\nDriver Version: 550.54": {},
}
NO_CAUSE = [
    "a:1:1 [0] NCCL INFO P2P is disabled between connected GPUs 1 and 0.",
    "Installed CUDA version 12.4 does not match the version torch was compiled with 12.1 "
    "but since the APIs are compatible, accepting this combination",
    "No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'\nSuccessfully installed ops-1.0",
    "Error! Bad return status for module build on kernel: 6.8.0\nConsult /var/lib/dkms/zfs/make.log",
    "Retrying after connection broken by 'NewConnectionError'\nERROR: No matching distribution found for torch",
    "Not collecting DCP metrics: This request is serviced by a module of DCGM that is not currently loaded",
    "[h264_nvenc @ 0x1] started\nNo space left on device\nConversion failed!",
    "The kernel's log has no `GPU has fallen off the bus`.",
    "nvcc -c a.cu\na.cu:1:10: fatal error: yaml-cpp/yaml.h: No such file or directory",
]
TROUBLE = [
    "My card is never used.",
    "Training takes ten times as long as it did last week:",
    "Die Karte wird beim Training leider gar nicht benutzt",
    "\u663e\u5361\u6ca1\u6709\u88ab\u4f7f\u7528",
    "GPU utilisation stays at 0%",
    "Problem: idle",
    "llm_load_tensors: offloaded 0/33 layers to GPU",
    "Falling back to CPU",
    "device = cpu",
    "status: CUSPARSE_STATUS_INSUFFICIENT_RESOURCES",
    "CUBLAS_STATUS_ARCH_MISMATCH",
    "CUDA error: invalid argument",
    "CUDA error: unspecified launch failure",
    "clBuildProgram: CL_BUILD_PROGRAM_FAILURE",
    "worker 3 killed",
    "Segmentation fault",
]


def each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n")))


def cut_at(width):
    return each_line(lambda line: "\n".join(line[at : at + width] for at in range(0, len(line), width)))


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 appended to ASCII": lambda text: b"start\n" + text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.replace("'", "\u2019").replace(" ", "\xa0").encode("cp1252", "replace"),
    "colours": lambda text: text.replace(" ", "\33[0m \33[1;31m"),
    "smart quotes": lambda text: text.replace("'", "\u2019").replace('"', "\u201d"),
    "capitals": str.upper,
    "a console": cut_at(80),
    "a narrow console in CI": lambda text: each_line("2026-01-05T10:00:00.1234567Z {}".format)(cut_at(60)(text)),
    "a quoted reply": each_line(lambda line: textwrap.fill(line, 60, initial_indent="> > ", subsequent_indent="> > ")),
    "repeated": lambda text: (text + "\n") * 50,
}


class Explain(TextCase):
    def test_a_failure_in_unknown_words_gets_its_line_its_layer_and_a_command(self):
        driver = "| NVIDIA-SMI 570.86.10   Driver Version: 570.86.10   CUDA Version: 12.8 |\n"
        report = self.explain(driver + "error: no such album\nfatal: NCCL tuner gave plan 0x51c\n")
        (finding,) = report["findings"]
        self.assertEqual((report["verdict"], finding["id"]), ("unknown", "log.unrecognised"))
        self.assertEqual(
            [line.split(",")[0] for line in finding["evidence"]],
            ["line 3: fatal: NCCL tuner gave plan 0x51c", "from: NCCL", "also: the driver is loaded"],
        )
        self.assertIn("NCCL_DEBUG=INFO", finding["fixes"][0])

    def test_a_complaint_may_stand_in_place_of_a_file(self):
        self.assertEqual(run("explain", "my ollama runs on the CPU since v0.9.3").returncode, 1)
        self.assertEqual(run("explain", "my log of the last run.txt").returncode, 2)

    def test_the_rank_that_failed_first_is_told_from_those_that_echo_it(self):
        echo = "[rank{}]: RuntimeError: Connection closed by peer, in torch\n"
        text = echo.format(0) + "[rank3]: KeyError: 'labels'\n" + echo.format(1)
        self.assertEqual(self.first(text)["fixes"], ["mend the error of rank 3"])
        full = text.replace("KeyError: 'labels'", "torch.OutOfMemoryError: CUDA out of memory.")
        self.assertEqual([any["id"] for any in self.explain(full)["findings"]], ["device.out-of-memory"])

    def test_what_healthy_jobs_and_other_failures_print_is_no_cause(self):
        for text in [*NO_CAUSE, *(text for cause, *_, text in log_samples() if cause == "-")]:
            self.assertNotEqual(self.explain(text)["verdict"], "fails", text)

    def test_a_fix_keeps_what_else_is_there_working(self):
        for text, words in [
            (
                "libcudnn_ops_infer.so.8: cannot open shared object\nctranslate2, torch, cuDNN 9.1",
                "ctranslate2 to 4.6.3 or newer",
            ),
            (
                "Tesla K80, nvcc 12.4: CUDA driver version is insufficient for CUDA runtime version",
                "CUDA 11.8 or older",
            ),
            (
                "CUDA out of memory. Process 7 has 70.10 GiB memory in use. Including non-PyTorch memory, "
                "this process has 1.20 GiB memory in use.",
                "stop the other processes",
            ),
        ]:
            self.assertIn(words, self.first(text)["fixes"][0])

    def test_the_first_fix_is_for_the_part_that_failed(self):
        frame = 'torch\n  File "{}/site-packages/{}.py", line 9, in run\n'.format
        for text, words in [
            (frame("/e/lib", "voxops/ops/pool") + NO_IMAGE + "Tesla V100", "^build voxops .*ARCH_LIST=7.0"),
            (frame("/e/lib", "voxops/ops/pool") + NO_IMAGE + "RTX 5090, torch 2.4.1+cu124", "torch==.*voxops again"),
            (frame("/e/lib", "torch/ops/pool") + NO_IMAGE, "gpuwhy pick torch$"),
            (frame("/e/lib", "flash_attn/interface") + NO_IMAGE + "Tesla V100", "^do without flash-attn"),
            ("torch 2.3.0: /e/site-packages/voxops/_C.so: undefined symbol: _ZN3c104impl", "voxops .* torch 2.3.0"),
            (frame("/opt/app/venv/lib/python3.11", "a") + "Torch not compiled with CUDA", "^/opt/app/venv/bin/python"),
            (frame("/opt/$(a)/venv/lib/python3.11", "a") + "Torch not compiled with CUDA", "^install"),
            (f"docker run app, torch, RTX 5090\n{NO_IMAGE}", "tag of the image .* 12.8"),
            ("PTXASError: ptxas fatal: Value 'sm_121a' is not defined for option 'gpu-name'", "TRITON_PTXAS_PATH"),
            ('msg="NVIDIA driver too old" required_driver="550 or newer"', "to 550 or newer"),
            ("Driver does not support the required nvenc API version. Required: 12.2 Found: 12.0", "to 550 or"),
            ("TensorFlow 2.8: Cannot dlopen some GPU libraries", "CUDA 11.2 and cuDNN 8.1"),
            ("flash_attn is installed. Bfloat16 is only supported on GPUs with compute capability 8.0", "^use float16"),
            ("Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*", "CUDA 12 and cuDNN 9,"),
            ("libcudnn_ops.so.9: cannot open shared object file", "^install cuDNN 9 "),
            ("ollama: CUDA error: out of memory", "num_ctx"),
            ("nvcc release 11.5: unsupported GNU version! gcc versions later than 11 are not supported", r"g\+\+-10"),
            (f"PyTorch fails on my RTX 5060, and CuPy works.\n{NO_IMAGE}", "torch=="),
            ("k3s pod: Found no NVIDIA driver on your system", "restart k3s"),
        ]:
            with self.subTest(text=text):
                self.assertRegex(self.first(text)["fixes"][0], words)

    def test_no_fix_puts_a_linux_driver_into_wsl(self):
        report = self.explain("WSL2: CUDA driver version is insufficient for CUDA runtime version")
        self.assertIn("driver.not-loaded", [finding["id"] for finding in report["findings"]])
        self.assertNotRegex(json.dumps(report), "modprobe|dkms|Secure Boot off")

    def test_nothing_is_said_twice(self):
        old_nvenc = "Jellyfin: Driver does not support the required nvenc API version. Required: 12.1 Found: 12.0"
        radeon = "Windows 11, ollama\nrocBLAS error: Cannot read TensileLibrary.dat for GPU arch : gfx1031"
        for text in [old_nvenc, radeon]:
            self.assertEqual(len(self.first(text)["fixes"]), 1, text)
        notices = "Error caught was: No module named 'triton'\nOut of memory, retrying with tiled VAE decoding."
        self.assertEqual([line[:6] for line in self.first(notices)["evidence"]], ["line 1", "line 2"])

    def test_onnx_runtime_comes_for_the_cuda_that_is_there(self):
        absent = "Specified provider 'CUDAExecutionProvider' is not in available provider names.\n"
        for beside, wheel in [
            ("", "'onnxruntime-gpu[cuda,cudnn]<1.27'"),
            ("CUDA 13.0, RTX 4090", "'onnxruntime-gpu[cuda,cudnn]'"),
            ("CUDA 13.0, GTX 1080", "'onnxruntime-gpu[cuda,cudnn]<1.27'"),
            ("beside PyTorch", "'onnxruntime-gpu<1.27'"),
        ]:
            self.assertIn(wheel, self.first(absent + beside)["fixes"][0], beside)

    def test_a_listing_with_a_failed_query_gets_no_guess(self):
        listing = "Platform Name  NVIDIA CUDA\nFine-grained buffer sharing  No\nWavefront width  <get: error -30>\n"
        self.expect(self.explain(listing), "unknown", "log.unrecognised")

    def test_a_sound_line_is_not_quoted_as_the_failure(self):
        for text in ["libgpg-error.so.0 (libc6,x86-64) => /lib/libgpg-error.so.0", "Package Version\nwheel 0.48.0"]:
            self.assertEqual(self.first(text)["evidence"], [], text)

    def test_another_vendors_gpu_gets_none_of_nvidias_steps(self):
        for text in [
            "My Jellyfin in docker compose fails to use the opencl-intel mod that I added",
            "My app in docker compose does not use the GPU, an Intel Arc A380",
        ]:
            fixes = [fix for finding in self.explain(text)["findings"] for fix in finding["fixes"]]
            self.assertIn("/dev/dri", " ".join(fixes))
            self.assertNotRegex(" ".join(fixes), "nvidia.icd|--gpus|driver: nvidia")

    def test_a_radeon_has_no_nvidia_architecture(self):
        self.assertNotIn(
            "gpu", self.explain("Device 0: AMD Radeon RX 6700 XT, compute capability 10.3, VMM: no")["facts"]
        )

    def test_a_complaint_does_not_outweigh_a_message(self):
        text = "llama.cpp does not use my GPU from Python.\nCUDA error: unknown error\n"
        self.assertEqual(self.first(text)["id"], "driver.bad-state")

    def test_what_such_reports_usually_come_to_does_not_outweigh_a_message(self):
        frame = 'Traceback (most recent call last):\n  File "/e/site-packages/numba/cuda/cudadrv/driver.py", line 9\n'
        complaints = [frame, "I get an out of memory error in my CUDA job.\n", "My GROMACS does not use the GPU.\n"]
        for error, cause in [("unknown error", "driver.bad-state"), ("invalid device function", "arch.gpu-too-new")]:
            for complaint in complaints:
                self.assertEqual(self.first(f"{complaint}RuntimeError: CUDA error: {error}")["id"], cause, complaint)

    def test_a_fix_is_for_where_the_container_runs(self):
        absent = "RuntimeError: Found no NVIDIA driver on your system.\n"
        for place, words in [("apptainer exec", "--nv"), ("podman run", "nvidia.com/gpu=all"), ("my pod", "limit")]:
            self.assertIn(words, self.first(f"In {place}:\n{absent}")["fixes"][0])

    def test_with_no_gpu_named_no_version_is_guessed(self):
        self.assertRegex(self.first("torch says:\n" + NO_IMAGE)["fixes"][0], "keep PyTorch.*: gpuwhy pick torch$")

    def test_what_is_asked_beside_the_error_is_answered(self):
        text = "invalid device function on a T4, with -arch=sm_75 -rdc=true. Is PTX code missing?"
        self.assertRegex(self.first(text)["evidence"][-1], "^also: PTX is text")

    def test_a_compressed_log_is_read_as_the_plain_one(self):
        packed = gzip.compress(REPORT.encode() * 50)
        self.assertEqual(self.explain(packed), self.explain(REPORT * 50))
        done = run("explain", self.save("cut.log.gz", packed[:-20]))
        self.assertEqual(done.returncode, 2)
        self.assertIn("cut.log.gz", done.stderr)

    def test_each_sample_gets_its_cause_with_lines_and_a_fix(self):
        for cause, confidence, first_fix, text in log_samples():
            if cause == "-":
                continue
            with self.subTest(text=text):
                report = self.explain(text)
                finding = report["findings"][0]
                self.assertEqual((finding["id"], finding["confidence"]), (cause, confidence))
                severity = "error" if report["verdict"] == "fails" else "warning"
                self.assertEqual(finding["severity"], "note" if cause.startswith("log.") else severity)
                self.assertRegex(finding["evidence"][0], r"^line \d+: ")
                if first_fix != "-":
                    self.assertIn(first_fix, finding["fixes"][0])
                self.assertTrue(finding["fixes"] or cause == "log.harmless")
                self.assertNotRegex(" ".join([finding["message"], *finding["fixes"]]), r"\{=?\w+\}|^\[|@[a-z]+")

    def test_the_facts_go_through_the_rules_of_check(self):
        finding = self.first(REPORT)
        self.assertEqual((finding["id"], finding["cuda_error"]), ("arch.gpu-too-new", 209))
        self.assertIn("needs: sm_120, or PTX up to compute_120", finding["evidence"])
        self.assertEqual(
            finding["fixes"][0], f"pip install torch==2.8.0+cu128 torchvision==0.23.0+cu128 --index-url {CU128}"
        )
        on_linux = self.first(REPORT + "Ubuntu 24.04")["fixes"][0]
        self.assertEqual(on_linux, "pip install torch==2.8.0 torchvision==0.23.0  # a cu12 build with code for sm_120")
        self.assertIn("TORCH_CUDA_ARCH_LIST=12.0+PTX", finding["fixes"][1])

    def test_an_old_gpu_is_not_sent_to_a_cudnn_that_has_dropped_it(self):
        absent = "libcudnn.so.9: cannot open shared object file\n"
        self.assertIn("nvidia-cudnn-cu12==9.10.*", self.first(absent + "GTX 1080")["fixes"][0])
        self.assertNotIn("9.10", self.first(absent + "RTX 3090")["fixes"][0])

    def test_pytorch_is_replaced_on_a_guess_only_under_a_test(self):
        guess = self.first("torch does not use my GPU")["fixes"][0]
        self.assertRegex(guess, r"^only if print\(torch.version.cuda\) gives None: pip install --upgrade torch==")
        self.assertNotIn("only if", self.first("torch 2.5.1+cpu does not use my GPU")["fixes"][0])

    def test_on_windows_pytorch_comes_from_its_own_index(self):
        fix = self.first("C:\\app\\a.py: AssertionError: Torch not compiled with CUDA enabled")["fixes"][0]
        self.assertIn("--index-url", fix)

    def test_how_it_was_saved_changes_nothing(self):
        def gist(report):
            return report["facts"], [(item["id"], item["confidence"], item["fixes"]) for item in report["findings"]]

        some = random.Random(1).sample([row for row in log_samples() if row[0] != "-" and row[-1].isascii()], 15)
        for name, save in SAVED.items():
            with self.subTest(saved=name):
                self.assertEqual(gist(self.explain(save(REPORT))), gist(self.explain(REPORT)))
                for cause, _, _, text in some:
                    self.assertEqual(self.first(save(text))["id"], cause, text)

    def test_what_the_text_cannot_settle_gets_candidates_and_a_command(self):
        report = self.explain(NO_IMAGE)
        self.assertEqual(
            [(finding["id"], finding["confidence"]) for finding in report["findings"]],
            [(f"arch.{name}", "possible") for name in ("gpu-too-new", "gpu-too-old", "not-in-build")],
        )
        self.assertIn("gpuwhy run", report["settled_by"])
        self.assertIsNone(self.explain(REPORT)["settled_by"])

    def test_facts_are_not_taken_at_face_value(self):
        self.assertEqual(self.explain("My A100 has compute capability: 1.0")["facts"]["gpu"], "A100 (sm_80)")
        self.assertNotIn("gpu", self.explain("Device 0: AMD Radeon RX 6700, compute capability 10.3, VMM: no")["facts"])
        self.assertIn("CUDA 10.0", self.first("libcufft.so.10.0: cannot open shared object file\nCUDA 11.2")["message"])

    def test_healthy_output_gives_its_facts_and_no_finding(self):
        for text, facts in HEALTHY.items():
            with self.subTest(text=text):
                report = self.explain(text)
                self.expect(report, "runs")
                self.assertEqual({name: report["facts"].get(name) for name in facts}, facts)

    def test_facts_alone_are_no_sign_of_health(self):
        for text, facts in {**NO_SIGN_OF_HEALTH, "I have an RTX 3060 and CUDA 12.4": {}}.items():
            with self.subTest(text=text):
                report = self.explain(text)
                self.expect(report, "unknown", "log.unrecognised")
                self.assertEqual({name: report["facts"].get(name) for name in facts}, facts)

    def test_a_failure_or_a_complaint_that_is_not_understood_is_not_called_healthy(self):
        for trouble in TROUBLE:
            for healthy in (next(iter(HEALTHY)), "Created device /job:localhost/device:GPU:0 with 4000 MB", ""):
                with self.subTest(trouble=trouble, healthy=healthy):
                    self.assertNotEqual(self.explain(f"{trouble}\n{healthy}")["verdict"], "runs")

    def test_a_sound_machine_does_not_answer_for_lines_that_are_not_its_tools(self):
        for line in [
            "[CpuDevice(id=0)]",
            "['CPUExecutionProvider']",
            "Bus error",
            "139",
            "expected 3.0, got 0.0",
            "^C^C",
            "Title: black image",
            "3 nodes, 2 cards each. On these the resource is absent. Host:",
        ]:
            with self.subTest(line=line):
                self.assertEqual(self.explain(f"{next(iter(HEALTHY))}\n{line}\n")["verdict"], "unknown")

    def test_a_model_that_is_partly_on_the_gpu_is_no_sign_of_health(self):
        self.assertEqual(self.explain("load_tensors: offloaded 81/81 layers to GPU")["verdict"], "runs")
        self.assertEqual(self.explain("load_tensors: offloaded 3/81 layers to GPU")["verdict"], "unknown")

    def test_a_crash_that_came_with_another_machine_is_not_put_down_to_the_program(self):
        crash = "RuntimeError: CUDA error: device-side assert triggered\n"
        self.assertEqual(self.explain(crash)["verdict"], "runs")
        for words in ("it works on my old card", "since upgrading the driver", "I get this from the demo, as it is"):
            self.assertEqual(self.explain(crash + words)["verdict"], "unknown")
        self.assertEqual(self.explain(crash + "I get this from my own script")["verdict"], "runs")

    def test_a_routine_warning_is_no_trouble_and_no_sign_of_health(self):
        warning = "Unable to register cuDNN factory: one has already been registered\n"
        self.expect(self.explain(warning), "unknown", "log.harmless", "log.unrecognised")
        self.expect(self.explain(warning + "Created device /device:GPU:0 with 4000 MB"), "runs", "log.harmless")

    def test_a_message_is_found_anywhere_in_a_long_log(self):
        numbers = random.Random(2)
        filler = [f"step {step} on cuda:0 gpu error rate 0.{step} torch\n" for step in range(120_000)]
        for at in (2007, numbers.randrange(len(filler)), len(filler)):
            text = "".join(["GPU 0: Tesla K80\n", *filler[:at], NO_IMAGE, *filler[at:]])
            finding = self.first(text)
            self.assertEqual(
                (finding["id"], finding["evidence"][0]), ("arch.gpu-too-old", f"line {at + 2}: {NO_IMAGE.strip()}")
            )

    def test_memory_does_not_grow_with_the_log(self):
        with subprocess.Popen([GPUWHY, "explain"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            for _ in range(150):
                process.stdin.write(b"x" * 10**6)
            process.stdin.write(NO_IMAGE.encode())
            process.stdin.close()
            self.assertIn(b"arch.gpu-too-new", process.stdout.read())
            self.assertLess(os.wait4(process.pid, 0)[2].ru_maxrss, 100_000)

    @unittest.skipIf(Path("/dev/nvidiactl").exists(), "needs a machine with no driver")
    def test_what_was_examined_counts_in_situations(self):
        self.assertEqual(self.first("cudaErrorInsufficientDriver", "--here")["id"], "device.wrong-vendor")

    def test_the_live_machine_and_named_files_settle_it(self):
        library = self.save("libfilters.so", (FILES / "libfilters.so").read_bytes())
        machine = fake_machine("GeForce GTX 970=52", FAKE_CUDA="12040")
        finding = self.first(f"{NO_IMAGE}  in {library}", "--here", env=machine)
        self.assertEqual(
            (finding["id"], finding["confidence"], finding["file"]), ("arch.gpu-too-old", "certain", str(library))
        )
        hidden = fake_machine("T4=75", CUDA_VISIBLE_DEVICES="3")
        self.problems(self.explain("cudaErrorNoDevice", "--here", env=hidden), "fails", "device.selection")

    def test_a_snapshot_takes_the_place_of_the_machine(self):
        snapshot = self.folder / "machine.json"
        run("snapshot", "--quick", "-o", snapshot, env=fake_machine("GeForce RTX 5090=120"))
        finding = self.first(NO_IMAGE, "--machine", snapshot)
        self.assertEqual((finding["id"], finding["confidence"]), ("arch.gpu-too-new", "likely"))
        self.assertIn("code=sm_120", finding["fixes"][0])

    def test_entries_by_number_name_and_id(self):
        entries = [
            json.loads(run("explain", name, "--json").stdout)
            for name in ("209", "cudaErrorNoKernelImageForDevice", "cuda_error_no_binary_for_gpu", "48")
        ]
        self.assertEqual(entries, entries[:1] * 4)
        self.assertEqual(entries[0]["causes"][0]["id"], "arch.gpu-too-new")
        self.assertIn("(209)", run("explain", "arch.gpu-too-new").stdout)
        self.assertIn("did you mean arch.gpu-too-new?", run("explain", "arch.gpu-to-new").stderr)
        self.assertIn("loader.stub-libcuda", run("explain", "CUDA driver is a stub library").stdout)

    def test_several_files_are_one_text(self):
        error, machine = self.save("error", NO_IMAGE.encode()), self.save("smi", "GPU 0: Tesla K80".encode("utf-16"))
        self.assertIn("error[arch.gpu-too-old]", run("explain", error, machine).stdout)
        self.assertIn("cannot read absent.log: ", run("explain", error, "absent.log").stderr)

    def test_bad_input_is_named(self):
        for path, why in [
            (self.folder / "absent.log", "No such file"),
            (self.folder, "directory"),
            (self.save("empty", b"\n"), "empty"),
            (FILES / "libfilters.so", "gpuwhy check"),
            ("/dev/zero", "not text"),
            (self.save("noise", random.Random(3).randbytes(5000)), "not text"),
        ]:
            done = run("explain", path, timeout=20)
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"cannot read {path}: ", done.stderr)
            self.assertIn(why, done.stderr)

    def test_text_from_the_log_stays_text(self):
        text = "\33]0;title\a\u202e /cuda/$HOME&|x/libOpenCL.so.1: version `OPENCL_2.1' not found"
        done = run("explain", input=text, env=environment())
        self.assertNotRegex(done.stdout, "[\33\a\u202e]")
        self.assertIn("/cuda/$HOME&|x/libOpenCL.so.1", done.stdout)
        missing = "libcudnn.so.9: cannot open shared object file\n/cuda/$HOME&|x/libcudnn.so.9"
        self.assertNotIn("$HOME", " ".join(self.first(missing)["fixes"]))


if __name__ == "__main__":
    main()
