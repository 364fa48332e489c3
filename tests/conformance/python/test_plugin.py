import json
import unittest
from pathlib import Path

from konsort.testing import Harness
from plugin import Plugin


class PluginTest(unittest.TestCase):
    def test_a_case_gives_its_recorded_status_and_objects(self):
        recorded = json.loads(Path("case.json").read_bytes())["outcome"]["plan"]
        plan = Harness.from_case("case.json").reconcile(Plugin)
        self.assertEqual(plan.status, recorded["status"])
        self.assertEqual(plan.find("Secret", "hi-sessions-app"), recorded["objects"][0]["manifest"])
