"""What AMD's, Intel's and Mesa's runtimes and drivers do, played by the shim and a sysfs tree."""

import unittest
from pathlib import Path

from harness import Case, findings, needs_pocl, needs_pocl_itself, needs_simulator, unsanitized

PINNED = "--memory=pinned", "--htod", "--samples=3", "--json"
CARD = "bus/pci/devices/0000:10:00.0"
AMD = "as-gpu,amd,amd-pci"


class Vendors(Case):
    def radeon(self, domain="0000"):
        self.lay_out(f"""{domain}:00:01.1|1022:1633|060400|16.0 GT/s|16|16.0 GT/s|16
                {domain}:10:00.0|1002:73bf|030000|16.0 GT/s|16|16.0 GT/s|16""")
        (self.dir / f"sys/bus/pci/devices/{domain}:10:00.0/driver").symlink_to("../amdgpu")

    def kfd(self, *gpus, link=2):
        for number, text in enumerate(["cpu_cores_count 8\nsimd_count 0", *gpus]):
            node = f"class/kfd/kfd/topology/nodes/{number}"
            common = "simd_count 64\nlocation_id 4096\nio_links_count 1\n"
            self.put(f"{node}/properties", f"{text}\n{common}")
            self.put(f"{node}/io_links/0/properties", f"type {link}\nnode_to 0\n")

    def devices(self, shim, **env):
        return self.pocl("--list", "--json", "--sysfs=sys", shim=shim, **env).json["devices"]


@needs_pocl
class Runtimes(Vendors):
    def test_a_wait_that_does_not_wait(self):
        args = "--memory=pageable,pinned", "--direction=all", "--size=64K,16M", "--samples=3"
        rows = self.pocl(*args, "--json", shim="early-finish,one-ns").rows()
        self.assertEqual({(row["clock"], row["verified"]) for row in rows}, {("host", True)})

    def test_stamps_1_ns_apart_are_not_believed_at_any_size(self):
        for row in self.pocl(*PINNED, "--size=8,64K", shim="one-ns").rows():
            self.assertIn("clock-mismatch", findings(row))

    def test_a_full_amd_card_gives_no_figure(self):
        self.radeon()
        args = *PINNED, "--size=64M", "--sysfs=sys", "--link=none"
        self.pocl(*args, shim=AMD)
        outcome = self.pocl(*args, shim=f"{AMD},amd-free=32", status=1)
        self.assertIn("free memory (31 MiB)", outcome.row()["reason"])
        self.put(f"{CARD}/mem_info_vram_total", f"{1024 << 20}\n")
        self.put(f"{CARD}/mem_info_vram_used", f"{1000 << 20}\n")
        self.assertIn("(24 MiB)", self.pocl(*args, shim=AMD, status=1).row()["reason"])
        self.assertEqual(self.pocl(*PINNED, *args[-2:], shim=AMD).row()["bytes"], 4 << 20)

    def test_amdgpus_load_and_replays(self):
        self.radeon()
        self.put(f"{CARD}/pcie_replay_count", "5\n")
        for percent, busy in (3, False), (97, True):
            self.put(f"{CARD}/gpu_busy_percent", f"{percent}\n")
            outcome = self.pocl(*PINNED, "--size=4K", "--sysfs=sys", "--link=none", shim=AMD)
            self.assertEqual("device-busy" in findings(outcome.row()), busy)
        (counter,) = outcome.json["devices"][0]["error_counters"]
        self.assertEqual((counter["name"], counter["after"]), ("replays", 5))

    def test_rusticl_has_no_pinned_memory(self):
        self.slot()
        outcome = self.pocl("--check", "--sysfs=sys", shim="as-gpu,khr-pci,rusticl", status=(1, 4))
        self.assertRegex(outcome.words, "unproven: rusticl maps buffers through plain heap memory")

    @needs_pocl_itself
    def test_intels_pinned_buffers_take_device_memory(self):
        self.pocl(*PINNED, "--size=40M", shim="as-gpu,memory=64")
        outcome = self.pocl(*PINNED, "--size=40M", shim="as-gpu,memory=64,intel", status=1)
        self.assertIn("also take device memory", outcome.row()["reason"])

    def test_names_and_types(self):
        self.assertEqual(self.devices(AMD)[0]["name"], "Simulated Radeon")
        (device,) = self.devices("as-gpu,accelerator")
        self.assertEqual((device["type"], device["health"]), ("other", None))

    def test_a_partition_has_its_cards_address(self):
        self.radeon()
        self.assertEqual(self.devices(f"{AMD},amd-function=3")[0]["pci"], "0000:10:00.0")

    @needs_pocl_itself
    def test_one_bus_number_in_two_domains(self):
        self.radeon("0001")
        self.radeon("0002")
        two = {"POCL_DEVICES": "pthread pthread"}
        listing = self.pocl("--list", "--sysfs=sys", shim=AMD, **two)
        self.assertIn("address unknown: the runtime reports no PCI domain", listing.words)
        self.kfd("domain 2", "domain 1")
        self.assertEqual(
            {device["id"]: device["pci"] for device in self.devices(AMD, **two)},
            {"opencl:0": "0002:10:00.0", "opencl:1": "0001:10:00.0"},
        )
        self.assertIsNone(self.devices(AMD)[0]["pci"])
        self.assertIsNone(self.devices(AMD, ROCR_VISIBLE_DEVICES="1,0", **two)[0]["pci"])


class Paths(Vendors):
    def judge(self, status=0):
        args = "--sysfs=sys", "--link-of=10:00.0", "--judge=60GB/s"
        return self.run_bwtest(*args, status=status).words

    def test_pcie_is_not_always_the_path(self):
        self.radeon()
        self.kfd("gfx_target_version 100300")
        self.judge(status=3)
        for target in 100103, 110003:
            self.kfd(f"gfx_target_version {target}")
            self.assertIn("shares the host's memory", self.judge())
        self.kfd("gfx_target_version 90010", link=11)
        self.assertIn("on Infinity Fabric", self.judge())
        self.kfd("")
        self.put(f"{CARD}/gpu_metrics", b"\x80\x00\x02\x01")
        self.assertIn("shares the host's memory", self.judge())

    @needs_pocl
    def test_measuring_has_the_same_evidence(self):
        self.radeon()
        self.kfd("gfx_target_version 90402", link=11)
        self.assertEqual(self.devices(AMD)[0]["link"]["kind"], "fabric")

    @needs_simulator
    def test_without_sysfs_nvml_tells_the_cards_own_maximum(self):
        outcome = self.sim("gen=3,card-gen=5", "--check", "--json")
        self.assertEqual(outcome.json["devices"][0]["link"]["card_generation"], 5)
        self.assertEqual(outcome.health()["state"], "limited")


@unsanitized
class RealRuntimes(Case):
    def run_on(self, library, *args, **env):
        (self.dir / "no-icd/other.icd").write_text(f"{library}\n")
        outcome = self.run_bwtest("--backend=opencl", *args, **env)
        self.assertEqual(outcome.err, "")
        measured = [row for row in outcome.rows() if row["gb_per_s"]]
        self.assertEqual({row["verified"] for row in measured}, {True})
        self.assertLess(max(row["gb_per_s"] for row in measured), 1e4)  # no memory is that fast
        return outcome

    OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd")

    @needs_pocl
    @unittest.skipUnless(OCLGRIND.exists(), "needs Oclgrind")
    def test_oclgrind_finds_no_misuse_and_no_race(self):
        checks = {"OCLGRIND_CHECK_API": "1", "OCLGRIND_DATA_RACES": "1"}
        cells = "--access=all", "--direction=h2d,d2h,d2d", "--samples=1", "--json"
        # It is not thread-safe, so the rows that use threads are left out. It is slow, and only
        # when scatter is the one test is the size that of its pieces.
        for tests in [
            ("--test=bandwidth,overlap,numa,concurrent", "--memory=all", "--size=1027"),
            ("--test=scatter", "--pieces=8", "--size=4099"),
        ]:
            outcome = self.run_on(self.OCLGRIND, *tests, *cells, "--exclude=staged", **checks)
        self.assertEqual(outcome.json["devices"][0]["type"], "cpu")

    @needs_pocl
    @unittest.skipUnless(RUSTICL.exists(), "needs Mesa's rusticl")
    def test_rusticl(self):
        args = "--memory=pageable,pinned", "--direction=h2d,d2h,bidir", "--size=64K,32M", "--json"
        self.run_on(self.RUSTICL.read_text().strip(), *args, RUSTICL_ENABLE="llvmpipe")
