"""What pyproject.toml cannot say: which packages there are, and where old import paths go in a wheel."""

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

# These sit at the top of the repository, but install inside the package.
MOVED_IN = ("adapters", "faults")


class Build(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            skipped = shutil.ignore_patterns("__pycache__", "README.md")
            shutil.copytree("consensus/released", Path(self.build_lib, "consensus"), ignore=skipped, dirs_exist_ok=True)


found = find_packages(include=["consensus*", *(f"{name}*" for name in MOVED_IN)])
setup(
    packages=sorted({f"consensus.{name}" if name.startswith(MOVED_IN) else name for name in found}),
    package_dir={"consensus": "consensus", **{f"consensus.{name}": name for name in MOVED_IN}},
    cmdclass={"build_py": Build},
)
