import importlib.metadata
import subprocess

from sessions import KILN

import kiln


def test_the_package_the_command_and_the_bazel_module_have_the_distributions_version(root):
    version = importlib.metadata.version("kiln-cuda")
    assert kiln.__version__ == version
    assert subprocess.check_output([KILN, "--version"], text=True) == f"kiln {version}\n"
    # Bazel reads this file before it can load the one that defines the version.
    assert f'name = "kiln",\n    version = "{version}",' in (root / "MODULE.bazel").read_text()
