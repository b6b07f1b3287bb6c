"""Where pages land, on the simulator's two nodes. Its GPUs 0 and 1 are on nodes 0 and 1."""

import os
import unittest

from harness import BUILD, Case, findings, needs_simulator

PINNED = "--memory=pinned", "--htod", "--size=16M", "--samples=1", "--device=0"
CPUS = sorted(os.sched_getaffinity(0))
ODD = [cpu for cpu in CPUS if cpu % 2]


@needs_simulator
@unittest.skipUnless(0 < len(ODD) < len(CPUS), "needs an even and an odd CPU")
@unittest.skipUnless("define HAVE_NUMA" in (BUILD / "config.h").read_text(), "needs libnuma")
class TwoNodes(Case):
    def setUp(self):
        super().setUp()
        self.slots(2, numa_node=0)
        self.put("bus/pci/devices/0000:11:00.0/numa_node", "1\n")
        self.put("devices/system/node/has_memory", "0-1\n")

    def nodes(self, script, *args, **more):
        return set(self.sim(f"cards=2,nodes=2,{script}", *args, **more).log["node"])

    def test_every_node_against_every_card(self):
        args = "--test=numa", "--size=16M", "--samples=1", "--output=r.json"
        table = self.sim("cards=2,nodes=2", *args)
        self.assertIn("cuda:0: use node 0 (`numactl -N 0 -m 0`), which is 6", table.words)
        self.assertIn("cuda:1: use node 1", table.words)
        rows = self.run_bwtest("--report", "r.json", "--json").rows()
        self.assertEqual(
            [(r["variant"], r["numa_node"]) for r in rows[::2]], [("node-0", 0), ("node-1", 1)] * 2
        )
        self.assertFalse(any(map(findings, rows)))

    def test_no_advice_without_knowing_where_the_pages_are(self):
        table = self.sim("cards=2,nodes=2,no-policies", "--test=numa", *PINNED[1:])
        self.assertIn("the nodes cannot be compared", table.words)

    def test_one_node_says_so(self):
        self.put("devices/system/node/has_memory", "0\n")
        self.assertIn("there is one NUMA node", self.sim("", "--test=numa", *PINNED[1:]).words)

    def test_the_callers_policy_is_kept_in_every_mode(self):
        self.assertEqual(self.nodes("", *PINNED), {"0"})
        for args in PINNED, ["--compat=bandwidthTest"], ["--compat=nvbandwidth", "-t0", "-b1"]:
            self.assertEqual(self.nodes("policy=1", *args), {"1"})
        self.assertEqual(self.nodes("policy=1", *PINNED, "--numa=auto"), {"0"})

    def test_it_is_restored_after_the_numa_test(self):
        args = "--test=numa,concurrent", *PINNED, "--json"
        outcome = self.sim("cards=2,nodes=2,policy=1", *args)
        self.assertEqual([row["numa_node"] for row in outcome.rows()[:3]], [0, 1, 1])

    def test_the_callers_cpus_are_kept(self):
        bound = {"preexec_fn": lambda: os.sched_setaffinity(0, ODD)}
        self.assertEqual(self.nodes("", *PINNED, options=bound), {"1"})

    def test_first_touch_places_pages_where_policies_are_forbidden(self):
        self.assertEqual(self.nodes("no-policies", *PINNED), {"0"})
        self.assertEqual(self.nodes("no-policies", *PINNED, "--numa=1"), {"1"})

    def test_a_node_that_does_not_exist(self):
        self.assertIn("the nodes are 0, 1", self.sim("", "--numa=2", status=2).err)
