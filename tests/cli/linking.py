"""Makes small programs and libraries with the C compiler, and asks the real loader about them."""

import re
import subprocess
from pathlib import Path

from harness import FILES


def compile_to(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-x", "c", "-", "-x", "none", "-w", "-o", path, "-Wl,--no-as-needed", *options]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def body(defines, calls):
    declared = "".join(f"int {name}(void);" for name in calls)
    defined = "".join(f"int {name}(void) {{ return 0; }}" for name in defines)
    return f"{declared}{defined} static int work(void) {{ return 0{''.join(f' + {name}()' for name in calls)}; }}"


def search_path(rpath=None, runpath=None):
    if runpath is not None:
        return [f"-Wl,--enable-new-dtags,-rpath,{runpath}"]
    return [] if rpath is None else [f"-Wl,--disable-new-dtags,-rpath,{rpath}"]


def gpu_code(fatbin):
    section = '.section .nv_fatbin,\\"a\\"\\n.balign 8\\n'
    return f'__asm__("{section}.incbin \\"{FILES / fatbin}\\"\\n.text");' if fatbin else ""


def library(path, defines=(), calls=(), needs=(), versions=None, soname=None, fatbin=None, options=(), **paths):
    """`versions` maps each version's name to its symbols. A `soname` of "" gives none."""
    path = Path(path)
    name = path.name if soname is None else soname
    options = [*options, *([f"-Wl,-soname,{name}"] if name else [])]
    script = path.parent / "versions.map"
    if versions:
        path.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(
            "".join(f"{key} {{ {' '.join(f'{s};' for s in names)} }};" for key, names in versions.items())
        )
        options.append(f"-Wl,--version-script={script}")
        defines = [*defines, *(symbol for names in versions.values() for symbol in names)]
    source = body(defines, calls) + "int (*const keep)(void) = work;" + gpu_code(fatbin)
    compile_to(path, source, "-shared", "-fPIC", *options, *needs, *search_path(**paths))
    script.unlink(missing_ok=True)
    return path


def program(path, calls=(), needs=(), fatbin=None, options=(), **paths):
    source = body((), calls) + "int main(void) { return work(); }" + gpu_code(fatbin)
    lenient = [
        "-Wl,--allow-shlib-undefined,--unresolved-symbols=ignore-in-shared-libs",
        "-Wl,--no-warn-search-mismatch",
    ]
    return compile_to(Path(path), source, *lenient, *options, *needs, *search_path(**paths))


def traced(path, env, cwd=None):
    """The real loader's list, as (name, path or None), less the kernel's library. None if it refuses."""
    done = subprocess.run([path], env={**env, "LD_TRACE_LOADED_OBJECTS": "1"}, cwd=cwd, capture_output=True, text=True)
    if done.returncode != 0:
        return None
    found = []
    for line in done.stdout.splitlines():
        match = re.fullmatch(r"\t(\S+)(?: => (not found|\S+))?(?: \(0x\w+\))?", line)
        if match and not match[1].startswith("linux-vdso"):
            entry = (match[1], None if match[2] == "not found" else Path(cwd or "", match[2] or match[1]))
            found += [entry] if entry not in found else []
    return found


def runs(command, env, fix=":"):
    """Whether the command succeeds in a shell into which the fix was pasted."""
    script = f'{fix}\nexec "$@"'
    return subprocess.run(["sh", "-c", script, "sh", *command], env=env, capture_output=True).returncode == 0
