import unittest

from files import total_size


class Total(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total_size({"a": 2, "b": 3}), 5)
