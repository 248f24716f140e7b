import unittest

from files import size_label


class Label(unittest.TestCase):
    def test_decimal(self):
        self.assertEqual(size_label(204_800), "204.8 kB")
