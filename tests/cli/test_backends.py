"""Loading modules, missing parts, and seeing one GPU through two backends."""

import os
import shlex
import shutil
import subprocess

from harness import BUILD, BWTEST, SHIM, SOURCE, Case, needs_pocl, needs_simulator


class Modules(Case):
    def build(self, name="ram", old="", new=""):
        """Builds the example outside the tree, against the header as `make install` puts it."""
        subprocess.run(
            [os.environ.get("MAKE", "make"), "-s", "-C", BUILD, "install-pkgincludeHEADERS"]
            + [f"includedir={self.dir}/include", "DESTDIR="],
            check=True,
            capture_output=True,
        )
        code = (SOURCE / "examples/ram.c").read_text()
        self.assertIn(old, code)
        (self.dir / "ram.c").write_text(code.replace(old, new))
        compiler = shlex.split(os.environ.get("CC", "cc"))
        flags = "-shared", "-fPIC", "-Iinclude", "-include", "stddef.h", "ram.c"
        subprocess.run([*compiler, *flags, "-o", f"bwtest-{name}.so"], cwd=self.dir, check=True)

    def measure(self, *args, **more):
        return self.run_bwtest("--size=1M", "--json", *args, BWTEST_BACKEND_PATH=".", **more)

    def test_the_example_measures(self):
        self.build()
        rows = self.measure("--backend=ram").rows()
        self.assertEqual([row["direction"] for row in rows], ["h2d", "d2h", "d2d"])
        self.assertTrue(all(row["verified"] and row["verdict"] == "unchecked" for row in rows))

    def test_a_module_with_a_shorter_or_longer_struct_works(self):
        self.build("old", "sizeof(bw_backend)", "offsetof(bw_backend, load_kernels)")
        self.build("new", "sizeof(bw_backend)", "sizeof(bw_backend) + 64")
        self.assertEqual(len(self.measure("--backend=old,new").rows(verified=True)), 6)

    def test_each_broken_module_has_its_message_and_stops_no_other(self):
        self.build()
        self.build("future", ".abi = BW_ABI", ".abi = 99")
        self.build("partial", ".copy = copy,", "")
        self.build("foreign", "bwtest_backend", "something_else")
        (self.dir / "bwtest-junk.so").write_text("junk")
        outcome = self.measure()
        self.assertEqual(len(outcome.rows(device="ram:0")), 3)
        listed = self.run_bwtest("--list", BWTEST_BACKEND_PATH=".").words
        for text in "plugin ABI 99", "lacks primitives", "exports no", "cannot be loaded":
            self.assertIn(text, outcome.err)
            self.assertIn(text, listed)
        self.assertFalse(self.measure("--backend=ram,junk", status=1).json["complete"])

    def test_a_missing_module(self):
        lonely = shutil.copy(BWTEST, self.dir)
        backends = self.run_bwtest("--json", program=lonely, status=1).json["backends"]
        if any(backend["module"] for backend in backends):
            self.skipTest("modules are installed under the prefix")
        self.assertIn("build with --with-cuda", backends[0]["message"])

    def test_the_program_links_to_no_gpu_library(self):
        needed = subprocess.check_output(["ldd", BWTEST], text=True)
        self.assertNotRegex(needed, "(?i)libcuda|libopencl|libnvidia")


class MissingParts(Case):
    @needs_simulator
    def test_cuda(self):
        for script, saying in [
            ("no-driver", "no NVIDIA driver"),
            ("old-driver", "CUDA 11.4, too old"),
            ("no-device", "CUDA_VISIBLE_DEVICES"),
        ]:
            outcome = self.sim(script, "--json", status=1)
            self.assertIn(saying, outcome.err)
            self.assertEqual((outcome.json["complete"], outcome.rows()), (False, []))

    @needs_pocl
    def test_opencl_with_no_driver_or_an_unregistered_one(self):
        self.assertIn("opencl: ", self.run_bwtest("--backend=opencl", status=1).err)
        (self.dir / "libnvidia-opencl.so.1").symlink_to(SHIM.with_name("opencl-shim.so"))
        outcome = self.run_bwtest("--backend=opencl", status=1, LD_LIBRARY_PATH=str(self.dir))
        self.assertIn("is installed but not registered; write that name into", outcome.err)
        self.assertIn("OCL_ICD_VENDORS=DIR/", outcome.err)

    @needs_pocl
    def test_opencl_gives_every_cause_of_a_missing_device(self):
        for name in "libnvidia-opencl.so.1", "libamdocl64.so":
            (self.dir / name).write_bytes(SHIM.read_bytes())
        outcome = self.pocl(shim="fail=2", status=1, LD_LIBRARY_PATH=str(self.dir))
        self.assertIn("clGetDeviceIDs failed", outcome.err)
        self.assertIn("libnvidia-opencl.so.1 is installed but not registered", outcome.err)
        self.assertIn("libamdocl64.so is installed but not registered", outcome.err)

    def assert_only_copies_ran(self, outcome):
        self.assertTrue(outcome.row(method="copy", memory="pinned")["verified"])
        self.assertEqual(outcome.row(method="kernel")["verdict"], "skipped")
        self.assertIn("kernels", outcome.row(method="kernel")["reason"])

    ONE_OF_EACH = "--memory=pinned,mapped", "--htod", "--size=3000001", "--samples=2", "--json"

    @needs_simulator
    def test_cuda_copies_run_without_kernels(self):
        self.assert_only_copies_ran(self.sim("no-kernels", *self.ONE_OF_EACH))

    @needs_pocl
    def test_opencl_copies_run_without_a_compiler(self):
        self.assert_only_copies_ran(self.pocl(*self.ONE_OF_EACH, shim="no-compiler"))

    @needs_pocl
    def test_zero_copy_is_skipped_where_a_buffer_cannot_be_kept_on_the_host(self):
        row = self.pocl("--memory=mapped", "--htod", "--json", shim="as-gpu", status=1).row()
        self.assertEqual(row["verdict"], "skipped")
        self.assertIn("on the host", row["reason"])


@needs_simulator
@needs_pocl
class Matching(Case):
    def devices(self, script, *args):
        listed = self.run_bwtest("--list", "--json", "--sysfs=sys", *args, sim=script, shim="")
        return {device["id"]: device for device in listed.json["devices"]}

    def test_by_uuid_or_by_any_address_query(self):
        self.slot()
        for query in "uuid=1", "khr-pci", "nv-pci", "amd-pci":
            devices = self.devices(f"cards=2,as-gpu,{query}")
            self.assertEqual([d["card"] for d in devices.values()], [0, 0, 1], query)
            self.assertEqual(devices["opencl:0"]["link"], devices["cuda:0"]["link"])

    def test_an_address_that_fits_two_domains_means_an_unknown_link(self):
        self.slot()
        self.lay_out("0001:10:00.0|10de:2204|030000|8.0 GT/s|4|8.0 GT/s|4")
        devices = self.devices("as-gpu,nv-pci")
        self.assertEqual(devices["opencl:0"]["link"]["kind"], "unknown")
        self.assertNotEqual(devices["opencl:0"]["card"], devices["cuda:0"]["card"])

    def test_hidden_cuda_devices_do_not_shift_the_pairs(self):
        devices = self.devices("cards=2,first=1,as-gpu,khr-pci,uuid=1")
        self.assertEqual((devices["cuda:0"]["card"], devices["cuda:0"]["pci"]), (1, "0000:11:00.0"))
        self.assertEqual(devices["opencl:0"]["card"], 0)

    def test_mig_slices_share_a_link_and_are_paired_only_by_uuid(self):
        devices = self.devices("cards=2,mig,as-gpu,khr-pci,uuid=2")
        self.assertEqual([d["card"] for d in devices.values()], [0, 1, 1])
        self.assertEqual(devices["cuda:0"]["link"], devices["cuda:1"]["link"])
        self.assertEqual(
            [d["card"] for d in self.devices("cards=2,mig,as-gpu,khr-pci").values()], [0, 1, 2]
        )

    def test_a_path_that_is_not_pcie_holds_for_both_backends(self):
        self.slot()
        for sign, kind in (
            ("c2c", "nvlink"),
            ("host-page-tables", "nvlink"),
            ("integrated", "shared"),
        ):
            link = self.devices(f"{sign},as-gpu,khr-pci", "--backend=opencl")["opencl:0"]["link"]
            self.assertEqual((link["kind"], link["limit_gb_per_s"]), (kind, 450 if sign == "c2c" else None))

    def test_a_cpu_is_measured_only_without_a_gpu_or_on_request(self):
        one = "--memory=pinned", "--htod", "--size=1M", "--samples=1", "--json"
        self.assertEqual(self.run_bwtest(*one, sim="", shim="").row()["device"], "cuda:0")
        self.assertEqual(
            self.run_bwtest(*one, sim="no-device", shim="").row()["device"], "opencl:0"
        )

    def test_backends_stand_side_by_side(self):
        table = self.run_bwtest(
            "--memory=pinned",
            "--size=1M",
            "--samples=2",
            "--link=none",
            sim="as-gpu,khr-pci",
            shim="",
        )
        self.assertIn("direction cuda of link opencl of link ratio", table.words)
        self.assertEqual(table.out.count("GPU 0: "), 1)
