"""Runs the real bwtest on the simulator, on PoCL, or with no device. None of these sees a GPU."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BWTEST_BUILD", ".")).resolve()
BWTEST = Path(os.environ.get("BWTEST", BUILD / "bwtest")).resolve()
EMULATOR = os.environ.get("BWTEST_EMULATOR", "").split()  # for a build for another CPU
SIMULATOR = BUILD / "tests/sim/.libs/bwtest-cuda.so"
TWIN = BUILD / "tests/twin/.libs/bwtest-twin.so"
SHIM = BUILD / "tests/sim/.libs/opencl-shim.so"
FORMAT_1 = SOURCE / "tests/data/format-1.json"
POCL = next(Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")).glob("*pocl*.icd"), None)
if "BWTEST_TEST_ICD" in os.environ:  # another CPU runtime takes PoCL's place
    POCL = Path(os.environ["BWTEST_TEST_ICD"])
GUEST = "devices/system/cpu/modalias", "cpu:type:x86,ven0000:feature:,0000,009F,00A0\n"
EXCLUDED = [
    name.strip().lower() for name in os.environ.get("BWTEST_EXCLUDE", "").split(",") if name
]
SANITIZED = BWTEST.exists() and b"__asan_init" in BWTEST.read_bytes()

needs_simulator = unittest.skipUnless(SIMULATOR.exists(), "the simulator needs CUDA's headers")
needs_pocl = unittest.skipUnless(POCL and SHIM.exists(), "needs PoCL and the OpenCL backend")
needs_pocl_itself = unittest.skipUnless(
    POCL and SHIM.exists() and "BWTEST_TEST_ICD" not in os.environ,
    "needs PoCL itself, for its two devices or its name",
)


def unless_excluded(*names):
    return unittest.skipIf(set(names) & set(EXCLUDED), "BWTEST_EXCLUDE forbids it")


def unsanitized(test):
    """For a test that cannot work under AddressSanitizer. BWTEST_ONLY_UNSANITIZED runs just these."""
    test = unittest.skipIf(SANITIZED, "it does not work under AddressSanitizer")(test)
    test.unsanitized = True
    return test


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Outcome:
    def __init__(self, process, log):
        self.status, self.out, self.err = process.returncode, process.stdout, process.stderr
        self.log = {}
        for line in log.read_text().splitlines():
            key, value = line.split(" ", 1)
            self.log.setdefault(key, []).append(value)

    @property
    def words(self):
        """The output without its line breaks and padding."""
        return " ".join(self.out.split())

    @property
    def json(self):
        return strict_json(self.out)

    def rows(self, **like):
        return [r for r in self.json["results"] if all(r.get(k) == v for k, v in like.items())]

    def health(self, card=0):
        return next(d["health"] for d in self.json["devices"] if d["card"] == card)

    def row(self, **like):
        (found,) = self.rows(**like)
        return found


def findings(row):
    return {finding["id"] for finding in row["findings"]}


def topology(name):
    """A case of tests/links, with its GPU where the simulator's first GPU is."""
    *above, gpu = (SOURCE / f"tests/links/{name}.case").read_text().strip().splitlines()
    return "\n".join([*above, "0000:10:00.0" + gpu[gpu.index("|") :]])


class Case(unittest.TestCase):
    card = "memory=190"  # its default size is 16 MiB, the least that proves a link

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)
        for name in "sys", "no-icd", "icd", "nvml", "logs":
            (self.dir / name).mkdir()
        if POCL:
            (self.dir / "icd/pocl.icd").write_text(POCL.read_text())
        (self.dir / "nvml/libnvidia-ml.so.1").symlink_to(SIMULATOR)

    def environment(self, sim=None, shim=None, **extra):
        """`sim` and `shim` are scripts for the simulator and for PoCL behind the shim."""
        env = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "OMPI", "PMI"))}
        env.pop("OCL_ICD_FILENAMES", None)
        env["CUDA_VISIBLE_DEVICES"] = ""
        env["VK_ICD_FILENAMES"] = env["VK_DRIVER_FILES"] = str(self.dir / "no-vulkan.json")
        # The CUDA toolkit's loader needs the last slash.
        env["OCL_ICD_VENDORS"] = f"{self.dir}/{'no-icd' if shim is None else 'icd'}/"
        env["BWTEST_SIM"] = ",".join(filter(None, [sim, shim, None if sim is None else self.card]))
        env["LD_PRELOAD"] = " ".join(
            str(library) for library, on in [(SIMULATOR, sim), (SHIM, shim)] if on is not None
        )
        # PoCL's compiler replaces the signal stack and leaks, so there the shim counts handles instead.
        env["ASAN_OPTIONS"] = (
            f"verify_asan_link_order=0:use_sigaltstack=0:exitcode=99:detect_leaks={int(shim is None)}"
        )
        env["ASAN_OPTIONS"] += ":detect_odr_violation=0"  # every module exports the same name
        env["UBSAN_OPTIONS"] = "halt_on_error=1:exitcode=99"
        if sim is not None:
            env["BWTEST_BACKEND_PATH"] = str(SIMULATOR.parent)
            env["LD_LIBRARY_PATH"] = f"{self.dir / 'nvml'}:{env.get('LD_LIBRARY_PATH', '')}"
        if "BWTEST_EXCLUDE" in extra:
            extra["BWTEST_EXCLUDE"] = ",".join(EXCLUDED + [extra["BWTEST_EXCLUDE"]])
        return {**env, **extra}

    def run_bwtest(self, *args, status=0, program=BWTEST, options=None, **env):
        handle, log = tempfile.mkstemp(dir=self.dir / "logs")
        os.close(handle)
        options = {"stdout": subprocess.PIPE, "stdin": subprocess.DEVNULL, **(options or {})}
        process = subprocess.run(
            [*EMULATOR, program, *args],
            env=self.environment(BWTEST_SIM_LOG=log, **env),
            cwd=self.dir,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=600,
            **options,
        )
        outcome = Outcome(process, Path(log))
        allowed = status if isinstance(status, tuple) else (status,)
        self.assertIn(
            outcome.status, allowed, f"{args} {env}\n{outcome.err}\n{outcome.out or ''}"[:4000]
        )
        self.assertNotRegex(outcome.err, "Sanitizer|runtime error")  # a worker's has no status
        self.assertEqual(set(outcome.log.get("leaks", ["0"])), {"0"}, f"{args} {env}")
        if "managed" in EXCLUDED and "fault" in EXCLUDED:
            self.assertNotIn("managed", outcome.log)
        return outcome

    def sim(self, script, *args, **more):
        base = "--backend=cuda", f"--sysfs={self.dir / 'sys'}"
        return self.run_bwtest(*base, *args, sim=script, **more)

    def twin(self, script, *args, **more):
        """The simulator's first GPU, opened as two."""
        env = {"BWTEST_TWIN_OF": str(SIMULATOR), "BWTEST_BACKEND_PATH": str(TWIN.parent)}
        return self.run_bwtest("--backend=twin", *args, sim=script, **env, **more)

    def pocl(self, *args, shim="", **more):
        return self.run_bwtest("--backend=opencl", *args, shim=shim, **more)

    def refused(self, *args, saying, status=2, **more):
        outcome = self.run_bwtest(*args, status=status, **more)
        self.assertEqual(outcome.out, "")
        self.assertEqual(len(outcome.err.splitlines()), 1, outcome.err)
        self.assertIn(saying, outcome.err)

    def lay_out(self, topology, **files):
        """Writes a topology in the form of tests/links/*.case, and returns its last address."""
        root, folder, domain = self.dir / "sys", None, None
        (root / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
        names = (
            "class current_link_speed current_link_width max_link_speed max_link_width removable"
        )
        for line in map(str.strip, topology.splitlines()):
            if not line or line.startswith("#"):
                continue
            address, ids, code, *link = line.split("|")
            if address.split(":")[0] != domain:
                folder = (folder or root / "devices") / f"pci{address.rsplit(':', 1)[0]}"
            folder, domain = folder / address, address.split(":")[0]
            if not folder.exists():
                folder.mkdir(parents=True)
                (root / "bus/pci/devices" / address).symlink_to(folder)
            values = dict(zip(names.split(), ["0x" + code, *link]))
            values.update(
                vendor="0x" + ids[:4], device="0x" + ids[5:], **{"numa_node": -1, **files}
            )
            for name, value in values.items():
                if value != "":
                    (folder / name).write_text(f"{value}\n")
        return address

    def slots(self, count, **files):
        """Puts each of the simulator's GPUs below a root port of its own."""
        for card in range(count):
            self.lay_out(
                f"""0000:00:{card + 3:02x}.0|8086:a338|060400|16.0 GT/s|16|16.0 GT/s|16
                    0000:1{card:x}:00.0|10de:2204|030000|16.0 GT/s|16|16.0 GT/s|16""",
                **files,
            )

    def below_a_switch(self, count, **files):
        """Puts the simulator's GPUs below one switch, whose ports are 0000:02:0i.0."""
        link = "16.0 GT/s|16|16.0 GT/s|16"
        for card in range(count):
            self.lay_out(
                f"""0000:00:01.0|8086:a338|060400|{link}
                    0000:01:00.0|1000:c010|060400|{link}
                    0000:02:{card:02x}.0|1000:c010|060400|{link}
                    0000:1{card:x}:00.0|10de:2204|030000|{link}""",
                **files,
            )

    def redirect(self, port):
        """Turns on ACS at a port."""
        space = bytearray(4096)
        space[0x100], space[0x106] = 0x0D, 0x0C
        self.put(f"bus/pci/devices/{port}/config", bytes(space))

    def put(self, path, content):
        """Writes a file of the sysfs tree."""
        path = self.dir / "sys" / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def slot(self, speed="16.0", width=16, port_width=16, **files):
        """Puts the simulator's first GPU, which can do Gen4 x16, below a root port."""
        return self.lay_out(
            f"""0000:00:1c.0|8086:a338|060400|{speed} GT/s PCIe|{width}|16.0 GT/s PCIe|{port_width}
                0000:10:00.0|10de:2204|030000|{speed} GT/s PCIe|{width}|16.0 GT/s PCIe|16""",
            **files,
        )


@needs_simulator
class Live(Case):
    def check(self, script, state, words, *args, status=None, **more):
        """`words` is the id of a cause, or else a fact that only the text gives."""
        if status is None:
            status = 4 if state in ("faulty", "unproven") else 0
        outcome = self.sim(script, "--check", "--json", *args, status=status, **more)
        health = outcome.health()
        self.assertEqual(health["state"], state, health)
        if words not in health["causes"]:
            self.assertIn(words, f"{health['reason']} {health.get('advice')}")
        return outcome
