"""The Vulkan backend on lavapipe, under the validation layer where that is installed."""

import platform
import re
import unittest
from pathlib import Path

from harness import BUILD, EMULATOR, TWIN, Case, findings

SHIM = BUILD / "tests/sim/.libs/vulkan-shim.so"
LAVAPIPE = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)
LOADER = next((path for folder in (f"lib/{platform.machine()}-linux-gnu", "lib64", "lib") for path in Path("/usr", folder).glob("libvulkan.so.1")), None)
VALIDATES = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").exists()
VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT:VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
}
WIDE_LINK = "--link=400GB/s"  # more than a CPU copies


@unittest.skipUnless(SHIM.exists() and LAVAPIPE and LOADER and not EMULATOR, "needs lavapipe and the Vulkan backend")
class Vulkan(Case):
    def environment(self, vulkan=None, **extra):
        """`vulkan` is a script for lavapipe behind the shim."""
        env = super().environment(**extra)
        if vulkan is None:
            return env
        if not (self.dir / "nvml/libvulkan.so.1").exists():
            (self.dir / "nvml/libvulkan.so.1").symlink_to(SHIM)
        env["LD_LIBRARY_PATH"] = f"{self.dir / 'nvml'}:{env.get('LD_LIBRARY_PATH', '')}"
        if "sim" not in extra:
            (self.dir / "nvml/libnvidia-ml.so.1").unlink(missing_ok=True)
        if "CUDA_VISIBLE_DEVICES" not in extra:
            del env["CUDA_VISIBLE_DEVICES"]
        env["BWTEST_SIM"] = ",".join(filter(None, [vulkan, env["BWTEST_SIM"]]))
        env["ASAN_OPTIONS"] += ":detect_leaks=0"  # LLVM leaks; the validation layer counts handles
        return {**env, "BWTEST_VULKAN_LOADER": str(LOADER), "VK_ICD_FILENAMES": str(LAVAPIPE), "VK_DRIVER_FILES": str(LAVAPIPE)}

    def vulkan(self, script, *args, complaints="", **more):
        (self.dir / "vk_layer_settings.txt").write_text("khronos_validation.log_filename = complaints\n")
        layer = VALIDATION if VALIDATES else {}
        outcome = self.run_bwtest("--backend=vulkan", f"--sysfs={self.dir / 'sys'}", *args, vulkan=script, **layer, **more)
        said = (self.dir / "complaints").read_text() if VALIDATES else complaints
        self.assertRegex(said, complaints or "^$", said[:1500])
        return outcome

    def assert_measured(self, rows, least):
        measured = [row for row in rows if row["verdict"] != "skipped"]
        self.assertGreaterEqual(len(measured), least)
        self.assertEqual([row for row in measured if not row["verified"]], [])


class Tests(Vulkan):
    def test_pinned_memory_through_a_kernel_on_a_software_device(self):
        rows = self.vulkan("", "--memory=pinned", "--access=mapped", "--size=1M", "--json").rows()
        self.assertEqual([(row["method"], row["verified"], row["verdict"]) for row in rows], [("kernel", True, "unchecked")] * 2)

    def test_every_memory_access_and_direction_at_odd_sizes(self):
        args = "--memory=all", "--access=all", "--direction=all", "--size=1,4099,300007", "--samples=1"
        outcome = self.vulkan("vk-gpu", *args, WIDE_LINK, "--json")
        self.assert_measured(outcome.rows(), 90)
        skipped = {(row["memory"], row["access"]) for row in outcome.rows(verdict="skipped")}
        self.assertEqual(skipped, {("pageable", "direct"), ("untouched", "direct")})
        self.assertIn("--access=staged", outcome.rows(verdict="skipped")[0]["reason"])

    def test_a_buffer_larger_than_a_kernel_may_see(self):
        outcome = self.vulkan("", "--memory=mapped,pinned", "--htod", f"--size={(129 << 20) + 5}", "--samples=1", "--json")
        self.assert_measured(outcome.rows(), 2)

    def test_the_other_tests(self):
        for test, least in ("latency", 5), ("overlap", 4), ("host", 15), ("load", 4):
            self.assert_measured(self.vulkan("vk-gpu", f"--test={test}", "--size=64K", "--samples=2", WIDE_LINK, "--json").rows(), least)
        outcome = self.vulkan("vk-gpu", "--test=scatter", "--size=21,512", "--pieces=1100", "--samples=1", WIDE_LINK, "--json")
        self.assert_measured(outcome.rows(), 12)

    def test_contention(self):
        size = "--size=64M"  # on a busy machine, a short copy may end before the load's thread gets a CPU
        self.assert_measured(self.vulkan("vk-gpu", "--test=contention", size, "--samples=2", WIDE_LINK, "--json").rows(), 4)

    def test_a_soak_and_the_self_check(self):
        row = self.vulkan("vk-gpu", "--duration=1s", "--exclude=bandwidth", "--size=1M", WIDE_LINK, "--json").row()
        self.assertEqual((row["wrong_transfers"], row["checked_bytes"] > 0), (0, True))
        outcome = self.vulkan("vk-gpu", "--self-check", "--size=1M", "--samples=2", WIDE_LINK, "--json")
        self.assertIn("data-mismatch", findings(outcome.row(variant="drop-half")))

    def test_a_driver_without_stamps_or_64_bit_integers_still_copies(self):
        outcome = self.vulkan("vk-no-stamps,vk-no-int64", "--memory=pinned,mapped", "--size=64K", "--json")
        self.assertEqual([(row["verified"], row["clock"]) for row in outcome.rows(method="copy")], [(True, "host")] * 2)
        self.assertIn("64-bit", outcome.rows(method="kernel")[0]["reason"])

    def test_the_bar_gets_sizes_that_fit_and_says_nothing_of_health(self):
        args = "--memory=bar", "--threads=3", "--samples=1", WIDE_LINK, "--json"
        for size in [], ["--size=1G"]:
            outcome = self.vulkan("vk-gpu,vk-bar=32", *args, *size)
            shapes = [(row["method"], row["direction"], row["bytes"] >> 20, row["threads"], row["clock"]) for row in outcome.rows(verdict="valid")]
            self.assertEqual(shapes, [("cpu-write", "h2d", 8, 3, "host"), ("cpu-read", "d2h", 2, 3, "host")])
        outcome = self.vulkan("vk-gpu", "--memory=bar", "--samples=1", "--link=1MB/s", "--json", status=3)
        self.assertNotIn("false result", outcome.health()["reason"])
        self.assertEqual(self.vulkan("vk-gpu", "--size=64K", "--json").rows(memory="bar"), [])


class Faults(Vulkan):
    @unittest.skipUnless(VALIDATES, "needs the validation layer")
    def test_the_layer_notices_missing_barriers(self):
        self.vulkan("vk-no-barriers", "--memory=pinned", "--size=64K", complaints="SYNC-HAZARD")

    def test_a_dropped_byte_is_found(self):
        outcome = self.vulkan("vk-drop-byte", "--memory=pinned", "--size=64K", "--json", status=(1, 3))
        self.assertEqual(outcome.rows(verified=True), [])

    def test_a_lost_device_is_an_error_row_and_a_faulty_card(self):
        outcome = self.vulkan("vk-gpu,vk-lost=12", "--check", "--json", status=1)
        self.assertIn("the device was lost", outcome.rows()[0]["reason"])
        self.assertEqual(outcome.health()["state"], "faulty")

    def test_a_buffer_that_the_card_fills_no_faster_than_its_link_proves_nothing(self):
        args = "--memory=pinned,bar", "--htod", "--check", "--samples=1", "--min=1MB/s", WIDE_LINK, "--json"
        sound = self.vulkan("vk-gpu,vk-fill=401", *args, status=(0, 4))
        self.assertEqual({row["verdict"] for row in sound.rows()}, {"valid"})
        moved = self.vulkan("vk-gpu,vk-fill=399", *args, status=3)
        self.assertTrue(all("not-on-link" in findings(row) for row in moved.rows()))
        self.assertEqual(moved.health()["state"], "unproven")
        small = self.vulkan("vk-gpu,vk-fill=399", "--memory=pinned,bar", "--size=4K", "--samples=1", WIDE_LINK, "--json", status=3)
        self.assertEqual({row["verdict"] for row in small.rows()}, {"invalid"})

    def test_a_driver_that_fills_buffers_over_the_link_is_not_held_to_that(self):
        args = "--memory=pinned", "--htod", "--samples=1", WIDE_LINK, "--json"
        self.assertEqual(self.vulkan("vk-gpu,vk-fill=9,vk-driver=23", *args).row()["verdict"], "valid")
        self.assertEqual(self.vulkan("vk-gpu,vk-fill=9", *args, status=3).row()["verdict"], "invalid")

    def test_write_combined_memory_is_not_called_pinned(self):
        args = "--size=64K", "--samples=1", WIDE_LINK, "--json"
        for script, memory in ("vk-integrated", "pinned"), ("vk-integrated,vk-uncached", "write-combined"):
            measured = {row["memory"] for row in self.vulkan(script, *args).rows(verified=True, method="copy")}
            self.assertEqual(measured & {"pinned", "write-combined"}, {memory})

    def test_without_a_loader_it_says_what_to_install(self):
        (self.dir / "libvulkan.so.1").symlink_to(TWIN)
        outcome = self.run_bwtest("--list", LD_LIBRARY_PATH=str(self.dir), status=1)
        self.assertIn("vulkan unusable: no Vulkan loader, libvulkan.so.1; install", outcome.words)

    def test_no_failing_call_goes_unnoticed(self):
        args = "--backend=vulkan", "--memory=mapped", "--htod", "--size=4K", "--samples=1"
        count = max(map(int, self.run_bwtest(*args, vulkan="depth=4,fail=9999").log["calls"]))
        self.assertGreater(count, 15)
        for number in range(1, count + 1):
            outcome = self.run_bwtest(*args, vulkan=f"depth=4,fail={number}", status=(0, 1))
            if "failed" in outcome.log:
                self.assertRegex(re.sub(r"\s+", " ", outcome.out + outcome.err), "Vulkan error -13", number)
