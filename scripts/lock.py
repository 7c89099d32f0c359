"""Rewrite constraints.txt with the installed version of all that pyproject.toml needs: python scripts/lock.py"""

import tomllib
from importlib import metadata
from pathlib import Path

from packaging.markers import default_environment
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "constraints.txt"

_HEADER = """# The versions that calotype is tested with. `make lock` writes this file.
# Each holds only for the Python and the platform on which it was tested. Elsewhere, pip chooses.
"""


def direct_requirements() -> list[Requirement]:
    """The project's dependencies, with those of every extra."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = list(project["dependencies"])
    for extra in project["optional-dependencies"].values():
        lines += extra
    return [Requirement(line) for line in lines]


def installed_versions() -> dict[str, str]:
    """Follows the dependencies, so whatever else the environment holds stays out."""
    pending = [requirement for requirement in direct_requirements() if _applies(requirement, "")]
    followed = set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ["", *requirement.extras]:
            if (name, extra) not in followed:
                followed.add((name, extra))
                needs = map(Requirement, metadata.requires(name) or [])
                pending += [need for need in needs if _applies(need, extra)]
    # Without its local part, a version admits PyTorch's CPU and CUDA builds alike.
    return {name: Version(metadata.version(name)).public for name, _ in followed}


def _applies(requirement: Requirement, extra: str) -> bool:
    return requirement.marker is None or requirement.marker.evaluate({"extra": extra})


def _this_platform() -> str:
    here = default_environment()
    return " and ".join(f'{key} == "{here[key]}"' for key in ("python_version", "sys_platform", "platform_machine"))


if __name__ == "__main__":
    lines = [f"{name}=={version} ; {_this_platform()}\n" for name, version in sorted(installed_versions().items())]
    LOCK.write_text(_HEADER + "".join(lines), "utf-8")
