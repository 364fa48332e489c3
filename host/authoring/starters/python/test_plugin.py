import unittest

from konsort.testing import Harness
from plugin import Plugin


class PluginTest(unittest.TestCase):
    def test_greets_by_name(self) -> None:
        plan = Harness("hello", {"name": "Ada"}).reconcile(Plugin)
        self.assertEqual(plan.find("ConfigMap", "hello")["data"], {"greeting": "Hello, Ada!"})
