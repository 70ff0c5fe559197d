"""What pyproject.toml cannot say: which packages there are."""

from setuptools import find_packages, setup

# These sit at the top of the repository, but install inside the package.
MOVED_IN = ("adapters", "faults")

found = find_packages(include=["consensus*", *(f"{name}*" for name in MOVED_IN)])
setup(
    packages=sorted({f"consensus.{name}" if name.startswith(MOVED_IN) else name for name in found}),
    py_modules=["consensus_command"],
    package_dir={"consensus": "consensus", **{f"consensus.{name}": name for name in MOVED_IN}},
)
