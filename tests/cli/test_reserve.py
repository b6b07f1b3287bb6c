"""When Vulkan is started and used, and that one GPU stays one GPU."""

import json

from harness import SIMULATOR, needs_pocl, needs_simulator
from test_history import Fleet, run
from test_vulkan import WIDE_LINK, Vulkan

LINK = "16.0 GT/s|16|16.0 GT/s|16"
NVIDIA = "vk-gpu,vk-vendor=4318"
QUICK = "--memory=pinned", "--htod", "--size=64K", "--samples=1"


class Machine(Vulkan):
    def gpu(self, vendor, driver, address="0000:10:00.0"):
        self.lay_out(f"0000:00:{address[5:7]}.0|8086:a338|060400|{LINK}\n{address}|{vendor}:0001|030000|{LINK}")
        (self.dir / f"sys/bus/pci/devices/{address}/driver").symlink_to(f"../{driver}")

    def used(self, script, *args, **more):
        """The devices with their GPUs' numbers, and whether Vulkan was started."""
        self.outcome = self.run_bwtest(f"--sysfs={self.dir / 'sys'}", "--json", *(args or QUICK), vulkan=script, **{"status": (0, 1, 3, 4), **more})
        return {d["id"]: d["card"] for d in self.outcome.json["devices"]}, "vulkan" in self.outcome.log


class Desktop(Machine):
    def test_a_card_with_only_its_distributions_drivers_is_measured(self):
        self.gpu("1002", "amdgpu")
        self.assertEqual(self.used("vk-gpu,vk-twice", *QUICK, WIDE_LINK, status=0), ({"vulkan:0": 0}, True))
        self.assertEqual((self.outcome.row()["verdict"], self.outcome.json["unseen"]), ("valid", []))

    def test_two_cards(self):
        self.gpu("1002", "amdgpu")
        self.gpu("1002", "amdgpu", "0000:11:00.0")
        args = "--test=concurrent,peer,soak", "--duration=1s", "--size=256K", "--samples=1", "--check", WIDE_LINK
        self.assertEqual(self.used("vk-gpu,vk-two", *args, status=(0, 4))[0], {"vulkan:0": 0, "vulkan:1": 1})
        self.assert_measured(self.outcome.rows(test="concurrent") + self.outcome.rows(test="soak"), 8)
        self.assertEqual({row["verdict"] for row in self.outcome.rows(test="peer")}, {"skipped"})
        self.assertEqual(self.outcome.json["untried_paths"], [0, 1])

    @needs_pocl
    def test_gpus_keep_their_numbers_beside_a_cpu_device(self):
        self.gpu("1002", "amdgpu")
        self.gpu("1002", "amdgpu", "0000:11:00.0")
        self.assertEqual(self.used("vk-gpu,vk-two", *QUICK, "--backend=vulkan", "--device=1", shim="")[0], {"vulkan:1": 1})

    def test_a_hidden_card_is_never_measured(self):
        self.gpu("1002", "amdgpu")
        for args in QUICK, [*QUICK, "--backend=vulkan"], ["--list"]:
            self.assertEqual(self.used("vk-gpu", *args, ROCR_VISIBLE_DEVICES="")[0], {})
        self.assertEqual(self.used("vk-gpu", ROCR_VISIBLE_DEVICES="0")[0], {"vulkan:0": 0})

    def test_software_serves_only_by_name_or_where_nothing_else_works(self):
        self.assertEqual(self.used(""), ({"vulkan:0": 0}, True))

    @needs_pocl
    def test_software_does_not_join_pocl_and_an_integrated_gpu_does(self):
        self.assertEqual(self.used("", shim=""), ({"opencl:0": 0}, False))
        self.assertEqual(self.used("", "--list", shim="")[0], {"opencl:0": 0, "vulkan:0": 1})
        self.assertEqual(self.used("", *QUICK, "--device=1", shim="")[0], {"vulkan:0": 1})
        self.gpu("8086", "i915", "0000:00:02.0")
        self.assertEqual(list(self.used("vk-integrated,vk-vendor=32902", shim="")[0]), ["vulkan:0"])

    def test_without_a_driver_the_link_is_still_told(self):
        self.lay_out("0000:00:1c.0|8086:a338|060400|8.0 GT/s|1|8.0 GT/s|1\n0000:10:00.0|1002:73bf|030000|8.0 GT/s|1|16.0 GT/s|16")
        for args, status in ([], 1), (["--check"], 1):
            words = self.run_bwtest(f"--sysfs={self.dir / 'sys'}", *args, status=status).words
            self.assertRegex(words, "mesa-vulkan-drivers.*Its link is PCIe 3.0 x1.*narrower slot")


@needs_simulator
class BesideCuda(Machine):
    def test_a_machine_that_works_does_not_start_it(self):
        self.gpu("10de", "nvidia")
        self.gpu("8086", "i915", "0000:00:02.0")
        self.gpu("1002", "vfio-pci", "0000:05:00.0")
        for args in QUICK, ["--check"], [*QUICK, "--backend=all"]:
            self.assertEqual(self.used(NVIDIA, *args, sim=""), ({"cuda:0": 0}, False))

    def test_a_card_that_only_it_reaches_is_numbered_last(self):
        self.gpu("10de", "nvidia")
        self.gpu("1002", "amdgpu", "0000:05:00.0")
        self.assertEqual(self.used("vk-gpu,vk-bus=5", sim="")[0], {"cuda:0": 0, "vulkan:0": 1})

    def test_a_cuda_that_is_installed_and_fails_is_not_covered_up(self):
        self.gpu("10de", "nvidia")
        for script in "old-driver", "no-fabric-manager", "no-device":
            self.assertEqual(self.used(NVIDIA, "--check", sim=script, status=(1, 4))[0], {})
        self.assertEqual(self.used(NVIDIA, sim="no-driver")[0], {"vulkan:0": 0})

    def test_by_name_it_keeps_off_cards_that_are_hidden_or_in_mig_mode(self):
        self.gpu("10de", "nvidia")
        self.gpu("10de", "nvidia", "0000:11:00.0")
        args = *QUICK, "--backend=vulkan"
        self.assertEqual(self.used(NVIDIA, *args, sim="cards=2,first=1", CUDA_VISIBLE_DEVICES="1")[0], {})
        self.assertEqual(self.used(f"{NVIDIA},vk-bus=17", *args, sim="cards=2,first=1", CUDA_VISIBLE_DEVICES="1")[0], {"vulkan:0": 0})
        self.assertEqual(self.used(NVIDIA, *args, sim="mig")[0], {})

    def test_it_does_not_take_itself_for_a_graphics_process(self):
        for backend, others in ("vulkan", None), ("cuda,vulkan", None), ("cuda", 1):
            self.used(NVIDIA, *QUICK, f"--backend={backend}", sim="graphics")
            self.assertEqual({row.get("graphics_processes") for row in self.outcome.rows()}, {others})

    def test_the_bar_brings_it_in(self):
        self.gpu("10de", "nvidia")
        self.used(NVIDIA, "--memory=bar", "--size=64K", "--samples=1", sim="")
        self.assertEqual([row["device"] for row in self.outcome.rows()], ["vulkan:0"] * 2)
        self.assertFalse(self.used(NVIDIA, "--memory=all", "--size=64K", "--samples=1", sim="")[1])

    def test_one_card_with_two_uuids_is_one_card(self):
        env = {"BWTEST_TWIN_OF": str(SIMULATOR), "BWTEST_TWIN_SAME_CARD": "1"}
        (self.dir / "bwtest-another.so").symlink_to(SIMULATOR.parents[2] / "twin/.libs/bwtest-twin.so")
        env["BWTEST_BACKEND_PATH"] = f"{self.dir}:{SIMULATOR.parent}"
        devices = self.used(NVIDIA, "--list", sim="", **env)[0]
        self.assertEqual(list(devices.items()), [("cuda:0", 0), ("vulkan:0", 0), ("another:0", 0)])
        failed = self.run_bwtest(*QUICK, "--expect-cards=2", "--json", sim="", status=4, **env).json["failed_checks"]
        self.assertEqual(failed, ["1 GPU found, and 2 expected"])


class Saved(Fleet):
    def test_three_backends_fit_the_terminal_with_their_ratios(self):
        document = run("a")
        (device,), (row, _) = document["devices"], document["results"]
        document.update(devices=[], results=[])
        for backend, rate in ("cuda", 1000), ("opencl", 900), ("vulkan", 500):
            document["devices"].append({**device, "id": f"{backend}:0", "backend": backend})
            for test in "bandwidth", "latency", "overlap":
                wide = {"test": test, "memory": "write-combined", "method": "prefetch", "spread_percent": 12, "seconds": 0.01}
                document["results"].append({**row, **wide, "device": f"{backend}:0", "gb_per_s": rate})
        (self.dir / "run.json").write_text(json.dumps(document))
        outcome = self.run_bwtest("--report", "run.json")
        self.assertLessEqual(max(map(len, outcome.out.splitlines())), 80)
        self.assertRegex(outcome.words, r"cuda of link opencl ratio vulkan ratio write-combined .* 900\S* 0.90 500\S* 0.50")

    def test_directions_that_take_turns_do_not_limit_a_card(self):
        for engines, state in (1, "healthy"), (2, "limited"):
            document = run("a", device={0: {"copy_engines": engines}})
            document["results"].append({**document["results"][0], "direction": "bidir", "gb_per_s": 45, "limit_gb_per_s": 126})
            self.forget()
            self.keep(document)
            self.assertEqual(self.gate()[-1], f"OK: 1 GPU {state}")

    def test_another_backends_uuid_is_no_new_card(self):
        faulty = run("a", device={0: {"xids": [{"xid": 79}]}})
        other = json.loads(json.dumps(run("a", 1, rate=0, uuid="other", device={0: {"spared": {"reason": "in use"}}})).replace("cuda", "vulkan"))
        self.keep(faulty, other)
        self.assertIn("Xid 79", self.gate(status=4)[-1])
