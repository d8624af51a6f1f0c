"""Ships `params/` and `traces/` inside the package, which setup.cfg cannot express."""

from setuptools import find_packages, setup

SHIPPED = {"emulator.shipped.params": "params", "emulator.shipped.traces": "traces"}

setup(packages=[*find_packages(include=["emulator*"]), *SHIPPED], package_dir=SHIPPED)
